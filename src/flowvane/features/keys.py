"""64-bit keys that are the same on every machine and in every release, and grouping by them.

Keys are stored in state folders and decide which rows are sampled, so they cannot come from a
library's hash function, which may change. Grouping is here because the keys are already hashes:
probing a table with them is several times quicker than a general `group_by`.
"""

import zlib
from collections.abc import Iterator

import numpy as np
import polars as pl
import polars_hash
from numpy.typing import NDArray

from flowvane.addresses import to_halves
from flowvane.jit import frozen, kernel

Keys = NDArray[np.uint64]
Ints = NDArray[np.int64]

MAX_SHARDS = 1 << 16


def digest(salt: str, *columns: pl.Series) -> pl.Series:
    """One key for each row of some integer columns without nulls.

    >>> digest("channel", pl.Series([1, 1, 2]), pl.Series([80, 80, 80])).n_unique()
    2
    """
    keys = np.full(len(columns[0]), zlib.crc32(salt.encode()), np.uint64)
    for column in columns:
        for word in words_of(column):
            _stir(keys, frozen(word.to_numpy()))
    return pl.Series(salt, keys)


def words_of(column: pl.Series) -> list[pl.Series]:
    """A column as the 64-bit words that `digest` takes from it. Worth keeping for an address."""
    if column.dtype == pl.UInt128:
        return [pl.Series(half) for half in to_halves(column)]
    return [column if column.dtype == pl.UInt64 else column.cast(pl.UInt64, wrap_numerical=True)]


def key_of(texts: pl.Expr) -> pl.Expr:
    """One key for each text, and 0 where there is none."""
    return polars_hash.NonCryptographicHashingNameSpace(texts).xxhash64().fill_null(0)


