"""Every flow of one incident that a state folder still holds."""

from datetime import timedelta

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.features.rhythm import SAME_FLOW
from flowvane.features.summaries import HOUR, PLACE
from flowvane.incidents import episodes
from flowvane.incidents.findings import Findings
from flowvane.incidents.incident import Incident
from flowvane.schema import FLOW
from flowvane.store import evidence, findings, segments
from flowvane.store.database import State

_PORT, _, _HOUR = PLACE
#: A second sensor's copy of a flow, which an incident does not count.
_IS_COPY = (
    (col("src_port") > 0)
    & (
        col("ts").diff().over("src_ip", "src_port", "dst_ip", "dst_port", "proto")
        <= timedelta(milliseconds=SAME_FLOW)
    )
).fill_null(False)


def all_flows(state: State, incident: Incident) -> pl.DataFrame:
    """Its flows among the recent ones, and those that it kept itself, in time order.

    In an hour with very many channels, only some of their keys are stored. The rest are looked
    for among the flows of the same sources. They are taken only if they come to exactly as many
    flows as the incident counted in that hour, since others may be innocent.
    """
    traced = col("key").is_in(pl.Series(_keys(state, incident), dtype=pl.UInt64).implode())
    source, destination = (
        col(end).is_in(addresses.from_text(pl.Series(listed, dtype=pl.String)).implode())
        for end, listed in (("src_ip", incident.sources), ("dst_ip", incident.destinations))
    )
    likely = source & col("ts").is_between(incident.first_seen, incident.last_seen)
    near = _recent(state, incident, traced | likely).with_columns(_HOUR, traced=traced)
    near = near.sort("ts").with_columns(_PORT, original=~_IS_COPY)

    counted = col("hour").replace_strict(dict(incident.timeline), default=0, return_dtype=pl.Int64)
    port = col("port").is_in(incident.ports)
    guesses = (col("traced") | each for each in (destination & port, destination, port, True))
    own = pl.coalesce(
        pl.when(col("traced").sum().over("hour") >= counted).then("traced"),
        *(
            pl.when((each & col("original")).sum().over("hour") == counted).then(each)
            for each in guesses
        ),
        "traced",
    )
    found = near.filter(own).select(FLOW.names())
    return pl.concat([evidence.flows_of(state, incident.id), found]).unique().sort("ts", "position")


def _keys(state: State, incident: Incident) -> list[int]:
    """The keys of its summaries. It holds the most telling itself, and its findings hold more."""
    keys = list(incident.trace.summaries)
    route = state.value("SELECT route FROM incidents WHERE id = ?", incident.id)
    if parts := findings.of_routes(state, [route]):
        whole = Findings(
            *(pl.concat(frames, how="diagonal_relaxed") for frames in zip(*parts, strict=True))
        )
        for each in episodes.fold(whole, baseline=None, detail=None).incidents:
            if incident.id in (each.id, *each.aliases):
                keys += each.trace.summaries
    return keys


def _recent(state: State, incident: Incident, wanted: pl.Expr) -> pl.DataFrame:
    first, last = (
        int(each.timestamp() * 1e6) // HOUR for each in (incident.first_seen, incident.last_seen)
    )
    parts = (
        segment.read(state).filter(wanted)
        for segment in segments.listed(state, segments.FLOWS)
        if segment.first_hour <= last and first <= segment.last_hour
    )
    return pl.concat([pl.DataFrame(schema=segments.FLOWS.schema), *parts])
