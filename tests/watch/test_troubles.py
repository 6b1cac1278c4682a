"""Whatever keeps traffic from being judged shows everywhere that someone might look."""

import shutil
import sqlite3
import time
from contextlib import closing

import polars as pl
import pytest
from starlette.testclient import TestClient
from traffic import DAY, HOUR, append, beacon, every, flows, office, port_scan, write
from watcher import ask, settled, until, watched

import flowvane
from flowvane.console.app import create_app
from flowvane.incidents import findings
from flowvane.store import State, incidents, troubles
from flowvane.store.outbox import Notice
from flowvane.watch import review_thread, service

TOKEN = "t" * 30
PAGES = ("/", "/incidents", "/questions", "/verdicts", "/models")


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.setattr(service, "_PULSE_SECONDS", 0.2)
    (tmp_path / "logs").mkdir()
    write(tmp_path / "logs/conn.log", office())
    return tmp_path / "logs"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state"


def notices(heard):
    return [each.kind for each in heard if isinstance(each, Notice)]


def assert_shown(cause, words, folder, heard, cli):
    until(lambda: cause in notices(heard))
    assert words in (status := cli("status", "--state", folder).out) and "NOT SEEING" in status
    headers = {"Authorization": f"Bearer {TOKEN}"}
    client = TestClient(create_app(folder, TOKEN, []), "http://127.0.0.1", headers=headers)
    assert f'flowvane_trouble{{cause="{cause}"}} 1' in client.get("/metrics").text
    for path in PAGES:
        html = client.get(path).text
        assert words in html and ">Watching<" not in html and "<dd>Nothing</dd>" not in html


def damage(folder, kind):
    with closing(sqlite3.connect(folder / "state.sqlite")) as db, db:
        db.execute(
            """UPDATE segments SET data = zeroblob(length(data))
            WHERE id = (SELECT min(id) FROM segments WHERE kind = ?)""",
            [kind],
        )


def test_failing_reviews(logs, folder, monkeypatch, cli):
    monkeypatch.setattr(review_thread, "_RETRY_SECONDS", 0.2)
    with monkeypatch.context() as broken:
        broken.setattr(findings, "judge", lambda *_: 1 / 0)
        with watched(logs, folder) as heard:
            assert_shown("review_failed", "ZeroDivisionError", folder, heard, cli)
            append(logs / "conn.log", port_scan())
            broken.undo()
            until(lambda: len(heard) == 3)
    assert sorted(each.kind for each in heard) == ["port_scan", "recovered", "review_failed"]
    assert ask(folder, troubles.current) == []


def test_a_refused_file(logs, folder, cli):
    rows = (logs / "conn.log").read_text().splitlines()[20:60]
    (logs / "conn.2.log").write_text("\n".join(row.replace("\t", "\0\0") for row in rows))
    with watched(logs, folder) as heard:
        assert_shown("file_refused", "conn.2.log", folder, heard, cli)


def test_a_folder_that_is_gone(logs, folder, cli):
    with watched(logs, folder) as heard:
        until(lambda: settled(folder, len(office())))
        shutil.rmtree(logs)
        assert_shown("source_gone", "is gone", folder, heard, cli)
        logs.mkdir()
        until(lambda: "recovered" in notices(heard))


def test_a_sensor_with_a_wrong_clock(logs, folder, cli):
    with watched(logs, folder) as heard:
        until(lambda: settled(folder, len(office())))
        append(logs / "conn.log", flows(every(1, 100, 9000 * DAY)))
        assert_shown("flows_late", "clock", folder, heard, cli)
        append(logs / "conn.log", office().with_columns(pl.col("ts") + 12 * HOUR))
        until(lambda: "recovered" in notices(heard))


def test_a_damaged_block_is_set_aside_and_the_rest_is_judged(logs, folder, cli):
    flowvane.scan(logs, state=folder)
    damage(folder, "summaries")
    append(logs / "conn.log", port_scan())
    with watched(logs, folder) as heard:
        assert_shown("block_damaged", "set aside", folder, heard, cli)
        until(lambda: "port_scan" in [each.kind for each in heard])


