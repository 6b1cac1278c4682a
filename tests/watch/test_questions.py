"""The day's questions: which are asked, what uses up the budget, and when it comes back."""

import json
import shutil
import time

import pytest
from nightly import Site, new_service
from traffic import DAY, HOUR, backup, beacon, port_scan

from flowvane.incidents.questions import AT_RANDOM
from flowvane.store import controls, incidents, triage
from flowvane.store.controls import Controls
from flowvane.store.questions import agenda


@pytest.fixture(scope="module")
def doubtful(tmp_path_factory):
    """Twelve like backups, a beacon, a port scan and a new service."""
    site = Site(tmp_path_factory.mktemp("site"))
    site.day()
    backups = (backup(1, src=f"10.8.0.{n}", dst=f"192.0.{n}.50") for n in range(1, 13))
    site.day(
        *backups, beacon(DAY, src="10.8.0.15"), port_scan(DAY + HOUR, "10.8.0.16"), new_service(1)
    )
    return site


@pytest.fixture
def site(doubtful, tmp_path):
    site = Site(tmp_path)
    shutil.copytree(doubtful.folder, site.folder)
    site.days = doubtful.days
    return site


def ids(site):
    return [each.id for each in site.ask(triage.questions)]


def answer_all(site):
    for each in site.ask(triage.questions):
        site.mark(each, "benign")


def test_the_drift_comes_first_and_the_rest_differ(site):
    first, *rest = site.ask(triage.questions)
    assert (first.kind, len(rest)) == ("drift", 4)
    assert {each.kind for each in rest} == {"large_upload", "beacon", "port_scan"}


def test_ordinary_triage_uses_up_nothing(site):
    asked = ids(site)
    others = [each for each in site.ask(incidents.current) if each.kind == "large_upload"]
    for each in others:
        if each.id not in asked:
            site.mark(each, "benign")
    assert ids(site) == asked


def test_an_answer_leaves_the_other_questions_and_undo_gives_it_back(site):
    asked = site.ask(triage.questions)
    site.mark(asked[3], "benign")
    assert ids(site) == [each.id for each in asked if each != asked[3]]
    site.ask(triage.undo, asked[3].id, "test")
    assert sorted(ids(site)) == sorted(each.id for each in asked)


def test_the_budget_comes_back_with_a_day_of_traffic(site):
    answer_all(site)
    assert ids(site) == []
    site.day()
    assert len(ids(site)) == 5


def test_the_budget_comes_back_with_a_day_by_the_wall_clock(site, monkeypatch):
    answer_all(site)
    tomorrow = time.time() + DAY
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert len(ids(site)) == 5


def test_a_drift_is_asked_about_even_when_the_budget_is_spent(site):
    site.ask(lambda state: state.note(questions_a_day=2))
    drift, other = site.ask(triage.questions)
    site.mark(other, "benign")
    site.ask(lambda state: state.note(questions_a_day=1))
    assert ids(site) == [drift.id]


def test_random_questions_follow_their_seed(site):
    def drawn(seed):
        site.ask(controls.use, Controls(random_questions=True, seed=seed))
        return site.ask(agenda).questions[1:]

    assert {each.why for each in drawn(1)} == {AT_RANDOM}
    assert drawn(1) == drawn(1) != drawn(2)


def test_the_command_says_why_each_is_asked_and_why_none_is(site, cli):
    table = cli("questions", "--state", site.folder).out
    assert table.count("Why: ") == 5 and "- 10.0.0.44 on TCP 7443: a new service" in table
    lines = cli("questions", "--state", site.folder, "--format", "jsonl").out.splitlines()
    records = list(map(json.loads, lines))
    assert [each["id"] for each in records] == ids(site)
    assert [bool(each["drift"]) for each in records] == [True] + [False] * 4

    answer_all(site)
    spent = cli("questions", "--state", site.folder, "--format", "jsonl")
    assert (spent.code, spent.out) == (0, "")
    assert "budget of 5 answers is spent" in spent.err and "2026-03-04 19:00:00" in spent.err
    site.ask(lambda state: state.note(questions_a_day=500))
    answer_all(site)
    assert "nothing is in doubt" in cli("questions", "--state", site.folder).out
