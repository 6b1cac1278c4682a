"""Deciding which columns hold numbers and which text, and converting them."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.readers.frame_cells import FrameCells
from flowvane.readers.tally import Tally
from flowvane.readers.text.cells import Cells, Lines
from flowvane.readers.text.numbers import UNREADABLE

#: The type of each column. Reading adds those that it works out, so that later files agree.
Types = dict[str, pl.DataType]

#: The name of a column that counts something, and so holds whole numbers.
_COUNT = re.compile(r"bytes|octets|packets|pkts|count|(^|_)(num|port)(_|$)")
_NOT_A_COUNT = re.compile(r"mean|avg|average|std|var|rate|ratio|per|_s$|_sec")


def typed(
    cells: Cells | FrameCells, names: Collection[str], types: Types, tally: Tally, place: str
) -> tuple[pl.DataFrame, Lines]:
    """The rows and their lines. A column is numeric if most of its first values are numbers."""
    numbers = {
        name: _numbers(cells, name, tally, place) for name in names if types.get(name) != pl.String
    }
    for name in numbers.keys() - types.keys():
        n_numbers, n_words = np.isfinite(numbers[name]).sum(), np.isinf(numbers[name]).sum()
        if n_numbers or n_words:
            types[name] = pl.Float64() if n_numbers >= n_words else pl.String()
    numbers = {name: values for name, values in numbers.items() if types.get(name) == pl.Float64}
    texts = {name: cells.text(name) for name in names if name not in numbers}
    # People write remarks in files. The rows of a frame are all kept.
    remarks = _remarks(numbers, texts) if isinstance(cells, Cells) else np.zeros(len(cells), bool)
    if remarks.any():
        tally.skip("remarks, not values", f"{place} {cells.lines[remarks][0]}", int(remarks.sum()))
    for name, values in numbers.items():
        if len(words := np.flatnonzero((values == UNREADABLE) & ~remarks)):
            tally.blank(name, f"{place} {cells.lines[words[0]]}", len(words))
            values[words] = np.nan
    frame = pl.DataFrame(
        pl.Series(name, numbers[name], nan_to_null=True) if name in numbers else texts[name]
        for name in names
    )
    return frame.filter(~remarks), cells.lines[~remarks]


def _numbers(cells: Cells | FrameCells, name: str, tally: Tally, place: str) -> NDArray[np.float64]:
    if len(doubtful := cells.doubtful(name)):
        if _COUNT.search(name) and not _NOT_A_COUNT.search(name):
            return cells.counts(name)
        tally.doubt(name, f"{place} {doubtful[0]}", len(doubtful))
    return cells.numbers(name)


def _remarks(
    numbers: dict[str, NDArray[np.float64]], texts: dict[str, pl.Series]
) -> NDArray[np.bool_]:
    """Rows such as one of units: no numbers, and either words in their place or only dashes."""
    worded = sum(values == UNREADABLE for values in numbers.values()) > 1
    silent = np.all([column.is_null().to_numpy() for column in texts.values()], axis=0)
    return ~np.any([np.isfinite(values) for values in numbers.values()], axis=0) & (worded | silent)


def settled(frame: pl.DataFrame, types: Types) -> pl.DataFrame:
    """A column with no values yet was left as text. Empty it if it has turned out numeric."""
    return frame.with_columns(
        pl.lit(None, pl.Float64).alias(name)
        for name, dtype in frame.schema.items()
        if dtype != types.get(name, dtype)
    )
