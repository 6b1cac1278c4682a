"""Pivots on logs and on state folders, set against a separate reading of the raw logs."""

import csv
import gzip
import random
import shutil
from collections import defaultdict
from decimal import Decimal
from unittest import mock

import polars as pl
import pytest
import traffic
from protocol_logs import hellos, write
from publicsuffixlist import PublicSuffixList
from traffic import DAY, DESK, HOUR, every, flows
from watcher import ask, settled, until, watched

import flowvane
from flowvane.hunting.choice import Choice
from flowvane.hunting.leads import SORTS
from flowvane.store import State, lanes, pivots, segments
from flowvane.store.channel_index import index_of
from flowvane.store.listings import snapshot
from flowvane.synthetic.campus import Campus
from flowvane.synthetic.zeek import write_logs
from flowvane.watch import clock, hunt

CAMPUS = Campus(hosts=24, hours=30, flows=12_000, sites=600, seed=5)
COMPARED = ["addresses", "flows", "bytes_sent", "bytes_received", "first_seen"]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    write_logs(folder := tmp_path_factory.mktemp("campus"), CAMPUS)
    return folder


@pytest.fixture(scope="module")
def sources(logs, tmp_path_factory):
    """A folder that has settled all the logs, and one with the last day pending."""
    pending, done = (tmp_path_factory.mktemp("state") for _ in range(2))
    flowvane.scan(min(logs.iterdir()), state=pending)
    shutil.copytree(pending, done, dirs_exist_ok=True)
    flowvane.scan(logs, state=pending)
    with mock.patch.object(clock, "ENOUGH_PENDING", 100):
        flowvane.scan(logs, state=done)
    for folder, has_pending in ((pending, True), (done, False)):
        assert ask(folder, State.fact, "settled")
        assert bool(ask(folder, segments.listed, segments.PENDING_FLOWS)) == has_pending
    return {"settled": {"state": done}, "pending": {"state": pending}}


def rows_of(logs, name):
    for path in sorted(logs.glob(f"*/{name}.*")):
        lines = gzip.decompress(path.read_bytes()).decode().splitlines()
        fields = next(line for line in lines if line.startswith("#fields")).split("\t")[1:]
        yield from csv.DictReader(
            (line for line in lines if line[0] != "#"), fields, delimiter="\t"
        )


@pytest.fixture(scope="module")
def raw(logs):
    """Each row of conn.log with its domain: the one it claimed, or else the latest looked up."""
    claims = {row["uid"]: row["server_name"] for row in rows_of(logs, "ssl")}
    claims |= {row["uid"]: row["host"] for row in rows_of(logs, "http")}
    answers = defaultdict(list)
    for row in rows_of(logs, "dns"):
        for address in row["answers"].split(","):
            answers[row["id.orig_h"], address].append((float(row["ts"]), row["query"]))
    connections, suffixes = list(rows_of(logs, "conn")), PublicSuffixList()
    for row in connections:
        given = sorted(answers[row["id.orig_h"], row["id.resp_h"]])
        earlier = [name for time, name in given if time <= float(row["ts"])]
        name = claims.get(row["uid"]) or (earlier[-1] if earlier else None)
        is_outside = not row["id.resp_h"].startswith("10.")
        row["domain"] = None
        if name and is_outside:  # a name may itself be a suffix, as `s3.amazonaws.com` is
            row["domain"] = suffixes.privatesuffix(name) or name.partition(".")[2]
    return connections


def channels_in(rows):
    grouped = defaultdict(list)
    for row in rows:
        port = 0 if row["proto"] == "icmp" else int(row["id.resp_p"])
        grouped[row["id.orig_h"], row["domain"] or row["id.resp_h"], port, row["proto"]].append(row)
    return {
        channel: (
            {row["id.resp_h"] for row in own},
            len(own),
            sum(int(row["orig_ip_bytes"]) for row in own),
            sum(int(row["resp_ip_bytes"]) for row in own),
            min(int(Decimal(row["ts"]) * 10**6) for row in own),
        )
        for channel, own in grouped.items()
    }


