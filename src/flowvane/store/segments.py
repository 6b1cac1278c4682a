"""The context that reviews work from: summaries and recent flows, a batch at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from flowvane.features import summaries
from flowvane.schema import FLOW
from flowvane.store.database import State
from flowvane.store.frames import pack, unpack

#: The newest flows are kept whole, so that a new incident can take a copy of its own.
RECENT_FLOWS = 2_000_000

_SMALL = 50_000
_TOO_MANY_SMALL = 32


class Kind(NamedTuple):
    name: str
    schema: pl.Schema
    #: Makes several segments, put end to end, into one.
    join: Callable[[pl.DataFrame], pl.DataFrame]


SUMMARIES = Kind("summaries", summaries.SUMMARY, summaries.merge)
FLOWS = Kind("flows", pl.Schema({**FLOW, "key": pl.UInt64()}), pl.DataFrame.rechunk)


class Packed(NamedTuple):
    """A segment ready to store. Packing is slow, and is done before a transaction begins."""

    kind: str
    first_hour: int
    last_hour: int
    flows: int
    data: bytes

    @classmethod
    def of(cls, kind: Kind, frame: pl.DataFrame, hours: tuple[int, int], flows: int) -> "Packed":
        return cls(kind.name, *hours, flows, pack(frame))


@dataclass(frozen=True)
class Segment:
    """A stored segment. Calling it, from any thread, gives its frame."""

    folder: Path
    kind: Kind
    id: int
    first_hour: int
    last_hour: int
    flows: int

    def __call__(self) -> pl.DataFrame:
        with State(self.folder) as state:
            data = state.value("SELECT data FROM segments WHERE id = ?", self.id)
        return unpack(data, self.kind.schema) if data else self.kind.schema.to_frame()


def add(state: State, packed: list[Packed]) -> None:
    state.each("INSERT INTO segments VALUES (NULL, ?, ?, ?, ?, ?)", packed)
    state.rows(
        """DELETE FROM segments WHERE id IN (
            SELECT id FROM (
                SELECT id, sum(flows) OVER (ORDER BY id DESC) - flows AS newer
                FROM segments WHERE kind = ?
            ) WHERE newer >= ?)""",
        FLOWS.name,
        RECENT_FLOWS,
    )


def newest(state: State) -> int:
    return state.value("SELECT seq FROM sqlite_sequence WHERE name = 'segments'") or 0


def listed(state: State, kind: Kind, through: int) -> list[Segment]:
    rows = state.rows(
        "SELECT id, first_hour, last_hour, flows FROM segments WHERE kind = ? AND id <= ?",
        kind.name,
        through,
    )
    return [Segment(state.folder, kind, *row) for row in rows]


def evict(state: State, before_hour: int) -> None:
    state.rows("DELETE FROM segments WHERE last_hour < ?", before_hour)


def compact(state: State, through: int) -> None:
    """A trickle of traffic leaves many small segments; join them under the newest one's id."""
    for kind in (SUMMARIES, FLOWS):
        small = [each for each in listed(state, kind, through) if each.flows < _SMALL]
        if len(small) < _TOO_MANY_SMALL:
            continue
        hours = min(each.first_hour for each in small), max(each.last_hour for each in small)
        joined = kind.join(pl.concat([each() for each in small], rechunk=True))
        flows = sum(each.flows for each in small)
        packed = Packed.of(kind, joined, hours, flows)
        with state.transaction():
            state.each("DELETE FROM segments WHERE id = ?", ([each.id] for each in small))
            state.rows("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?)", small[-1].id, *packed)
