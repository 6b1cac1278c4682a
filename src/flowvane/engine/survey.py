"""Putting every summary in its context, one shard at a time.

Summaries are first sharded by their pair of hosts, which is all that naming needs. A named channel
may span several pairs, so once named they are sharded again, by channel. Without events nothing
has a name, each channel lies within one pair, and that second exchange is left out.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl
from polars import col

from flowvane.engine.past import NOTHING, Past
from flowvane.features import context, home, hosts, summaries
from flowvane.features.home import Home
from flowvane.features.keys import split
from flowvane.features.parties import NAMED
from flowvane.features.summaries import IS_CONNECTION, SUMMARY, pair_of
from flowvane.hunting import sample
from flowvane.incidents import baseline
from flowvane.workers import Piece, Pieces, Workers, Yields, held, load

#: Flows in one shard. A worker holds one shard at a time.
SHARD_FLOWS = 500_000
_MOST_SHARDS = 4096
#: Every shard sends to every task that adds up or folds, so there are only so many of those.
MOST_GATHERERS = 64


def shards_for(flows: float) -> int:
    return min(max(math.ceil(flows / SHARD_FLOWS), 1), _MOST_SHARDS)


def scatter(summarised: pl.DataFrame, shards: int) -> Yields:
    """Send summaries to their shards, from within a step."""
    if not summarised.select(IS_CONNECTION.all()).item():
        # A certificate belongs to no pair of hosts, so every shard gets them all.
        is_certificate = col("topic") == "certificate"
        yield "certificates", summarised.filter(is_certificate)
        summarised = summarised.filter(~is_certificate)
    for shard, part in split(summarised.hstack([pair_of(summarised)]), "pair", shards):
        yield ("summaries", shard), part.drop("pair")


class Shard(NamedTuple):
    profiles: list[Piece]
    #: A few of those profiles: this shard's candidates for the samples of hours and of channels.
    candidates: list[Piece]
    channel_candidates: list[Piece]
    totals: list[Piece]
    hosts: Piece

    def in_context(self, profiles: pl.DataFrame) -> pl.DataFrame:
        """Some or all of this shard's profiles, with everything that went on around them."""
        totals = load(self.totals) if self.totals else context.TALLY.to_frame()
        return hosts.attach(context.attach(profiles, totals), self.hosts())


class Survey(NamedTuple):
    shards: list[Shard]
    home: Home
    #: The keys of the summaries in the baseline's sample, and of the sampled channels.
    sampled: pl.Series
    sampled_channels: pl.Series

    def hosts(self) -> pl.DataFrame:
        return self.shards[0].hosts()


def survey(
    scattered: Pieces, shards: int, given: Home | None, workers: Workers, past: Past = NOTHING
) -> Survey:
    """Takes the summaries out of `scattered`, so that they can be freed once used."""
    inputs, ours = _taken(scattered, shards, given, past)
    certificates = scattered.pop("certificates", [])
    if not (certificates or past.has_names):
        return _in_context(inputs, shards, ours, workers, past, are_named=False)
    inputs = _by_channel(inputs, certificates, shards, ours, workers, past)
    return _in_context(inputs, shards, ours, workers, past)


def named(
    scattered: Pieces, shards: int, given: Home | None, workers: Workers
) -> list[list[Piece]]:
    """Each shard's summaries with their parties, and without any context."""
    inputs, ours = _taken(scattered, shards, given, NOTHING)
    certificates = scattered.pop("certificates", [])
    return list(_by_channel(inputs, certificates, shards, ours, workers, NOTHING).values())


def survey_named(named: pl.DataFrame, ours: Home, workers: Workers, past: Past) -> Survey:
    """For summaries that have their parties already."""
    shards = shards_for(len(named))
    inputs = {n: [held(part)] for n, part in split(named, "channel", shards)}
    return _in_context(inputs, shards, ours, workers, past)


def _taken(
    scattered: Pieces, shards: int, given: Home | None, past: Past
) -> tuple[dict[int, list[Piece]], Home]:
    inputs = _shards_of(scattered, shards) or {0: [held(SUMMARY.to_frame())]}
    return inputs, past.home or Home.infer(pl.concat(_leading(inputs)), given)


