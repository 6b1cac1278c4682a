"""The ledger of a state folder, and on top of it what has been learnt since the last checkpoint."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from flowvane.features.keys import Ints, Keys, locate
from flowvane.store import State, ledger
from flowvane.store.entries import Entries
from flowvane.store.ledger import Ledger, Merge, Run

#: How long rows may come late and still join their hour, and how long a name holds.
RECENT_HOURS = 30


class Book(NamedTuple):
    """A part of the ledger whose entries are kept equally long."""

    name: str
    #: Whether new rows need only its recent entries, and whether it keeps no others.
    read_recent: bool = False
    keep_recent: bool = False


CHANNELS, SCOPES = Book("channels"), Book("scopes")
#: Scopes of an hour or a day that span hosts. Judging one host's past again needs them.
PERIODS = Book("periods", read_recent=True)
RECENT = Book("recent", read_recent=True, keep_recent=True)
_BOOKS = (CHANNELS, SCOPES, PERIODS, RECENT)
#: The others are looked up by the hour, and seldom have a key twice.
_MERGED = (CHANNELS, SCOPES)


class Memory:
    """Its methods may be called from several threads."""

    def __init__(self, folder: Path, stored: Ledger, horizon: int, now: int) -> None:
        self.folder, self.horizon, self.now = folder, horizon, now
        self._stored = stored
        #: For each book, the oldest first. Each is in key order and under half the one before.
        self._layers: dict[Book, list[Entries]] = defaultdict(list)
        self._noted: dict[Book, list[Entries]] = defaultdict(list)
        self._lock = threading.Lock()

    def recall(self, book: Book, keys: pl.Series, old_too: bool = False) -> tuple[Entries, Ints]:
        """The entries that some distinct keys have, and the place of each among those keys."""
        missing: Keys = np.sort(keys.to_numpy())
        found = []
        for layer in reversed(self._layers[book]):
            entries, is_found = layer.among(missing)
            missing = missing[~is_found]
            found.append(entries)
        since = self.now - RECENT_HOURS if book.read_recent and not old_too else self.horizon
        with State(self.folder) as state:
            found += self._stored.find(state, book.name, missing, since)
        entries = Entries.joined(found)
        return entries, locate(pl.Series(entries.keys), among=keys).to_numpy().astype(np.int64)

    def note(self, book: Book, entries: Entries) -> None:
        """It can be recalled after the next `absorb`."""
        with self._lock:
            self._noted[book].append(entries)

    def absorb(self) -> None:
        while self._noted:
            book, noted = self._noted.popitem()
            layers = self._layers[book]
            while layers and len(layers[-1]) < 2 * sum(map(len, noted)):
                noted.insert(0, layers.pop())
            layers.append(Entries.joined(noted).latest())

    def runs(self, last_hour: int) -> Iterator[Run]:
        for book, layers in self._layers.items():
            for layer in filter(len, layers):
                yield Run.of(book.name, layer, last_hour)


def runs_to_merge(state: State) -> list[int]:
    return [run.id for book in _MERGED for run in ledger.runs_of(state, book.name)]


def next_merge(state: State, stored: Ledger, waiting: Collection[int]) -> Merge:
    """The merge of the first few of the runs that wait. Some may have been evicted meanwhile."""
    for book in _MERGED:
        if runs := [run for run in ledger.runs_of(state, book.name) if run.id in waiting]:
            return stored.merge(state, book.name, runs)
    return Merge(list(waiting), None)


def evict(state: State, horizon: int, now: int) -> None:
    for book in _BOOKS:
        ledger.evict(
            state, book.name, max(horizon, now - RECENT_HOURS) if book.keep_recent else horizon
        )
