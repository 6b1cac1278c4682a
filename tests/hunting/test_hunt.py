"""`flowvane hunt`, the model's own alerts, and what verdicts teach, through the whole engine."""

import json
import runpy
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest
import traffic
from protocol_logs import hellos, lookups, resolved, write
from traffic import DAY, DESK, HOUR, beacon, every, flows, office, random_labels

import flowvane
from flowvane.engine import survey
from flowvane.engine.intake import take_in
from flowvane.engine.review import review
from flowvane.hunting import leads
from flowvane.incidents import findings
from flowvane.incidents.scores import with_verdicts
from flowvane.incidents.verdicts import Verdict, Verdicts
from flowvane.readers import ReadOptions, plan
from flowvane.store import State, triage
from flowvane.workers import LocalWorkers

TOP_THREE = [
    "apt29-day1", "trickbot-week", "acm-cs-taidoor-24h", "acm-zetaswitch-24h", "acm-merlin-02-24h",
    "hancitor-cobaltstrike", "quasar-rat", "android-spymax",
]  # fmt: skip


@cache
def ordinary_day(day):
    return office(24, seed=day).with_columns(pl.col("ts") + day * DAY, pl.col("serial") + day)


def stray(day, src=DESK, dst="203.0.113.77"):
    """Too few and too irregular for a beacon, too brief for a session, too small for an upload."""
    times = day * DAY + np.sort(np.random.default_rng(day).uniform(8 * HOUR, 20 * HOUR, 18))
    return flows(times, src, dst, 7001, proto=17, sent=500_000, received=9000, duration=6000)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    moving = flows(every(300, 90), "10.8.0.6", [f"198.51.100.{n % 3 + 1}" for n in range(90)])
    names = [f"{label}.tunnel.example" for label in random_labels(200, 50)]
    parts = [beacon(port=4444), moving, hellos(moving, "a.moving.example")]
    tunnel = lookups(every(20, 200, jitter=0.9), names, src="10.8.0.7", type="TXT")
    return write(tmp_path_factory.mktemp("logs"), [parts, tunnel])


def test_the_attacks_come_first_with_their_reasons_and_incidents(logs):
    found = flowvane.hunt(logs)
    assert found.schema == leads.NONE.schema and len(found) == 50
    assert found["score"].is_sorted(descending=True)
    by_host = {row["source"]: row for row in found.head(3).iter_rows(named=True)}
    called, moving, tunnel = (by_host[host] for host in (DESK, "10.8.0.6", "10.8.0.7"))
    assert {"regular timing", "a port of no known service"} <= set(called["reasons"])
    assert (called["domain"], called["flows"], called["period"] > 0) == (None, 200, True)
    assert moving["addresses"] == ["198.51.100.1", "198.51.100.2", "198.51.100.3"]
    assert (moving["domain"], moving["flows"], moving["bytes_sent"]) == (
        "moving.example",
        90,
        81_000,
    )
    assert (tunnel["domain"], tunnel["counted"]) == ("tunnel.example", "events")
    listed = {each.sources[0]: each.id for each in flowvane.scan(logs)}
    assert {host: row["incident"] for host, row in by_host.items()} == listed


def test_every_flow_is_in_one_channel_however_the_work_is_divided(logs, monkeypatch):
    found = flowvane.hunt(logs, all=True)
    assert found.filter(counted="flows")["flows"].sum() == len(flowvane.read(logs))
    monkeypatch.setattr(survey, "SHARD_FLOWS", 1000)
    assert flowvane.hunt(logs, all=True).equals(found)


def test_no_rule_has_a_part_in_a_score(logs):
    with mock.patch.object(findings, "_matches", return_value={}):
        without_rules = flowvane.hunt(logs)
    assert without_rules.drop("incident").equals(flowvane.hunt(logs).drop("incident"))
    assert not without_rules["incident"].count()


def test_the_command_in_each_format(cli, logs):
    table = cli("hunt", logs, "--peer", "Moving.Example")
    assert "moving.example" in table.out.splitlines()[1] and "1 channel." in table.err
    (row,) = map(
        json.loads, cli("hunt", logs, "--port", 4444, "--format", "jsonl").out.splitlines()
    )
    assert list(row) == leads.NONE.columns and row["first_seen"].endswith("Z")
    rows = pl.read_csv(cli("hunt", logs, "--sort", "flows", "--format", "csv").out.encode())
    assert len(rows) == 50 and rows["flows"].is_sorted(descending=True)


@pytest.mark.parametrize(
    "wrong", [("--sort", "size"), ("--host", "desk"), ("--peer", "10.0.0.0/99")]
)
def test_a_senseless_choice_is_refused(cli, logs, wrong):
    ran = cli("hunt", logs, *wrong)
    assert ran.code == 2 and wrong[1] in ran.err


