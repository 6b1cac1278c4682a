"""Nightly runs on one state folder: verdicts, drift, the baseline and retention."""

import numpy as np
import polars as pl
import pytest
from nightly import Site, new_service
from traffic import (
    DAY,
    DESK,
    HOUR,
    START,
    backup,
    beacon,
    every,
    flows,
    hosts,
    port_scan,
    write,
)

import flowvane
from flowvane.store import State, evidence, history, incidents, shelves, triage
from flowvane.store.segments import EVERYONE
from flowvane.store.status import status


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def kinds(found):
    return [each.kind for each in found]


def test_a_rerun_takes_in_nothing_twice_and_new_lists_nothing_twice(site):
    first = site.day(port_scan(), new=True)
    assert kinds(first) == ["port_scan"]
    assert list(site.scan(new=True)) == []
    assert list(site.scan()) == list(first)
    assert site.ask(status)["flows"] == first.tally.flows


def test_a_dismissed_backup_stays_quiet_and_nothing_else_does(site):
    (upload,) = site.day(backup(0))
    site.mark(upload, "benign")
    assert list(site.day(backup(1, 2.5e9))) == []
    assert kinds(site.day(backup(2), port_scan(2 * DAY + HOUR))) == ["port_scan"]
    elsewhere = site.day(backup(3), backup(3, dst="203.0.113.9"))
    assert [each.destinations for each in elsewhere if each.kind == "large_upload"] == [
        ["203.0.113.9"]
    ]


def test_a_dismissal_outlasts_its_incident_and_the_context(site):
    site.mark(site.day(backup(0))[0], "benign")
    site.days = 30
    found = site.day(backup(30))
    assert (list(found), found.unlisted["dismissed"] >= 1) == ([], True)


def test_a_dismissed_behaviour_alerts_again_at_ten_times_the_volume(site):
    site.mark(site.day(backup(0, 2e8))[0], "benign")
    (grown,) = site.day(backup(1, 5e9))
    assert grown.bytes_sent == 5e9


def test_the_like_from_another_host_falls_but_stays(site):
    site.mark(site.day(backup(0))[0], "benign")
    (other,) = site.day(backup(1), backup(1, src="10.8.0.9"))
    assert other.sources == ["10.8.0.9"]
    assert "dismissed the like" in other.reasons[-1]


def test_undo_restores_at_once_and_is_logged(site):
    (before,) = site.day(beacon())
    assert site.mark(before, "benign")[0].verdict == "benign"
    assert site.ask(triage.undo, before.id, "test") == [before]
    assert [(each.id, each.verdict) for each in site.scan()] == [(before.id, None)]
    assert site.ask(State.value, "SELECT undone_by FROM verdicts") == "test"
    with pytest.raises(flowvane.FlowvaneError, match="no verdict to undo"):
        site.ask(triage.undo, before.id, "test")


def test_an_attack_verdict_teaches_the_classifier(site):
    def implant(day, src, dst):
        times = day * DAY + np.random.default_rng(day).uniform(9 * HOUR, 10 * HOUR, 9)
        return flows(times, src, dst, 8443, sent=30_000, received=400, duration=70, service="ssl")

    site.day()
    found = site.day(implant(1, DESK, "203.0.113.1"), all=True)
    (seen,) = [each for each in found if each.ports == [8443]]
    site.mark(seen, "attack")
    later = site.day(
        implant(2, "10.8.0.9", "198.51.100.1"),
        flows([2 * DAY + HOUR], port=8080, sent=10**6, service="http"),
    )
    (alike,) = [each for each in later if each.verdict is None]
    assert alike.sources == ["10.8.0.9"]
    assert "It is like an attack that an analyst confirmed." in alike.reasons
    assert [each.severity for each in later if each.verdict == "attack"] == ["high"]
    site.ask(triage.undo, seen.id, "test")
    assert list(site.scan()) == []


def test_a_seven_day_ramp_never_becomes_normal(site):
    """Each day is only a little more than the last, and no rule names it."""
    site.day()
    for day in range(1, 10):
        rng = np.random.default_rng(day)
        count, size = 60 * min(day, 7), int(2000 * 1.6 ** min(day, 7))
        ramp = flows(
            day * DAY + rng.uniform(0, DAY, count),
            dst="10.0.0.10",
            port=443,
            sent=size,
            received=500,
        )
        found = site.day(ramp, all=True)
    assert len(site.ask(history.versions)) >= 3
    incident, *_ = [
        each
        for each in found
        if each.sources == [DESK] and each.destinations == ["10.0.0.10"] and each.ports == [443]
    ]
    assert (
        sum(flows for hour, flows in incident.timeline if hour * HOUR >= START + 9 * DAY)
        >= 0.95 * count
    )


