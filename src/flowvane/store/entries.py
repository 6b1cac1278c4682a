"""Many small values under 64-bit keys, as columns, and the bytes in which they are stored.

An entry is stored as its key (8 bytes), its length (2 bytes) and its value. A value is either text
or a list of whole numbers, each in as few bytes as it needs (zigzag LEB128).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.features.keys import Ints, Keys
from flowvane.jit import frozen, kernel

Bytes = NDArray[np.uint8]

_HEAD = 10


@dataclass(frozen=True)
class Entries:
    """
    >>> keys = np.array([7, 9], np.uint64)
    >>> written = Entries.of_numbers(keys, np.array([[1, -300], [2**40, 0]]))
    >>> Entries.parse(written.serialised()[0].tobytes()).numbers(2)[0].tolist()
    [[1, -300], [1099511627776, 0]]
    """

    keys: Keys
    #: Where each value lies in `data`.
    starts: Ints
    ends: Ints
    data: Bytes

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def stored_bytes(self) -> int:
        return int(self.ends.sum() - self.starts.sum()) + _HEAD * len(self)

    @classmethod
    def parse(cls, stored: bytes | Bytes) -> Self:
        data = frozen(np.frombuffer(stored, np.uint8))
        return cls(*_parse(data), data)

    @classmethod
    def joined(cls, parts: Iterable["Entries"]) -> Self:
        """A copy that holds none of the other bytes in the parts' `data`."""
        parts = list(parts)
        keys = np.concatenate([np.zeros(0, np.uint64), *(part.keys for part in parts)])
        offsets = np.concatenate([[0], *(part.ends - part.starts for part in parts)]).cumsum()
        data, row = np.empty(offsets[-1], np.uint8), 0
        for part in parts:
            part._copy_values(data, offsets[row : row + len(part)])
            row += len(part)
        return cls(keys, offsets[:-1], offsets[1:], data)

    @classmethod
    def of_numbers(
        cls, keys: Keys, rows: Ints, counts: Ints | None = None, extra: Ints | None = None
    ) -> Self:
        """Each value is a row of numbers, followed by the next `counts` numbers of `extra`."""
        if counts is None or extra is None:
            counts, extra = np.zeros(len(keys), np.int64), np.zeros(0, np.int64)
        data, offsets = _encode(*(frozen(each, np.int64) for each in (rows, counts, extra)))
        return cls(keys, offsets[:-1], offsets[1:], data)

    @classmethod
    def of_text(cls, keys: Keys, texts: pl.Series) -> Self:
        ends = texts.str.len_bytes().cast(pl.Int64).cum_sum().to_numpy()
        data = np.frombuffer(texts.str.join("").item().encode(), np.uint8)
        return cls(keys, np.r_[0, ends][:-1], ends, data)

    def numbers(self, width: int) -> tuple[Ints, Ints, Ints]:
        """The `rows`, `counts` and `extra` that `of_numbers` was given."""
        return _decode(frozen(self.starts), frozen(self.ends), frozen(self.data), width)

    def text(self) -> pl.Series:
        data = self.data.tobytes()
        spans = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return pl.Series([data[start:end] for start, end in spans], dtype=pl.Binary).cast(pl.String)

    def take(self, rows: Ints) -> "Entries":
        return Entries(self.keys[rows], self.starts[rows], self.ends[rows], self.data)

    def latest(self) -> "Entries":
        """The last entry of each key, in the order of the keys."""
        order = np.argsort(self.keys, kind="stable")
        ordered = self.keys[order]
        return self.take(order[np.r_[ordered[1:] != ordered[:-1], True][: len(order)]])

    def among(self, wanted: Keys) -> tuple["Entries", NDArray[np.bool_]]:
        """The entries of some keys, and whether each key has one. These must be in key order."""
        if not len(self):
            return self, np.zeros(len(wanted), bool)
        places = np.searchsorted(self.keys, wanted).clip(max=len(self) - 1)
        found = self.keys[places] == wanted
        return self.take(places[found]), found

    def serialised(self) -> tuple[Bytes, Ints]:
        """The stored form, and where each entry begins in it and the last one ends."""
        offsets = np.r_[0, self.ends - self.starts + _HEAD].cumsum()
        stored = np.empty(offsets[-1], np.uint8)
        _write_heads(frozen(self.keys), offsets, stored)
        self._copy_values(stored, offsets[:-1] + _HEAD)
        return stored, offsets

    def cut(self, bounds: Ints) -> list[bytes]:
        """The stored form of the entries between each two neighbouring bounds."""
        data, offsets = self.serialised()
        return [data[start:end].tobytes() for start, end in pairwise(offsets[bounds].tolist())]

    def _copy_values(self, target: Bytes, places: Ints) -> None:
        _copy(frozen(self.data), frozen(self.starts), frozen(self.ends), target, frozen(places))


