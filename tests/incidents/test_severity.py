"""Severity says how bad an incident is, whatever else is going on."""

import polars as pl
import pytest
from traffic import (
    DAY,
    DESK,
    HOUR,
    backup,
    beacon,
    every,
    flows,
    hosts,
    office,
    port_scan,
    scan,
    write,
)

import flowvane
from flowvane.incidents.groups import grouped
from flowvane.incidents.stories import Deed, Stories
from flowvane.outputs.formats import render
from flowvane.store import State, triage


def clean_days(days=3):
    return pl.concat(
        office(24).with_columns(pl.col("ts") + day * DAY, pl.col("serial") + day)
        for day in range(days + 1)
    )


def after_clean_days(folder, *parts, **options):
    return flowvane.scan(write(folder / "conn.log", clean_days(), *parts), **options)


def dismiss(folder, incident):
    with State(folder / "state") as state:
        triage.give(state, incident.id, "benign", "test")


def test_more_victims_of_a_new_server_make_it_worse(tmp_path):
    scores = []
    for victims in (1, 3, 7, 10, 20):
        outbreak = [beacon(3 * DAY + n, src=host) for n, host in enumerate(hosts("10.8", victims))]
        (incident,) = after_clean_days(tmp_path, *outbreak)
        scores.append(incident.score)
    assert scores == sorted(scores) and scores[-1] >= scores[0] + 5
    assert "20 of the 20 inside hosts have taken it up" in " ".join(incident.reasons)


def test_an_outbreak_is_listed_though_its_first_victim_was_there_from_the_start(tmp_path):
    later = [beacon(3 * DAY + n, src=host) for n, host in enumerate(hosts("10.8", 12))]
    (incident,) = after_clean_days(tmp_path, beacon(0, 2800, src="10.8.0.19"), *later)
    assert len(incident.sources) == 13


def test_many_separate_beacons_are_all_listed_and_shown_as_a_group(tmp_path):
    beacons = [
        beacon(2 * HOUR + n, src=f"10.8.0.{n % 20 + 1}", dst=f"198.51.{n}.1") for n in range(30)
    ]
    found = scan(tmp_path, *beacons)
    assert [each.kind for each in found] == ["beacon"] * 30
    assert len(grouped(found)) <= 7
    table = render(found, "table")
    assert all(each.id in table for each in found) and table.count("Flow ids") <= 6


def test_a_new_upload_outranks_larger_nightly_backups(tmp_path):
    nightly = [backup(night, 9e9, dst=f"192.0.{n}.50") for night in range(4) for n in range(3)]
    found = after_clean_days(tmp_path, *nightly, backup(3, 2.6e9, dst="203.0.113.9"))
    assert found[0].destinations == ["203.0.113.9"] and found[0].score >= 60
    assert len(found) == 4


def upload_within_a_beacon():
    return beacon(sent=[900] * 199 + [3 * 10**9], received=[1500] * 199 + [10**6])


def test_allowing_one_kind_leaves_the_others_on_that_channel(tmp_path):
    assert [each.kind for each in scan(tmp_path, upload_within_a_beacon())] == ["large_upload"]
    (allow := tmp_path / "allow.txt").write_text("kind=large_upload")
    found = scan(tmp_path, upload_within_a_beacon(), allow=allow)
    assert [(each.kind, each.flows) for each in found] == [("beacon", 200)]


def test_dismissing_one_kind_leaves_the_others_on_that_channel(tmp_path):
    (upload,) = scan(tmp_path, upload_within_a_beacon(), state=tmp_path / "state")
    dismiss(tmp_path, upload)
    (left,) = flowvane.scan(tmp_path / "conn.log", state=tmp_path / "state")
    assert (left.kind, left.verdict) == ("beacon", None)


@pytest.mark.parametrize(
    ("later", "listed"),
    [
        (lambda: beacon(20 * DAY), False),
        (lambda: beacon(20 * DAY, dst="203.0.113.51"), True),
        (lambda: flows(every(20, 600, 20 * DAY)), True),
        (lambda: beacon(20 * DAY, sent=9000), True),
    ],
    ids=["the same", "the next address", "another period", "another size"],
)
def test_a_dismissal_covers_one_party_while_it_behaves_as_it_did(tmp_path, later, listed):
    state = tmp_path / "state"
    dismiss(tmp_path, scan(tmp_path, beacon(), state=state)[0])
    for day in (4, 8, 12, 16, 20):  # the first beacon leaves the days that are kept
        everyday = office().with_columns(pl.col("ts") + day * DAY, pl.col("serial") + day)
        extra = [later()] if day == 20 else []
        found = flowvane.scan(write(tmp_path / f"{day}.log", everyday, *extra), state=state)
    assert [each.sources for each in found] == [[DESK]] * listed


def test_a_chain_on_one_host_is_one_story_and_its_steps_raise_each_other(tmp_path):
    steps = [beacon(), port_scan(5 * HOUR), backup(0.3)]
    apart = {each.kind: each.score for step in steps for each in scan(tmp_path, step)}
    found = {each.kind: each for each in scan(tmp_path, *steps)}
    story = [found[kind].id for kind in ("beacon", "port_scan", "large_upload")]
    assert all(
        each.story == story and each.score >= apart[each.kind] + 10 for each in found.values()
    )
    assert "beacon, then port scan, then large upload" in found["beacon"].reasons[-1]

    unordered = scan(tmp_path, backup(0), beacon(5 * HOUR), port_scan(src="10.8.0.9"))
    assert [each.story for each in unordered] == [[]] * 3


def test_a_story_tells_how_each_stage_began_in_time_order():
    stories = Stories(
        [
            Deed(1, DESK, "beacon", "control", 60, 10, 90, "first beacon"),
            Deed(2, DESK, "beacon", "control", 90, 30, 90, "worst beacon"),
            Deed(3, DESK, "download", "download", 50, 20, 20, "module"),
        ]
    )
    assert [each.incident for each in stories.chain("module")] == ["first beacon", "module"]
