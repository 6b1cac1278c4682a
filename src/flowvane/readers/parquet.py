"""Parquet files whose columns are in any of the dialects."""

import io
from collections.abc import Iterator

import numpy as np
import polars as pl

from flowvane.errors import FlowvaneError
from flowvane.readers.dialects import matching
from flowvane.readers.frame_cells import FrameCells
from flowvane.readers.options import ReadOptions
from flowvane.readers.pairing import Pairer
from flowvane.readers.records import Records
from flowvane.readers.rows import Places, Rows
from flowvane.readers.source import Source
from flowvane.readers.tally import Tally
from flowvane.readers.text.times import TimeParser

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
    dialect = matching.dialect_of(names)
    if not dialect:
        raise FlowvaneError(matching.why_no_dialect(names))
    indices = matching.by_index(dialect, names, options.label)
    wanted = table.select(pl.nth(index).alias(column) for column, index in indices.items())
    clock, pairer = TimeParser(options.timezone), Pairer()
    for first in range(0, table.select(pl.len()).collect().item(), _ROWS_AT_ONCE):
        frame = wanted.slice(first, _ROWS_AT_ONCE).collect()
        cells = FrameCells(frame, np.arange(len(frame)))
        places = Places.of_one(source.name, first + 1, "row")
        records = dialect.read(Rows(cells, places, clock, tally))
        yield Records(pairer.add(records.flows)) if dialect.one_way else records
    yield Records(pairer.flush())


def _scan(source: Source) -> pl.LazyFrame:
    if source.seekable:
        source.file.seek(0)
        return pl.scan_parquet(source.file)  # type: ignore[arg-type]
    return pl.scan_parquet(io.BytesIO(b"".join(source.chunks())))  # its index is at the end
