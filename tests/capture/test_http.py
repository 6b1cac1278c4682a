import pytest
from capture.messages import chunked, dialogue, events_of, request, response
from capture.wires import CLIENT, SERVER, ethernet, events, ip, pcap, tcp, timed

from flowvane.schema import LONGEST_TEXT

PROGRAM = b"MZ" + bytes(3000)
LIBRARY = b"\x7fELF" + bytes(12) + b"\3\0" + bytes(40)
FAKE = request("/in-a-body")


@pytest.mark.parametrize("size", [1, 7, 100, 1400])
def test_every_request_of_a_connection_meets_its_reply(size):
    frames = dialogue(
        request("/a b?c=\xe9"), response(PROGRAM),
        request("/head", "HEAD"), response(headers="Content-Length: 900\r\n"),
        request("/post", "POST", f"Content-Length: {len(FAKE)}\r\n", FAKE),
        response(status=100, headers="") + response(response(status=500), 404),
        request("/one") + b"\r\n" + request("/two", "PROPFIND"),
        chunked(LIBRARY, b"more") + response(b"MZ"),
        request("/unanswered"), size=size,
    )  # fmt: skip
    found, flows, meter = events(pcap((0, frame) for frame in frames))
    assert found.select("action", "target", "outcome", "failed", "size", "detail").rows() == [
        ("GET", r"/a b?c=\xe9", "200", False, 3002, "application/x-dosexec"),
        ("HEAD", "/head", "200", False, 0, None),
        ("POST", "/post", "404", True, len(response(status=500)), None),
        ("GET", "/one", "200", False, 62, "application/x-sharedlib"),
        ("PROPFIND", "/two", "200", False, 2, None),
        ("GET", "/unanswered", None, None, None, None),
    ]
    shared = found.select("kind", "src_ip", "dst_ip", "name", "agent", "uid").unique().rows()
    assert shared == [("http", CLIENT, SERVER, "example.com", "curl/8", flows["uid"].item())]
    assert (flows["service"].item(), meter.partial) == ("http", 0)


def test_a_head_that_never_ends_has_its_event():
    frames = dialogue(b"GET /slow HTTP/1.1\r\nUser-Agent: x\r\n", b"", b"X-a: 1\r\n")
    assert events_of(frames, "target", "agent", "name") == [("/slow", "x", None)]


def test_a_lost_reply_does_not_shift_the_others():
    frames = dialogue(
        *(part for n in (1, 2, 3) for part in (request(f"/{n}"), response(b"", 200 + n)))
    )
    del frames[6]
    assert events_of(frames, "target", "outcome") == [("/1", "201"), ("/2", None), ("/3", "203")]


def test_reading_goes_on_after_a_gap_and_with_one_direction_only():
    frames = dialogue(request("/1"), b"", request("/2"), b"", request("/3"))
    assert events_of([frames[3], frames[5]], "target") == [("/1",), ("/3",)]


def test_a_late_reply_is_not_given_to_the_next_request():
    *first, late, second, last = dialogue(request(), response(status=500), request(), response())
    frames = [*timed(first), (30, late), (30, second), (30, last)]
    assert events_of(frames, "outcome") == [(None,), ("200",)]


def test_long_texts_are_cut_and_a_name_keeps_its_end():
    head = f"GET /{'u' * 40_000} HTTP/1.1\r\nHost: {'h' * 999}.test\r\nHost: second\r\n\r\n"
    ((target, name),) = events_of(dialogue(head.encode()), "target", "name")
    assert (target, name) == ("/".ljust(LONGEST_TEXT, "u"), ".test".rjust(LONGEST_TEXT, "h"))


def test_a_short_snap_length_loses_only_what_it_cuts():
    frames = dialogue(request("/1"), response(PROGRAM), request("/2"), response())
    found = events_of(frames, "target", "name", "agent", "outcome", snap=95)
    assert found == [(target, "example.com", None, "200") for target in ("/1", "/2")]


def test_the_largest_packets_may_be_full_of_the_smallest_requests():
    requests = b"GET HTTP/1.1\n\n" * 18_700
    header = ethernet(ip(CLIENT, SERVER, 6, b""))
    offloaded = header[:16] + bytes(2) + header[18:]  # its length is left to the network card
    frames = [offloaded + tcp(40000, 80, "A", requests, n * len(requests)) for n in range(9)]
    assert len(events(pcap(frames), chunk=1 << 22)[0]) == 9 * 18_700


@pytest.mark.parametrize("text", [b"USER bob\r\n", b"OPTIONS sip:a SIP/2.0\r\n", b"GET me out\n"])
def test_other_text_is_not_http(text):
    found, flows, _ = events(pcap(dialogue(text, port=80)))
    assert (len(found), flows["service"].item()) == (0, None)
