from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from traffic import DESK, HOUR, beacon, every, flows, office, port_scan, write

from flowvane import addresses
from flowvane.features import channels, context, parties
from flowvane.features.home import Home
from flowvane.features.keys import Groups, digest, split
from flowvane.features.summaries import SUMMARY, merge, summarise
from flowvane.readers import ReadOptions, Tally, read_batches
from flowvane.store.frames import pack, unpack


def read(folder, *parts):
    log = write(folder / "conn.log", *parts)
    return pl.concat(batch.flows for batch in read_batches(log, ReadOptions(), Tally()))


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return read(tmp_path_factory.mktemp("log"), office(), beacon(), port_scan())


def canonical(summaries):
    return summaries.with_columns(pl.col("starts").list.sort()).sort("key")


def profile(flows):
    return channels.profile(parties.name(summarise(flows), Home.parse(["10.0.0.0/8"])).summaries)


@given(
    seed=st.integers(0, 2**32),
    cuts=st.lists(st.integers(1, 3000), min_size=1, max_size=4, unique=True),
)
def test_any_split_order_and_storage_merge_to_one_pass(sample, seed, cuts):
    shuffled = sample.sample(fraction=1, shuffle=True, seed=seed)
    edges = [0, *sorted(cuts), len(sample)]
    merged = SUMMARY.to_frame()
    for start, end in pairwise(edges):
        merged = unpack(pack(merge(pl.concat([merged, summarise(shuffled[start:end])]))), SUMMARY)
    assert_frame_equal(canonical(merged), canonical(summarise(sample)))


def test_sums_equal_a_plain_group_by(sample):
    keys = ["src_ip", "dst_ip", "port", "proto", "hour"]
    expected = sample.group_by(
        "src_ip", "dst_ip", "proto", port="dst_port", hour=pl.col("ts").dt.epoch("s") // 3600
    ).agg(
        flows=pl.len(),
        failed=pl.col("state").is_in(["S0", "REJ"]).sum(),
        sent=pl.col("src_bytes").sum(),
        evidence=pl.col("uid").sort_by("ts").first(),
    )
    found = summarise(sample).select(expected.columns)
    assert_frame_equal(found.sort(keys), expected.sort(keys), check_dtypes=False)


@pytest.mark.parametrize("shards", [1, 5])
def test_context_equals_window_functions_however_it_is_sharded(sample, shards):
    whole = profile(sample)
    parts = [part for _, part in split(whole, "channel", shards)]
    totals = context.total(pl.concat(map(context.tally, parts))).unique("key")
    found = pl.concat(context.attach(part, totals) for part in parts).sort("key")
    day = pl.col("hour") // 24
    expected = whole.sort("key").select(
        source_flows=pl.col("flows").sum().over("src_ip", "hour"),
        target_failed=pl.col("failed").sum().over("dst_ip", "hour"),
        service_channels=pl.len().over("dst_ip", "port", "proto", "hour"),
        pair_channels=pl.col("channel").n_unique().over("src_ip", "dst_ip", day),
        sweep_channels=pl.col("dst_ip").n_unique().over("src_ip", "port", "proto", day),
    )
    assert_frame_equal(found.select(expected.columns), expected, check_dtypes=False)


def test_rhythm_matches_numpy(tmp_path):
    times = every(200, 300, jitter=0.3)
    row = profile(read(tmp_path, flows(times))).row(0, named=True)
    assert row["check_ins"] == 300
    assert row["period"] == pytest.approx(np.diff(times).mean(), rel=1e-3)
    assert (row["regularity"], row["steadiness"]) == (1, 1)
    assert row["request_size"] == pytest.approx(900, rel=0.05)


def test_chance_is_not_regular(tmp_path):
    times = np.random.default_rng(0).uniform(0, 10 * HOUR, 500)
    assert profile(read(tmp_path, flows(times)))["regularity"][0] == pytest.approx(0.35, abs=0.08)


def test_repeated_syns_are_one_attempt(tmp_path):
    retries = flows([0, 7, 15, 31, 600, 607], src_port=[40_000] * 4 + [40_002] * 2, state="S0")
    assert profile(read(tmp_path, retries)).select("flows", "attempts").row(0) == (6, 2)


def test_missing_counts_are_not_failures(sample):
    unknown = [
        "state",
        "dst_packets",
        "dst_bytes",
        "src_bytes",
        "src_packets",
        "duration",
        "src_port",
    ]
    blank = sample.with_columns(pl.lit(None, sample.schema[name]).alias(name) for name in unknown)
    assert summarise(blank).select(pl.col("failed", "empty", "sized").sum()).row(0) == (0, 0, 0)


def test_keys_never_change():
    """State folders and incident ids depend on them."""
    assert (
        digest("channel", addresses.from_text(pl.Series([DESK])), pl.Series([443])).item()
        == 17952725514413992681
    )


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(-(2**40), 2**40)), min_size=1))
def test_groups_match_polars(rows):
    frame = pl.DataFrame(rows, {"key": pl.UInt64, "value": pl.Int64}, orient="row")
    groups, value = Groups(frame["key"]), pl.col("value")
    expected = frame.group_by("key", maintain_order=True).agg(
        sum=value.sum(), min=value.min(), max=value.max()
    )
    for name in ("sum", "min", "max"):
        assert getattr(groups, name)(frame["value"]).to_list() == expected[name].to_list()
