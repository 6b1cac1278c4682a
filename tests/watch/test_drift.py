"""Drift on traffic: what it names, what it asks, and what an answer changes."""

import shutil

import numpy as np
import polars as pl
import pytest
from nightly import Site, new_service
from polars import col
from traffic import DAY, DESK, HOUR, START, flows

from flowvane.store import State, controls, drifts, evidence, history, incidents, triage
from flowvane.store.controls import Controls
from flowvane.store.questions import agenda

FILES = "10.0.0.10"
DESKS = [f"10.8.0.{n}" for n in range(1, 21)]


@pytest.fixture(scope="module")
def two_days(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    site.day(), site.day()
    assert site.ask(drifts.listed) == []
    return site


def copy_of(earlier, folder):
    site = Site(folder)
    shutil.copytree(earlier.folder, site.folder)
    site.days = earlier.days
    return site


@pytest.fixture
def site(two_days, tmp_path):
    return copy_of(two_days, tmp_path)


def weekly_job(day):
    """Every desk sends the file server far more than it ever does, for three hours."""
    rng = np.random.default_rng(day)
    times, sizes = day * DAY + rng.uniform(2, 5, 600) * HOUR, rng.uniform(4e6, 6e6, 600)
    desks = rng.choice(DESKS, 600).tolist()
    return flows(times, desks, FILES, 445, sent=sizes.astype(int), duration=400, service="smb")


def resized(factor, port=None):
    hit = col("dst_port") == port if port else pl.lit(True)
    sizes = col("src_bytes", "dst_bytes")
    return lambda day: day.with_columns((sizes * (1 + (factor - 1) * hit)).cast(pl.Int64))


def raised(found, port):
    return [each for each in found if port in each.ports and not each.verdict and each.widespread]


def about_drifts(site):
    return [each for each in site.ask(agenda).questions if each.drift]


def units(site):
    return len(site.ask(history.active_model, "accepted")["lessons/causes"])


def test_a_new_service_is_named_and_one_answer_settles_it(site):
    assert raised(site.day(new_service(2), all=True), 7443)
    (drift,) = site.ask(drifts.listed)
    assert drift.hour * HOUR - START in (2 * DAY, 2 * DAY + HOUR)
    assert drift.summary == "The traffic to 10.0.0.44 on TCP 7443 changed"
    assert drift.lines[0].startswith("10.0.0.44 on TCP 7443: a new service")

    question, *others = site.ask(triage.questions)
    assert (question.id, len(question.sources)) == (drift.incident, 20)
    assert not raised(others, 7443), "the crowd is not asked about as well"
    assert set(site.ask(evidence.flows_of, question.id)["dst_port"]) == {7443}
    site.mark(question, "benign")
    found = site.day(new_service(3), all=True)
    assert not [each for each in found if 7443 in each.ports and each.verdict is None]
    assert [each.verdict for each in site.ask(drifts.listed)] == ["benign"]
    novel = [hour.novel for hour in site.ask(history.hours)]
    assert 20 * sum(novel[-20:]) < sum(novel[-44:-24])


def test_dismissing_the_crowd_answers_its_drift(site):
    (crowd,) = raised(site.day(new_service(2), all=True), 7443)
    site.mark(crowd, "benign")
    assert about_drifts(site) == []


def test_an_unanswered_change_is_one_drift_and_does_not_hide_the_next(site):
    for day in range(2, 5):
        site.day(new_service(day).filter(col("ts") % DAY < 8 * HOUR))
    site.day(new_service(5), weekly_job(5))
    assert [each.moved[0].where for each in site.ask(drifts.listed)] == [
        "10.0.0.44 on TCP 7443",
        "10.0.0.10 on TCP 445 (SMB)",
    ]


@pytest.mark.parametrize("port", [445, None])
def test_doubled_sizes_are_one_drift(site, port):
    site.day(change=resized(2, port))
    (question,) = about_drifts(site)
    assert any(line.startswith("10.0.0.10 on TCP 445") for line in question.incident.reasons)
    assert (len(question.incident.reasons) == 1) == bool(port)
    site.mark(question.incident, "benign")
    for _ in range(2):
        site.day(change=resized(2, port))
    site.day()
    assert [each.lines for each in site.ask(drifts.listed)][1:] == [], "nor is going back another"


def test_an_accepted_job_goes_quiet_and_is_recognised_after_its_rows_have_gone(site):
    site.ask(lambda state: state.note(keep_days=1))
    assert raised(site.day(weekly_job(2), all=True), 445)
    (question,) = about_drifts(site)
    site.mark(question.incident, "benign")
    assert not raised(site.scan(all=True), 445)
    for _ in range(3):
        site.day()

    thief = flows([6 * DAY + 9 * HOUR], DESK, FILES, 445, received=10**9, duration=3000)
    found = site.day(weekly_job(6), thief, all=True)
    assert not raised(found, 445) and not about_drifts(site)
    assert len(site.ask(drifts.listed)) == 1
    assert [each.sources for each in found if each.bytes_received >= 10**9] == [[DESK]]


def test_taking_the_answer_back_takes_back_what_was_learnt(site):
    site.day(weekly_job(2))
    (question,) = about_drifts(site)
    site.mark(question.incident, "benign")
    site.scan()
    assert units(site)
    site.ask(triage.undo, question.incident.id, "test")
    assert raised(site.scan(all=True), 445)
    assert (units(site), len(about_drifts(site))) == (0, 1)


def test_a_change_that_is_an_attack_is_listed_and_never_learnt(site):
    site.day(weekly_job(2))
    (question,) = about_drifts(site)
    site.mark(question.incident, "attack")
    found = site.day(weekly_job(3))
    assert site.ask(incidents.get, question.incident.id) in list(found)
    assert raised(site.scan(all=True), 445) and not units(site)


def test_a_ramp_by_every_host_never_becomes_normal_after_one_step_is_accepted(site):
    def step(day):
        return weekly_job(day).with_columns(col("src_bytes", "src_packets") * 3 ** (day - 2) // 50)

    site.day(step(2))
    (question,) = about_drifts(site)
    site.mark(question.incident, "benign")
    for day in range(3, 7):
        found = site.day(step(day), all=True)
    assert len(about_drifts(site)) == 1
    assert any(hour * HOUR >= START + 6 * DAY for hour, _ in raised(found, 445)[0].timeline)


def test_without_drift_detection_the_questions_incidents_and_models_differ(two_days, tmp_path):
    """The analyst answers whatever is asked about the file server, and always benign."""

    def outcome(drift):
        site = copy_of(two_days, tmp_path / str(drift))
        site.ask(controls.use, Controls(drift=drift))
        site.day(weekly_job(2), change=resized(2, 53))
        asked = site.ask(triage.questions)
        for each in asked:
            if each.widespread:
                site.mark(each, "benign")
        thief = flows([3 * DAY + 9 * HOUR], DESK, FILES, 445, received=10**9, duration=3000)
        found = site.day(weekly_job(3), thief, all=True)
        with State(site.folder) as state:
            causes = set(history.active_model(state, "accepted")["lessons/causes"])
            keys = {each.key for each in drifts.listed(state)}
        return (
            any(53 in each.ports and each.widespread for each in asked),
            any(each.bytes_received >= 10**9 and not each.verdict for each in found),
            bool(causes & keys),
        )

    # Whether the resolver was asked about, the theft is still found, and a drift was learnt.
    assert outcome(drift=True) == (True, True, True)
    assert outcome(drift=False) == (False, False, False)
