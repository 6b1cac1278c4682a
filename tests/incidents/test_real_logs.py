"""Default settings on logs with known attacks. The figures are in docs/scanning.md."""

import gzip
from pathlib import Path

import polars as pl
import pytest

import flowvane


@pytest.fixture
def log(data):
    return lambda pattern: next((data / "labelled").glob(pattern))


def naming(found, address):
    return [each for each in found if address in each.sources + each.destinations]


CALLBACKS = {
    "iot23/*-8-1*": "178.128.185.250",
    "iot23/*-20-1*": "66.85.157.90",
    "stratosphere/001*": "41.108.179.197",
}


#: Each row of the published table: its file, and the addresses that mark the known attack.
LOGS = {
    "IoT-23 8-1": ("iot23/*-8-1*", "178.128.185.250", "128.185.250.50"),
    "IoT-23 20-1": ("iot23/*-20-1*", "66.85.157.90"),
    "IoT-23 42-1": ("iot23/*-42-1*", "104.24.96.120", "104.24.97.120"),
    "njRAT": ("stratosphere/001*", "41.108.179.197"),
    "nmap": ("file-level/nmap*", "172.16.1.11"),
    "RITA, three days": ("file-level/rita-beacon-3days", "73.54.23.243"),
    "Argus, Slips test 5": ("argus/slips-test5*", "10.0.2.15"),
    "Argus, infected Windows host": ("file-level/malicious.2016*",),
    "CTU-Normal 40": ("stratosphere/008*",),
    "CTU-Normal 43": ("stratosphere/011*",),
    "A benign Linux host": ("stratosphere/*109*",),
    "A benign IoT device": ("iot23/*Honeypot*",),
    "Argus, benign host": ("file-level/benign.2013*",),
    "Argus, benign DNS": ("file-level/benign.2015*",),
}


def published():
    page = (Path(__file__).parents[2] / "docs" / "scanning.md").read_text(encoding="utf-8")
    section = page.partition("## On real logs")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("|")]
    return {name.strip(): [cell.strip() for cell in cells] for name, *cells in rows[2:]}


def test_every_labelled_log_is_published(data, log):
    assert published().keys() == LOGS.keys()
    assert {log(pattern) for pattern, *_ in LOGS.values()} == set(data.glob("labelled/*/*"))


@pytest.mark.parametrize("name", LOGS)
def test_a_log_gives_exactly_the_published_row(log, name):
    pattern, *attackers = LOGS[name]
    found = flowvane.scan(log(pattern))
    ranks = [
        str(rank)
        for rank, incident in enumerate(found, start=1)
        if any(naming([incident], address) for address in attackers)
    ]
    listed = [f"{each.severity} {each.kind.replace('_', ' ')}" for each in found]
    flows, _, published_ranks, published_list = published()[name]
    assert f"{found.tally.flows:,}" == flows
    assert (", ".join(listed) or "nothing") == published_list
    assert (", ".join(ranks) or "**missed**" * bool(attackers)) == published_ranks


@pytest.mark.parametrize(("pattern", "address"), CALLBACKS.items())
def test_an_infected_device_among_benign_hosts(log, tmp_path, pattern, address):
    patterns = [
        pattern,
        "stratosphere/*109*",
        "iot23/*Honeypot*",
        "stratosphere/008*",
        "stratosphere/011*",
    ]
    for number, each in enumerate(patterns):
        flows = flowvane.read(log(each))
        same_day = pl.col("ts") - pl.col("ts").min() + pl.datetime(2024, 5, 1, time_zone="UTC")
        flows.with_columns(ts=same_day).write_parquet(tmp_path / f"{number}.parquet")
    assert naming(flowvane.scan(tmp_path)[:5], address)


def test_labels_are_not_an_input(log, tmp_path):
    labelled = log("iot23/*-20-1*")
    lines = gzip.decompress(labelled.read_bytes()).decode().splitlines()
    (tmp_path / "bare").write_text("".join(line.rsplit("|", 2)[0] + "\n" for line in lines))
    assert list(flowvane.scan(tmp_path, all=True)) == list(flowvane.scan(labelled, all=True))


def test_two_sensors_agree(data):
    tops = [flowvane.scan(path)[0] for path in (data / "formats/suricata").glob("idps-test7*")]
    assert [(top.kind, top.sources) for top in tops] == [("host_sweep", ["192.168.2.16"])] * 2
