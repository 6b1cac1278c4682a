"""The cells of a block of text, held as spans of its bytes and converted a column at a time.

Plain numbers and IPv4 addresses are read straight from the bytes. Only the cells that fail there
become strings, for the parsers that know every other spelling.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane import addresses
from flowvane.jit import kernel
from flowvane.readers.text.numbers import ONE_POINT, UNREADABLE, parse_numbers
from flowvane.readers.text.times import TimeParser, from_epoch
from flowvane.vectors import prefetch_cell

Bytes = NDArray[np.uint8]
#: The start and the end of each cell. Unsigned, so that Numba indexes without a sign check.
Spans = NDArray[np.uint32]
Lines = NDArray[np.int64]

_POWERS = 10.0 ** np.arange(19)


@dataclass(frozen=True)
class Cells:
    data: Bytes
    columns: Mapping[str, Spans]
    #: The line of each row, counted from 0 at the start of the block.
    lines: Lines
    #: The lines that did not become rows, by reason.
    faults: Mapping[str, Lines] = field(default_factory=dict)
    unescape: Callable[[str], str] = str
    is_delimited: bool = False
    decimal_comma: bool = False
    #: Whether the file leaves it open if `12.000` is twelve or twelve thousand.
    doubtful_points: bool = False
    #: In JSON, where each row's object begins.
    starts: Lines | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def take(self, rows: NDArray[np.intp], *names: str) -> Self:
        """Some rows, with the named columns or else with all."""
        columns = {name: self.columns[name].take(rows, axis=0) for name in names or self.columns}
        starts = None if self.starts is None else self.starts[rows]
        return replace(self, columns=columns, lines=self.lines[rows], faults={}, starts=starts)

    def filled(self, name: str) -> NDArray[np.bool_]:
        spans = self.columns[name]
        return spans[:, 0] != spans[:, 1]

    def as_long_as(self, name: str, size: int) -> NDArray[np.intp]:
        """The rows whose cell may have this many characters or more."""
        spans = self.columns[name]
        return np.flatnonzero(spans[:, 1] - spans[:, 0] >= size)

    def text(self, name: str) -> pl.Series:
        """Null where a cell is empty."""
        return self._strings(self.columns[name]).alias(name)

    def distinct(self, name: str) -> tuple[pl.Series, NDArray[np.uint32]]:
        """The different texts of a column, and which of them each row has."""
        spans = self.columns[name]
        codes, firsts = _encode(self.data, spans)
        texts = self._joined(spans[firsts]).split("\0")[:-1]
        return pl.Series([text or None for text in texts], dtype=pl.String), codes

    def numbers(self, name: str) -> NDArray[np.float64]:
        """As `parse_numbers` gives them."""
        spans = self.columns[name]
        numbers = self._plain_numbers(spans)
        others = np.flatnonzero(numbers == UNREADABLE)
        if others.size:
            texts = self._strings(spans.take(others, axis=0))
            numbers[others] = parse_numbers(texts, self.decimal_comma)
        return numbers

    def counts(self, name: str) -> NDArray[np.float64]:
        """`numbers`, for a column of whole ones. A doubtful point there must be for thousands."""
        cells = replace(self, decimal_comma=True) if self.doubtful_points else self
        return cells.numbers(name)

    def doubtful(self, name: str) -> Lines:
        """The lines on which `numbers` took for a decimal point what may be one for thousands."""
        if not self.doubtful_points:
            return self.lines[:0]
        return self.lines[self.text(name).str.contains(f"^{ONE_POINT}$").arg_true().to_numpy()]

    def times(self, name: str, parser: TimeParser) -> pl.Series:
        """Null where a cell is not a time."""
        spans = self.columns[name]
        numbers = self._plain_numbers(spans)
        others = np.flatnonzero(numbers == UNREADABLE)
        if not others.size:
            return from_epoch(numbers)
        texts = self._strings(spans.take(others, axis=0))
        if not (longer := texts.cast(pl.Float64, strict=False)).has_nulls():
            numbers[others] = longer.to_numpy()
            return from_epoch(numbers)
        written = parser.parse(texts)
        if written.has_nulls():
            written = written.fill_null(from_epoch(parse_numbers(texts, self.decimal_comma)))
        return written if others.size == len(self) else from_epoch(numbers).scatter(others, written)

    def addresses(self, name: str) -> pl.Series:
        """Null where a cell is not an address."""
        spans = self.columns[name]
        return addresses.from_spans(self.data, spans, lambda rows: self._strings(spans[rows]))

    def _plain_numbers(self, spans: Spans) -> NDArray[np.float64]:
        return _parse_plain(self.data, spans, ord("," if self.decimal_comma else "."))

    def _joined(self, spans: Spans) -> str:
        return self.unescape(str(_join(self.data, spans).data, errors="replace"))

    def _strings(self, spans: Spans) -> pl.Series:
        split = pl.lit(self._joined(spans)).str.split("\0").explode(empty_as_null=False)
        texts = pl.select(split).to_series()[: len(spans)]
        empty = spans[:, 0] == spans[:, 1]
        return texts.set(pl.Series(empty), None) if empty.any() else texts


@kernel
def _join(data: Bytes, spans: Spans) -> Bytes:
    """The cells one after another, each ended by a NUL and holding none."""
    size = len(spans)
    for row in range(len(spans)):
        size += np.int64(spans[row, 1]) - np.int64(spans[row, 0])  # type: ignore[assignment]
    joined = np.empty(size, np.uint8)
    end = np.uint64(0)
    for row in range(len(spans)):
        prefetch_cell(data, spans, row)
        for at in range(spans[row, 0], spans[row, 1]):
            joined[end] = data[at]
            end += np.uint64(data[at] != 0)
        joined[end] = 0
        end += np.uint64(1)
    return joined[:end]


@kernel
def _parse_plain(data: Bytes, spans: Spans, point: int) -> NDArray[np.float64]:
    """Parse plain decimals. One with too many digits to convert exactly is left `UNREADABLE`."""
    numbers = np.empty(len(spans))
    for row in range(len(spans)):
        prefetch_cell(data, spans, row)
        start, end = spans[row, 0], spans[row, 1]
        whole = digits = 0
        before_point, plain = -1, True
        for at in range(start, end):
            digit = int(np.int64(data[at])) - 48
            if 0 <= digit <= 9:
                whole, digits = whole * 10 + digit, digits + 1
            elif data[at] == point and before_point < 0:
                before_point = digits
            elif data[at] != 45 or at != start:  # a minus may lead
                plain = False
                break
        if plain and 0 < digits < len(_POWERS) and whole <= 1 << 53:
            number = whole / _POWERS[digits - before_point] if before_point >= 0 else whole
            numbers[row] = -number if data[start] == 45 else number
        else:
            numbers[row] = np.nan if plain and not digits and before_point < 0 else UNREADABLE
    return numbers


@kernel
def _encode(data: Bytes, spans: Spans) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """A code for each cell, and the first row of each code.

    The table forgets a text when another takes its slot, so a text may get several codes. That
    costs little, and no input can make it slow.
    """
    codes, firsts = np.empty(len(spans), np.uint32), np.empty(len(spans), np.uint32)
    slot_keys, slot_codes = np.zeros(1 << 12, np.uint64), np.empty(1 << 12, np.uint32)
    n_codes = 0
    for row in range(len(spans)):
        prefetch_cell(data, spans, row)
        key = np.uint64(0xCBF29CE484222325)  # FNV-1a
        for at in range(spans[row, 0], spans[row, 1]):
            key = (key ^ np.uint64(data[at])) * np.uint64(0x100000001B3)
        slot = (key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(52)
        if slot_keys[slot] != key:
            slot_keys[slot], slot_codes[slot], firsts[n_codes] = key, n_codes, row
            n_codes += 1
        codes[row] = slot_codes[slot]
    return codes, firsts[:n_codes]
