"""Captures against NFStream, a flood of lone SYNs, DNS events, and NetFlow decoding."""

import struct
from itertools import chain
from pathlib import Path

import numpy as np
from harness import WORK, report, time_call, time_command, time_script

from flowvane.capture.meter import Meter
from flowvane.capture.netflow.collector import Collector

NFSTREAM = """
import sys
from nfstream import NFStreamer
NFStreamer(sys.argv[1], n_dissections=0, statistical_analysis=True).to_csv(sys.argv[2])
"""

OUTPUT = WORK / "capture-flows.csv"

FIN, SYN, ACK = 1, 2, 16
#: A pcap record's header, then those of Ethernet, IPv4 and TCP.
HEADERS = np.dtype(
    [
        ("seconds", "<u4"), ("micro", "<u4"), ("captured", "<u4"), ("length", "<u4"),
        ("macs", "V12"), ("ethertype", ">u2"),
        ("version", "<u2"), ("size", ">u2"), ("fragment", "V4"), ("ttl", "u1"), ("proto", "u1"),
        ("checksum", "V2"), ("src_ip", ">u4"), ("dst_ip", ">u4"),
        ("src_port", ">u2"), ("dst_port", ">u2"), ("seq", "V8"), ("offset", "u1"), ("flags", "u1"),
        ("rest", "V6"),
    ]
)  # fmt: skip


def write_capture(path: Path, lengths: np.ndarray, seconds: float) -> Path:
    """Interleaved TCP connections with these numbers of packets. Half the packets carry data."""
    if path.exists():
        return path
    random = np.random.default_rng(0)
    flow = np.repeat(np.arange(len(lengths)), lengths)
    index = np.arange(len(flow)) - (lengths.cumsum() - lengths)[flow]
    left = lengths[flow] - index
    times = (random.uniform(0, seconds, len(lengths)))[flow] + index * 0.05
    flags = np.select([index == 0, index == 1, left <= 2], [SYN, SYN | ACK, FIN | ACK], ACK)
    payload = (
        random.integers(50, 1449, len(flow)) * (flags == ACK) * (random.random(len(flow)) < 0.5)
    )
    ends = np.array([0x0A000000 + flow % 4999, 0xC6120000 + flow * 7 % 50_021])
    ports = np.array([32_768 + flow % 28_001, np.array([443, 443, 80, 22, 445])[flow % 5]])
    draft = path.with_suffix(".part")
    with draft.open("wb") as file:
        file.write(struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65_535, 1))
        for rows in np.array_split(np.argsort(times), len(flow) // 50_000 + 1):
            headers, side = np.zeros(len(rows), HEADERS), index[rows] % 2
            headers[["ethertype", "version", "ttl", "proto", "offset"]] = 0x0800, 0x45, 64, 6, 0x50
            headers["seconds"], headers["micro"] = divmod(1.7e15 + times[rows] * 1e6, 1e6)
            headers["size"], headers["flags"] = 40 + payload[rows], flags[rows]
            headers["captured"] = headers["length"] = 54 + payload[rows]
            headers["src_ip"], headers["dst_ip"] = ends[side, rows], ends[1 - side, rows]
            headers["src_port"], headers["dst_port"] = ports[side, rows], ports[1 - side, rows]
            file.write(_with_payloads(headers, payload[rows]))
    return draft.rename(path)


def _with_payloads(headers: np.ndarray, payloads: np.ndarray) -> np.ndarray:
    sizes = HEADERS.itemsize + payloads
    data = np.zeros(sizes.sum(), np.uint8)
    places = (sizes.cumsum() - sizes)[:, None] + np.arange(HEADERS.itemsize)
    data[places] = headers.view(np.uint8).reshape(places.shape)
    return data


def lookups(n: int) -> bytes:
    """A capture of raw IP packets: `n` queries for different names, each with its reply."""
    parts = [struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65_535, 101)]
    for number in range(n):
        question = b"\x08%08x\x07example\x03com\0\0\1\0\1" % number
        answer = b"\xc0\x0c" + struct.pack("!HHIHI", 1, 1, 60, 4, 0xC6120000 + number % 50_021)
        ends = (0x0A010000 + number % 4999, 32_768 + number % 28_001), (0x0A000002, 53)
        for side in (0, 1):
            (src, src_port), (dst, dst_port) = ends[side], ends[1 - side]
            message = struct.pack("!2x3H4x", side << 15, 1, side) + question + answer * side
            size = 28 + len(message)
            parts += [
                struct.pack("<4I", 1_700_000_000 + number // 1000, 0, size, size),
                struct.pack(
                    "!BxH5xB2xII3H2x", 0x45, size, 17, src, dst, src_port, dst_port, size - 20
                ),
                message,
            ]
    return b"".join(parts)


def decode_events(capture: bytes, expected: int) -> None:
    meter = Meter()
    for _ in chain(meter.feed(capture), meter.finish()):
        pass
    assert sum(map(len, meter.events(promptly=True))) == expected


def decode_netflow(template: bytes, records: bytes) -> None:
    collector = Collector()
    for datagram in [template, *[records] * 33_334]:
        collector.add(datagram)
    assert len(collector.take()) > 1_000_000


def compare(job: str, capture: Path, at_least: float | None = None) -> None:
    ours = time_command("flows", capture, "--output", OUTPUT, repeat=3)
    theirs = time_script(NFSTREAM, capture, OUTPUT)
    report(job, ours, peer="NFStream", theirs=theirs, at_least=at_least)


def main() -> None:
    small = write_capture(WORK / "small.pcap", np.full(100, 10), seconds=10)
    time_command("flows", small, "--output", OUTPUT)  # compiles, on a first run
    compare("flows, 1,000-packet capture", small)

    lengths = 5 + np.random.default_rng(1).geometric(1 / 25, 110_000)
    lengths = lengths[: np.searchsorted(lengths.cumsum(), 3_000_000) + 1]
    large = write_capture(WORK / "large.pcap", lengths, seconds=600)
    compare("flows, 3M-packet capture", large, at_least=10)

    flood = write_capture(WORK / "flood.pcap", np.ones(1_000_000, int), seconds=2)
    report("flows, 1M lone SYNs in 2 s", time_command("flows", flood, "--output", OUTPUT))

    dns = lookups(500_000)
    report("flows and events, 1M DNS packets", time_call(lambda: decode_events(dns, 1_000_000)))

    fields = [8, 4, 12, 4, 7, 2, 11, 2, 4, 1, 6, 1, 2, 4, 1, 4, 22, 4, 21, 4]
    template = struct.pack("!4H20H", 0, 48, 256, 10, *fields)
    records = struct.pack("!HH", 256, 904) + np.random.default_rng(2).bytes(900)
    header = struct.pack("!HH4I", 9, 30, 0, 1_700_000_000, 0, 0)
    report(
        "NetFlow v9, decoding 1M records",
        time_call(lambda: decode_netflow(header + template, header + records)),
    )


if __name__ == "__main__":
    main()
