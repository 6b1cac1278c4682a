"""One-way records into two-way flows."""

import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flowvane.readers import ReadOptions, Tally, pairs
from flowvane.readers.batches import Batcher
from flowvane.readers.pairs import Pairer, pair
from flowvane.readers.records import Records
from flowvane.readers.tcp_flags import parse_flags

CLIENT, SERVER = 9, 2


def record(start, src, src_port, dst, dst_port, flags="", proto=6, duration=0.0):
    return {
        "ts": int(start * 1e6), "src_ip": src, "src_port": src_port, "dst_ip": dst,
        "dst_port": dst_port, "proto": proto, "duration": duration, "src_packets": src,
        "src_bytes": src * 100, "tcp_flags": parse_flags(flags),
    }  # fmt: skip


def out(start, flags="", port=443, **more):
    return record(start, CLIENT, 50_000, SERVER, port, flags, **more)


def back(start, flags="", port=443, **more):
    return record(start, SERVER, port, CLIENT, 50_000, flags, **more)


def frame(records):
    return pl.DataFrame(records).with_row_index("position", 1)


def flows_of(*records):
    batcher = Batcher(ReadOptions(), Tally())
    batcher.add(Records(pair(frame(records))))
    return batcher.take().flows


def paired(*records):
    return flows_of(*records).select("src_ip", "src_packets", "dst_packets", "state").rows()


@pytest.mark.parametrize(
    ("sent", "answered", "state"),
    [("SAF", "SAF", "SF"), ("S", "RA", "REJ"), ("SA", "SA", "S1"), ("SAR", "SA", "RSTO"),
     ("SA", "SAR", "RSTR"), ("SAF", "SA", "S2"), ("SA", "SAF", "S3"), ("A", "A", "OTH"),
     ("", "", None)],
)  # fmt: skip
def test_the_state_whichever_record_comes_first(sent, answered, state):
    records = out(1, sent), back(1, answered)
    assert paired(*records) == paired(*records[::-1]) == [(CLIENT, 9, 2, state)]


def test_who_began():
    scan_from_a_service_port = record(1, CLIENT, 80, SERVER, 50_000, "S")
    assert paired(scan_from_a_service_port) == [(CLIENT, 9, 0, "S0")]
    assert paired(back(0, "A"), out(1, "A"))[0][0] == CLIENT
    assert paired(back(0, proto=17, port=53))[0][:3] == (CLIENT, 0, 2)
    assert paired(back(1, "SA", port=60_000), out(0, "SA", port=60_000))[0][0] == CLIENT
    behind_nat = (
        record(0, CLIENT, 2000, SERVER, 60_000, "SA"),
        record(1, SERVER, 60_000, CLIENT, 2000, "SA"),
    )
    assert paired(*behind_nat)[0][0] == CLIENT


def test_a_reply_that_the_exporter_cannot_see_is_missing_not_zero():
    assert paired(out(0, "SAF")) == [(CLIENT, 9, None, "SF")]


def test_a_long_connection_is_one_flow_and_a_new_one_is_another():
    long = [
        side(start, flags, duration=300)
        for start, flags in [(0, "SA"), (301, "AF")]
        for side in (out, back)
    ]
    assert pair(frame(long))["duration"].to_list() == [601]
    assert paired(*long, out(605, "S"), back(605, "RA")) == [(9, 18, 4, "SF"), (9, 9, 2, "REJ")]
    assert len(paired(out(0, proto=17), out(64, proto=17))) == 2


def test_an_echo_and_its_reply():
    echo, reply = (
        record(1, CLIENT, 0, SERVER, 8 * 256, proto=1),
        record(0, SERVER, 0, CLIENT, 0, proto=1),
    )
    unreachable = record(1, SERVER, 0, CLIENT, 3 * 256 + 1, proto=1)
    flows = pair(frame([reply, echo, unreachable]))
    assert flows.select("src_ip", "src_port", "dst_port").rows() == [(CLIENT, 8, 0), (SERVER, 3, 1)]


@pytest.mark.parametrize("size", [7, 100])
def test_a_stream_pairs_as_the_whole_does_and_loses_no_packet(monkeypatch, size):
    monkeypatch.setattr(pairs, "WINDOW", 30)
    rng = random.Random(0)
    records = [side(n, "SA", port=n + 1) for n in range(200) for side in (out, back)]
    records = frame(sorted(records, key=lambda each: each["ts"] + rng.random() * 5e6))
    pairer = Pairer()
    streamed = [*map(pairer.add, records.iter_slices(size)), pairer.flush()]
    assert sum(map(bool, map(len, streamed))) > 1
    assert_frame_equal(pl.concat(filter(len, streamed)), whole := pair(records))
    assert whole["src_packets"].sum() + whole["dst_packets"].sum() == records["src_packets"].sum()


def test_live_records_wait_a_few_seconds_for_their_replies(monkeypatch):
    pairer, released = Pairer(live=True), []
    for now, records in [
        (0, frame([out(0, "S")])),
        (2, frame([back(0, "RA")])),
        (4, pl.DataFrame()),
    ]:
        monkeypatch.setattr(pairs.time, "monotonic", lambda now=now: now)
        released.append(pairer.add(records))
    assert [len(flows) for flows in released] == [0, 0, 1]
    assert released[2]["state"].to_list() == ["REJ"]
