"""Following logs through growth, rotation and restarts."""

import gzip
import json
import os
import random
import time

import pytest
from readers.written import connections, read, zeek, zeek_header, zeek_json, zeek_rows

from flowvane.errors import FlowvaneError
from flowvane.readers import Follower, ReadOptions, Tally
from flowvane.readers.follow import folders
from flowvane.readers.follow.listing import Listing

OPTIONS = ReadOptions(batch_size=5)


def rows(first, count):
    return zeek_rows(connections(count, first))


def append(path, content):
    with path.open("ab") as file:
        file.write(content)


class Watcher:
    """Saves the positions with each batch, as the engine does. It may restart before each poll."""

    def __init__(self, source, restarts):
        self.source, self.restarts = source, restarts
        self.saved, self.tally = "null", Tally()
        self.restart()

    def restart(self):
        self.follower = Follower(self.source, json.loads(self.saved), OPTIONS)

    def poll(self, batches=None):
        """The numbers of the new connections."""
        if self.restarts:
            self.restart()
        numbers = []
        for count, batch in enumerate(self.follower.poll(self.tally)):
            if count == batches:  # killed before this one was saved
                self.restart()
                break
            numbers += (batch.flows["src_port"] - 40_000).to_list()
            self.saved = json.dumps(self.follower.positions)
        return numbers


@pytest.fixture
def log(tmp_path):
    (tmp_path / "conn.log").write_bytes(zeek_header() + rows(0, 2))
    return tmp_path / "conn.log"


@pytest.fixture(params=["file", "folder", "file, restarting", "folder, restarting"])
def watcher(request, log):
    watcher = Watcher(log if "file" in request.param else log.parent, "restart" in request.param)
    assert watcher.poll() == [0, 1]
    yield watcher
    assert not watcher.tally.warnings()


def test_a_half_written_line_waits(watcher, log):
    for piece, expected in [(rows(2, 1)[:30], []), (rows(2, 1)[30:-1], []), (b"\n", [2])]:
        append(log, piece)
        assert watcher.poll() == expected
    assert watcher.poll() == []


def test_rename_with_last_rows_and_a_new_file_that_is_slow_to_start(watcher, log):
    append(log, rows(2, 1))
    log.rename(log.with_name("conn.log.1"))
    assert watcher.poll() == [2]
    for piece in (b"", zeek_header()[:40], zeek_header()[40:]):
        append(log, piece)
        assert watcher.poll() == []
    append(log, rows(3, 1))
    assert watcher.poll() == [3]


def test_two_rotations_between_polls_come_in_time_order(watcher, log):
    log.with_name("conn.log.2.gz").write_bytes(gzip.compress(log.read_bytes() + rows(2, 1)))
    log.with_name("conn.log.1").write_bytes(zeek(connections(2, 3)))
    log.write_bytes(zeek(connections(1, 5)))
    assert watcher.poll() == [2, 3, 4, 5]


def test_gzip_written_beside_the_log(watcher, log):
    append(log, rows(2, 48))
    assert watcher.poll() == list(range(2, 50))
    packed, copy = gzip.compress(log.read_bytes() + rows(50, 2)), log.with_name("conn.1.log.gz")
    for piece in (packed[:5], packed[5:300]):
        append(copy, piece)
        assert watcher.poll() == []
    append(copy, packed[300:])
    assert watcher.poll() == [50, 51]
    append(log, rows(50, 2))
    assert watcher.poll() == []
    log.unlink()
    assert watcher.poll() == []


@pytest.mark.parametrize(
    "start", [b"", bytes(10_000), zeek_header()], ids=["bare", "hole", "header"]
)
def test_copy_and_truncate(watcher, log, start):
    log.with_name("conn.log.1").write_bytes(log.read_bytes() + rows(2, 1))
    log.write_bytes(start + rows(3, 9))
    assert watcher.poll() == list(range(2, 12))
    append(log, rows(12, 1))
    assert watcher.poll() == [12]


def test_another_file_with_the_same_first_row(watcher, log):
    log.write_bytes(zeek_header() + rows(0, 1) + rows(7, 2))
    assert watcher.poll() == [0, 7, 8]
    assert watcher.poll() == []


def test_new_columns_in_the_middle_of_a_log(watcher, log):
    append(log, zeek_header().replace(b"#fields\t", b"#fields\tnode\t") + b"a\t" + rows(2, 1))
    assert watcher.poll() == [2]
    append(log, b"a\t" + rows(3, 1))
    assert watcher.poll() == [3]


def test_the_last_rows_of_a_log_that_was_deleted(log):
    watcher = Watcher(log, restarts=False)
    watcher.poll()
    append(log, rows(2, 1))
    log.unlink()
    assert watcher.poll() == [2]


