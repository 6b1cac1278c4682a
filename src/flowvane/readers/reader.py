"""Reading inputs into batches. A file that cannot be read is named, and the others go on."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from flowvane.errors import FlowvaneError
from flowvane.readers.batches import Batch, Batcher
from flowvane.readers.formats import Format, OtherLog, head_bytes, recognise
from flowvane.readers.inputs import Inputs
from flowvane.readers.logs import Cursor, start_of, stretches
from flowvane.readers.options import ReadOptions
from flowvane.readers.parser import Parser
from flowvane.readers.parts import Part, plan
from flowvane.readers.records import Records
from flowvane.readers.source import HEAD_BYTES, Source, open_source, shown
from flowvane.readers.tally import Tally
from flowvane.schema import FLOW


def read_batches(inputs: Inputs, options: ReadOptions, tally: Tally) -> Iterator[Batch]:
    """Every part of the inputs, one after another."""
    for part in plan(inputs, part_bytes=sys.maxsize):
        yield from read_part(part, options, tally)


def read_part(part: Part, options: ReadOptions, tally: Tally) -> Iterator[Batch]:
    """Batches of at most `options.batch_size` flows and as many events. The last may be empty."""
    parser, batcher = Parser(options, tally), Batcher(options, tally)
    reported = 0
    for path in part.paths:
        with reporting(path, tally), open_source(path) as source:
            counted = 0
            for records in _read_source(source, part, parser, options, tally):
                batcher.add(records)
                batcher.consumed += source.consumed - counted
                counted = source.consumed
                for batch in batcher.full():
                    reported += batch.consumed
                    yield batch
    for records in parser.flush():
        batcher.add(records)
    batcher.consumed = max(part.size - reported, 0)
    yield from batcher.full()
    yield batcher.take()


def read_live(source: Source, options: ReadOptions, tally: Tally) -> Iterator[Batch]:
    """A live source as it arrives: a batch, maybe empty, at least twice a second."""
    parser, batcher = Parser(options, tally, live=True), Batcher(options, tally)
    whole = Part((source.name,), 0, is_stream=True)
    with reporting(source.name, tally):
        while not _ready(source, options):
            yield batcher.take()
        for records in _read_source(source, whole, parser, options, tally):
            batcher.add(records)
            yield batcher.take()
    for records in parser.flush():
        batcher.add(records)
    yield batcher.take()


@contextmanager
def reporting(path: str, tally: Tally) -> Iterator[None]:
    """Put what stops the reading of one file in the tally."""
    try:
        yield
    except FlowvaneError as error:
        tally.problem(shown(path), str(error))
    except OSError as error:
        tally.problem(shown(path), error.strerror or str(error))


def report_damage(source: Source, tally: Tally, cursor: Cursor | None = None) -> None:
    if source.damage:
        place = f" at line {cursor.line:,}" if cursor else ""
        tally.problem(source.name, f"{source.damage}{place}; what came before was read")


def read_format(
    source: Source, format_: Format, options: ReadOptions, tally: Tally
) -> Iterator[Records]:
    def with_file(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(file=pl.lit(source.name, FLOW["file"])) if len(rows) else rows

    for records in format_.read(source, options, tally):
        yield Records(with_file(records.flows), with_file(records.events))


def _read_source(
    source: Source, part: Part, parser: Parser, options: ReadOptions, tally: Tally
) -> Iterator[Records]:
    kind = recognise(source, options.columns)
    if isinstance(kind, OtherLog):
        if not (part.is_stream and kind.log):
            tally.opened(source.name, kind.kind)
            return
        kind = kind.log  # a stream may join logs of several kinds, in any order
    if part.start is None:
        tally.opened(source.name, is_stream=part.is_stream)
    if isinstance(kind, Format):
        yield from parser.flush()
        yield from read_format(source, kind, options, tally)
        report_damage(source, tally)
    else:
        cursor = part.start or start_of(kind)
        source.skip(cursor.offset)
        for stretch in stretches(source, kind, cursor, part.end):
            cursor = stretch.end
            yield from parser.add(stretch)
        report_damage(source, tally, cursor)
    yield Records()  # for progress


def _ready(source: Source, options: ReadOptions) -> bool:
    """Whether enough has arrived to tell the format, or all that will."""
    try:
        kind = recognise(source, options.columns)
    except FlowvaneError:
        head = source.peek()
        enough = head_bytes(head)
        return source.drained or (len(head) == HEAD_BYTES and len(source.peek(enough)) == enough)
    return not isinstance(kind, OtherLog) or bool(kind.log) or source.drained
