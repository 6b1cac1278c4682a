"""Text logs: working out how one is written, and cutting it into stretches that can be parsed."""

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from flowvane.readers.dialects import aws, filterlog, recognition, zeek
from flowvane.readers.dialects.dialect import Dialect
from flowvane.readers.options import ColumnMap
from flowvane.readers.rows import Sheet
from flowvane.readers.source import CHUNK_BYTES, Source
from flowvane.readers.text import delimited, json_records
from flowvane.readers.text.blocks import Block, blocks, count_lines
from flowvane.readers.text.cells import Cells
from flowvane.readers.text.delimited import Delimited
from flowvane.readers.text.json_records import JsonRecords
from flowvane.readers.text.wrapped import Wrapped

Layout = Delimited | JsonRecords | Wrapped


class Log(NamedTuple):
    layout: Layout
    #: None for a kind of Zeek log that is not read.
    dialect: Dialect | None

    @property
    def is_zeek_table(self) -> bool:
        return isinstance(self.layout, Delimited) and self.layout.zeek

    @property
    def records(self) -> Delimited | JsonRecords:
        """The layout of the records themselves, inside any wrapping."""
        return self.layout.inner if isinstance(self.layout, Wrapped) else self.layout

    def is_whole(self, record: bytes) -> bool:
        return len(self.layout.split(record, {})) > 0


class Cursor(NamedTuple):
    """A place between two records, with all that is needed to go on from it."""

    offset: int
    line: int
    #: The `#fields` line in force, if Zeek logs were joined and it is not the first.
    header: str = ""


class Stretch(NamedTuple):
    """Whole records of one file, all written the same way."""

    data: bytes
    file: str
    line: int
    log: Log
    end: Cursor


def layout_of(head: bytes) -> Layout | None:
    if b"\0\0" in head[:1024]:
        return None
    sniffers = zeek.sniff, aws.sniff, filterlog.sniff, json_records.sniff, delimited.sniff
    return next(filter(None, (sniff(head) for sniff in sniffers)), None)


def log_of(layout: Layout, columns: ColumnMap = ()) -> Log:
    """A layout with its dialect. An unknown Zeek log gets none, though it may name addresses."""
    log = Log(layout, recognition.dialect_of(layout.names, columns))
    return Log(layout, None) if log.is_zeek_table and log.dialect is not zeek.ZEEK else log


def start_of(log: Log) -> Cursor:
    return Cursor(log.layout.offset, log.layout.line)


def split(log: Log, data: bytes, label: str | bool = False) -> Cells:
    """The cells of some records, under the names of the dialect's columns."""
    layout, dialect = log
    if not dialect:
        return layout.split(data, {})
    data = dialect.mend(data)
    find = recognition.by_key if isinstance(log.records, JsonRecords) else recognition.by_index
    wanted: dict[str, Any] = find(dialect.columns, layout.names, label)
    return layout.split(data, wanted)


def sheet_of(log: Log, data: bytes) -> Sheet:
    """The sheet behind the cells that `split` gives for the same data."""
    layout = log.records

    def cut(cells: Cells, columns: recognition.Columns) -> Cells:
        if isinstance(layout, JsonRecords):
            return layout.split_again(cells, recognition.by_key(columns, layout.names))
        wanted: dict[str, Any] = recognition.by_index(columns, layout.names)
        whole = log.layout.split(data, wanted)
        return whole.take(np.searchsorted(whole.lines, cells.lines))

    return Sheet(set(recognition.plain_names(layout.names)), isinstance(layout, JsonRecords), cut)


def stretches(
    source: Source,
    log: Log,
    start: Cursor,
    end: int = sys.maxsize,
    takes_last_line: Callable[[Log, bytes], bool] = lambda log, line: True,
    step: int = CHUNK_BYTES,
) -> Iterator[Stretch]:
    """The records of a source that is at `start`, up to the offset `end`.

    `takes_last_line` decides on a line that lacks its end, unless damage is what cut it.
    """
    header = start.header
    if header:
        log = _zeek_log(header)

    def accept(rest: bytes) -> bool:
        return not source.damage and takes_last_line(log, rest)

    chunks = source.chunks(step, end - start.offset)
    for block in blocks(chunks, log.layout.cut, start.offset, start.line, accept):
        for piece, new_header in _sections(block) if log.is_zeek_table else [(block, "")]:
            if new_header:
                header, log = new_header, _zeek_log(new_header)
            cursor = Cursor(piece.end, piece.next_line, header)
            yield Stretch(piece.data, source.name, piece.line, log, cursor)


def _sections(block: Block) -> Iterator[tuple[Block, str]]:
    """A block cut before each `#fields` line, and the line that each piece begins with."""
    start, line, header = 0, block.line, ""
    for found in zeek.headers_in(block.data):
        data = block.data[start : found.start()]
        next_line = line + count_lines(data)
        yield Block(data, line, block.end - len(block.data) + found.start(), next_line), header
        start, line, header = found.start(), next_line, found[0].decode(errors="replace")
    yield block._replace(data=block.data[start:], line=line), header


def _zeek_log(header: str) -> Log:
    layout = zeek.sniff(header.encode())
    assert layout
    return log_of(layout)