# The next kernels index by unsigned numbers. Numba then need not test each for being negative,
# and so can move many bytes at once.


@kernel
def _copy(data: Bytes, starts: Ints, ends: Ints, target: Bytes, places: Ints) -> None:
    for row in range(len(starts)):
        start, at = np.uint64(starts[row]), np.uint64(places[row])
        for place in range(np.uint64(ends[row]) - start):
            target[at + place] = data[start + place]


@kernel
def _write_heads(keys: Keys, offsets: Ints, stored: Bytes) -> None:
    for row in range(len(keys)):
        at, key = np.uint64(offsets[row]), keys[row]
        length = offsets[row + 1] - offsets[row] - _HEAD
        for place in range(8):
            stored[at + np.uint64(place)] = key >> np.uint64(8 * place) & np.uint64(0xFF)
        stored[at + np.uint64(8)], stored[at + np.uint64(9)] = length & 0xFF, length >> 8


@kernel
def _parse(stored: Bytes) -> tuple[Keys, Ints, Ints]:
    most = len(stored) // _HEAD
    keys, starts, ends = (
        np.empty(most, np.uint64),
        np.empty(most, np.int64),
        np.empty(most, np.int64),
    )
    row = end = 0
    while end + _HEAD <= len(stored):
        at, key = np.uint64(end), np.uint64(0)
        for place in range(8):
            key |= np.uint64(stored[at + np.uint64(place)]) << np.uint64(8 * place)
        keys[row], starts[row] = key, end + _HEAD
        end += _HEAD + stored[at + np.uint64(8)] + 256 * stored[at + np.uint64(9)]
        ends[row] = end
        row += 1
    return keys[:row], starts[:row], ends[:row]


@kernel
def _encode(rows: Ints, counts: Ints, extra: Ints) -> tuple[Bytes, Ints]:
    width = rows.shape[1]
    data = np.empty(10 * (rows.size + len(extra)), np.uint8)
    offsets = np.zeros(len(rows) + 1, np.int64)
    at = taken = 0
    for row in range(len(rows)):
        for place in range(width + counts[row]):
            number = rows[row, place] if place < width else extra[taken + place - width]
            rest = np.uint64(number << 1 ^ number >> 63)
            while rest >= np.uint64(0x80):
                data[at] = rest & np.uint64(0x7F) | np.uint64(0x80)
                rest >>= np.uint64(7)
                at += 1
            data[at] = rest
            at += 1
        taken += counts[row]
        offsets[row + 1] = at
    return data[:at].copy(), offsets


@kernel
def _decode(starts: Ints, ends: Ints, data: Bytes, width: int) -> tuple[Ints, Ints, Ints]:
    rows, counts = np.zeros((len(starts), width), np.int64), np.zeros(len(starts), np.int64)
    extra = np.empty(ends.sum() - starts.sum(), np.int64)
    taken = 0
    for row in range(len(starts)):
        place, bits, shift = 0, np.uint64(0), np.uint64(0)
        for at in range(starts[row], ends[row]):
            bits |= np.uint64(data[at] & 0x7F) << shift
            shift += np.uint64(7)
            if data[at] < 0x80:
                number = np.int64(bits >> np.uint64(1)) ^ -np.int64(bits & np.uint64(1))
                if place < width:
                    rows[row, place] = number
                else:
                    extra[taken] = number
                    taken += 1
                    counts[row] += 1
                place, bits, shift = place + 1, np.uint64(0), np.uint64(0)
    return rows, counts, extra[:taken]
