"""Backing up a state folder, and restoring it."""

import lzma
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from traffic import HOUR, append, office, port_scan, write
from watcher import ask, settled, until, watched

import flowvane
from flowvane.store import State, incidents
from flowvane.store.status import status


def restored(backup, folder):
    folder.mkdir()
    shutil.copy(backup, folder / "state.sqlite")
    return folder


def ids(folder):
    return {each.id for each in ask(folder, incidents.current)}


@pytest.fixture
def folder(tmp_path):
    with State(tmp_path / "state", create=True) as state:
        state.note(filling="x" * 200_000)
        return state.folder


def test_a_backup_of_a_busy_watcher_goes_on_as_the_original_does(cli, tmp_path):
    log, folder = write(tmp_path / "conn.log", office()), tmp_path / "state"
    with watched(log, folder) as heard:
        for n in range(1, 4):
            append(log, port_scan(n * HOUR, src=f"10.8.1.{n}"))
            assert cli("backup", "--state", folder, "-o", tmp_path / f"{n}.backup").code == 0
            until(lambda n=n: len(heard) == n)
        until(lambda: settled(folder, len(office()) + 900))
    for n in (2, 3):
        assert (tmp_path / f"{n}.backup").stat().st_mode & 0o777 == 0o600
        copy = restored(tmp_path / f"{n}.backup", tmp_path / f"copy {n}")
        assert ids(copy) >= {each.id for each in heard[: n - 1]}
        flowvane.scan(log, state=copy)
        assert ids(copy) == ids(folder)
        assert ask(copy, status)["flows"] == ask(folder, status)["flows"]
        assert ask(copy, State.value, "PRAGMA journal_mode") == "wal"


def test_it_has_what_is_committed_and_does_not_wait_for_a_writer(cli, folder, tmp_path):
    with State(folder) as state:
        state.note(step="committed")
        with state.transaction():
            state.note(step="under way")
            assert cli("backup", "--state", folder, "-o", tmp_path / "a?b").code == 0
    assert {each.name for each in tmp_path.iterdir()} == {"state", "a?b"}
    assert ask(restored(tmp_path / "a?b", tmp_path / "copy"), State.fact, "step") == "committed"


def test_a_damaged_folder_does_not_replace_a_good_backup(cli, folder, tmp_path):
    (backup := tmp_path / "backup").write_text("the good one")
    with (folder / "state.sqlite").open("r+b") as database:
        database.seek(-100_000, 2)
        database.write(b"\xff" * 50_000)
    ran = cli("backup", "--state", folder, "-o", backup)
    assert ran.code == 2 and "damaged" in ran.err
    assert backup.read_text() == "the good one"
    assert {each.name for each in tmp_path.iterdir()} == {"state", "backup"}


def test_an_earlier_format_is_not_upgraded(cli, tmp_path):
    (tmp_path / "old").mkdir()
    released = (Path(__file__).parent / "version-1.sqlite.xz").read_bytes()
    (tmp_path / "old/state.sqlite").write_bytes(lzma.decompress(released))
    assert cli("backup", "--state", tmp_path / "old", "-o", tmp_path / "backup").code == 0
    for path in (tmp_path / "old/state.sqlite", tmp_path / "backup"):
        with closing(sqlite3.connect(path)) as database:
            assert database.execute("PRAGMA user_version").fetchone() == (1,)
    assert ids(restored(tmp_path / "backup", tmp_path / "copy")) == ids(tmp_path / "old") != set()


@pytest.mark.parametrize("target", ["state/state.sqlite", "state/state.sqlite-wal", ".", "no/file"])
def test_a_wrong_place_is_refused(cli, folder, tmp_path, target):
    assert cli("backup", "--state", folder, "-o", tmp_path / target).code == 2
    assert len(ask(folder, State.fact, "filling")) == 200_000