def test_too_little_to_learn_from_is_a_notice(cli, tmp_path):
    ran = cli(
        "hunt", traffic.write(tmp_path / "conn.log", beacon(), flows([HOUR], dst="192.0.2.9"))
    )
    assert ran.code == 0 and "too little traffic to learn from: 2 channels" in ran.err
    assert "203.0.113.50" in ran.out.splitlines()[1]


@pytest.mark.parametrize("name", TOP_THREE)
def test_real_control_channels_are_in_the_top_three(cli, data, name):
    folder = data / "casebook"
    (case,) = [c for c in json.loads((folder / "cases.json").read_text()) if c["name"] == name]
    rows = flowvane.hunt(folder / name / "logs", home=case["home"]).head(3).to_dicts()
    names_it = runpy.run_path(str(Path(folder, "score")))["names_it"]
    assert any(names_it(row, item) for row in rows for item in case["truth"])


class Nights:
    def __init__(self, folder, **options):
        self.options = options
        self.logs, self.state, self.days = folder / "logs", folder / "state", 0
        self.logs.mkdir()

    def scan(self, *extra):
        traffic.write(self.logs / f"conn.{self.days}.log", ordinary_day(self.days), *extra)
        self.days += 1
        return flowvane.scan(self.logs, state=self.state, **self.options)


def test_the_model_lists_what_no_rule_names_and_a_verdict_quiets_it(tmp_path):
    nights = Nights(tmp_path, thresholds={"false_incidents_a_day": 3})
    assert [len(nights.scan()) for _ in range(3)] == [0, 0, 0]
    (live,) = nights.scan(stray(3))
    (scanned,) = flowvane.scan(nights.logs, **nights.options)
    assert (live.kind, live.id, live.flows) == ("odd_channel", scanned.id, 18)
    assert "a port of no known service" in live.reasons[1]
    strict = flowvane.scan(nights.logs, thresholds={"false_incidents_a_day": 1e-9})
    assert "odd_channel" not in {each.kind for each in strict}

    with State(nights.state) as state:
        triage.give(state, live.id, "benign", "test")
    (other,) = nights.scan(stray(4), stray(4, "10.8.0.9"), stray(4, dst="198.51.100.77"))
    assert (other.destinations, other.severity) == (["198.51.100.77"], "medium")
    assert "an analyst dismissed the like" in other.reasons[-1]


def test_an_attack_verdict_raises_look_alikes_on_earlier_days(cli, tmp_path):
    def quiet(day, src, dst, count=8):
        return flows(every(900, count, day * DAY + HOUR), src, dst, sent=5000, received=300)

    nights = Nights(tmp_path)
    nights.scan()
    assert not nights.scan(
        quiet(1, "10.8.0.9", "198.51.100.9"), quiet(1, "10.8.0.3", "192.0.9.9", 11)
    )
    unlike = flows(every(40, 8, 2 * DAY), "10.8.0.4", "192.0.7.7", sent=200, received=90_000)
    (loud,) = nights.scan(quiet(2, DESK, "203.0.113.9", 60), unlike)
    ran = cli("verdict", loud.id, "attack", "--state", nights.state)
    assert "searches the retained days for look-alikes" in ran.err
    raised = [each for each in nights.scan() if not each.verdict]
    assert sorted(each.sources[0] for each in raised) == ["10.8.0.3", "10.8.0.9"]
    assert all("like an attack that an analyst confirmed" in " ".join(e.reasons) for e in raised)
    cli("verdict", loud.id, "undo", "--state", nights.state)
    assert [each.id for each in nights.scan()] == [loud.id]


def judged_again(folder, before, after):
    """What is listed in the `after` traffic, once all that `before` listed has been dismissed."""
    verdicts = Verdicts()
    for name, parts in (("before", before), ("after", after)):
        (folder / name).mkdir()
        taken = take_in(plan(write(folder / name, parts)), ReadOptions(), None, LocalWorkers())
        found = review(taken.survey, findings.Knowledge(verdicts=verdicts), LocalWorkers())
        listed = [each for each in found.incidents if not with_verdicts(each, verdicts).unlisted]
        assert listed or name == "after"
        verdicts = Verdicts(Verdict("benign", each.trace) for each in listed)
    return listed


def test_a_dismissed_beacon_does_not_return_as_a_callback(tmp_path):
    elsewhere = beacon(port=4444, state="S0", dst="198.51.100.5")
    after = [beacon(port=4444, state="S0"), elsewhere]
    (listed,) = judged_again(tmp_path, [beacon(port=4444)], after)
    assert listed.destinations == ["198.51.100.5"]


@pytest.mark.parametrize(("dismissed", "listed"), [(2, 1), (5, 0)])
def test_only_a_dismissed_crowd_covers_the_hosts_that_join_it(tmp_path, dismissed, listed):
    def agents(count):
        calls = (beacon(5 * HOUR + n, src=f"10.8.0.{n}", port=7001) for n in range(1, count + 1))
        return [resolved(each, "agent.vendor.example") for each in calls]

    assert len(judged_again(tmp_path, agents(dismissed), agents(7))) == listed
