import ssl
from itertools import permutations

import pytest
from capture.messages import EXTENSIONS, JA4, dialogue, events_of, hello, request, response
from capture.wires import events, pcap, timed

from flowvane.capture.messages.reassembly import BUFFERS

NAME = "www.example.com"


@pytest.mark.parametrize("size", [1, 5, 100, 1400, 9000])
@pytest.mark.parametrize("record", [3, 100, 16_000])
def test_a_hello_in_any_segments_and_records_gives_the_specifications_example(size, record):
    found, flows, meter = events(pcap(dialogue(hello(record=record), b"\x17" * 50, size=size)))
    assert found.select("kind", "name", "agent", "dst_port").rows() == [("tls", NAME, JA4, 8081)]
    assert flows.select("uid", "service").rows() == [(found["uid"].item(), "ssl")]
    assert meter.partial == 0


def test_segments_may_be_swapped_or_repeated():
    frames = dialogue(hello(), size=800)
    for order in permutations(frames[3:] * 2):
        assert events_of([*frames[:3], *order], "name", "agent") == [(NAME, JA4)]


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ({"alpn": b"x"}, "t13d1516xx_"),
        ({"alpn": b"\xab\xcd"}, "t13d1516ad_"),
        ({"alpn": b"01\xab\xcd"}, "t13d15163d_"),
        ({"alpn": b""}, "t13d151600_"),
        ({"extensions": "000a"}, "t12i150100_"),
        ({"extensions": ""}, "t12i150000_8daaf6152771_000000000000"),
        ({"extensions": EXTENSIONS + ",0999" * 200}, "t13d1599h2_"),
    ],
)
def test_the_special_cases_of_ja4(options, start):
    assert events_of(dialogue(hello(**options)), "agent")[0][0].startswith(start)


def test_a_real_clients_hello():
    sent = ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, server_hostname=NAME)
    with pytest.raises(ssl.SSLWantReadError):
        client.do_handshake()
    ((name, agent),) = events_of(dialogue(sent.read(), size=200), "name", "agent")
    assert (name, agent[:4]) == (NAME, "t13d")


def test_a_hello_without_its_end_keeps_its_name():
    assert events_of(dialogue(hello(), size=800)[:-1], "name", "agent") == [(NAME, None)]
    for capture in (pcap(dialogue(hello()), snap=300), pcap(dialogue(hello(key=30_000)))):
        found, _, meter = events(capture)
        assert (found.select("name", "agent").rows(), meter.partial) == ([(NAME, None)], 1)


def test_a_slow_hello_is_still_fingerprinted():
    *first, last = dialogue(hello(), size=800)
    assert events_of([*timed(first), (60, last)], "name", "agent")[-1] == (NAME, JA4)


def test_a_hello_after_plain_text_or_without_a_handshake():
    proxied = dialogue(request(f"{NAME}:443", "CONNECT"), response(headers=""), hello())
    assert events_of(proxied, "kind", "target") == [("http", f"{NAME}:443"), ("tls", None)]
    assert events_of(dialogue(b"STARTTLS\r\n", b"220 Go on\r\n", hello()), "agent") == [(JA4,)]
    assert events_of(dialogue(hello())[3:], "agent") == [(JA4,)]


def test_unfinished_hellos_push_out_only_older_ones():
    flood = [dialogue(hello(), client_port=2000 + n)[3] for n in range(BUFFERS)]
    old, new = dialogue(hello(b"old.test")), dialogue(hello(b"new.test"), client_port=1999)
    frames = [(0, frame) for frame in (*old[:-1], *flood, *new, old[-1])]
    found, _, meter = events(pcap(frames), max_flows=2 * BUFFERS)
    assert found.drop_nulls("agent")["name"].to_list() == ["new.test"]
    assert (len(found), meter.partial) == (BUFFERS + 2, 1)
