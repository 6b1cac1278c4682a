"""Cells under the names of columns, turned into flows or events with an account of what failed."""

import unicodedata
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane import protocols
from flowvane.errors import FlowvaneError
from flowvane.readers.frame_cells import FrameCells
from flowvane.readers.memory import Memory
from flowvane.readers.tally import Tally
from flowvane.readers.text.cells import Cells, Lines
from flowvane.readers.text.numbers import MISSING
from flowvane.readers.text.times import TimeParser
from flowvane.schema import EVENT, FLOW, STATES

Mask = NDArray[np.bool_]

#: The columns that may hold a duration, each with its units in a second.
DURATIONS = {"duration": 1.0, "duration_ms": 1e3, "duration_us": 1e6, "duration_ns": 1e9}

_MAX_COUNT = 2.0**53
_MAX_SECONDS = 2.0**32
_SERIAL_DAYS = 36_526, 54_789  # the years 2000 to 2049
_TOP_LINES = 100
_TRUTH = dict.fromkeys(["t", "true", "yes", "1"], True) | dict.fromkeys(
    ["f", "false", "no", "0"], False
)


@dataclass(frozen=True)
class Places:
    """Where the lines of a run of blocks came from."""

    files: list[str]
    #: The index in the run of each block's first line, and its number in its file.
    starts: Lines
    numbers: Lines
    unit: str = "line"

    @classmethod
    def of_one(cls, file: str, first: int, unit: str = "line") -> Self:
        return cls([file], np.zeros(1, np.int64), np.array([first]), unit)

    def columns(self, lines: Lines) -> dict[str, pl.Series]:
        counts = np.diff(np.searchsorted(lines, self.starts), append=len(lines))
        blocks = np.repeat(np.arange(len(counts), dtype=np.uint32), counts)
        return {
            "file": pl.Series(self.files, dtype=FLOW["file"])[blocks],
            "position": pl.Series(lines + np.repeat(self.numbers - self.starts, counts)),
        }

    def describe(self, line: int) -> str:
        block = np.searchsorted(self.starts, line, "right") - 1
        return f"{self.files[block]}, {self.unit} {line - self.starts[block] + self.numbers[block]}"


class Sheet(NamedTuple):
    """The whole block that some cells were cut from, so that other columns can be cut later."""

    #: The plain names of the file's columns, or of the keys in its first records.
    names: Set[str]
    #: Whether later records may have other keys, as in JSON.
    is_open: bool
    #: Gives the cells of the same rows under other columns, which are named as a dialect's are.
    cut: Callable[[Any, Mapping[str, str]], Cells | FrameCells]


