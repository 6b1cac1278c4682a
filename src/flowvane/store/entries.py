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

    @classmethod
    def parse(cls, stored: bytes | Bytes) -> Self:
        data = frozen(np.frombuffer(stored, np.uint8))
        return cls(*_parse(data), data)

    @classmethod
    def joined(cls, parts: Iterable["Entries"]) -> Self:
        return cls.parse(b"".join(part.serialised()[0].data for part in parts))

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
        return _serialise(
            frozen(self.keys), frozen(self.starts), frozen(self.ends), frozen(self.data)
        )

    def cut(self, bounds: Ints) -> list[bytes]:
        """The stored form of the entries between each two neighbouring bounds."""
        data, offsets = self.serialised()
        return [data[start:end].tobytes() for start, end in pairwise(offsets[bounds].tolist())]


@kernel
def _serialise(keys: Keys, starts: Ints, ends: Ints, data: Bytes) -> tuple[Bytes, Ints]:
    offsets = np.zeros(len(keys) + 1, np.int64)
    for row in range(len(keys)):
        offsets[row + 1] = offsets[row] + _HEAD + ends[row] - starts[row]
    stored = np.empty(offsets[-1], np.uint8)
    for row in range(len(keys)):
        at, length = offsets[row], ends[row] - starts[row]
        for place in range(8):
            stored[at + place] = keys[row] >> np.uint64(8 * place) & np.uint64(0xFF)
        stored[at + 8], stored[at + 9] = length & 0xFF, length >> 8
        for place in range(length):
            stored[at + _HEAD + place] = data[starts[row] + place]
    return stored, offsets


@kernel
def _parse(stored: Bytes) -> tuple[Keys, Ints, Ints]:
    count = at = 0
    while at < len(stored):
        at += _HEAD + stored[at + 8] + 256 * stored[at + 9]
        count += 1
    keys = np.zeros(count, np.uint64)
    starts, ends = np.empty(count, np.int64), np.empty(count, np.int64)
    at = 0
    for row in range(count):
        for place in range(8):
            keys[row] |= np.uint64(stored[at + place]) << np.uint64(8 * place)
        starts[row] = at + _HEAD
        at = ends[row] = at + _HEAD + stored[at + 8] + 256 * stored[at + 9]
    return keys, starts, ends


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
