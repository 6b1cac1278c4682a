"""One set of checks, over every format of log."""

import bz2
import gzip
import lzma
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from readers import written
from readers.written import START, TEXT, WRITERS, Connection, connections, read

import flowvane
from flowvane.readers import Follower, ReadOptions, Tally, read_batches
from flowvane.readers.compression import zstd
from flowvane.schema import FLOW

FLOWS = connections(40)
LAYOUTS = [
    written.zeek, written.suricata, written.nfdump_json, written.nfdump_listing,
    written.aws_parquet, written.plain_csv, written.cloudwatch_csv, written.firehose,
    written.azure_nsg,
]  # fmt: skip
every_format = pytest.mark.parametrize("write", WRITERS)
# Compression, pipes and the output come before or after what differs between formats.
every_layout = pytest.mark.parametrize("write", LAYOUTS)
every_text_format = pytest.mark.parametrize("write", TEXT)


@every_format
def test_gives_the_connections_that_were_written(write, save):
    flows = flowvane.read(save(write(FLOWS))).with_columns(pl.col("ts").dt.epoch("s"))
    expected = FLOWS
    if write in written.WITHOUT_FLAGS:
        expected = [c._replace(state=None) if c.flags[1] else c for c in FLOWS]
    if write is written.cicflowmeter:  # it counts resets, but no flags by direction
        expected = [c._replace(state=None) if "F" in c.flags[1] else c for c in FLOWS]
    assert flows.select(Connection._fields).rows() == expected


@every_format
def test_has_the_schema_and_a_clean_tally(write, save):
    flows, _, tally = read(path := save(write(FLOWS)))
    assert flows.schema == FLOW
    assert set(flows["file"]) == {str(path)}
    assert flows["position"].is_sorted()
    assert flows["position"].is_unique().all()
    assert (tally.flows, tally.files, tally.warnings()) == (40, 1, [])


@every_format
def test_batch_size_changes_nothing(write, save):
    path = save(write(FLOWS))
    batches = list(read_batches(path, ReadOptions(batch_size=7), Tally()))
    assert max(len(batch.flows) for batch in batches) == 7
    assert sum(batch.consumed for batch in batches) == path.stat().st_size
    assert_frame_equal(pl.concat(batch.flows for batch in batches), read(path)[0])


@every_layout
@pytest.mark.parametrize("codec", [gzip, zstd, lzma, bz2])
def test_compression_in_several_members_changes_nothing(write, codec, save):
    content = write(FLOWS)
    plain = read(save(content))[0]
    packed = codec.compress(content[:500]) + codec.compress(content[500:])
    assert_frame_equal(read(save(packed))[0], plain)


@every_layout
def test_standard_input_reads_like_a_file(write, save, cli):
    from_file = cli("flows", save(write(FLOWS)))
    assert cli("flows", "-", stdin=gzip.compress(write(FLOWS))).out == from_file.out
    assert from_file.out.count("\n") == 41


@every_layout
def test_since_and_until(write, save):
    flows, _, tally = read(save(write(FLOWS)), since=str(START + 10), until="2024-03-09 16:00:30")
    assert flows["ts"].dt.epoch("s").to_list() == list(range(START + 10, START + 30))
    assert tally.outside == 20


@every_format
def test_no_rows_is_an_error(write, save, cli):
    ran = cli("flows", save(write([])))
    assert (ran.code, ran.out) == (2, "")
    assert "no flows were read" in ran.err
    assert "/input" in ran.err


@every_text_format
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\n\n"),
        lambda text: text.rstrip(),
    ],
    ids=["crlf", "bom", "empty lines", "no last line end"],
)
def test_saving_again_changes_nothing(write, resave, save):
    clean = read(save(write(FLOWS)))[0].drop("position")
    flows, _, tally = read(save(resave(write(FLOWS))))
    assert_frame_equal(flows.drop("position"), clean)
    assert not tally.warnings()


@every_text_format
def test_a_cut_keeps_what_came_before_and_is_reported(write, save):
    content = write(FLOWS)
    cut = content.index(b"40032") + 3
    flows, _, tally = read(save(content[:cut]))
    assert (len(flows), tally.rows_skipped) == (32, 1)
    assert "/input, line" in tally.warnings()[0]


@every_format
def test_damage_never_raises(write, save):
    rng, content = random.Random(1), write(FLOWS[:8])
    for _ in range(25):
        damaged = bytearray(content)
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(damaged))
            damaged[at : at + rng.randint(0, 3)] = rng.choices(b'\0\n\t",{}[]\\\xff9-#', k=2)
        flows = read(save(damaged))[0]
        assert flows.schema == FLOW
        assert not flows.select("ts", "src_ip", "dst_ip").null_count().sum_horizontal().item()


@every_format
def test_following_gives_the_same_flows_once(write, save):
    path = save(write(FLOWS))
    follower = Follower(path, None, ReadOptions(), final=True)
    assert_frame_equal(pl.concat(b.flows for b in follower.poll(Tally())), read(path)[0])
    again = Follower(path, follower.positions, ReadOptions(), final=True)
    assert not sum(len(batch.flows) for batch in again.poll(Tally()))


@every_layout
@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_our_output_reads_back_exactly(write, ending, save, cli, tmp_path):
    path, output = save(write(FLOWS)), tmp_path / f"flows.{ending}"
    assert cli("flows", path, "--output", output).code == 0
    assert_frame_equal(flowvane.read(output), flowvane.read(path), check_exact=True)


def test_every_real_log_reads_and_reads_back(data, cli, tmp_path):
    inputs = [data / "formats", data / "labelled"]
    _, _, tally = read(inputs)
    assert tally.flows > 180_000
    assert {reason for _, reason in tally.skipped} == {
        "too few fields",
        "not a whole JSON object",
        "unreadable port",
    }
    assert tally.rows_skipped == 3
    assert not tally.blanked
    assert all("truncated-top" in file or "nfcapd" in file for file in tally.problems)
    assert cli("flows", *inputs, "--output", tmp_path / "all.csv").code == 0
    assert_frame_equal(flowvane.read(tmp_path / "all.csv"), flowvane.read(inputs), check_exact=True)
