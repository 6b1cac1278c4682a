"""Settled summaries, kept for all the retained days and found by the host that they belong to."""

from collections.abc import Iterable, Iterator

import polars as pl
from polars import col

from flowvane.features import summaries
from flowvane.features.keys import Groups, digest
from flowvane.features.parties import NAMED
from flowvane.store import segments
from flowvane.store.database import State
from flowvane.store.segments import Kind, Owners, Packed, Segment

_SHELF = Kind("shelf", NAMED)
_ROWS = 8192
#: Outside callers are countless, so they share this many owners.
_OUTSIDE_OWNERS = 64


def owners_of(rows: pl.DataFrame) -> pl.Series:
    """The number under which each row is kept. All rows of one source have the same."""
    own = digest("host", rows["src_ip"]) // (1 << 32)
    outside = shared_owner(pl.lit(own), _OUTSIDE_OWNERS) + 1
    owner = pl.when(col("direction") == "inbound").then(outside).otherwise(own)
    return rows.select(owner=owner.cast(pl.UInt32)).to_series()


def shared_owner(owner: pl.Expr, shares: int) -> pl.Expr:
    """The first owner of the same share, when all owners are divided evenly."""
    width = (1 << 32) // shares
    return owner // width * width


def packed(named: pl.DataFrame) -> Iterator[Packed]:
    rows = named.hstack([owners_of(named)])
    # Like rows compress best side by side. Half of a party's bits do for that, and sort quicker.
    rows = rows.sort("owner", col("party").cast(pl.UInt64, wrap_numerical=True), "port", "hour")
    for shelf in _shifted(_masked(rows), -1).iter_slices(_ROWS):
        low, high = shelf["owner"][0], shelf["owner"][-1]
        whole = Packed.of(_SHELF, shelf.drop("owner"), segments.hours_of(shelf), len(shelf))
        yield whole._replace(low=low, high=high)


def rows_held(state: State) -> int:
    return sum(shelf.size for shelf in segments.listed(state, _SHELF))


def read(state: State, owners: list[Owners], since: int) -> Iterator[pl.DataFrame]:
    """The summaries of some owners, from the hour `since` on."""
    for shelf in segments.listed(state, _SHELF):
        near = [(low, high) for low, high in owners if low <= shelf.high and shelf.low <= high]
        if near and shelf.last_hour >= since:
            rows = theirs(shelf.read(state).filter(col("hour") >= since), near)
            yield _masked(_shifted(rows, 1))


def holding(state: State, sources: pl.Series, columns: pl.Schema) -> list[Segment]:
    """The shelves that may hold rows of these sources, whether they are inside or outside.

    Each reads as only these `columns`, which must not include a key, `last` or `largest`.
    """
    rows = sources.to_frame("src_ip").join(
        pl.DataFrame({"direction": ["inbound", "outbound"]}), how="cross"
    )
    owners = owners_of(rows).to_list()
    shelves = segments.listed(state, _SHELF._replace(schema=columns))
    return [each for each in shelves if any(each.low <= owner <= each.high for owner in owners)]


def theirs(rows: pl.DataFrame, owners: Iterable[Owners]) -> pl.DataFrame:
    return rows.filter(among(pl.lit(owners_of(rows)), owners))


def among(owner: pl.Expr, owners: Iterable[Owners]) -> pl.Expr:
    return pl.any_horizontal(False, *(owner.is_between(low, high) for low, high in owners))


def merge(named: pl.DataFrame) -> pl.DataFrame:
    """Join the parts of an hour that were settled at different checkpoints."""
    parts = Groups(named["key"])
    if len(parts) == len(named):
        return named
    merged = summaries.merge(named.select(summaries.SUMMARY.names()))
    return merged.hstack(named.drop(merged.columns)[parts.firsts])


def evict(state: State, before_hour: int) -> None:
    segments.evict(state, _SHELF, before_hour)


def _shifted(rows: pl.DataFrame, sign: int) -> pl.DataFrame:
    """For a summary of one flow, two of its numbers follow from the others, and are stored as 0."""
    return rows.with_columns(
        col("last") + sign * (col("first") + col("longest")),
        col("largest") + sign * (col("flows") == 1) * (col("sent") + col("received")),
    )


def _masked(rows: pl.DataFrame) -> pl.DataFrame:
    """Keys do not compress, but most follow from the other columns. So each is stored as its
    difference from the likely value, which is mostly zero. Doing that again restores it.
    """
    by_address = digest("channel", *rows[["src_ip", "dst_ip", "port", "proto"]])
    key = digest("key", by_address, rows["hour"])
    channel = digest("channel", *rows[["src_ip", "party", "port", "proto"]])
    return rows.with_columns(col("key", "flow_key") ^ key, col("channel") ^ channel)
