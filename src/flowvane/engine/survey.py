"""Putting every summary in its context, one shard of channels at a time."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from flowvane.features import channels, context, home, summaries
from flowvane.features.home import Home
from flowvane.features.keys import split
from flowvane.incidents import baseline
from flowvane.workers import Piece, Pieces, Workers, Yields, load

#: Flows in one shard. A worker holds one shard at a time.
SHARD_FLOWS = 500_000
_MOST_SHARDS = 4096
#: Every shard sends to every task that adds up or folds, so there are only so many of those.
MOST_GATHERERS = 64


def shards_for(flows: float) -> int:
    return min(max(math.ceil(flows / SHARD_FLOWS), 1), _MOST_SHARDS)


def scatter(summarised: pl.DataFrame, shards: int) -> Yields:
    """Send summaries to their shards, from within a step."""
    for shard, part in split(summarised, "channel", shards):
        yield ("summaries", shard), part


class Shard(NamedTuple):
    profiles: list[Piece]
    #: A few of those profiles: this shard's candidates for the baseline's sample.
    candidates: list[Piece]
    totals: list[Piece]
    hosts: Piece

    def in_context(self, profiles: pl.DataFrame) -> pl.DataFrame:
        """Some or all of this shard's profiles, with everything that went on around them."""
        return context.attach_hosts(context.attach(profiles, load(self.totals)), self.hosts())


class Survey(NamedTuple):
    shards: list[Shard]
    home: Home
    #: The keys of the summaries in the baseline's sample.
    sampled: pl.Series


def survey(scattered: Pieces, shards: int, given: Home | None, workers: Workers) -> Survey:
    """Takes the summaries out of `scattered`, so that they can be freed once used."""
    inputs = {n: found for n in range(shards) if (found := scattered.pop(("summaries", n), None))}
    ours = Home.infer(pl.concat(_leading(inputs)), given)
    numbers = list(inputs)
    # Tallies are a small part of a shard, so fewer workers can add them up.
    adders = min(math.ceil(shards / 6), MOST_GATHERERS)
    profiled = workers.run(_profile, ((n, inputs.pop(n), ours, adders) for n in numbers))
    tallies = (found for n in range(adders) if (found := profiled.pop(("tallies", n), None)))
    totalled = workers.run(_total, ((pieces,) for pieces in tallies))
    (hosts,) = workers.run(_merge_hosts, [(profiled["hosts"],)])["hosts"]
    return Survey(
        [
            Shard(profiled["profiles", n], profiled["candidates", n], totalled["totals", n], hosts)
            for n in numbers
        ],
        ours,
        baseline.sample(load(profiled["likenesses"]))["key"],
    )


def _leading(inputs: dict[int, list[Piece]]) -> Iterator[pl.DataFrame]:
    """Enough summaries to hold the channels with the least keys, which are in the first shards."""
    enough = 0
    for pieces in inputs.values():
        shard = pl.concat([piece().select(home.COLUMNS) for piece in pieces])
        yield shard
        enough += shard["channel"].n_unique()
        if enough >= home.SAMPLE:
            return


def _profile(shard: int, pieces: list[Piece], ours: Home, adders: int) -> Yields:
    merged = summaries.merge(load(pieces))
    profiles = channels.profile(ours.direct(merged))
    tallies = context.tally(profiles).with_columns(shard=pl.lit(shard, pl.UInt16))
    for adder, part in split(tallies, "key", adders):
        yield ("tallies", adder), part
    candidates = baseline.sample(baseline.with_likeness(profiles))
    yield "likenesses", candidates.select("likeness", "key", "hour")
    yield ("candidates", shard), candidates
    yield "hosts", context.hosts(profiles)
    yield ("profiles", shard), profiles


def _total(pieces: list[Piece]) -> Yields:
    tallies = load(pieces)
    totals = context.total(tallies)
    parts = totals.partition_by("shard", as_dict=True)
    for shard in tallies["shard"].unique().sort():
        yield ("totals", shard), parts.get((shard,), totals.clear())


def _merge_hosts(pieces: list[Piece]) -> Yields:
    yield "hosts", context.merge_hosts(load(pieces))
