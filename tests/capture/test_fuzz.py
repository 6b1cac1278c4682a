"""Mutated inputs must not crash, hang or read out of bounds, which the kernels would raise.

For a longer run, with other seeds: FLOWVANE_FUZZ=200 pytest tests/capture/test_fuzz.py
"""

import os
import random

import pytest
from capture import exports, messages, wires
from polars.testing import assert_frame_equal

from flowvane.capture.netflow.collector import Collector
from flowvane.capture.netflow.columns import RECORD
from flowvane.readers.pairs import pair

seeds = pytest.mark.parametrize("seed", range(int(os.environ.get("FLOWVANE_FUZZ", "1"))))

FRAMES = [
    *wires.WRAPPINGS.values(),
    *((1, frame) for _, frame in wires.session("S sa A D d FA fa A")),
    *((101, piece) for piece in wires.fragments(wires.CLIENT, wires.SERVER, 6, wires.PROBE, 8)),
    *((101, piece) for piece in wires.fragments(wires.CLIENT6, wires.SERVER6, 17, bytes(20), 8)),
    (101, wires.ip(wires.CLIENT6, wires.SERVER6, 58, b"\x80" + bytes(7))),
]
LINKS = sorted({link for link, _ in FRAMES})


def mutate(data, draw):
    data = bytearray(data)
    for _ in range(draw.choice([0, 1, 1, 2, 5])):
        at, size = draw.randrange(len(data) + 1), draw.choice([1, 1, 2, 4, 8])
        match draw.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + size]
            case 2:
                data[at:at] = data[max(at - size, 0) : at] * draw.randrange(1, 20)
            case 3 | 4:
                data[at : at + size] = draw.choice([b"\0", b"\xff", b"\x7f", b"\x80"]) * size
            case _:
                data[at : at + size] = draw.randbytes(size)
    return bytes(data)


@seeds
def test_mutated_packets(seed):
    draw = random.Random(seed)
    blocks, now = [wires.section(), *map(wires.interface, LINKS)], wires.EPOCH * 10**6
    for link, frame in draw.choices(FRAMES, k=30_000):
        now += draw.randrange(-50_000, 100_000)
        blocks.append(wires.packet_block(mutate(frame, draw), now, LINKS.index(link)))
    capture = b"".join(blocks)
    flows, meter = wires.meter(capture, max_flows=200)
    assert meter.frames == 30_000
    assert meter.stopped_at is None
    assert (flows["src_packets"] + flows["dst_packets"]).min() >= 1
    assert min(flows["src_bytes"].min(), flows["dst_bytes"].min(), flows["duration"].min()) >= 0
    assert_frame_equal(flows, wires.meter(capture, draw.randrange(1000, 9000), max_flows=200)[0])


@seeds
def test_mutated_messages(seed):
    draw = random.Random(seed)
    found = messages.reply(addresses=["192.0.2.1", "2001:db8::1"], others=[(5, b"\1a\xc0\x0c")])
    posted = messages.request("/", "POST", "Content-Length: 4\r\n", b"data")
    scripts = [
        (53, [messages.sized(messages.query()), messages.sized(found)] * 2),
        (443, [messages.hello(key=20)]),
        (443, [messages.hello(key=20, record=60)]),
        (80, [posted * 2, messages.response(b"MZ" * 20) + messages.chunked(b"\x7fELF" * 9, b"x")]),
    ]
    frames = []
    for port, turns in draw.choices(scripts, k=1500):
        layout = {"size": draw.choice([9, 60, 1400]), "client_port": draw.randrange(2000, 2300)}
        frames += messages.dialogue(*(mutate(turn, draw) for turn in turns), port=port, **layout)
        frames += [
            messages.ask(mutate(messages.query(), draw)),
            messages.answer(mutate(found, draw)),
        ]
    for at in draw.sample(range(9, len(frames)), len(frames) // 30):
        other = at - draw.randrange(9)
        frames[at], frames[other] = mutate(frames[other], draw), frames[at]
    capture = wires.pcap(frames)
    events, flows, meter = wires.events(capture, max_flows=50)
    assert events["kind"].value_counts()["count"].min() > 100
    assert events["uid"].is_in(flows["uid"].implode()).all()
    for name in ("name", "action", "target", "agent"):
        assert events[name].str.contains("^[ -~]{0,1020}$").all()
    in_pieces, same_flows, other = wires.events(capture, draw.randrange(1000, 9000), max_flows=50)
    assert_frame_equal(events, in_pieces)
    assert_frame_equal(flows, same_flows)
    assert meter.partial == other.partial


@seeds
@pytest.mark.parametrize("write", [wires.pcap, wires.pcapng])
def test_mutated_files(seed, write):
    draw = random.Random(seed)
    for _ in range(100):
        capture = mutate(write(wires.session("S sa A"), order=draw.choice("<>")) * 2, draw)
        flows, meter = wires.meter(capture)
        in_pieces, other = wires.meter(capture, draw.randrange(1, 60))
        assert flows.equals(in_pieces)
        assert (meter.frames, meter.stopped_at) == (other.frames, other.stopped_at)
        assert all(1970 <= time.year <= 2242 for time in flows["ts"])


@seeds
def test_mutated_netflow(seed):
    draw = random.Random(seed)
    options = {1: (4, 0), 48: (1, 1), 34: (4, 10), 160: (8, 5)}
    extras = [
        {22: (4, 1), 21: (4, 2), 48: (1, 1), 96: (exports.VARIABLE, b"text")},
        {154: (8, 1 << 63), 161: (4, 2), 27: (16, 1), 28: (16, 2), 139: (2, 1 << 15)},
        {152: (8, 1), 153: (8, 2), 305: (4, 1), 306: (4, 9), 176: (1, 8)},
    ]
    back = {(29305, 2): (4, 1), (29305, 1): (4, 40), (29305, 6): (1, 0x14)}
    messages = [exports.v5([80, 81]), exports.whole(10, exports.FLOW | back)]
    for version in (9, 10):
        announced = exports.options_template(version, options), exports.data(options, number=300)
        messages += [exports.whole(version, exports.FLOW | extra) for extra in extras]
        messages += [
            exports.message(version, *sets) for sets in (announced, [exports.data(exports.FLOW)])
        ]
    collector = Collector()
    for message in draw.choices(messages, k=2000):
        collector.add(mutate(message, draw), draw.choice("ab"), draw.randrange(2))
    records = collector.take()
    assert records.schema == RECORD
    assert len(records) > 500
    assert pair(records)["ts"].null_count() == 0