def _by_channel(
    inputs: dict[int, list[Piece]],
    certificates: list[Piece],
    shards: int,
    ours: Home,
    workers: Workers,
    past: Past,
) -> dict[int, list[Piece]]:
    tasks = ((inputs.pop(n) + certificates, ours, shards, past) for n in list(inputs))
    return _shards_of(workers.run(_name, tasks), shards) or {0: [held(NAMED.to_frame())]}


def _in_context(
    inputs: dict[int, list[Piece]],
    shards: int,
    ours: Home,
    workers: Workers,
    past: Past,
    are_named: bool = True,
) -> Survey:
    numbers, unnamed = list(inputs), None if are_named else ours
    # Tallies are a small part of a shard, so fewer workers can add them up.
    adders = min(math.ceil(shards / 6), MOST_GATHERERS)
    profiled = workers.run(_profile, ((n, inputs.pop(n), unnamed, adders, past) for n in numbers))
    tallies = (found for n in range(adders) if (found := profiled.pop(("tallies", n), None)))
    totalled = workers.run(_total, ((pieces, past) for pieces in tallies))
    (table,) = workers.run(_merge_hosts, [(profiled["hosts"], past)])["hosts"]
    return Survey(
        [
            Shard(
                profiled["profiles", n],
                profiled["candidates", n],
                profiled["channel_candidates", n],
                totalled["totals", n],
                table,
            )
            for n in numbers
        ],
        ours,
        baseline.sample(load(profiled["likenesses"]))["key"],
        sample.kept(load(profiled["strata"]))["channel"],
    )


def _shards_of(scattered: Pieces, shards: int) -> dict[int, list[Piece]]:
    return {n: found for n in range(shards) if (found := scattered.pop(("summaries", n), None))}


def _leading(inputs: dict[int, list[Piece]]) -> Iterator[pl.DataFrame]:
    """Enough summaries to hold the pairs with the least keys, which are in the first shards."""
    enough = 0
    for pieces in inputs.values():
        shard = pl.concat([piece().select(home.COLUMNS) for piece in pieces])
        yield shard
        enough += pair_of(shard.filter(IS_CONNECTION)).n_unique()
        if enough >= home.SAMPLE:
            return


def _name(pieces: list[Piece], ours: Home, shards: int, past: Past) -> Yields:
    for shard, part in split(_named(pieces, ours, past), "channel", shards):
        yield ("summaries", shard), part


def _named(pieces: list[Piece], ours: Home, past: Past) -> pl.DataFrame:
    return past.name(summaries.merge(load(pieces)), ours)


def _profile(shard: int, pieces: list[Piece], ours: Home | None, adders: int, past: Past) -> Yields:
    """`ours` is given for summaries that have not been through `_name`."""
    profiles, tallies, traits = past.profile(_named(pieces, ours, past) if ours else load(pieces))
    tallies = tallies.with_columns(shard=pl.lit(shard, pl.UInt16))
    for adder, part in split(tallies, "key", adders):
        yield ("tallies", adder), part
    candidates = baseline.sample(baseline.with_likeness(profiles.filter(IS_CONNECTION)))
    yield "likenesses", candidates.select("likeness", "key", "hour")
    yield ("candidates", shard), candidates
    candidates = sample.candidates(profiles)
    yield "strata", candidates[sample.PLACE]
    yield ("channel_candidates", shard), candidates
    yield "hosts", traits
    yield ("profiles", shard), profiles


def _total(pieces: list[Piece], past: Past) -> Yields:
    tallies = load(pieces)
    totals = past.total(tallies)
    parts = totals.partition_by("shard", as_dict=True)
    for shard in tallies["shard"].unique().sort():
        yield ("totals", shard), parts.get((shard,), totals.clear())


def _merge_hosts(pieces: list[Piece], past: Past) -> Yields:
    yield "hosts", past.hosts(load(pieces))
