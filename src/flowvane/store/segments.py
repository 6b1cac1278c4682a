"""Blocks of rows in a state folder. A damaged block is set aside, and the rest stay in use."""

import io
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from flowvane.features import summaries
from flowvane.features.hosts import HOSTS as TRAITS
from flowvane.schema import FLOW
from flowvane.store import troubles
from flowvane.store.database import DamagedError, State, any_of
from flowvane.store.frames import UNREADABLE, pack, unpack

#: The newest flows are kept whole, so that a new incident can take a copy of its own.
RECENT_FLOWS = 2_000_000

#: The least and the greatest of some owners.
Owners = tuple[int, int]
EVERYONE: Owners = (0, 2**32 - 1)

_EVER = 2**62


class Kind(NamedTuple):
    name: str
    #: None for what is worked out from other kinds. Its columns may change with any release.
    schema: pl.Schema | None = None


#: Summaries of flows and of events that wait for a checkpoint.
PENDING_FLOWS = Kind("summaries", summaries.SUMMARY)
PENDING_EVENTS = Kind("events", summaries.SUMMARY)
FLOWS = Kind("flows", pl.Schema({**FLOW, "key": pl.UInt64()}))
#: The sample of ordinary summaries, and the table of inside hosts.
SAMPLE, HOSTS = Kind("sample"), Kind("hosts")
CHANNEL_SAMPLE = Kind("channel sample")


class Packed(NamedTuple):
    """A segment ready to store. Packing is slow, and is done before a transaction begins."""

    kind: str
    first_hour: int
    last_hour: int
    #: How many flows, events or entries it stands for.
    size: int
    data: bytes
    low: int = EVERYONE[0]
    high: int = EVERYONE[1]

    @classmethod
    def of(cls, kind: Kind, frame: pl.DataFrame, hours: tuple[int, int], size: int) -> "Packed":
        if kind.schema:
            return cls(kind.name, *hours, size, pack(frame))
        return cls(kind.name, *hours, size, frame.write_ipc(None, compression="zstd").getvalue())


@dataclass(frozen=True)
class Segment:
    """A stored segment. Calling it, from any thread, gives its frame."""

    folder: Path
    kind: Kind
    id: int
    first_hour: int
    last_hour: int
    size: int
    low: int
    high: int

    def __call__(self) -> pl.DataFrame:
        with State(self.folder) as state:
            return self.read(state)

    def read(self, state: State, only: pl.Expr | None = None) -> pl.DataFrame:
        """Its rows, or none if it is damaged or has gone. `only` needs a kind with a schema."""
        schema = self.kind.schema
        if data := self.data(state):
            try:
                return unpack(data, schema, only) if schema else pl.read_ipc(io.BytesIO(data))
            except UNREADABLE:
                self.set_aside(state)
        return pl.DataFrame(schema=schema)

    def data(self, state: State) -> bytes | None:
        try:
            rows = state.rows("SELECT data, checksum FROM segments WHERE id = ?", self.id)
        except DamagedError:
            self.set_aside(state)
            return None
        for data, checksum in rows:
            if checksum in (None, zlib.crc32(data)):
                return data
            self.set_aside(state)
        return None

    def set_aside(self, state: State) -> None:
        with state.transaction():
            damaged = sorted({*state.fact("damaged", []), self.id})
            state.note(damaged=damaged)
            message = (
                f"Block {self.id} of the state folder ({self.kind.name}, {self.size:,} rows) is "
                "damaged and has been set aside. The rest is still judged. Check the disk."
            )
            troubles.report(state, "block_damaged", message, lasting=troubles.A_DAY)


def hours_of(frame: pl.DataFrame) -> tuple[int, int]:
    return frame.select(first=pl.min("hour"), last=pl.max("hour")).row(0)


def add(state: State, packed: Packed, id: int | None = None) -> int:
    checksum = zlib.crc32(packed.data)
    state.rows("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", id, *packed, checksum)
    return state.value("SELECT last_insert_rowid()")


def newest(state: State) -> int:
    return state.value("SELECT seq FROM sqlite_sequence WHERE name = 'segments'") or 0


def listed(state: State, kind: Kind, after: int = 0, through: int = _EVER) -> list[Segment]:
    """The oldest first."""
    rows = state.rows(
        """SELECT id, first_hour, last_hour, size, low, high FROM segments
        WHERE kind = ? AND id > ? AND id <= ? AND id NOT IN (SELECT value FROM json_each(?))
        ORDER BY id""",
        *(kind.name, after, through, any_of(state.fact("damaged", []))),
    )
    return [Segment(state.folder, kind, *row) for row in rows]


def pending(state: State, after: int = 0, through: int = _EVER) -> list[Segment]:
    kinds = (PENDING_FLOWS, PENDING_EVENTS)
    return [each for kind in kinds for each in listed(state, kind, after, through)]


def remove(state: State, ids: Iterable[int]) -> list[int]:
    """Returns the ids that were removed. A damaged block is never touched again."""
    sound = sorted(set(ids).difference(state.fact("damaged", [])))
    state.rows("DELETE FROM segments WHERE id IN (SELECT value FROM json_each(?))", any_of(sound))
    return sound


def evict(state: State, kind: Kind, before_hour: int) -> list[int]:
    return remove(state, (each.id for each in listed(state, kind) if each.last_hour < before_hour))


def drop_older_flows(state: State) -> None:
    newer, old = 0, []
    for segment in reversed(listed(state, FLOWS)):
        if newer >= RECENT_FLOWS:
            old.append(segment.id)
        newer += segment.size
    remove(state, old)


def read_only(state: State, kind: Kind) -> pl.DataFrame | None:
    """The frame of a kind that has one segment at most."""
    frames = (segment.read(state) for segment in listed(state, kind))
    return next((frame for frame in frames if len(frame)), None)


def hosts(state: State) -> pl.DataFrame | None:
    """The table of inside hosts. A trait that an earlier release did not keep is null."""
    table = read_only(state, HOSTS)
    return None if table is None else pl.concat([table, TRAITS.to_frame()], how="diagonal_relaxed")


def replace_only(state: State, kind: Kind, frame: pl.DataFrame) -> None:
    remove(state, [each.id for each in listed(state, kind)])
    add(state, Packed.of(kind, frame, (0, 0), len(frame)))
