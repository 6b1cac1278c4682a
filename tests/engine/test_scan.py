"""The incidents do not depend on how the input is cut, ordered, sharded or spilled."""

import tempfile

import numpy as np
import polars as pl
import pytest
from traffic import every, flows, hosts, records

import flowvane
from flowvane.engine import survey
from flowvane.synthetic import zeek
from flowvane.synthetic.campus import Campus
from flowvane.synthetic.office import Office
from flowvane.workers import _choice as cluster
from flowvane.workers import _threads as workers


@pytest.fixture(scope="module")
def traffic():
    # More probes in one hour than an incident keeps in detail.
    probes = flows(
        every(1, 3000), hosts("198.51", 3000), "10.0.0.80", 1 + np.arange(3000) % 9, state="S0"
    )
    return pl.concat([*Office(flows=30_000, seed=3), probes])


@pytest.fixture(scope="module")
def log(traffic, tmp_path_factory):
    zeek.write_log(path := tmp_path_factory.mktemp("log") / "conn.log", [traffic])
    return path


@pytest.fixture(scope="module")
def expected(log):
    found = flowvane.scan(log, all=True)
    assert {each.kind for each in found[:5]} == {
        "callback", "port_scan", "large_upload", "beacon", "password_guessing",
    }  # fmt: skip
    return records(found)


def test_batch_size(log, expected):
    assert records(flowvane.scan(log, all=True, batch_size=777)) == expected


def test_rows_shuffled_across_files_in_any_order(traffic, expected, tmp_path):
    parts = traffic.sample(fraction=1, shuffle=True, seed=1).iter_slices(len(traffic) // 5 + 1)
    paths = [tmp_path / name for name in ("d.log", "a.log.gz", "c.log", "b.log", "e.log.gz")]
    for path, part in zip(paths, parts, strict=True):
        zeek.write_log(path, [part])
    assert records(flowvane.scan(paths, all=True)) == expected
    assert records(flowvane.scan(paths[::-1], all=True)) == expected


def test_many_shards_spilled_to_disk(log, expected, monkeypatch):
    monkeypatch.setattr(survey, "SHARD_FLOWS", 3000)
    monkeypatch.setattr(cluster, "LocalWorkers", lambda: workers.LocalWorkers(memory=100_000))
    opened, temporary_file = [], tempfile.TemporaryFile

    def noted(**options):
        opened.append(temporary_file(**options))
        return opened[-1]

    monkeypatch.setattr(tempfile, "TemporaryFile", noted)
    assert records(flowvane.scan(log, all=True, batch_size=5000)) == expected
    assert opened and all(file.closed for file in opened)


def test_saved_and_resumed(traffic, expected, tmp_path):
    """Within the warm-up a state folder learns as a scan does."""
    first_day = traffic.filter(pl.col("ts") < traffic["ts"].min() + 20 * 3600).sort("ts")
    (logs := tmp_path / "logs").mkdir()
    for number, part in enumerate(first_day.iter_slices(4000)):
        zeek.write_log(logs / f"conn.{number}.log", [part])
        resumed = flowvane.scan(logs, all=True, state=tmp_path / "state")
        assert resumed.tally.flows == len(part)
    assert records(resumed) == records(flowvane.scan(logs, all=True))


def test_since_and_until(log):
    found = flowvane.scan(log, since="2026-03-04 06:00", until="2026-03-04 07:00")
    assert found[0].kind == "port_scan"
    assert "large_upload" not in {each.kind for each in found}


def test_one_flow(tmp_path):
    zeek.write_log(tmp_path / "conn.log", [flows([0])])
    found = flowvane.scan(tmp_path, all=True)
    assert (list(found), found.tally.flows) == ([], 1)


def test_a_model_trained_on_labelled_flows_adds_its_opinion(tmp_path):
    def log_of(name, seed):
        rng = np.random.default_rng(seed)
        # Nothing that a rule names, and common enough to be this log's own normal.
        times, desks = (
            rng.uniform(0, 9 * 3600, 400),
            [f"10.8.0.{n}" for n in rng.integers(1, 30, 400)],
        )
        odd = flows(
            times,
            desks,
            hosts("198.51", 400),
            8443,
            sent=7000,
            received=300,
            duration=40,
            service="ssl",
        )
        zeek.write_log(
            tmp_path / name, [*Office(flows=9000, hours=9, seed=seed, attacks=False), odd]
        )
        return tmp_path / name

    detector = flowvane.Detector(false_alarm_rate=0.001).fit(log_of("train.log", 1))
    later = log_of("later.log", 2)
    assert list(flowvane.scan(later)) == []
    learned = [each for each in flowvane.scan(later, model=detector) if 8443 in each.ports]
    assert {each.kind for each in learned} == {"learned_attack"}
    assert sum(each.flows for each in learned) >= 390
    assert any("like a known attack" in each.summary for each in learned)


def test_events_give_the_same_in_any_batches_and_shards(tmp_path, monkeypatch):
    zeek.write_logs(tmp_path, Campus(hosts=12, hours=3, flows=9000, sites=400))
    expected = records(flowvane.scan(tmp_path, all=True))
    assert any(incident["domains"] for incident in expected)
    monkeypatch.setattr(survey, "SHARD_FLOWS", 3000)
    backwards = sorted(tmp_path.glob("*/*"), reverse=True)
    assert records(flowvane.scan(backwards, all=True, batch_size=777)) == expected
