"""Columns that are already in a frame, offered in the way that cells of text are."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane import addresses
from flowvane.readers.text.cells import Lines
from flowvane.readers.text.numbers import parse_numbers
from flowvane.readers.text.times import TimeParser, from_epoch
from flowvane.schema import TIME


@dataclass(frozen=True)
class FrameCells:
    """See `Cells` for the methods."""

    frame: pl.DataFrame
    lines: Lines
    faults: dict[str, Lines] = field(default_factory=dict)
    is_delimited = False

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name in self.frame.columns

    def take(self, rows: NDArray[np.intp], *names: str) -> Self:
        return type(self)(self.frame.select(names or pl.all())[rows], self.lines[rows])

    def filled(self, name: str) -> NDArray[np.bool_]:
        return self.frame[name].is_not_null().to_numpy()

    def as_long_as(self, name: str, size: int) -> NDArray[np.intp]:
        return np.flatnonzero(self.filled(name))

    def text(self, name: str) -> pl.Series:
        return self.frame[name].cast(pl.String, strict=False)

    def distinct(self, name: str) -> tuple[pl.Series, NDArray[np.uint32]]:
        values = self.frame[name]
        distinct = values.unique()
        codes = values.replace_strict(distinct, np.arange(len(distinct)), return_dtype=pl.UInt32)
        return distinct.cast(pl.String, strict=False), codes.to_numpy()

    def numbers(self, name: str) -> NDArray[np.float64]:
        values = self.frame[name]
        if isinstance(values.dtype, pl.Duration):
            values = values.dt.total_seconds(fractional=True)
        return parse_numbers(values if values.dtype.is_numeric() else self.text(name))

    counts = numbers

    def doubtful(self, name: str) -> Lines:
        return self.lines[:0]

    def times(self, name: str, parser: TimeParser) -> pl.Series:
        values = self.frame[name]
        if isinstance(values.dtype, pl.Datetime):
            return values.cast(TIME) if values.dtype.time_zone else parser.from_clock(values)
        if values.dtype.is_numeric():
            return from_epoch(self.numbers(name))
        return parser.parse(self.text(name))

    def addresses(self, name: str) -> pl.Series:
        return addresses.from_text(self.text(name))
