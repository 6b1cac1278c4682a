"""What went on around each summary: the measures of every scope that it is in.

Each shard of channels tallies its own share of every scope (`tally`). The tallies are sums, so
they meet by key (`total`) and return to the shards that need them (`attach`). No step holds a
whole host, which is why one very busy host costs no more than many quiet ones.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from flowvane.features.keys import Groups, digest, locate
from flowvane.features.scopes import SCOPES, Scope

#: All scopes share these columns of a tally. A scope's sums take them in order.
SUMS, LEAST = ("sum0", "sum1", "sum2", "sum3"), "least"
TALLY = pl.Schema(
    {
        "key": pl.UInt64(),
        "scope": pl.UInt8(),  # its place in `SCOPES`
        "members": pl.UInt8(),
        **dict.fromkeys((*SUMS, LEAST), pl.UInt32()),
    }
)
#: Most scopes go by an address, so each is hashed once for them all.
_ADDRESSES = {name: f"{name} key" for name in ("src_ip", "dst_ip", "party")}


class Members(NamedTuple):
    scope: Scope
    #: Whether each summary is in the scope. For those that are: the key, and what each adds.
    within: pl.Series
    keys: pl.Series
    shares: pl.DataFrame


def members(profiles: pl.DataFrame) -> Iterator[Members]:
    """The members of each scope that has any."""
    topics = set(profiles["topic"].unique())
    scopes = [scope for scope in SCOPES if topics.intersection(scope.topics)]
    profiles = profiles.hstack([digest(key, profiles[name]) for name, key in _ADDRESSES.items()])
    masks = profiles.lazy().select(_WITHIN[scope.name] for scope in scopes)
    for scope, within in zip(scopes, masks.collect(engine="in-memory"), strict=True):
        if within.any():
            rows = profiles if within.all() else profiles[_READ[scope.name]].filter(within)
            found = (
                rows.lazy().select(_SHARES[scope.name]).collect(engine="in-memory").get_columns()
            )
            by, shares = found[: len(scope.by)], found[len(scope.by) :]
            yield Members(scope, within, digest(scope.name, *by), pl.DataFrame(shares))


def tally(profiles: pl.DataFrame, counted: pl.Series | None = None) -> pl.DataFrame:
    """One shard's share of every scope.

    Scopes that count all their summaries can be told to count only those marked as `counted`.
    """
    tallies = [TALLY.to_frame()]
    for scope, within, keys, shares in members(profiles):
        if counted is not None and scope.counts is None:
            shares = shares.with_columns(pl.exclude(LEAST) * counted.filter(within))
        groups = Groups(keys)
        columns = [
            keys.gather(groups.firsts).alias("key"),
            pl.Series("scope", np.full(len(groups), _PLACES[scope.name], np.uint8)),
            pl.Series("members", np.bincount(groups.ids).clip(max=2).astype(np.uint8)),
            *(_merged(groups, share) for share in shares),
        ]
        tallies.append(pl.DataFrame(columns))
    return pl.concat(tallies, how="diagonal", rechunk=True).fill_null(0)


def total(tallies: pl.DataFrame) -> pl.DataFrame:
    """Replace each tally by the sum over all shards, leaving out keys with a single member.

    Such a member is its own context, and on a network that faces the Internet most are.
    """
    groups = Groups(tallies["key"])
    shared = groups.spread(groups.sum(tallies["members"]) > 1)
    ids = pl.Series(groups.ids).filter(shared)
    return (
        tallies.drop("scope", "members", *SUMS, LEAST)
        .filter(shared)
        .with_columns(_merged(groups, tallies[name]).gather(ids) for name in (*SUMS, LEAST))
    )


def attach(profiles: pl.DataFrame, totals: pl.DataFrame) -> pl.DataFrame:
    """Add a column for each measure; null for summaries outside its scope."""
    present = list(members(profiles))
    wanted = pl.concat([totals["key"].clear(), *(each.keys for each in present)])
    found = locate(wanted, among=totals["key"])
    nothing = pl.Series(dtype=pl.Int64).clear(len(profiles))
    columns = {measure.name: nothing for scope in SCOPES for measure in scope.measures}
    taken = 0
    for scope, within, keys, shares in present:
        rows = found.slice(taken, len(keys))
        taken += len(keys)
        places = None if len(keys) == len(within) else (within.cum_sum() - 1).set(~within, None)
        for measure, alone in zip(scope.measures, shares, strict=True):
            counts = totals[alone.name].gather(rows).fill_null(alone).cast(pl.Int64)
            columns[measure.name] = counts if places is None else counts.gather(places)
    return profiles.hstack([counts.alias(name) for name, counts in columns.items()])


def _merged(groups: Groups, share: pl.Series) -> pl.Series:
    merge = groups.min if share.name == LEAST else groups.sum
    return merge(share).cast(pl.UInt32)


def _within(scope: Scope) -> pl.Expr:
    within = col("topic").is_in(scope.topics)
    return (
        (within if scope.over is None else within & scope.over).fill_null(False).alias(scope.name)
    )


def _shares(scope: Scope) -> list[pl.Expr]:
    """The parts of a summary's key in the scope, and then what it adds to each measure."""
    parts = (
        col(_ADDRESSES.get(part, part)) if isinstance(part, str) else part for part in scope.by
    )
    shares = [part.alias(f"by{place}") for place, part in enumerate(parts)]
    weight, sums = col(scope.counts) if scope.counts else pl.lit(True), iter(SUMS)
    for measure in scope.measures:
        value = measure.value.cast(pl.UInt32)
        shares.append(
            value.alias(LEAST) if measure.merge == "min" else (value * weight).alias(next(sums))
        )
    return shares


_PLACES = {scope.name: place for place, scope in enumerate(SCOPES)}
_WITHIN = {scope.name: _within(scope) for scope in SCOPES}
_SHARES = {scope.name: _shares(scope) for scope in SCOPES}
_READ = {
    name: sorted({column for each in shares for column in each.meta.root_names()})
    for name, shares in _SHARES.items()
}