def as_channels(found):
    rows = found.filter(counted="flows").with_columns(pl.col("first_seen").dt.epoch("us"))
    keyed = {
        (row["source"], row["domain"] or row["addresses"][0], row["port"], row["proto"]): (
            set(row["addresses"]),
            *(row[name] for name in COMPARED[1:]),
        )
        for row in rows.iter_rows(named=True)
    }
    assert len(keyed) == len(rows)
    return keyed


def pivots_on(raw, how_many):
    """Random hosts and domains, each with the rows that it must give."""
    chance = random.Random(1)
    for argument, field in (("host", "id.orig_h"), ("peer", "domain")):
        for value in chance.sample(sorted({row[field] for row in raw} - {None}), how_many):
            yield {argument: value}, [row for row in raw if row[field] == value]


@pytest.mark.parametrize("source", ["settled", "pending"])
def test_twenty_hosts_and_domains_in_a_state_folder_equal_the_raw_logs(sources, raw, source):
    for choice, rows in pivots_on(raw, 20):
        found = flowvane.hunt(**sources[source], **choice, all=True)
        assert as_channels(found) == channels_in(rows), choice
        kept = flowvane.read(**sources[source], **choice)
        assert sorted(kept["uid"]) == sorted(row["uid"] for row in rows), choice


def test_every_host_and_domain_of_the_inputs_equals_the_raw_logs(logs, raw):
    assert as_channels(flowvane.hunt(logs, all=True)) == channels_in(raw)
    for choice, rows in pivots_on(raw, 2):
        assert as_channels(flowvane.hunt(logs, **choice, all=True)) == channels_in(rows)
        assert sorted(flowvane.read(logs, **choice)["uid"]) == sorted(row["uid"] for row in rows)


@pytest.mark.parametrize("sort", SORTS)
def test_each_page_is_that_part_of_the_whole_list(sources, monkeypatch, sort):
    monkeypatch.setattr(pivots, "_FEW", 0)
    with snapshot(sources["pending"]["state"]) as state:
        found = pivots.Channels.of(index_of(state), Choice())
        whole = hunt.rows_of(state, found, sort, 0, None)
        assert len(whole) == len(found) > 1000
        for skip in (0, 50, 777, len(found) - 3):
            assert hunt.rows_of(state, found, sort, skip, skip + 50).equals(whole.slice(skip, 50))


def counted(folder):
    return as_channels(flowvane.hunt(state=folder, all=True))


@pytest.mark.parametrize("by_a_scan", [False, True])
def test_a_folder_without_the_index_gets_one(sources, logs, raw, tmp_path, by_a_scan):
    folder = shutil.copytree(sources["pending"]["state"], tmp_path / "state")
    with State(folder) as state:
        state.rows("DELETE FROM segments WHERE kind LIKE '%lanes'")
        state.rows("DELETE FROM facts WHERE name LIKE '%index%'")
    if by_a_scan:
        flowvane.scan(logs, state=folder)
        assert ask(folder, lanes.listed) and not ask(folder, lanes.pending_outside)
    assert counted(folder) == channels_in(raw)


def test_a_damaged_index_is_built_again(sources, raw, tmp_path):
    folder = shutil.copytree(sources["pending"]["state"], tmp_path / "state")
    ask(folder, State.rows, "UPDATE segments SET data = zeroblob(99) WHERE kind = 'lanes'")
    assert counted(folder) == channels_in(raw)


