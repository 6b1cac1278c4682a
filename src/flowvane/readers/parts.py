"""Dividing the inputs into parts that can be read at the same time, here or on other machines."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from flowvane.errors import FlowvaneError
from flowvane.readers.formats import recognise
from flowvane.readers.inputs import Input, Inputs, walk
from flowvane.readers.logs import Cursor, Log, start_of, stretches
from flowvane.readers.source import open_source

PART_BYTES = 64 << 20
# A run of small files is this many times smaller than a part, as they are usually compressed.
_RUN_SHARE = 8
_MANY_FLOWS = 250_000_000
# Lines are counted in chunks that fit the processor's cache, which is three times as quick.
_SKIM_BYTES = 1 << 19


class Part(NamedTuple):
    """A run of whole files, or the records of one file from `start` to the offset `end`."""

    paths: tuple[str, ...]
    size: int
    start: Cursor | None = None
    end: int = sys.maxsize
    #: Standard input or a pipe, which only the process that was given it can read.
    is_stream: bool = False

    @property
    def expected_flows(self) -> int:
        """A rough guess, for sizing the work."""
        packed = self.paths[0].endswith((".gz", ".zst", ".xz", ".bz2", ".parquet"))
        return self.size // (30 if packed else 130)


def plan(inputs: Inputs, part_bytes: int = PART_BYTES) -> list[Part]:
    """Parts that together hold every record once, in the order of the input."""
    parts: list[Part] = []
    run: list[Input] = []
    size, files = 0, walk(inputs)
    # Each part sends something to each shard, so very large inputs get larger parts, not more.
    flows = sum(_whole(file).expected_flows for file in files)
    part_bytes = max(part_bytes, PART_BYTES * (flows // _MANY_FLOWS))
    for found in files:
        alone = found.is_stream or found.size >= part_bytes // _RUN_SHARE
        if run and (alone or size >= part_bytes // _RUN_SHARE):
            parts.append(_whole(*run))
            run, size = [], 0
        if alone:
            parts.extend(_divide(found, part_bytes))
        else:
            run.append(found)
            size += found.size
    return [*parts, _whole(*run)] if run else parts


def _whole(*files: Input) -> Part:
    paths = tuple(file.path for file in files)
    return Part(paths, sum(file.size for file in files), is_stream=files[0].is_stream)


def _divide(file: Input, part_bytes: int) -> list[Part]:
    if file.size > part_bytes * 3 // 2:
        with suppress(OSError, FlowvaneError):  # reading the file will report it
            if parts := list(_ranges(file, part_bytes)):
                return parts
    return [_whole(file)]


def _ranges(file: Input, part_bytes: int) -> Iterator[Part]:
    """Divide a log. This reads it once, to give each part its line number and header."""
    with open_source(file.path) as source:
        log = None if source.compressed else recognise(source)
        if not isinstance(log, Log) or not log.dialect:
            return
        if log.dialect.one_way or not log.dialect.uniform:
            return
        share = file.size / round(file.size / part_bytes)
        start, offset = None, 0
        source.skip(log.layout.offset)
        step = min(part_bytes // 16, _SKIM_BYTES)
        for stretch in stretches(source, log, start_of(log), step=step):
            end = stretch.end.offset
            if file.size - end < share / 2:
                break
            if end - offset >= share:
                yield Part((file.path,), end - offset, start, end)
                start, offset = stretch.end, end
        yield Part((file.path,), file.size - offset, start)