@dataclass
class Rows:
    """Some rows of an input. A column that the input lacks reads as nulls.

    A row without a time, addresses or sound ports is skipped. Any other value that cannot be
    read is left missing. Both are counted.
    """

    cells: Cells | FrameCells
    places: Places
    clock: TimeParser
    tally: Tally
    sheet: Sheet | None
    memory: Memory
    _rejected: list[tuple[str, Mask]] = field(default_factory=list)
    _blanked: list[tuple[str, Mask]] = field(default_factory=list)

    def __post_init__(self) -> None:
        for reason, lines in self.cells.faults.items():
            if len(lines):
                self.tally.skip(reason, self.places.describe(lines[0]), len(lines))

    def __len__(self) -> int:
        return len(self.cells)

    def filled(self, *names: str) -> Mask:
        """Whether each row has any of these."""
        masks = [self.cells.filled(name) for name in names if name in self.cells]
        return np.logical_or.reduce(masks) if masks else np.zeros(len(self), bool)

    def only(self, mask: Mask) -> Self:
        """Some of the rows, for a source that mixes kinds of record."""
        if mask.all():
            return self
        cells = self.cells.take(np.flatnonzero(mask))
        return replace(self, cells=cells, _rejected=[], _blanked=[])

    def having(self, condition: Mask | pl.Series) -> Self:
        """The rows that meet a condition. The rest are counted as other records."""
        rows = self.only(pl.Series(condition).fill_null(False).to_numpy())
        self.tally.other_records += len(self) - len(rows)
        return rows

    def with_columns(self, columns: Mapping[str, str]) -> Self:
        """The same rows under other columns."""
        assert self.sheet
        return replace(self, cells=self.sheet.cut(self.cells, columns), _rejected=[], _blanked=[])

    def reject(self, mask: Mask | pl.Series, reason: str) -> None:
        if mask.any():
            flags = mask.fill_null(False).to_numpy() if isinstance(mask, pl.Series) else mask
            self._rejected.append((reason, flags))

    def text(self, name: str) -> pl.Series:
        if name not in self.cells:
            return self._nulls(pl.String())
        texts = self.cells.text(name)
        unset = texts == "-"
        return texts.set(unset, None) if unset.any() else texts

    def repeated(self, name: str, spell: Callable[[pl.Series], pl.Series] = pl.Series) -> pl.Series:
        """`text`, for a column of few different values. `spell` is applied once to each."""
        if name not in self.cells:
            return self._nulls(pl.String())
        texts, codes = self.cells.distinct(name)
        return spell(texts.set((texts == "-").fill_null(False), None)).gather(codes)

    def truth(self, name: str) -> pl.Series:
        return self.word(name, lambda word: _TRUTH.get(word.lower()), pl.Boolean)

    def word(self, name: str, meaning: Callable[[str], Any], dtype: Any) -> pl.Series:
        """A column of few different texts. `meaning` raises ValueError for one it cannot read."""
        if name not in self.cells:
            return self._nulls(dtype)
        texts, codes = self.cells.distinct(name)
        values, unreadable = [], np.zeros(len(texts), bool)
        for code, text in enumerate(texts.to_list()):
            word = unicodedata.normalize("NFKC", text or "").strip().rstrip(".")
            try:
                values.append(None if word.lower() in MISSING else meaning(word))
            except ValueError:
                values.append(None)
                unreadable[code] = True
        if unreadable.any():
            self._blanked.append((name, unreadable[codes]))
        return pl.Series(values, dtype=dtype)[codes]

    def time(self, name: str) -> pl.Series:
        return self.cells.times(name, self.clock) if name in self.cells else self._nulls(FLOW["ts"])

    def address(self, name: str) -> pl.Series:
        return self.cells.addresses(name) if name in self.cells else self._nulls(FLOW["src_ip"])

    def port(self, name: str) -> pl.Series:
        ports, bad = self._numbers(name, 65_535, FLOW["src_port"])
        self.reject(bad, "unreadable port")
        return ports

    def count(self, name: str) -> pl.Series:
        return self._measure(name, _MAX_COUNT, pl.Int64())

    def seconds(self, name: str) -> pl.Series:
        """A column of `DURATIONS` is brought from its own unit to seconds."""
        units = DURATIONS.get(name, 1)
        values = self._measure(name, _MAX_SECONDS * units, pl.Float64())
        return values if units == 1 else (values / units).round(6)

    @cached_property
    def start(self) -> pl.Series:
        return self.time("ts")

    @cached_property
    def proto(self) -> pl.Series:
        return self.word("proto", protocols.number, FLOW["proto"])

    def refuse_serial_dates(self) -> None:
        """Refuse a spreadsheet's counts of days, which would be read as seconds after 1970."""
        if len(self) and self.places.numbers[0] + self.cells.lines[0] < _TOP_LINES:
            first = self.cells.take(np.arange(1)).numbers("ts")[0]
            if _SERIAL_DAYS[0] <= first < _SERIAL_DAYS[1]:
                raise FlowvaneError(
                    f"the time {first:g} may be a spreadsheet's count of days; "
                    "save the times like 2024-01-31 14:00:00"
                )

    def flows(self, **special: pl.Series) -> pl.DataFrame:
        """The good rows. Columns that are not given are read in the usual way."""
        usual = {
            name: read(self, name)
            for name, read in _USUAL.items()
            if name not in special and (name in self.cells or name in _NEEDED)
        }
        columns = usual | special | self.places.columns(self.cells.lines)
        for name, reason in _NEEDED.items():
            if columns[name].has_nulls():
                self.reject(columns[name].is_null(), reason)
        for name in DURATIONS:
            if name != "duration" and self.filled(name).any():
                seconds = self.seconds(name)
                columns["duration"] = columns.get("duration", seconds).fill_null(seconds)
        if "end" in self.cells:
            micros = (self.time("end") - columns["ts"]).dt.total_microseconds().to_numpy()
            lasted = pl.Series(np.maximum(micros, 0) / 1e6, nan_to_null=True)
            columns["duration"] = columns.get("duration", lasted).fill_null(lasted)
        return self._without_rejected(pl.DataFrame(columns), np.ones(len(self), bool))

    def events(
        self, kind: str, where: pl.Series | None = None, **special: pl.Series | int
    ) -> pl.DataFrame:
        """The good rows as events, each with its `row` in the block.

        The time, the ends and the `uid` are read in the usual way unless they are given. Rows for
        which `where` is not true are counted as other records.
        """
        wanted = np.ones(len(self), bool) if where is None else where.fill_null(False).to_numpy()
        self.tally.other_records += len(self) - int(wanted.sum())
        usual = {name: _USUAL[name](self, name) for name in _OF_EVENTS if name not in special}
        places = self.places.columns(self.cells.lines)
        events = pl.DataFrame({**usual, **places, "row": self.cells.lines}).with_columns(
            kind=pl.lit(kind, EVENT["kind"]), **special
        )
        for name, reason in _NEEDED.items():
            if name not in _MAY_LACK.get(kind, ()) and events[name].has_nulls():
                self.reject(events[name].is_null(), reason)
        return self._without_rejected(events, wanted)

    def _without_rejected(self, frame: pl.DataFrame, wanted: Mask) -> pl.DataFrame:
        kept = wanted.copy()
        for reason, mask in self._rejected:
            if (lines := self.cells.lines[mask & kept]).size:
                self.tally.skip(reason, self.places.describe(lines[0]), len(lines))
            kept &= ~mask
        for name, mask in self._blanked:
            if (lines := self.cells.lines[mask & kept]).size:
                self.tally.blank(name, self.places.describe(lines[0]), len(lines))
        return frame if kept.all() else frame.filter(kept)

    def _measure(self, name: str, most: float, dtype: pl.DataType) -> pl.Series:
        values, bad = self._numbers(name, most, dtype)
        if bad.any():
            self._blanked.append((name, bad))
        return values

    def _numbers(self, name: str, most: float, dtype: pl.DataType) -> tuple[pl.Series, Mask]:
        if name not in self.cells:
            return self._nulls(dtype), np.zeros(len(self), bool)
        numbers = self.cells.counts(name) if dtype.is_integer() else self._fractions(name)
        bad = (numbers < 0) | (numbers > most)
        if dtype.is_integer():
            bad |= np.floor(numbers) < numbers
        if dtype.is_integer() and not np.isnan(numbers).any() and not bad.any():
            return pl.Series(numbers.astype(np.int64)).cast(dtype), bad
        numbers[bad] = np.nan
        return pl.Series(numbers, nan_to_null=True).cast(dtype), bad

    def _fractions(self, name: str) -> NDArray[np.float64]:
        if len(doubtful := self.cells.doubtful(name)):
            self.tally.doubt(name, self.places.describe(doubtful[0]), len(doubtful))
        return self.cells.numbers(name)

    def _nulls(self, dtype: pl.DataType) -> pl.Series:
        return pl.Series(dtype=dtype).clear(len(self))


