"""The ledger against a dictionary."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowvane.store import State, ledger, troubles
from flowvane.store.entries import Entries
from flowvane.store.ledger import Ledger, Run
from flowvane.store.migration import format_2

NUMBERS = st.integers(-(2**63), 2**63 - 1)


def stored_and_read(entries):
    return Entries.parse(entries.serialised()[0].tobytes())


@given(st.lists(st.lists(NUMBERS, min_size=2, max_size=9)))
def test_numbers_come_back(values):
    rows = np.array([each[:2] for each in values], np.int64).reshape(-1, 2)
    counts = np.array([len(each) - 2 for each in values], np.int64)
    extra = np.array([number for each in values for number in each[2:]], np.int64)
    entries = Entries.of_numbers(np.arange(len(values), dtype=np.uint64), rows, counts, extra)
    read = stored_and_read(entries).numbers(2)
    assert [each.tolist() for each in read] == [rows.tolist(), counts.tolist(), extra.tolist()]


@given(st.lists(st.text(max_size=300), min_size=1))
def test_text_comes_back(texts):
    entries = Entries.of_text(np.arange(len(texts), dtype=np.uint64), pl.Series(texts))
    assert stored_and_read(entries).text().to_list() == texts


def found_in(state, keys, since=0):
    entries = Entries.joined(Ledger().find(state, "test", np.sort(keys), since))
    return dict(zip(entries.keys.tolist(), entries.numbers(1)[0][:, 0].tolist(), strict=True))


def test_the_latest_value_holds_until_its_key_has_been_idle(tmp_path):
    rng, latest = np.random.default_rng(0), {}
    keys = rng.integers(0, 2**64, 20_000, np.uint64)
    with State(tmp_path, create=True) as state:
        for hour, size in enumerate([5000, 1, 300, 9000, 40]):
            written = rng.choice(keys, size)
            entries = Entries.of_numbers(written, np.full((size, 1), hour)).latest()
            ledger.add(state, Run.of("test", entries, hour))
            latest |= dict.fromkeys(written.tolist(), hour)
        assert found_in(state, keys) == latest
        recent = {key: hour for key, hour in latest.items() if hour >= 2}
        assert found_in(state, keys, since=2) == recent
        ledger.evict(state, "test", before_hour=2)
        assert found_in(state, keys) == recent

        state.rows("UPDATE pages SET data = x'00' WHERE id = (SELECT max(id) FROM pages)")
        assert 4 not in found_in(state, keys).values()
        assert [each.cause for each in troubles.current(state)] == ["block_damaged"]


def test_a_merge_sets_a_damaged_run_aside_and_keeps_the_others(tmp_path):
    keys = np.arange(3, dtype=np.uint64) << np.uint64(60)
    with State(tmp_path, create=True) as state:
        for hour in range(3):
            entries = Entries.of_numbers(keys[hour:], np.full((3 - hour, 1), hour))
            ledger.add(state, Run.of("test", entries, hour))
        state.rows("UPDATE pages SET data = x'00' WHERE id = (SELECT max(id) FROM pages)")
        ledger.replace(state, Ledger().merge(state, "test", ledger.runs_of(state, "test")))
        assert list(found_in(state, keys).values()) == [0, 1, 1]
        assert [each.cause for each in troubles.current(state)] == ["block_damaged"]


def test_a_run_of_format_2_is_read_after_the_upgrade(tmp_path, monkeypatch):
    keys = np.sort(np.random.default_rng(2).integers(0, 2**64, 1000, np.uint64))
    monkeypatch.setattr(ledger, "_BYTES_IN_A_PAGE", 32 * 11)  # each entry has 11 bytes
    run = Run.of("test", Entries.of_numbers(keys, np.full((1000, 1), 7)), 0)
    with State(tmp_path, create=True) as state:
        ledger.add(state, run._replace(head=run.head._replace(high=2**32 - 1)))
        format_2._upgrade_ledger(state)
        assert found_in(state, keys) == dict.fromkeys(keys.tolist(), 7)


@pytest.mark.parametrize("most", [1, 2500, 10**6])
def test_merging_changes_no_look_up_and_drops_what_was_written_again(tmp_path, monkeypatch, most):
    monkeypatch.setattr(ledger, "_MOST_MERGED", most)
    rng, latest = np.random.default_rng(1), {}
    keys = rng.integers(0, 2**64, 4000, np.uint64)

    def check(state):
        for since in range(0, 120, 24):
            assert found_in(state, keys, since) == {k: h for k, h in latest.items() if h >= since}

    with State(tmp_path, create=True) as state:
        for hour in range(5, 111, 7):
            written = rng.choice(keys, rng.integers(1, 1500))
            entries = Entries.of_numbers(written, np.full((len(written), 1), hour)).latest()
            ledger.add(state, Run.of("test", entries, hour))
            latest |= dict.fromkeys(written.tolist(), hour)
            waiting = ledger.runs_of(state, "test") if hour % 3 == 2 else []
            while waiting:
                merge = Ledger().merge(state, "test", waiting)
                ledger.replace(state, merge)
                waiting = waiting[len(merge.sources) :]
                check(state)
        runs = ledger.runs_of(state, "test")
        assert len(latest) <= sum(run.size for run in runs) <= len(latest) / 0.9
        assert most < 10**6 or len(runs) <= 6
        owners = state.rows("SELECT DISTINCT id >> 24 FROM pages ORDER BY id")
        assert [id for (id,) in owners] == [run.id for run in runs]
        ledger.evict(state, "test", before_hour=48)
        latest = {key: hour for key, hour in latest.items() if hour >= 48}
        check(state)