@pytest.mark.parametrize("kind", ["ledger of channels", "findings", "hosts", "sample", "shelf"])
def test_a_nightly_scan_goes_on_past_any_damaged_block(tmp_path, folder, cli, kind):
    flowvane.scan(write(tmp_path / "1.log", office(24), beacon(count=600)), state=folder)
    damage(folder, kind)
    later = write(tmp_path / "2.log", port_scan(DAY, src="10.8.0.9"), beacon(DAY, count=20))
    # Only a change of settings reads the shelves.
    nightly = ("scan", later, "--state", folder, *["--home", "10.0.0.0/8"] * (kind == "shelf"))
    ran = cli(*nightly)
    assert (ran.code, "damaged" in ran.err, "port scan" in ran.out) == (3, True, True)
    assert cli(*nightly).code == 0


def test_a_nightly_scan_of_a_dead_sensor(logs, folder, cli):
    append(logs / "conn.log", port_scan())
    nightly = ("scan", logs, "--state", folder, "--new")
    assert cli(*nightly).code == 0
    again = cli(*nightly, "--report", folder.parent / "report.html")
    reminder = "1 earlier incident is still active"
    assert (again.code, again.out, reminder in again.err) == (0, "", True)
    assert reminder in (folder.parent / "report.html").read_text()

    with State(folder) as state:
        state.note(heard=time.time() - 13 * HOUR)
    assert (dead := cli(*nightly)).code == 3 and "No new flow has been read for 13 h" in dead.err
    assert cli(*nightly, "--silence", 14 * 60).code == 0
    assert cli(*nightly[:-1], "--fail-on", "high").code == 1
    append(logs / "conn.log", beacon(count=3))
    assert cli(*nightly).code == 0
    assert ask(folder, troubles.current) == []


def test_a_scan_without_state_can_require_recent_flows(logs, cli):
    assert (cli("scan", logs).code, cli("scan", logs, "--silence", 60).code) == (0, 3)


def test_an_incident_that_could_not_be_written_is_still_new(logs, folder, cli):
    append(logs / "conn.log", port_scan())
    nightly = ("scan", logs, "--state", folder, "--new", "--fail-on", "high")
    assert cli(*nightly, "--output", "/dev/full").code == 2
    assert (rerun := cli(*nightly)).code == 1 and "port scan" in rerun.out
    assert cli(*nightly).code == 0


def test_a_fault_of_our_own_does_not_exit_as_a_finding_does(logs, folder, monkeypatch, cli):
    monkeypatch.setattr(findings, "judge", lambda *_: 1 / 0)
    assert cli("scan", logs, "--fail-on", "low").code == 3
    assert cli("scan", logs, "--state", folder).code == 3
    assert [each.cause for each in ask(folder, troubles.current)] == ["review_failed"]
    assert ask(folder, incidents.current) == []


def test_a_nightly_scan_that_loses_a_file_or_most_flows_says_so(logs, folder, cli):
    (logs / "stdout.log").write_text("max memory size (kbytes, -m) unlimited\n")
    (logs / "stderr.00:00:00-01:00:00.log").write_text("listening on eth0\n")
    (logs / "weird.log").touch()
    (logs / "notes.txt").write_text("notes\n")
    assert cli("scan", logs, "--state", folder).code == 0
    (logs / "conn.2.log.gz").write_bytes(b"\x1f\x8b\x08" + bytes(range(200)))
    append(logs / "conn.log", beacon(count=3))
    assert (lost := cli("scan", logs, "--state", folder)).code == 3 and "conn.2.log.gz" in lost.err
    assert cli("scan", logs, "--state", folder).code == 0
    append(logs / "conn.log", beacon(2 * HOUR, count=3), flows(every(1, 300, 9000 * DAY)))
    assert (late := cli("scan", logs, "--state", folder)).code == 3 and "clock" in late.err
