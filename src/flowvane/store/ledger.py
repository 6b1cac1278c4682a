"""The latest value under each of very many keys, at a cost that follows the keys asked for.

Each checkpoint appends one *run* of entries, sorted by key and cut into small pages. A look-up
goes through the runs from the newest, and reads a page only where the run's Bloom filter says that
the key may be there. An entry that changes is written again in the newest run, so dropping old
runs forgets exactly the keys that have been idle.

A *merge* rewrites some runs of one day as one, without the entries that have been written again
since. Every entry keeps its day, so a look-up from the start of any day finds what it did before.
"""

import zlib
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowvane.features.keys import Ints, Keys
from flowvane.jit import frozen, kernel
from flowvane.store import segments
from flowvane.store.database import DamagedError, State, any_of
from flowvane.store.entries import Entries
from flowvane.store.segments import Kind, Packed, Segment

_BYTES_IN_A_PAGE = 2500
#: A filter has one 64-bit word for this many keys. It then errs about once in 200 times.
_KEYS_IN_A_WORD = 4
_MOST_PAGES = 1 << 24
#: One merge holds this many entries in memory, or a single run if that has more.
_MOST_MERGED = 400_000
#: A single run is rewritten once less than this share of its entries is in force.
_FULL_ENOUGH = 0.9


class Run(NamedTuple):
    """A run ready to store. Its segment holds the filter, and its `high` is its last page."""

    head: Packed
    pages: list[bytes]

    @classmethod
    def of(cls, book: str, entries: Entries, last_hour: int) -> "Run":
        """`entries` must be in the order of their keys."""
        words = np.zeros(len(entries) // _KEYS_IN_A_WORD + 1, "<u8")
        _mark(words, frozen(entries.keys))
        count = min(entries.stored_bytes // _BYTES_IN_A_PAGE + 1, _MOST_PAGES)
        pages = entries.cut(np.searchsorted(_pages_of(entries.keys, count), np.arange(count + 1)))
        head = Packed(_kind(book).name, last_hour, last_hour, len(entries), words.tobytes())
        return cls(head._replace(high=count - 1), pages)


class Merge(NamedTuple):
    #: The ids of the runs that were looked at.
    sources: list[int]
    #: What replaces them. None if they are best left as they are.
    run: Run | None


class Ledger:
    """Keeps the filters of the runs that it has looked in."""

    def __init__(self) -> None:
        self._filters: dict[int, Keys] = {}

    def find(self, state: State, book: str, keys: Keys, since: int) -> list[Entries]:
        """The latest entries of these keys, among those written at the hour `since` or later."""
        recent = [run for run in runs_of(state, book) if run.last_hour >= since]
        # Joining copies the entries, which frees the rest of their pages.
        return [Entries.joined([found]) for found in self._search(state, recent, keys)]

    def merge(self, state: State, book: str, runs: list[Segment]) -> Merge:
        """Merge the first few of some runs. They must be all of the book's from some run on."""
        first, held = runs[0], accumulate(run.size for run in runs[1:])
        sources = [first]
        for run, more in zip(runs[1:], held, strict=True):
            if run.last_hour // 24 != first.last_hour // 24 or first.size + more > _MOST_MERGED:
                break
            sources.append(run)
        entries = Entries.joined(_read(state, run, range(run.high + 1)) for run in sources)
        entries = entries.latest()
        in_force = np.ones(len(entries), bool)
        for later in self._search(state, runs[len(sources) :], entries.keys):
            in_force[np.searchsorted(entries.keys, later.keys)] = False
        ids = [run.id for run in sources]
        if len(sources) == 1 and in_force.sum() >= _FULL_ENOUGH * first.size:
            return Merge(ids, None)
        last_hour = max(run.last_hour for run in sources)
        return Merge(ids, Run.of(book, entries.take(np.flatnonzero(in_force)), last_hour))

    def forget(self) -> None:
        self._filters.clear()

    def _search(self, state: State, runs: list[Segment], keys: Keys) -> Iterator[Entries]:
        """The latest entries of some keys, which must be in order, from one run after another."""
        for run in reversed(runs):
            if not len(keys):
                return
            likely = np.flatnonzero(_may_hold(self._filter(state, run), frozen(keys)))
            if len(likely):
                pages = np.unique(_pages_of(keys[likely], run.high + 1))
                entries, is_found = _read(state, run, pages.tolist()).among(keys[likely])
                keys = np.delete(keys, likely[is_found])
                yield entries

    def _filter(self, state: State, run: Segment) -> Keys:
        if (words := self._filters.get(run.id)) is None:
            words = self._filters[run.id] = np.frombuffer(run.data(state) or bytes(8), "<u8")
        return words


def runs_of(state: State, book: str) -> list[Segment]:
    """Where two runs have the same key, the later in this list is in force."""
    return segments.listed(state, _kind(book))


def add(state: State, run: Run) -> None:
    first = segments.add(state, run.head) * _MOST_PAGES
    pages = ((id, zlib.crc32(page), page) for id, page in enumerate(run.pages, first))
    state.each("INSERT INTO pages VALUES (?, ?, ?)", pages)


def replace(state: State, merge: Merge) -> None:
    """The new run comes last. That is harmless, as it shares no key with those that it passes."""
    if merge.run:
        _remove_pages(state, segments.remove(state, merge.sources))
        add(state, merge.run)


def evict(state: State, book: str, before_hour: int) -> None:
    _remove_pages(state, segments.evict(state, _kind(book), before_hour))


def _remove_pages(state: State, runs: list[int]) -> None:
    spans = ((run * _MOST_PAGES, (run + 1) * _MOST_PAGES) for run in runs)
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


def _pages_of(keys: Keys, pages: int) -> Ints:
    """Keys are hashes, so pages that divide their range evenly are about equally full."""
    return (keys >> np.uint64(32)).astype(np.int64) * pages >> 32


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
