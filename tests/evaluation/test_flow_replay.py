"""Labelled flow logs through the live engine."""

import json
from datetime import date, timedelta
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import flowvane
from flowvane.evaluation.incident_measures import lost_to_learning, measure
from flowvane.evaluation.live_run import Day, Listing

MONDAY, DAY = 1_772_409_600, 86_400
COLUMNS = [
    "ts",
    "src_ip",
    "src_port",
    "dst_ip",
    "dst_port",
    "proto",
    "duration",
    "src_bytes",
    "dst_bytes",
]


def calls(host, server, days, label):
    """A check-in every two minutes, for five hours a day."""
    times = [MONDAY + day * DAY + 18.9 * 3600 + 120 * n for day in days for n in range(150)]
    return [
        (ts, host, 40_000 + n, server, 8443, "tcp", 0.3, 900, 1400, 8, 8, "SF", label)
        for n, ts in enumerate(times)
    ]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Three days, out of order: a harmless updater, an unlabelled one, and then a beacon."""
    rows = [
        *calls("10.0.0.5", "198.51.100.5", range(3), "Benign"),
        *calls("10.0.0.6", "192.0.2.6", range(3), "background"),
        *calls("10.0.0.7", "203.0.113.7", [1, 2], "<b>c2</b>"),
    ]
    columns = [*COLUMNS, "src_packets", "dst_packets", "state", "label"]
    path = tmp_path_factory.mktemp("replay") / "flows.csv"
    frame = pl.DataFrame(rows, columns, orient="row")
    frame[np.random.default_rng(0).permutation(len(frame))].write_csv(path)
    return path


def by_day(figures, key):
    return [day[key] for day in figures["days"]]


def test_answers_silence_what_is_harmless_and_keep_the_attack(cli, log, tmp_path):
    ran = cli("replay", log, "--controls", "--json", "--report", tmp_path / "replay.html")
    figures = json.loads(ran.out)
    frozen, random, all_labels = figures["controls"].values()
    assert by_day(frozen, "false") == [1, 1, 1]
    assert (frozen["false"], frozen["false_new"], frozen["questions"]) == (1, 1, 0)
    for run in (figures, random, all_labels):
        assert by_day(run, "false") == [1, 0, 0]
        assert by_day(run, "unlabelled") == [1, 1, 1]
        assert [each["answer"] for each in run["asked"]].count(None) == 1
        assert run["lost_to_learning"] == []
    (attack,) = figures["attacks"]
    assert (attack["flows"], attack["first_listed"], attack["lost_on"]) == (300, "2026-03-03", None)
    assert "1 of 1 attack listed" in ran.err
    page = (tmp_path / "replay.html").read_text()
    assert "&lt;b&gt;c2" in page and "<b>c2" not in page


def test_a_late_answer_is_asked_for_once_and_acts_when_it_comes(log):
    figures = flowvane.replay(log, answer_delay=1).figures
    assert by_day(figures, "false_waiting") == [1, 0, 0]
    assert len({each["id"] for each in figures["asked"]}) == len(figures["asked"])


def test_the_budget_is_for_each_day_of_the_traffic(cli, log):
    assert by_day(flowvane.replay([log], questions=1).figures, "questions") == [1, 1, 1]
    assert "Week from" in cli("replay", log, "--until", "2026-03-03").out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--label-budget", "0.1"], "--label-budget needs a model"),
        (["-o", "rows.csv"], "--output needs a model"),
        (["--questions", "-1"], "cannot be negative"),
        (["--answer-delay", "-1"], "from 0 to 365 days"),
    ],
)
def test_a_wrong_option_is_refused(cli, log, options, words):
    ran = cli("replay", log, *options)
    assert ran.code == 2
    assert words in ran.err


def test_input_that_cannot_be_replayed_is_refused(cli, log, tmp_path):
    pl.read_csv(log).drop("label").write_csv(bare := tmp_path / "bare.csv")
    pl.DataFrame({"x": [1, 2], "label": [0, 1]}).write_csv(table := tmp_path / "table.csv")
    assert "no flow is labelled" in cli("replay", bare).err
    assert "give a model before it" in cli("replay", table).err
    assert "no such file" in cli("replay", tmp_path / "lost.model", table).err


def test_an_attack_that_goes_on_off_the_list_is_lost():
    dates = [date(2026, 3, 2) + timedelta(n) for n in range(4)]

    def figures(*listed):
        incident = SimpleNamespace(kind="beacon")
        lists = [Listing([], [], {"c2": incident} if each else {}) for each in listed]
        days = [Day(day, each, each, [], [], 0) for day, each in zip(dates, lists, strict=True)]
        return measure(days, {"c2": dict.fromkeys(dates[:3], 10)})

    frozen, lost, ended = figures(0, 1, 1, 1), figures(0, 1, 0, 0), figures(1, 1, 1, 0)
    assert [run["attacks"][0]["lost_on"] for run in (frozen, lost, ended)] == [
        None,
        "2026-03-04",
        None,
    ]
    assert (lost_to_learning(lost, frozen), lost_to_learning(ended, frozen)) == (["c2"], [])