def test_a_long_incident_keeps_its_id_and_count_as_old_context_goes(site):
    ids = set()
    for day in range(12):
        found = site.day(beacon(start=day * DAY, count=700))
        # These days repeat to the second, so the model may take some browsing for a timer.
        (incident,) = [each for each in found if each.kind != "odd_channel"]
        ids.add(incident.id)
    assert len(ids) == 1
    assert (incident.flows, incident.first_seen.day) == (12 * 700, 2)
    kept = site.ask(lambda state: pl.concat(shelves.read(state, [EVERYONE], since=0)))
    assert kept["hour"].min() * HOUR == START + 4 * DAY

    write(site.logs / "old.log", flows(every(1, 40), dst=hosts("198.51", 40)))
    with pytest.raises(flowvane.FlowvaneError, match="all 40 new flows are older"):
        site.scan()
    assert site.ask(status)["late"] == 40


def test_one_wrong_date_does_not_move_the_clock(site):
    site.day(flows([200 * DAY]), flows([9000 * DAY]))
    assert kinds(site.day(port_scan(DAY + HOUR))) == ["port_scan"]
    assert site.ask(status)["late"] == 1


def test_an_incident_keeps_its_flows(site):
    attack = port_scan(ports=100)
    (incident,) = site.day(attack)
    assert site.ask(evidence.flows_of, incident.id)["uid"].to_list() == [
        f"C{n}" for n in attack["serial"]
    ]


def test_folded_ids_stay_as_aliases(site):
    site.day()
    alone = flows([DAY + HOUR], dst="10.0.0.44", port=7443)
    (first,) = [each for each in site.day(alone, all=True) if each.ports == [7443]]
    found = site.day(new_service(2), all=True)
    (crowd,) = [each for each in found if each.ports == [7443]]
    assert first.id in crowd.aliases
    assert site.ask(incidents.get, first.id).id == crowd.id


def test_roll_back_holds_until_released(site):
    site.mark(site.day(beacon())[0], "attack")
    site.scan()
    assert site.ask(history.active_version) == 2
    site.ask(history.roll_back, 1)
    for _ in range(4):
        site.day()
    newest = site.ask(history.versions)[0].version
    assert (site.ask(history.active_version), newest > 2) == (1, True)
    site.ask(history.roll_back, newest)
    assert site.ask(history.active_version) == newest
    with pytest.raises(flowvane.FlowvaneError, match="no model version 99"):
        site.ask(history.roll_back, 99)


def test_a_run_of_wrong_dates_does_not_blind_the_folder(site):
    site.day(), site.day()
    write(site.logs / "wrong.log", flows(every(1, 40, 200 * DAY)))
    site.scan()
    assert kinds(site.day(port_scan(2 * DAY + HOUR))) == ["port_scan"]
    assert site.ask(status)["late"] == 0
    site.day(), site.day()
    assert len(site.ask(history.versions)) >= 3, "checkpoints go on"


def test_a_session_that_began_before_the_days_kept_is_still_judged(site):
    for day in (0, 4, 8):
        site.days = day
        site.day()
    session = flows([HOUR], port=4444, duration=9.5 * DAY, sent=10**6, received=10**6)
    assert kinds(site.day(session)) == ["long_session"]


def test_what_is_new_after_a_dismissal_or_on_another_host_is_announced(site):
    first, _ = site.day(port_scan(), beacon(src="10.8.0.9"), new=True)
    site.mark(first, "benign")
    sweep = flows(every(0.1, 200, DAY + HOUR), dst=hosts("10.9", 200), port=445, state="S0")
    assert kinds(site.day(sweep, beacon(DAY, src="10.8.0.9"), new=True)) == ["host_sweep"]
    assert kinds(site.day(beacon(2 * DAY, src="10.8.0.10"), new=True)) == ["beacon"]


def test_an_outbreak_does_not_become_established_by_outlasting_the_retained_days(site):
    site.day()
    site.ask(lambda state: state.note(keep_days=1))
    for day in range(1, 6):
        start = day * DAY + HOUR
        (found,) = site.day(*(beacon(start + n, 600, src=f"10.8.0.{n}") for n in range(1, 13)))
    assert "12 of the 20 inside hosts have taken it up" in " ".join(found.reasons)


def test_a_scan_with_more_rows_than_are_kept_in_detail_is_listed_after_the_first_day(site):
    site.day()
    (found,) = site.day(port_scan(DAY + HOUR, ports=5000), new=True)
    assert (found.kind, found.flows) == ("port_scan", 5000)


def test_an_edit_to_a_list_does_not_lower_what_it_does_not_name(site):
    site.day()
    site.ask(lambda state: state.note(keep_days=1))
    site.day()
    (before,) = site.day(backup(2, dst="203.0.113.9"))
    site.day()
    (allow := site.logs.parent / "allow.txt").write_text("192.0.2.99")
    assert [(each.id, each.score) for each in site.scan(allow=allow)] == [(before.id, before.score)]
