"""The latest value under each of very many keys, at a cost that follows the keys asked for.

Each checkpoint appends one *run* of entries, sorted by key and cut into small pages. A look-up
goes through the runs from the newest, and reads a page only where the run's Bloom filter says that
the key may be there. An entry that changes is written again in the newest run, so dropping old
runs forgets exactly the keys that have been idle.
"""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowvane.features.keys import Ints, Keys
from flowvane.jit import frozen, kernel
from flowvane.store import segments
from flowvane.store.database import DamagedError, State, any_of
from flowvane.store.entries import Entries
from flowvane.store.segments import Kind, Packed, Segment

_ENTRIES_IN_A_PAGE = 32
#: A filter has one 64-bit word for this many keys. It then errs about once in 200 times.
_KEYS_IN_A_WORD = 4
_MOST_PAGES = 1 << 24


class Run(NamedTuple):
    """A run ready to store. Its segment holds the filter."""

    head: Packed
    pages: list[bytes]

    @classmethod
    def of(cls, book: str, entries: Entries, last_hour: int) -> "Run":
        """`entries` must be in the order of their keys."""
        words = np.zeros(len(entries) // _KEYS_IN_A_WORD + 1, "<u8")
        _mark(words, frozen(entries.keys))
        places = _pages_of(entries.keys, len(entries))
        pages = entries.cut(np.searchsorted(places, np.arange(_page_count(len(entries)) + 1)))
        head = Packed(_kind(book).name, last_hour, last_hour, len(entries), words.tobytes())
        return cls(head, pages)


class Ledger:
    """Keeps the filters of the runs that it has looked in."""

    def __init__(self) -> None:
        self._filters: dict[int, Keys] = {}

    def find(self, state: State, book: str, keys: Keys, since: int) -> list[Entries]:
        """The latest entries of these keys, among those written at the hour `since` or later."""
        found, keys = [], frozen(keys)
        for run in reversed(segments.listed(state, _kind(book))):
            if len(keys) and run.last_hour >= since:
                likely = _may_hold(self._filter(state, run), keys)
                if likely.any():
                    pages = np.unique(_pages_of(keys[likely], run.size))
                    entries, missing = _read(state, run, pages.tolist()).among(keys[likely])
                    found.append(Entries.joined([entries]))  # which frees the rest of the pages
                    keys = frozen(np.concatenate([keys[~likely], missing]))
        return found

    def forget(self) -> None:
        self._filters.clear()

    def _filter(self, state: State, run: Segment) -> Keys:
        if (words := self._filters.get(run.id)) is None:
            words = self._filters[run.id] = np.frombuffer(run.data(state) or bytes(8), "<u8")
        return words


def add(state: State, run: Run) -> None:
    first = segments.add(state, run.head) * _MOST_PAGES
    pages = ((id, zlib.crc32(page), page) for id, page in enumerate(run.pages, first))
    state.each("INSERT INTO pages VALUES (?, ?, ?)", pages)


def evict(state: State, book: str, before_hour: int) -> None:
    old = segments.evict(state, _kind(book), before_hour)
    spans = ((run * _MOST_PAGES, (run + 1) * _MOST_PAGES) for run in old)
    state.each("DELETE FROM pages WHERE id >= ? AND id < ?", spans)


def _kind(book: str) -> Kind:
    return Kind(f"ledger of {book}")


def _read(state: State, run: Segment, pages: Iterable[int]) -> Entries:
    try:
        rows = state.rows(
            """SELECT checksum, data FROM pages
            WHERE id IN (SELECT value + ? FROM json_each(?)) ORDER BY id""",
            *(run.id * _MOST_PAGES, any_of(pages)),
        )
        if all(checksum == zlib.crc32(data) for checksum, data in rows):
            return Entries.parse(b"".join(data for _, data in rows))
    except DamagedError:
        pass
    run.set_aside(state)
    return Entries.parse(b"")


def _page_count(entries: int) -> int:
    return min(entries // _ENTRIES_IN_A_PAGE + 1, _MOST_PAGES)


def _pages_of(keys: Keys, entries: int) -> Ints:
    """Keys are hashes, so pages that divide their range evenly are about equally full."""
    return (keys >> np.uint64(32)).astype(np.int64) * _page_count(entries) >> 32


@kernel(inline="always")
def _place(words: Keys, key: np.uint64) -> tuple[int, np.uint64]:
    """A key's word in a filter, and its five bits there."""
    bits = np.uint64(0)
    for shift in range(0, 30, 6):
        bits |= np.uint64(1) << (key >> np.uint64(shift) & np.uint64(63))
    return int(np.int64(key >> np.uint64(32)) * len(words) >> 32), bits


@kernel
def _mark(words: Keys, keys: Keys) -> None:
    for key in keys:
        word, bits = _place(words, key)
        words[word] |= bits


@kernel
def _may_hold(words: Keys, keys: Keys) -> NDArray[np.bool_]:
    likely = np.empty(len(keys), np.bool_)
    for row in range(len(keys)):
        word, bits = _place(words, keys[row])
        likely[row] = words[word] & bits == bits
    return likely