def in_order(events: list[pl.DataFrame]) -> pl.DataFrame:
    """Events of several kinds in one frame, in the order of the rows that they came from."""
    if not (found := [frame for frame in events if len(frame)]):
        return pl.DataFrame()
    joined = pl.concat(found, how="diagonal_relaxed")
    return joined if joined["row"].is_sorted() else joined.sort("row", maintain_order=True)


def _state(word: str) -> str:
    return STATES[STATES.index(word.upper())]


_MAY_LACK = {"certificate": ("src_ip", "dst_ip"), "dhcp": ("dst_ip",), "alert": ("dst_ip",)}
_OF_EVENTS = "ts", "src_ip", "src_port", "dst_ip", "dst_port", "uid"
_NEEDED = {"ts": "unreadable time", "src_ip": "unreadable address", "dst_ip": "unreadable address"}

_USUAL: dict[str, Callable[[Rows, str], pl.Series]] = {
    "ts": lambda rows, _: rows.start,
    "proto": lambda rows, _: rows.proto,
    "service": lambda rows, name: rows.word(name, str.lower, pl.String),
    "state": lambda rows, name: rows.word(name, _state, FLOW[name]),
    "duration": Rows.seconds,
    "uid": Rows.text,
    "label": Rows.text,
    **dict.fromkeys(["src_ip", "dst_ip"], Rows.address),
    **dict.fromkeys(["src_port", "dst_port"], Rows.port),
    **dict.fromkeys(["src_packets", "dst_packets", "src_bytes", "dst_bytes"], Rows.count),
    **dict.fromkeys(["total_packets", "total_bytes"], Rows.count),
    **dict.fromkeys(["src_local", "dst_local"], Rows.truth),
}
