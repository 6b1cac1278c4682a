import sqlite3
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from flowvane import FlowvaneError
from flowvane.store import State


def test_the_folder_is_private(tmp_path):
    with State(tmp_path / "state", create=True) as state, state.sole_intake():
        state.note(flows=1)
        modes = {
            path.name: stat.S_IMODE(path.stat().st_mode)
            for path in [state.folder, *state.folder.iterdir()]
        }
    assert len(modes) >= 4
    assert all(mode & 0o077 == 0 for mode in modes.values()), modes


def test_a_failed_transaction_leaves_nothing(tmp_path):
    with State(tmp_path, create=True) as state:
        with pytest.raises(KeyboardInterrupt), state.transaction():
            state.note(positions=5)
            raise KeyboardInterrupt
        assert state.fact("positions") is None


def test_a_second_writer_is_refused_but_a_reader_is_not(tmp_path):
    with State(tmp_path, create=True) as first, first.sole_intake(), State(tmp_path) as second:
        with pytest.raises(FlowvaneError, match=r"another `flowvane watch`"), second.sole_intake():
            pass
        second.note(pinned=1)
        assert first.fact("pinned") == 1


def test_a_full_disk_is_explained_and_loses_nothing(tmp_path):
    with State(tmp_path, create=True) as state:
        state.note(flows=1)
        state.rows(f"PRAGMA max_page_count = {state.value('PRAGMA page_count')}")
        with pytest.raises(FlowvaneError, match="Free some disk space"), state.transaction():
            state.note(flows=2, large="x" * 1_000_000)
        assert state.fact("flows") == 1


def test_missing_newer_foreign_and_damaged_folders(tmp_path):
    with pytest.raises(FlowvaneError, match="holds no state"):
        State(tmp_path)
    with State(tmp_path, create=True) as state:
        state.rows("PRAGMA user_version = 99")
    with pytest.raises(FlowvaneError, match="version 99, from a newer Flowvane"):
        State(tmp_path)
    (path := tmp_path / "state.sqlite").unlink()
    (other := sqlite3.connect(path)).execute("CREATE TABLE theirs (x)")
    other.close()
    with pytest.raises(FlowvaneError, match="is not Flowvane's state"):
        State(tmp_path)
    path.write_text("not a database" * 100)
    with pytest.raises(FlowvaneError, match="damaged"):
        State(tmp_path)


def test_an_emptied_database_is_an_error(tmp_path):
    (tmp_path / "state.sqlite").touch()
    for create in (False, True):
        with pytest.raises(FlowvaneError, match="has been emptied"):
            State(tmp_path, create=create)


def test_many_may_open_a_new_folder_at_once(tmp_path):
    together = threading.Barrier(6)

    def version(_):
        together.wait()
        with State(tmp_path / "state", create=True) as state:
            return state.value("PRAGMA user_version")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(version, range(6))) == [3] * 6
