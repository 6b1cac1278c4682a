"""The index of channels in memory, as columns of small integers that a pivot scans.

A stored sheaf never changes, so a process reads each one once. Channels, addresses and names are
numbered as they come. Adding up a channel's lanes is then a matter of indexing an array.
"""

import threading
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowvane.features.keys import Keys, Numbering, digest, key_of
from flowvane.store import lanes
from flowvane.store.database import State
from flowvane.store.lanes import CODED, Coded
from flowvane.store.segments import Segment

#: The columns of one sheaf. `channel` and those of `CODED` hold numbers.
Columns = dict[str, NDArray[Any]]


class ChannelIndex(NamedTuple):
    """The index as of one moment. It does not change."""

    sheaves: list[Columns]
    #: The `lead` of each channel's number, and the value of each number of the other columns.
    leads: Keys
    values: dict[str, pl.Series]
    #: Each sheaf's `Sheaf.hosts`.
    hosts: list[pl.DataFrame]
    #: False if a damaged sheaf has been left out.
    is_sound: bool

    def traffic(self, address: int) -> pl.DataFrame:
        """An inside host's hours. Each also says what the host was known to be at the time."""
        own = col("host") == pl.lit(address, pl.UInt128)
        return lanes.by_host_and_hour(self._hosts().filter(own).collect())

    def names_with(self, text: str) -> pl.DataFrame:
        """Each `name` that holds this text. Those given in DHCP come first, with their `host`."""
        holds = col("name").str.to_lowercase().str.contains(text, literal=True)
        leased = self._hosts().select("host", name="host_name").drop_nulls().unique().filter(holds)
        called = pl.concat([self.values["domain"].alias("name"), self.values["name"]])
        called = called.filter(called.str.contains(text, literal=True)).unique()
        shortest = called.to_frame().sort(col("name").str.len_bytes(), "name")
        return pl.concat([leased.sort("name", "host").collect(), shortest], how="diagonal")

    def _hosts(self) -> pl.LazyFrame:
        return pl.concat([lanes.HOSTS.to_frame(), *self.hosts], how="vertical_relaxed").lazy()


class _Reader:
    """The sheaves of one folder that have been read so far."""

    def __init__(self) -> None:
        self._read: dict[Segment, tuple[Columns, pl.DataFrame]] = {}
        self._numberings: dict[str, Numbering] = defaultdict(Numbering)
        self._values = {name: pl.Series(name, dtype=dtype) for name, dtype in CODED.items()}

    def index(self, state: State) -> ChannelIndex:
        listed = lanes.listed(state)
        for sheaf in listed:
            if sheaf not in self._read and (coded := lanes.read(state, sheaf)):
                self._read[sheaf] = self._numbered(coded), coded.hosts
        self._read = {sheaf: self._read[sheaf] for sheaf in listed if sheaf in self._read}
        columns = [each for each, _ in self._read.values()]
        hosts = [each for _, each in self._read.values()]
        leads = self._numberings["lead"].keys
        return ChannelIndex(columns, leads, dict(self._values), hosts, len(columns) == len(listed))

    def _numbered(self, coded: Coded) -> Columns:
        columns = {each.name: each.to_numpy() for each in coded.lanes.drop("day")}
        columns["channel"] = _narrow(self._numberings["lead"].of(columns.pop("lead")))
        for name, distinct in coded.distinct.items():
            known = self._values[name]
            numbers = self._numberings[name].of(_keys_of(distinct))
            if len(new := distinct.filter(numbers >= len(known))):
                self._values[name] = pl.concat([known, new], rechunk=known.n_chunks() >= 16)
            columns[name] = _narrow(numbers).take(columns[name])
        return columns


_lock = threading.Lock()
#: Only the folder that was asked for last is held, and only until its horizon moves.
_held: dict[tuple[Path, object], _Reader] = {}


def index_of(state: State) -> ChannelIndex:
    """`state` must be in a snapshot. A damaged index is marked to be built again."""
    with _lock:
        if (key := (state.folder.resolve(), state.fact("horizon"))) not in _held:
            _held.clear()
            _held[key] = _Reader()
        index = _held[key].index(state)
    if not index.is_sound:
        with State(state.folder) as writer:
            lanes.give_up(writer)
    return index


def _keys_of(values: pl.Series) -> Keys:
    if values.dtype == pl.String:
        return pl.select(key_of(pl.lit(values))).to_series().to_numpy()
    return digest("value", values.fill_null(0)).to_numpy()


def _narrow(numbers: NDArray[np.int64]) -> NDArray[Any]:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))
