"""Nothing else that happens lowers an incident's severity or takes it off the list.

One attack for each rule is tried. `FLOWVANE_ALL_ATTACKS=1` tries them all.
"""

import os
import random
from dataclasses import replace

import polars as pl
import pytest
from protocol_logs import Log, flattened, write
from rule_examples import ATTACKS
from traffic import DAY, HOUR, backup, beacon, flows, office, port_scan

from flowvane import addresses
from flowvane.engine.intake import take_in
from flowvane.engine.review import review
from flowvane.engine.settings import Settings
from flowvane.incidents.scores import with_verdicts
from flowvane.incidents.verdicts import Verdict, Verdicts
from flowvane.readers import ReadOptions, plan
from flowvane.workers import LocalWorkers

LATER = 2 * DAY
FEED = "198.51.100.222"
CASES = {
    "an indicator": ("learned.INDICATOR", "critical", lambda: flows([HOUR], dst=FEED)),
    "what no rule names": (
        "learned.UNUSUAL",
        "medium",
        lambda: flows([HOUR], port=7000, sent=15 * 10**6, received=9 * 10**6, duration=900),
    ),
    **{name: case for name, case in ATTACKS.items() if case[1] != "low"},
}
ONE_FOR_EACH_RULE = {rule: name for name, (rule, *_) in reversed(CASES.items())}
NAMES = list(CASES if os.environ.get("FLOWVANE_ALL_ATTACKS") else ONE_FOR_EACH_RULE.values())


def changed(parts, *changes, in_logs=None):
    return [
        part._replace(rows=part.rows.with_columns(in_logs or changes))
        if isinstance(part, Log)
        else part.with_columns(changes)
        for part in flattened(parts)
    ]


def as_if_from(parts, source, victim, number):
    """The same attack from another inside host, on connections of its own."""
    ours, theirs = addresses.from_text(pl.Series([source, victim])).cast(pl.Int64)
    serial = pl.col("uid").str.slice(1).cast(pl.Int64) + number
    return changed(
        parts,
        pl.col("src_ip").replace(ours, theirs),
        pl.col("serial") + number,
        in_logs=[
            pl.col("id.orig_h").replace(source, victim),
            pl.format("C{}", serial).alias("uid"),
        ],
    )


def unrelated(host, rng):
    others = [f"10.8.0.{n}" for n in rng.sample(range(10, 20), 6)]
    return [
        *(beacon(LATER + n, src=each, dst=f"192.0.{100 + n}.9") for n, each in enumerate(others)),
        *(backup(2, 9e9, src=host, dst=f"192.0.{110 + n}.9") for n in range(4)),
        beacon(LATER, src=host, dst="192.0.120.9", port=4444, state="S0"),
        port_scan(LATER + 9 * HOUR, src=others[0], dst="10.0.0.111"),
    ]


class Network:
    """An office on a clean day, and again two days later with some more traffic."""

    def __init__(self, folder, parts):
        folder.mkdir()
        again = office().with_columns(pl.col("ts") + LATER, pl.col("serial") + 10**6)
        self._folder, self._workers = folder, LocalWorkers()
        self._taken = take_in(
            plan(write(folder, [again, parts])), ReadOptions(), None, self._workers
        )

    def incidents(self, allow="", dismissed=()):
        (allowed := self._folder / "allow.txt").write_text(allow)
        (feed := self._folder / "feed.txt").write_text(FEED)
        verdicts = Verdicts(Verdict("benign", each.trace) for each in dismissed)
        known = Settings.parse(allow=allowed, indicators=feed).knowledge
        found = review(self._taken.survey, replace(known, verdicts=verdicts), self._workers)
        return [with_verdicts(each, verdicts) for each in found.incidents]


def assert_no_lower(before, after):
    (same,) = [each for each in after if before.id in (each.id, *each.aliases)]
    assert same.verdict is None
    assert same.severity.floor >= before.severity.floor, (before.reasons, same.reasons)
    return same


@pytest.mark.parametrize("name", NAMES)
def test_severity_never_falls_for_something_else(name, tmp_path):
    rng = random.Random(name)
    attack = changed(CASES[name][2](), pl.col("ts") + LATER)
    ids = {
        f"C{serial}" for part in attack if not isinstance(part, Log) for serial in part["serial"]
    }
    alone = Network(tmp_path / "alone", attack).incidents()
    first = next(each for each in alone if ids.intersection(each.evidence))
    host = first.example.src_ip

    if first.direction != "inbound":
        desks = [each for n in range(1, 21) if (each := f"10.8.0.{n}") != host]
        victims = rng.sample(desks, rng.choice([2, 4, 9, 15]))
        copies = [as_if_from(attack, host, each, n) for n, each in enumerate(victims, 1)]
        assert_no_lower(first, Network(tmp_path / "victims", [attack, copies]).incidents())

    inside = host if first.direction != "inbound" else "10.8.0.5"
    busy = Network(tmp_path / "busy", [attack, unrelated(inside, rng)])
    among_others = assert_no_lower(first, found := busy.incidents())
    others = [each for each in found if not each.unlisted and each.id != among_others.id]
    others = [each for each in others if not ids.intersection(each.evidence)]
    assert len(others) >= 11
    assert_no_lower(among_others, busy.incidents(dismissed=others))
    assert_no_lower(among_others, busy.incidents(allow="192.0.96.0/19\n10.0.0.111"))
