import pytest
from capture.messages import answer, ask, dialogue, events_of, query, reply, sized
from capture.wires import CLIENT, SERVER, events, flows_of, fragments, pcap, udp

from flowvane.capture.messages.journal import MAX_OPEN
from flowvane.schema import MOST_ANSWERS

NAME = "www.example.com"
FOUND = reply(addresses=["192.0.2.7", "2001:db8::7"], others=[(5, b"\3cdn\xc0\x10")])
EVENTS = [
    ("dns", CLIENT, SERVER, NAME, "A", "NOERROR", False, 26),
    ("answer", CLIENT, "192.0.2.7", NAME, None, None, None, None),
    ("answer", CLIENT, "2001:db8::7", NAME, None, None, None, None),
]
COLUMNS = "kind", "src_ip", "dst_ip", "name", "action", "outcome", "failed", "size"


@pytest.mark.parametrize(
    "frames",
    [
        [ask(query()), answer(FOUND)],
        [answer(FOUND)],
        [ask(query()), ask(query()), answer(FOUND), answer(FOUND)],
        [ask(query(), 5300), answer(FOUND, 5300)],
        dialogue(sized(query()), sized(FOUND), port=53),
        dialogue(sized(query()), sized(FOUND), port=53, size=1),
        dialogue(sized(query()), sized(FOUND), port=5300),
    ],
    ids=["udp", "reply only", "mirrored", "other port", "tcp", "tcp in bytes", "tcp, other port"],
)
def test_a_lookup_is_one_event_and_each_address_another(frames):
    found, flows, _ = events(pcap(frames))
    assert found.select(COLUMNS).rows() == EVENTS
    assert flows.select("uid", "service").rows() == [(*found["uid"].unique(), "dns")]


def test_replies_find_their_queries_by_id_and_name_in_any_case():
    frames = [
        *(ask(query(name, 16)) for name in ("a.test", "b.test", "c.test")),
        ask(query("a.test", 4321, number=8)),
        answer(reply("B.test", 16, others=[(16, bytes(200))])),
        answer(reply("a.test", 16, code=3)),
    ]
    assert events_of(frames, "name", "action", "outcome", "failed", "size") == [
        ("a.test", "TXT", "NXDOMAIN", True, 0),
        ("b.test", "TXT", "NOERROR", False, 200),
        ("c.test", "TXT", None, None, None),
        ("a.test", "query-4321", None, None, None),
    ]


def test_a_late_reply_gives_its_addresses_but_no_second_lookup():
    found = events_of([(0, ask(query())), (8, answer(FOUND))], "kind", "outcome")
    assert found == [("dns", None), ("answer", None), ("answer", None)]


def test_the_first_fragment_of_a_reply_is_read():
    message = reply(addresses=[f"192.0.2.{n}" for n in range(10)])
    found, _, meter = events(pcap(fragments(SERVER, CLIENT, 17, udp(53, 40000, message), 96), 101))
    assert (found["kind"].to_list(), meter.partial) == (["dns", *["answer"] * 3], 1)


def test_bytes_that_are_not_printable_are_escaped():
    assert events_of([ask(query("a\n\xff\x1b.test"))], "name") == [(r"a\x0a\xff\x1b.test",)]


@pytest.mark.parametrize(
    "message",
    [
        query()[:12] + b"\xc0\x0c\0\1\0\1",
        query(".".join(["a" * 63] * 4)),
        query()[:-3],
        b"ab\1\0\0\1" + b"tunnelled data, which is no name",
    ],
    ids=["pointer loop", "long name", "short", "junk"],
)
def test_what_is_not_dns_gives_no_event_and_no_service(message):
    assert events_of([ask(message)], "name") == []
    assert flows_of([ask(message)], "service") == [(None,)]


@pytest.mark.parametrize("frame", [ask(query(), 5353), ask(query(flags=0x2800))])
def test_multicast_names_and_updates_are_no_lookups(frame):
    assert (events_of([frame], "name"), flows_of([frame], "service")) == ([], [("dns",)])


def test_the_addresses_of_one_reply_are_limited():
    message = reply(addresses=[f"192.0.2.{n}" for n in range(200)])
    assert events_of([answer(message)], "size") == [(800,), *[(None,)] * MOST_ANSWERS]


def test_a_flood_of_events_passes_through_whole_in_any_pieces():
    addresses = [f"192.0.2.{n}" for n in range(30)]
    replies = 3 * MAX_OPEN // 31
    capture = pcap((0, answer(reply(f"{n}.test", addresses=addresses))) for n in range(replies))
    found = events(capture, chunk=len(capture))[0]
    assert found["name"].to_list() == [f"{n}.test" for n in range(replies) for _ in range(31)]
    assert found.equals(events(capture, chunk=50_000)[0])