def test_copies_from_before_a_file_was_named_are_left_alone(log):
    log.with_name("conn.log.1").write_bytes(zeek(connections(2, 10)))
    watcher = Watcher(log, restarts=True)
    assert watcher.poll() == [0, 1]
    log.with_name("conn.log.1").rename(log.with_name("conn.log.2"))
    assert watcher.poll() == []


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_random_writes_rotations_and_kills_lose_and_repeat_nothing(tmp_path, seed, as_json):
    rng, log, seen = random.Random(seed), tmp_path / "conn.log", []
    log.touch()
    watcher = Watcher(rng.choice([log, tmp_path]), restarts=False)
    watcher.poll()
    for hour in range(6):
        content = (zeek_json if as_json else zeek)(connections(40, hour * 40))
        cuts = sorted(rng.sample(range(len(content)), 3))
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            append(log, content[start:end])
            seen += watcher.poll(batches=rng.choice([0, 1, None]))
        rotated = log.rename(tmp_path / f"conn.{hour}.log")
        if rng.random() < 0.5:
            (tmp_path / f"conn.{hour}.log.gz").write_bytes(gzip.compress(content))
            rotated.unlink()
    assert seen + watcher.poll() == list(range(240))


@pytest.mark.parametrize("write", [lambda flows: zeek_header() + zeek_rows(flows), zeek_json])
def test_final_takes_a_last_line_only_if_it_is_whole(tmp_path, write):
    content, log, positions, found = write(connections(3)), tmp_path / "conn.log", None, []
    two = len(write(connections(2)))
    for end in (two - 30, two - 1, len(content)):
        log.write_bytes(content[:end])
        follower, tally = Follower(log, positions, OPTIONS, final=True), Tally()
        found.append([p for batch in follower.poll(tally) for p in batch.flows["position"]])
        positions = follower.positions
        assert not tally.warnings()
    assert found == [[found[0][0] + n] for n in range(3)]


def test_a_growing_capture_gives_each_flow_once(data, tmp_path):
    whole, copy = data / "captures/zeek-pairs/wikipedia.pcap", tmp_path / "copy"
    positions, found = None, []
    for end in (1000, 3000, 20_000, None, None):
        copy.write_bytes(whole.read_bytes()[:end])
        follower = Follower(copy, positions, OPTIONS, final=True)
        found += [p for batch in follower.poll(Tally()) for p in batch.flows["position"]]
        positions = follower.positions
    assert sorted(found) == sorted(read(whole)[0]["position"])


def test_lag_and_unchanged_files(log, monkeypatch):
    os.utime(log, (0, 0))
    follower = Follower(log.parent, None, OPTIONS)
    assert follower.lag == log.stat().st_size
    assert list(follower.poll(Tally()))
    with monkeypatch.context() as patch:
        patch.delattr(Listing, "open")
        assert (follower.lag, list(follower.poll(Tally()))) == (0, [])
    append(log, rows(2, 3))
    assert follower.lag == len(rows(2, 3))


def test_among_many_old_files_a_poll_looks_only_at_the_latest(log, monkeypatch):
    monkeypatch.setattr(folders, "ACTIVE_FILES", 2)
    monkeypatch.setattr(folders, "SWEEP_SECONDS", 3600)
    for n in range(10, 15):
        (old := log.with_name(f"conn.{n}.log")).write_bytes(zeek_header() + rows(n, 1))
        os.utime(old, (n, n))
    os.utime(log.parent, (0, 0))
    watcher = Watcher(log.parent, restarts=False)
    assert len(watcher.poll()) == 7
    append(log, rows(2, 1))
    append(log.with_name("conn.10.log"), rows(20, 1))
    with monkeypatch.context() as patch:
        patch.delattr(folders, "walk")
        assert (watcher.follower.lag, watcher.poll()) == (len(rows(2, 1)), [2])
    with monkeypatch.context() as patch:
        patch.setattr(folders.time, "monotonic", lambda: 1e12)
        assert watcher.poll() == [20]
    log.with_name("new.log").write_bytes(zeek_header() + rows(30, 1))
    assert watcher.poll() == [30]


def test_a_followed_path_that_is_gone_is_named(log):
    follower = Follower(log, None, OPTIONS)
    assert follower.gone == []
    log.unlink()
    assert follower.gone == [str(log)]


def test_an_unreadable_file_is_reported_once_nobody_writes_it(tmp_path):
    (junk := tmp_path / "junk").write_text("hello\n")
    follower, tally = Follower(tmp_path, None, OPTIONS), Tally()
    os.utime(junk, (0, time.time() + 60))
    assert (list(follower.poll(tally)), tally.problems) == ([], {})
    os.utime(junk, (0, 0))
    assert (list(follower.poll(tally)), list(tally.problems)) == ([], [str(junk)])


def test_positions_of_the_first_release_still_hold(log):
    mark = {"offset": 456, "line": 7, "tail_bytes": 64, "tail": "9f227c4b020eed42"}
    saved = {"version": 1, "files": {"cff1e841b47f5a96": mark}, "headers": {}, "earlier": {}}
    append(log, rows(2, 1))
    batches = Follower(log.parent, saved, OPTIONS).poll(Tally())
    assert [batch.flows["position"].to_list() for batch in batches] == [[7]]
    with pytest.raises(FlowvaneError, match="newer release"):
        Follower(log, {"version": 2}, OPTIONS)
