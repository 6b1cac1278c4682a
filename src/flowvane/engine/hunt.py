"""From summaries in context to every channel, ranked by the learned model alone."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl
from polars import col

from flowvane.features.keys import locate, split
from flowvane.hunting import cues, leads
from flowvane.hunting.choice import Choice
from flowvane.hunting.model import ChannelModel
from flowvane.incidents.findings import OPEN, ROUTE
from flowvane.incidents.incident import Incident, Severity
from flowvane.workers import Piece, Pieces, Workers, Yields, load

#: Gives the listed incidents of some routes.
Incidents = Callable[[list[int]], list[tuple[int, Incident]]]


class Search(NamedTuple):
    """One hunt. Its `gather` runs beside the judging of each shard, and `rank` after them all."""

    model: ChannelModel
    choice: Choice
    shards: int

    def gather(self, assessed: pl.DataFrame, judged: pl.DataFrame) -> Yields:
        lanes = lanes_of(assessed, judged, self.model, self.choice)
        for shard, part in split(lanes, "lead", self.shards):
            yield ("lanes", shard), part

    def rank(
        self, gathered: Pieces, sort: str, most: int | None, incidents: Incidents, workers: Workers
    ) -> tuple[pl.DataFrame, int]:
        """The first `most` rows of `flowvane hunt`, and how many channels there are."""
        shards = (gathered.pop(("lanes", n), None) for n in range(self.shards))
        ranked = workers.run(_rank, ((pieces, sort, most) for pieces in shards if pieces))
        if not ranked["channels"]:
            return leads.NONE, 0
        channels = leads.ordered(load(ranked["channels"]), sort, most)
        channels = channels.with_columns(self.model.reasons(cues.matrix(channels), channels))
        return finished(channels, incidents), sum(piece() for piece in ranked["count"])


def lanes_of(
    assessed: pl.DataFrame, judged: pl.DataFrame, model: ChannelModel, choice: Choice
) -> pl.DataFrame:
    """Findings have no part in a score. They only lead to each channel's incident."""
    found = judged.filter(col("cover") == OPEN).sort(col("score") < Severity.MEDIUM.floor)
    found = found.unique("key", keep="first")
    routes = found.select(ROUTE).to_series().gather(locate(assessed["key"], among=found["key"]))
    return leads.of_summaries(assessed.hstack([routes]), model, choice)


def finished(channels: pl.DataFrame, incidents: Incidents) -> pl.DataFrame:
    """The rows of `flowvane hunt`, for channels that have their `reasons`."""
    return leads.readable(_with_incidents(channels, incidents))


def _rank(pieces: list[Piece], sort: str, most: int | None) -> Yields:
    channels, count = leads.whole(load(pieces), sort, most)
    yield "channels", channels
    yield "count", count


def _with_incidents(channels: pl.DataFrame, incidents: Incidents) -> pl.DataFrame:
    """A route may have had several incidents. A channel gets the latest that it overlaps."""
    told = pl.DataFrame(
        [
            (route, each.id, *(int(t.timestamp() * 1e6) for t in (each.first_seen, each.last_seen)))
            for route, each in incidents(channels["route"].drop_nulls().unique().to_list())
        ],
        {"route": pl.Int64, "incident": pl.String, "began": pl.Int64, "ended": pl.Int64},
        orient="row",
    )
    matched = (
        channels.join(told, on="route")
        .filter(col("began") <= col("last_seen") + 1, col("first_seen") <= col("ended") + 1)
        .sort("ended", "incident")
        .unique("lead", keep="last")
    )
    return channels.join(
        matched[["lead", "incident"]], on="lead", how="left", maintain_order="left"
    )
