"""Running steps on this machine's threads, in bounded memory."""

import os
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import polars as pl

from flowvane.errors import FlowvaneError
from flowvane.workers._steps import MEMORY, PROGRESS, Piece, Pieces, Yields, held

_MOST_THREADS = 4


class LocalWorkers:
    """Threads on this machine. Frames past `memory` bytes a step wait in temporary files."""

    def __init__(self, memory: int = MEMORY, threads: int = _MOST_THREADS) -> None:
        self._memory, self._threads = memory, min(threads, pl.thread_pool_size())

    def run(
        self,
        step: Callable[..., Yields],
        tasks: Iterable[tuple[Any, ...]],
        progress: Callable[[Any], None] | None = None,
    ) -> Pieces:
        spool = _Spool(self._memory)
        abandoned = threading.Event()

        def work(task: tuple[Any, ...]) -> None:
            for topic, value in step(*task):
                if abandoned.is_set():
                    return
                if topic != PROGRESS:
                    spool.add(topic, value)
                elif progress:
                    progress(value)

        pool = ThreadPoolExecutor(self._threads)
        try:
            for _ in pool.map(work, tasks):
                pass
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)
        return spool.pieces()


class _Spool:
    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._used = 0
        self._frames: dict[Hashable, list[pl.DataFrame]] = defaultdict(list)
        self._pieces: Pieces = defaultdict(list)
        self._lock = threading.Lock()
        self._file: _SpillFile | None = None

    def add(self, topic: Hashable, value: object) -> None:
        with self._lock:
            if not isinstance(value, pl.DataFrame):
                self._pieces[topic].append(held(value))
                return
            self._frames[topic].append(value)
            self._used += int(value.estimated_size())
            if self._used <= self._memory:
                return
            full, self._frames, self._used = self._frames, defaultdict(list), 0
            # Under the lock, so that a topic's pieces keep their order and nothing more piles up.
            self._file = self._file or _SpillFile()
            while full:
                topic, frames = full.popitem()
                self._pieces[topic].append(self._file.append(pl.concat(frames, rechunk=True)))

    def pieces(self) -> Pieces:
        for topic, frames in self._frames.items():
            self._pieces[topic] += map(held, frames)
        return self._pieces


class _SpillFile:
    """A file without a name, so that it goes with its last piece or with the process."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, frame: pl.DataFrame) -> Piece:
        """A column that has one value throughout, as many have, stays in memory as that value."""
        start = self._file.tell()
        constants = {column.name: column[0] for column in frame if _is_constant(column)}
        try:
            frame.drop(constants).write_ipc(self._file)
        except OSError as error:
            raise FlowvaneError(
                f"cannot write to {tempfile.gettempdir()}: {error}; "
                "free some space there, or set TMPDIR to a larger disk"
            ) from None
        stored = partial(self._read, start, self._file.tell() - start)
        return partial(_completed, stored, constants, frame.schema, len(frame))

    def _read(self, start: int, size: int) -> pl.DataFrame:
        return pl.read_ipc(os.pread(self._file.fileno(), size, start))


def _completed(
    stored: Piece, constants: dict[str, int | None], schema: pl.Schema, rows: int
) -> pl.DataFrame:
    columns = stored().to_dict()
    for name, value in constants.items():
        columns[name] = pl.Series(name, [value], schema[name]).new_from_index(0, rows)
    return pl.DataFrame([columns[name] for name in schema])


def _is_constant(column: pl.Series) -> bool:
    if column.has_nulls():
        return column.null_count() == len(column)
    # The ends of most columns differ, which saves a pass over them.
    return (
        len(column) > 1
        and column.dtype.is_integer()
        and column[0] == column[-1] == column.min() == column.max()
    )
