"""The flows that each stored incident keeps, which outlast the context."""

import zlib
from collections import Counter
from contextlib import suppress

import polars as pl

from flowvane.features.summaries import HOUR
from flowvane.incidents.evidence import owned_flows
from flowvane.incidents.incident import Incident, Severity
from flowvane.schema import FLOW
from flowvane.store import segments
from flowvane.store.database import State
from flowvane.store.frames import UNREADABLE, pack, unpack

KEPT = 200
#: After one review, every incident of medium severity or more gathers flows, and this many others.
_MOST_LOW = 300
#: The flows of this many incidents are held in memory at once.
_AT_ONCE = 2000


def flows_of(state: State, id: str) -> pl.DataFrame:
    """Up to `KEPT` of an incident's flows, in `schema.FLOW` and in time order."""
    packed = state.value("SELECT flows FROM records WHERE id = ?", id)
    with suppress(zlib.error, *UNREADABLE):  # a damaged copy is gathered again
        if packed:
            return unpack(zlib.decompress(packed), FLOW)
    return FLOW.to_frame()


def flows_to_show(state: State, incident: Incident) -> pl.DataFrame:
    """Its own flows. For one that kept none, those that are still among the recent flows."""
    kept = flows_of(state, incident.id)
    return kept if len(kept) else _recent(state, [incident], {incident.id: kept})[incident.id]


def gather(state: State, changed: list[Incident]) -> None:
    """Copy their flows from among the recent ones, for incidents that still have room.

    `changed` has the worst first.
    """
    keepers = changed[: sum(each.severity != Severity.LOW for each in changed) + _MOST_LOW]
    for start in range(0, len(keepers), _AT_ONCE):
        some = keepers[start : start + _AT_ONCE]
        kept = {each.id: flows_of(state, each.id) for each in some}
        wanting = [each for each in some if len(kept[each.id]) < min(each.flows, KEPT)]
        updates = [
            (_packed(pl.concat([kept[id], flows]).unique().sort("ts", "position").head(KEPT)), id)
            for id, flows in _recent(state, wanting, kept).items()
            if len(flows)
        ]
        with state.transaction():
            state.each("UPDATE records SET flows = ? WHERE id = ?", updates)


def _recent(
    state: State, wanting: list[Incident], kept: dict[str, pl.DataFrame]
) -> dict[str, pl.DataFrame]:
    hours = {hour for each in wanting for hour in _hours_short(each, kept[each.id])}
    keys = pl.Series([key for each in wanting for key in each.trace.summaries], dtype=pl.UInt64)
    recent = (
        segment.read(state, only=pl.col("key").is_in(keys.implode()))
        for segment in segments.listed(state, segments.FLOWS)
        if any(segment.first_hour <= hour <= segment.last_hour for hour in hours)
    )
    return owned_flows(recent, wanting, KEPT)


def _packed(flows: pl.DataFrame) -> bytes:
    """A Parquet file of a few rows is mostly headers, which it does not compress itself."""
    return zlib.compress(pack(flows), 1)


def _hours_short(incident: Incident, kept: pl.DataFrame) -> list[int]:
    """The hours in which it has more flows than it keeps."""
    have = Counter(kept["ts"].dt.epoch("us") // HOUR)
    return [hour for hour, flows in incident.timeline if have[hour] < flows]