def test_old_days_leave_the_index(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    with State(folder := tmp_path / "state", create=True) as state:
        state.note(keep_days=1)
    for day in range(4):
        times = every(600, 143, day * DAY)
        parts = flows(times, dst="192.0.2.1"), flows(times[:5], dst=f"198.51.100.{day}")
        traffic.write(logs / f"conn.{day}.log", *parts)
        flowvane.scan(logs, state=folder)
    found = {row["addresses"][0]: row for row in flowvane.hunt(state=folder).to_dicts()}
    assert sorted(found) == ["192.0.2.1", "198.51.100.2", "198.51.100.3"]
    assert found["192.0.2.1"]["flows"] == 2 * 143
    assert found["192.0.2.1"]["first_seen"].timestamp() == traffic.START + 2 * DAY + 600


def test_rows_that_trickle_in_are_each_counted_once(tmp_path, monkeypatch):
    monkeypatch.setattr("flowvane.watch.reviewer._FEW_ROWS", 0)  # so that no draft is made anew
    monkeypatch.setattr(lanes, "_TOO_MANY_SMALL", 2)
    log, folder = traffic.write(tmp_path / "conn.log", traffic.office(2)), tmp_path / "state"
    total = len(traffic.office(2))
    with watched(log, folder):
        for minute in range(4):
            until(lambda: settled(folder, total + 3 * minute))  # noqa: B023
            traffic.append(log, flows(every(1, 3, 2 * HOUR - 600 + 60 * minute), sent=100))
        until(lambda: settled(folder, total + 12))
        found = flowvane.hunt(state=folder, all=True)
    (row,) = found.filter(pl.col("addresses").list.contains("203.0.113.50")).to_dicts()
    assert (row["flows"], row["bytes_sent"]) == (12, 1200)
    assert found["flows"].sum() == total + 12 and len(ask(folder, lanes.listed)) <= 2


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    """A domain on three addresses under two names, and two more domains on one of those."""
    shared = "198.51.100.1"
    visits = {
        "a.cdn7.example": flows(every(60, 6), dst=[f"198.51.100.{n % 3 + 1}" for n in range(6)]),
        "b.cdn7.example": flows(every(60, 2, 3 * HOUR), dst=shared),
        "notcdn7.example": flows(every(61, 4), dst=shared, src_port=[1, 2, 3, 4]),
        "xn--bcher-kva.xn--45brj9c": flows(every(62, 5), "10.8.0.6", shared),
    }
    logs, folder = (tmp_path_factory.mktemp(name) for name in ("logs", "state"))
    write(logs, [[each, hellos(each, name)] for name, each in visits.items()])
    traffic.write(logs / "conn.6.log", flows(every(9, 7), port=8443), ipv6=True)
    flowvane.scan(logs, state=folder)
    return logs, folder


@pytest.mark.parametrize(
    ("choice", "channels", "whole_flows"),
    [
        ({"peer": "CDN7.Example."}, [8], 8),
        ({"peer": "*.b.cdn7.example"}, [8], 2),
        ({"peer": "dn7.example"}, [], 0),
        ({"peer": "Bücher.xn--45brj9c"}, [5], 5),
        ({"peer": "198.51.100.3"}, [8], 2),
        ({"peer": "::ffff:198.51.100.1", "host": DESK}, [4, 8], 10 - 2),
        ({"peer": "198.51.100.2/31", "port": 443}, [8], 4),
        ({"host": "[FD00:0::FFFF:A08:5]", "port": 8443}, [7], 7),
        ({"host": "fd00::/16"}, [7], 7),
    ],
)
def test_spellings_and_shared_addresses(named, choice, channels, whole_flows):
    for source in ({"inputs": named[0]}, {"state": named[1]}):
        assert sorted(flowvane.hunt(**source, **choice)["flows"]) == channels
        assert len(flowvane.read(**source, **choice)) == whole_flows


@pytest.mark.parametrize("peer", ["", "10.0.0", "300.1.1.1", "a b.example", "https://a.example/"])
def test_what_is_no_peer_is_refused(peer):
    with pytest.raises(flowvane.FlowvaneError, match="--peer takes"):
        Choice.parse(None, peer, None)


def test_the_command_says_how_far_back_whole_flows_go(cli, sources, tmp_path, monkeypatch):
    folder = shutil.copytree(sources["pending"]["state"], tmp_path / "state")
    ran = cli("flows", "--state", folder, "--port", 80)
    found = pl.read_csv(ran.out.encode())
    assert set(found["dst_port"]) == {80} and ran.err == f"Found {len(found):,} flows.\n"
    monkeypatch.setattr(segments, "RECENT_FLOWS", 1)
    ask(folder, segments.drop_older_flows)
    ran = cli("flows", "--state", folder, "--port", 80)
    assert "are kept whole" in ran.err and 0 < len(pl.read_csv(ran.out.encode())) < len(found)
    assert cli("flows").code == cli("flows", tmp_path, "--state", folder).code == 2
    assert (
        "one of the inputs"
        in cli("flows", "--state", folder, "-o", folder / "state.sqlite", "--format", "csv").err
    )