def split(frame: pl.DataFrame, key: str, shards: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """The rows of each shard. Shards divide the range of keys evenly and in order."""
    if shards == 1:
        yield 0, frame
        return
    shard = (pl.col(key) // (1 << 48) * shards // MAX_SHARDS).cast(pl.UInt16).alias("_shard")
    parts = frame.with_columns(shard).partition_by("_shard", as_dict=True, include_key=False)
    for (number,) in sorted(parts):  # a step that is run again must yield in the same order
        yield number, parts[number,]


class Groups:
    """The rows that share a key, numbered in order of first appearance.

    >>> groups = Groups(pl.Series([7, 9, 7], dtype=pl.UInt64))
    >>> groups.sum(pl.Series([1, 2, 3])).to_list(), groups.ids.tolist()
    ([4, 2], [0, 1, 0])
    """

    def __init__(self, keys: pl.Series) -> None:
        #: Each row's group, and each group's first row.
        self.ids, self.firsts = _number(frozen(keys.to_numpy()))

    def __len__(self) -> int:
        return len(self.firsts)

    def sum(self, values: pl.Series) -> pl.Series:
        totals = _sum(self.ids, _integers(values), len(self))
        return pl.Series(values.name, totals)

    def max(self, values: pl.Series) -> pl.Series:
        return pl.Series(values.name, _max(self.ids, _integers(values), self.firsts))

    def min(self, values: pl.Series) -> pl.Series:
        return -self.max(-values.cast(pl.Int64))

    def argmin(self, values: pl.Series, ties: pl.Series) -> Ints:
        """Each group's row with the least value, and among those the least `ties`."""
        return _argmin(self.ids, _integers(values), _integers(ties), self.firsts)

    def spread(self, values: pl.Series) -> pl.Series:
        """Hand each row its group's value."""
        return values.gather(self.ids)


class Numbering:
    """Numbers keys from 0 as they first come, and remembers them from one call to the next.

    >>> numbering = Numbering()
    >>> [numbering.of(np.array(keys, np.uint64)).tolist() for keys in ([7, 9, 7], [3, 9])]
    [[0, 1, 0], [2, 1]]
    """

    def __init__(self) -> None:
        self._keys, self._table, self._count = np.empty(0, np.uint64), _empty_table(0), 0

    @property
    def keys(self) -> Keys:
        """The key of each number. Later calls leave this array as it is."""
        return self._keys[: self._count]

    def of(self, keys: Keys) -> Ints:
        if (most := self._count + len(keys)) > len(self._keys):
            known, self._table = self.keys, _empty_table(most)
            self._keys = np.empty(len(self._table) // 2, np.uint64)
            _enter(self._table, self._keys, 0, frozen(known))
        numbers, self._count = _enter(self._table, self._keys, self._count, frozen(keys))
        return numbers


def locate(keys: pl.Series, among: pl.Series) -> pl.Series:
    """The position of each key among some distinct keys; null where it is absent."""
    found = _locate(frozen(keys.to_numpy()), frozen(among.to_numpy()))
    return pl.Series(found).replace(-1, None)


def _integers(values: pl.Series) -> Ints:
    return frozen(values.to_physical().to_numpy().astype(np.int64, copy=False))


@kernel
def _stir(keys: Keys, words: Keys) -> None:
    """Mix a word into each key with the SplitMix64 finaliser."""
    for row in range(len(keys)):
        key = (keys[row] + np.uint64(0x9E3779B97F4A7C15)) ^ words[row]
        key = (key ^ key >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        key = (key ^ key >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        keys[row] = key ^ key >> np.uint64(31)


@kernel
def _empty_table(rows: int) -> NDArray[np.int32]:
    size = 16
    while size < 2 * rows:
        size *= 2
    return np.full(size, -1, np.int32)


@kernel(inline="always")
def _slot(table: NDArray[np.int32], keys: Keys, key: np.uint64) -> int:
    """Where the row that holds `key` is, or belongs, in an open-addressed table of rows."""
    mask = len(table) - 1
    slot = int(np.int64(key) & mask)
    while table[slot] >= 0 and keys[table[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@kernel
def _number(keys: Keys) -> tuple[Ints, Ints]:
    table = _empty_table(len(keys))
    ids, firsts = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    groups = 0
    for row in range(len(keys)):
        slot = _slot(table, keys, keys[row])
        if table[slot] < 0:
            table[slot], ids[row], firsts[groups] = row, groups, row
            groups += 1
        else:
            ids[row] = ids[table[slot]]
    return ids, firsts[:groups]


@kernel
def _enter(table: NDArray[np.int32], known: Keys, count: int, keys: Keys) -> tuple[Ints, int]:
    numbers = np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        slot = _slot(table, known, keys[row])
        if table[slot] < 0:
            table[slot], known[count] = count, keys[row]
            count += 1
        numbers[row] = table[slot]
    return numbers, count


@kernel
def _locate(keys: Keys, among: Keys) -> Ints:
    table = _empty_table(len(among))
    for row in range(len(among)):
        table[_slot(table, among, among[row])] = row
    found = np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        found[row] = table[_slot(table, among, keys[row])]
    return found


@kernel
def _sum(ids: Ints, values: Ints, groups: int) -> Ints:
    totals = np.zeros(groups, np.int64)
    for row in range(len(ids)):
        totals[ids[row]] += values[row]
    return totals


@kernel
def _max(ids: Ints, values: Ints, firsts: Ints) -> Ints:
    peaks = np.full(len(firsts), np.iinfo(np.int64).min, np.int64)
    for row in range(len(ids)):
        peaks[ids[row]] = max(peaks[ids[row]], values[row])
    return peaks


@kernel
def _argmin(ids: Ints, values: Ints, ties: Ints, firsts: Ints) -> Ints:
    best = firsts.copy()
    for row in range(len(ids)):
        held = best[ids[row]]
        if values[row] < values[held] or (values[row] == values[held] and ties[row] < ties[held]):
            best[ids[row]] = row
    return best
