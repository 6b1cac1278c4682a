"""A state folder of every released format opens whole. The samples hold synthetic traffic."""

import io
import lzma
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from protocol_logs import resolved
from traffic import DAY, backup, beacon, write

import flowvane
from flowvane import addresses
from flowvane.store import State, cases, evidence, history, incidents, traces
from flowvane.store.frames import pack
from flowvane.store.status import status


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "state").mkdir()
    stored = Path(__file__).with_name("version-1.sqlite.xz").read_bytes()
    (folder / "state.sqlite").write_bytes(lzma.decompress(stored))
    return folder


def dump(folder):
    with closing(sqlite3.connect(folder / "state.sqlite")) as db:
        return list(db.iterdump()), db.execute("PRAGMA user_version").fetchone()


def test_version_1(folder, tmp_path):
    with State(folder) as state:
        assert (status(state)["flows"], status(state)["verdicts"]) == (1534, 2)
        assert incidents.get(state, "afbb50066de2").verdict == "benign"
        assert len(evidence.flows_of(state, "c50a57231bf0")) == 60
        assert [each.attacks for each in history.versions(state)] == [1, 0]

    log = write(tmp_path / "conn.log", beacon(DAY, count=40), backup(1, src="10.8.0.9"))
    (found,) = flowvane.scan(log, state=folder)
    assert (found.id, found.flows, found.verdict) == ("c50a57231bf0", 100, "attack")


def test_version_1_takes_case_work_and_shows_its_evidence(folder):
    with State(folder) as state:
        incident = incidents.get(state, "c50a57231bf0")
        cases.add_note(state, incident, "Seen before the upgrade.", "day shift")
        assert cases.stage(state, incident) == "confirmed"
        assert traces.of_incident(state, incident)["flows"].sum() == 60
        assert not status(state)["troubles"]


def test_the_models_of_version_1_keep_every_array(folder):
    with closing(sqlite3.connect(folder / "state.sqlite")) as db:
        baseline, classifier = db.execute(
            "SELECT baseline, classifier FROM models ORDER BY version DESC"
        ).fetchone()
    with State(folder) as state:
        for name, archive in (("baseline", baseline), ("confirmed", classifier)):
            before = dict(np.load(io.BytesIO(archive)))
            np.testing.assert_equal(history.active_model(state, name), before)


def test_a_dismissal_of_version_1_covers_its_address_and_not_the_subnet(folder, tmp_path):
    log = write(
        tmp_path / "conn.log",
        backup(1, src="10.8.0.9"),
        backup(1, src="10.8.0.9", dst="192.0.2.51"),
    )
    uploads = [each for each in flowvane.scan(log, state=folder) if each.kind == "large_upload"]
    assert [each.destinations for each in uploads] == [["192.0.2.51"]]


def test_an_upgraded_folder_has_the_layout_of_a_new_one(folder, tmp_path):
    def layout(state):
        names = state.rows("SELECT name, type FROM sqlite_master ORDER BY name")
        return [(n, [c["name"] for c in state.rows(f"PRAGMA {t}_info({n})")]) for n, t in names]

    with State(folder) as upgraded, State(tmp_path / "new", create=True) as new:
        assert layout(upgraded) == layout(new)


def test_an_upgrade_that_is_killed_changes_nothing(folder):
    before = dump(folder)
    killed = f"""
import os
from flowvane.store import State
from flowvane.store.migration import format_2
format_2._upgrade_models = lambda state: os.kill(os.getpid(), 9)
State({str(folder)!r})"""
    assert subprocess.run([sys.executable, "-c", killed], check=False).returncode == -signal.SIGKILL
    assert dump(folder) == before
    with State(folder) as state:
        assert status(state)["verdicts"] == 2


def test_a_beacon_whose_server_had_a_name_keeps_its_id(folder, tmp_path):
    ends = addresses.from_text(pl.Series(["10.8.0.5", "203.0.113.50"]))
    names = pl.DataFrame(
        {"src_ip": ends[:1], "dst_ip": ends[1:], "origin": "tls", "text": "a.c2.example"}
    )
    with closing(sqlite3.connect(folder / "state.sqlite")) as db, db:
        db.execute(
            """INSERT INTO segments
            SELECT NULL, 'names', max(last_hour), max(last_hour), 1, ? FROM segments""",
            [pack(names)],
        )
    for night in (1, 2):
        (logs := tmp_path / f"logs-{night}").mkdir()
        checking_in, asking, lookups = resolved(
            beacon(night * DAY, count=20 * night), "a.c2.example"
        )
        write(logs / "conn.log", checking_in, asking)
        lookups.rows.write_ndjson(logs / "dns.log")
        assert list(flowvane.scan(logs, state=folder, new=True)) == []
    (found,) = flowvane.scan(logs, state=folder)
    assert (found.id, found.flows, found.domains) == ("c50a57231bf0", 120, ["c2.example"])


def test_an_allow_list_applies_to_what_version_1_found(folder, tmp_path):
    (allow := tmp_path / "allow.txt").write_text("203.0.113.50")
    log = write(tmp_path / "conn.log", backup(1, src="10.8.0.9"))
    assert list(flowvane.scan(log, state=folder, allow=allow)) == []
