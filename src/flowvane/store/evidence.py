"""The flows that each stored incident keeps, which outlast the context."""

import zlib
from collections import Counter
from contextlib import suppress

import polars as pl

from flowvane.features.summaries import HOUR
from flowvane.incidents.evidence import owned_flows
from flowvane.incidents.incident import Incident
from flowvane.schema import FLOW
from flowvane.store import segments
from flowvane.store.database import State
from flowvane.store.frames import UNREADABLE, pack, unpack

KEPT = 200
#: How many incidents, the worst first, gather flows after one review.
_AT_ONCE = 300


def flows_of(state: State, id: str) -> pl.DataFrame:
    """Up to `KEPT` of an incident's flows, in `schema.FLOW` and in time order."""
    packed = state.value("SELECT flows FROM records WHERE id = ?", id)
    with suppress(zlib.error, *UNREADABLE):  # a damaged copy is gathered again
        if packed:
            return unpack(zlib.decompress(packed), FLOW)
    return FLOW.to_frame()


def gather(state: State, changed: list[Incident]) -> None:
    """Copy their flows from among the recent ones, for incidents that still have room."""
    kept = {each.id: flows_of(state, each.id) for each in changed[:_AT_ONCE]}
    wanting = [each for each in changed[:_AT_ONCE] if len(kept[each.id]) < min(each.flows, KEPT)]
    hours = {hour for each in wanting for hour in _hours_short(each, kept[each.id])}
    keys = pl.Series([key for each in wanting for key in each.trace.summaries], dtype=pl.UInt64)
    recent = (
        segment.read(state, only=pl.col("key").is_in(keys.implode()))
        for segment in segments.listed(state, segments.FLOWS)
        if any(segment.first_hour <= hour <= segment.last_hour for hour in hours)
    )
    updates = [
        (_packed(pl.concat([kept[id], flows]).unique().sort("ts", "position").head(KEPT)), id)
        for id, flows in owned_flows(recent, wanting, KEPT).items()
        if len(flows)
    ]
    with state.transaction():
        state.each("UPDATE records SET flows = ? WHERE id = ?", updates)


def _packed(flows: pl.DataFrame) -> bytes:
    """A Parquet file of a few rows is mostly headers, which it does not compress itself."""
    return zlib.compress(pack(flows), 1)


def _hours_short(incident: Incident, kept: pl.DataFrame) -> list[int]:
    """The hours in which it has more flows than it keeps."""
    have = Counter(kept["ts"].dt.epoch("us") // HOUR)
    return [hour for hour, flows in incident.timeline if have[hour] < flows]
