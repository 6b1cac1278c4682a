"""Parquet files whose columns are in any of the dialects."""

import io
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from flowvane.errors import FlowvaneError
from flowvane.readers.dialects import recognition
from flowvane.readers.frame_cells import FrameCells
from flowvane.readers.interpreter import Interpreter
from flowvane.readers.measures import note_unmatched
from flowvane.readers.options import ReadOptions
from flowvane.readers.records import Records
from flowvane.readers.rows import Places, Sheet
from flowvane.readers.source import Source
from flowvane.readers.tally import Tally

_ROWS_AT_ONCE = 500_000


def recognise(head: bytes) -> bool:
    return head.startswith(b"PAR1")


def read(source: Source, options: ReadOptions, tally: Tally) -> Iterator[Records]:
    try:
        yield from _read(source, options, tally)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise FlowvaneError(f"unreadable Parquet: {str(error).splitlines()[0]}") from None


def _read(source: Source, options: ReadOptions, tally: Tally) -> Iterator[Records]:
    table = _scan(source)
    names = tuple(table.collect_schema())
    dialect = recognition.dialect_of(names, options.columns)
    if not dialect:
        raise FlowvaneError(recognition.why_no_dialect(names, options.columns))
    note_unmatched(source.name, names, dialect, options, tally)
    interpreter = Interpreter(options, tally)
    for first in range(0, table.select(pl.len()).collect().item(), _ROWS_AT_ONCE):
        block = table.slice(first, _ROWS_AT_ONCE)
        frame = _columns(block, recognition.by_index(dialect.columns, names, options.label))
        places = Places.of_one(source.name, first + 1, "row")
        sheet = Sheet(set(recognition.plain_names(names)), False, partial(_cut, block, names))
        yield interpreter.read(dialect, FrameCells(frame, np.arange(len(frame))), places, sheet)
    yield interpreter.flush()


def _columns(block: pl.LazyFrame, indices: dict[str, int]) -> pl.DataFrame:
    """A list becomes text with commas between its items, as in a Zeek table."""
    chosen = block.select(pl.nth(index).alias(column) for column, index in indices.items())
    return chosen.with_columns(pl.col(pl.List(pl.String)).list.join(",")).collect()


def _cut(
    block: pl.LazyFrame, names: tuple[str, ...], cells: FrameCells, columns: recognition.Columns
) -> FrameCells:
    return FrameCells(
        _columns(block, recognition.by_index(columns, names))[cells.lines], cells.lines
    )


def _scan(source: Source) -> pl.LazyFrame:
    if source.seekable:
        source.file.seek(0)
        return pl.scan_parquet(source.file)  # type: ignore[arg-type]
    return pl.scan_parquet(io.BytesIO(b"".join(source.chunks())))  # its index is at the end
