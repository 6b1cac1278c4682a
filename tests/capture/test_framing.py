import struct
from datetime import UTC, datetime, timedelta

import pytest
from capture import wires
from capture.wires import (
    EPOCH,
    PROBE,
    block,
    ethernet,
    interface,
    meter,
    packet_block,
    pcap,
    pcapng,
    section,
    session,
)
from polars.testing import assert_frame_equal

START = datetime.fromtimestamp(EPOCH, UTC)
TRAFFIC = [
    *session("S sa A D d FA fa A", start=0.25),
    (1.0, ethernet(wires.ip(wires.CLIENT, wires.SERVER, 17, wires.udp(9, 9, bytes(9000))))),
    *session("S ra", port=40001, start=20),
]
FRAME = ethernet(PROBE)


@pytest.mark.parametrize("chunk", [1, 7, 100, 5000])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("write", [pcap, pcapng, lambda *a, **k: pcap(*a, **k, nano=True)])
def test_any_format_in_pieces_of_any_size_gives_the_same_flows(write, order, chunk):
    flows, used = meter(write(TRAFFIC, order=order), chunk)
    assert_frame_equal(flows, meter(pcap(TRAFFIC))[0])
    assert flows["ts"][0] == START + timedelta(seconds=0.25)
    assert (used.frames, used.stopped_at, used.skipped) == (len(TRAFFIC), None, {})


def test_sections_and_interfaces_have_their_own_order_link_and_clock():
    probes = [wires.ip(wires.CLIENT, wires.SERVER, 6, wires.tcp(p, 80, "S")) for p in (1, 2, 3)]
    capture = b"".join(
        [
            section("<") + interface(1, resolution=9) + interface(101, resolution=0x80 | 10),
            packet_block(ethernet(probes[0]), EPOCH * 10**9 + 123_456_789),
            block(4, bytes(4)),
            packet_block(probes[1], EPOCH * 1024 + 1536, number=1),
            section(">") + interface(101, ">", resolution=3, offset=EPOCH),
            packet_block(probes[2], 2250, order=">"),
            packet_block(probes[2], 2250, number=1, order=">"),
        ]
    )
    flows, used = meter(capture)
    assert [(ts - START).total_seconds() for ts in flows["ts"]] == [0.123456, 1.5, 2.25]
    assert used.skipped == {"impossible length or interface": 1}


def test_a_packet_without_a_usable_time_takes_that_of_the_one_before():
    simple = block(3, struct.pack("<I", len(FRAME)) + FRAME)
    flows, used = meter(pcapng([FRAME]) + simple + packet_block(FRAME, (1 << 64) - 1))
    assert flows.select("ts", "duration", "src_packets").rows() == [(START, 0, 3)]
    assert used.undated == 1


@pytest.mark.parametrize("write", [pcap, pcapng])
def test_files_joined_end_to_end_are_one_capture(write):
    flows, used = meter(write(TRAFFIC[:3]) + write(TRAFFIC[3:], order=">"))
    assert_frame_equal(flows, meter(pcap(TRAFFIC))[0])
    assert used.stopped_at is None


@pytest.mark.parametrize("chunk", [1000, 1 << 21])
@pytest.mark.parametrize("size", [262_145, 900_000])
@pytest.mark.parametrize("write", [pcap, pcapng])
def test_an_oversized_packet_is_passed_over_and_reading_goes_on(write, size, chunk):
    flows, used = meter(write([FRAME, FRAME.ljust(size), FRAME]), chunk)
    assert flows["src_packets"].to_list() == [2]
    assert (used.frames, used.skipped) == (3, {"larger than 262,144 bytes": 1})


@pytest.mark.parametrize("write", [pcap, pcapng])
def test_a_cut_or_damaged_capture_gives_the_flows_so_far_and_the_place(write):
    sound = write(TRAFFIC[:3])
    for capture, lost in [(write(TRAFFIC[:4])[:-5], False), (sound + b"\xfe" * 200, True)]:
        flows, used = meter(capture)
        assert flows["state"].to_list() == ["S1"]
        assert (used.stopped_at, used.lost) == (len(sound), lost)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("chunk", [5, 1 << 20])
def test_a_packet_whose_time_is_a_magic_number_is_a_packet(order, chunk):
    frame = wires.ethernet(wires.ip(wires.CLIENT, wires.SERVER, 17, wires.udp(40000, 53)))
    seconds = 0x4D3CB2A1  # 2011-01-23 22:58:41
    record = struct.pack(f"{order}IIII", seconds, 0, len(frame), len(frame)) + frame
    flows, _ = wires.meter(wires.pcap([], order=order) + record * 2, chunk)
    assert flows.select(flows["ts"].dt.epoch("s"), "src_packets").rows() == [(seconds, 2)]
