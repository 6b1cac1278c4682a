"""The index of channels, as it is stored: a *sheaf* of lanes for each checkpoint and day.

A sheaf holds only what its rows added, so it is written once and dropped with its day. The rows
that are not settled have sheaves too, which a checkpoint replaces in the same transaction. All of
it can be worked out again from the shelves and the pending rows.
"""

import io
import zlib
from typing import NamedTuple

import polars as pl
from polars import col

from flowvane.features import hosts
from flowvane.hunting import leads, roles
from flowvane.store import segments
from flowvane.store.database import State
from flowvane.store.segments import Kind, Owners, Packed, Segment

SETTLED, DRAFTED = Kind("lanes"), Kind("drafted lanes")

#: These columns are stored as places in a list of their distinct values.
CODED = pl.Schema(
    {
        "src_ip": pl.UInt128(),
        "dst_ip": pl.UInt128(),
        "domain": pl.String(),
        "name": pl.String(),
        "reasons": pl.String(),
        "route": pl.Int64(),
    }
)
NUMBERS = ("port", "proto", "flows", "events", "sent", "received", "first", "score", "period")
COLUMNS = ("lead", *CODED, *NUMBERS, "last", "day")
TRAITS = ("host_name", "host_controls", "host_resolves", *roles.TRAITS)
BETWEEN_REASONS = "; "
#: An inside host's traffic in an hour, and the traits by which it is described.
HOSTS = pl.Schema(
    {
        "host": pl.UInt128(),
        "hour": pl.Int32(),
        **dict.fromkeys(("flows", "sent", "received"), pl.Int64()),
        **{name: hosts.HOSTS[name] for name in TRAITS},
    }
)

#: An index with another layout is built again. Raise this when the columns change.
_LAYOUT = 1
#: Small drafted sheaves are joined once there are this many.
_SMALL, _TOO_MANY_SMALL = 20_000, 12


class Coded(NamedTuple):
    #: Each lane has how long it `lasted` in place of its `last`.
    lanes: pl.DataFrame
    distinct: dict[str, pl.Series]
    hosts: pl.DataFrame


class Sheaf(NamedTuple):
    #: With `COLUMNS`, and with those of `HOSTS`.
    lanes: pl.DataFrame
    hosts: pl.DataFrame

    def packed(self, kind: Kind) -> Packed:
        """Its `low` is a checksum, by which a reader knows the sheaves that it has seen."""
        lanes = self.lanes.sort("src_ip", "lead", "first")
        distinct = [lanes[name].unique(maintain_order=True) for name in CODED]
        places = (
            col(each.name).replace_strict(each, pl.int_range(len(each), eager=True))
            for each in distinct
        )
        numbers = lanes.select(*places, *NUMBERS, "day", lasted=col("last") - col("first"))
        narrow = lanes[["lead"]].hstack([each.shrink_dtype() for each in numbers])
        tables = [narrow.to_struct("lanes"), self.hosts.to_struct("hosts"), *distinct]
        whole = pl.DataFrame([table.implode() for table in tables])
        data = whole.write_ipc(None, compression="zstd").getvalue()
        first, last = lanes.select(pl.min("day"), last=pl.max("day")).row(0)
        return Packed(kind.name, 24 * first, 24 * last + 23, len(lanes), data, zlib.crc32(data))


def listed(state: State) -> list[Segment]:
    """The oldest first."""
    if not is_begun(state):
        return []
    return [*segments.listed(state, SETTLED), *segments.listed(state, DRAFTED)]


def read(state: State, sheaf: Segment) -> Coded | None:
    """None if it is damaged."""
    data = state.value("SELECT data FROM segments WHERE id = ?", sheaf.id)
    if zlib.crc32(data) != sheaf.low:
        return None
    tables = {each.name: each[0] for each in pl.read_ipc(io.BytesIO(data))}
    lanes, hosts = (tables.pop(name).struct.unnest() for name in ("lanes", "hosts"))
    return Coded(lanes, tables, hosts)


def extend_draft(state: State, sheaves: list[Sheaf], through: int) -> None:
    """Add what the pending rows up to the segment `through` have brought."""
    small = [each for each in segments.listed(state, DRAFTED) if each.size < _SMALL]
    if len(small) >= _TOO_MANY_SMALL:
        sound = {each.id: coded for each in small if (coded := read(state, each))}
        segments.remove(state, sound)
        sheaves = [_joined([*map(_decoded, sound.values()), *sheaves])] if sound else sheaves
    for sheaf in sheaves:
        segments.add(state, sheaf.packed(DRAFTED))
    state.note(indexed_through=through)


def discard_draft(state: State) -> None:
    _remove(state, DRAFTED)
    state.note(indexed_through=0)


def evict(state: State, before_hour: int) -> None:
    for kind in (SETTLED, DRAFTED):
        segments.evict(state, kind, before_hour)


def is_begun(state: State) -> bool:
    return state.fact("index") == _LAYOUT


def begin(state: State, shares: list[Owners]) -> None:
    """Start the index again, with these owners' settled rows still to be added."""
    _remove(state, SETTLED)
    discard_draft(state)
    state.note(index=_LAYOUT, unindexed=shares, indexings=state.fact("indexings", 0) + 1)


def give_up(state: State) -> None:
    """Have a damaged index built again."""
    state.note(index=None)


def pending_outside(state: State) -> list[Segment]:
    """The pending rows that no sheaf covers."""
    return segments.pending(state, after=state.fact("indexed_through", 0))


def by_host_and_hour(rows: pl.DataFrame) -> pl.DataFrame:
    """Add up the amounts. The last row of an hour says what the host is."""
    amounts = ["flows", "sent", "received"]
    totals = rows.group_by("host", "hour").agg(col(amounts).sum(), pl.exclude(amounts).last())
    return totals.sort("host", "hour")


def _remove(state: State, kind: Kind) -> None:
    segments.remove(state, [each.id for each in segments.listed(state, kind)])


def _decoded(coded: Coded) -> Sheaf:
    values = (each.gather(coded.lanes[name]).alias(name) for name, each in coded.distinct.items())
    lanes = coded.lanes.with_columns(*values, col(*NUMBERS, "day").cast(pl.Int64))
    return Sheaf(lanes.with_columns(last=col("first") + col("lasted"))[list(COLUMNS)], coded.hosts)


def _joined(sheaves: list[Sheaf]) -> Sheaf:
    lanes, hosts = (pl.concat(each, how="vertical_relaxed") for each in zip(*sheaves, strict=True))
    return Sheaf(leads.as_lanes(lanes), by_host_and_hour(hosts))
