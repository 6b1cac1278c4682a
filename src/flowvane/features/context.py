"""What went on around each summary: counts for its source, its destination and its service.

A scope names the summaries that belong together, such as those with one source in one hour. Each
shard of channels tallies its own share of every scope (`tally`); the tallies are sums, so they meet
by key (`total`) and return to the shards that need them (`attach`). No step holds a whole host,
which is why one very busy host costs no more than many quiet ones.
"""

from typing import NamedTuple

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.features import ports
from flowvane.features.keys import Groups, digest, locate
from flowvane.features.summaries import HOUR, SECOND

FRUITLESS = col("empty") == col("flows")
ANSWERED = col("channel_failed") * 2 < col("channel_flows")
FROM_INSIDE = col("direction").is_in(["outbound", "internal"])
ADMINISTERS = (col("direction") == "internal") & ports.among(ports.ADMIN) & ~FRUITLESS

#: The bytes from which what one channel sent out is no longer everyday traffic.
LARGE_UPLOAD = 20e6

_MEASURES = {
    "channels": pl.lit(1),
    "fruitless": FRUITLESS,
    "flows": col("flows"),
    "failed": col("failed"),
}
#: The one measure that merges by its least value: the minute since 1970 when a channel began.
_BEGAN = "began"


class Scope(NamedTuple):
    name: str
    by: tuple[str | pl.Expr, ...]
    measures: tuple[str, ...]
    #: Which summaries the scope applies to, and which of those it counts.
    over: pl.Expr | None = None
    counts: pl.Expr | None = None


NETWORK = addresses.network_of(col("dst_ip"), 24, 64)

_POLLS = (col("regularity") >= 0.5) & ANSWERED
_DAY = col("hour") // 24
_SERVICE = ("dst_ip", "port", "proto")

SCOPES = (
    Scope("source", ("src_ip", "hour"), tuple(_MEASURES)),
    Scope("target", ("dst_ip", "hour"), ("channels", "flows", "failed")),
    Scope("service", (*_SERVICE, "hour"), ("channels", "flows", "failed")),
    # Counted over a day, so that a slow scan adds up: one host's ports, and one port's hosts.
    Scope("pair", ("src_ip", "dst_ip", _DAY), ("channels", "fruitless"), counts=col("opens_day")),
    Scope(
        "sweep",
        ("src_ip", "port", "proto", _DAY),
        ("channels", "fruitless"),
        counts=col("opens_day"),
    ),
    # Everyone who has ever used the service.
    Scope(
        "client",
        _SERVICE,
        ("channels", _BEGAN),
        over=col("direction") != "inbound",
        counts=col("opens_channel"),
    ),
    # Hosts that began to call the service on a timer on the same day.
    Scope(
        "newcomer",
        (*_SERVICE, col("channel_first") // (24 * HOUR)),
        ("channels",),
        over=col("regularity") >= 0.5,
        counts=col("opens_channel"),
    ),
    # Large services answer on many neighbouring addresses, each with few clients of its own.
    Scope(
        "neighbour",
        (NETWORK, "port", "proto"),
        ("channels",),
        over=col("direction") == "outbound",
        counts=col("opens_channel"),
    ),
    # Sources that fail to reach one service, or rush at it, from the same minute on.
    Scope(
        "burst",
        (*_SERVICE, col("first") // (60 * SECOND)),
        tuple(_MEASURES),
        over=FRUITLESS | ((col("flows") >= 20) & (col("last") - col("first") <= 600 * SECOND)),
    ),
    # Machines that a host logs in to for the first time on one day.
    Scope(
        "spread",
        ("src_ip", "port", col("channel_first") // (24 * HOUR)),
        ("channels",),
        over=ADMINISTERS,
        counts=col("opens_channel"),
    ),
    # Servers that a host polls at the same pace with the same request.
    Scope(
        "pool",
        ("src_ip", "port", col("period").log(2).round(), col("request_size").log1p().round()),
        ("channels",),
        over=_POLLS,
        counts=col("opens_channel"),
    ),
    # The same timer and request on any host, as software that is installed everywhere has.
    Scope(
        "fleet",
        ("port", (24 * col("period").log(2)).round(), (4 * col("request_size").log1p()).round()),
        ("channels",),
        over=_POLLS,
        counts=col("opens_channel"),
    ),
)


def tally(profiles: pl.DataFrame) -> pl.DataFrame:
    """One shard's share of every scope."""
    tallies = []
    for scope in SCOPES:
        keys, own = _members(profiles, scope)
        groups = Groups(keys)
        sums = (_merged(groups, measure) for measure in own)
        members = groups.sum(pl.repeat(1, len(keys), eager=True)).clip(0, 2).cast(pl.UInt8)
        tallies.append(
            pl.DataFrame([keys.gather(groups.firsts).alias("key"), members.alias("members"), *sums])
        )
    return pl.concat(tallies, how="diagonal", rechunk=True).fill_null(0)


def total(tallies: pl.DataFrame) -> pl.DataFrame:
    """Replace each tally by the sum over all shards, leaving out keys with a single member.

    Such a member is its own context, and on a network that faces the Internet most are.
    """
    groups = Groups(tallies["key"])
    shared = groups.spread(groups.sum(tallies["members"]) > 1)
    ids = pl.Series(groups.ids).filter(shared)
    names = [*_MEASURES, _BEGAN]
    return (
        tallies.drop("members", *names)
        .filter(shared)
        .with_columns(_merged(groups, tallies[name]).gather(ids) for name in names)
    )


def attach(profiles: pl.DataFrame, totals: pl.DataFrame) -> pl.DataFrame:
    """Add a `<scope>_<measure>` column for each; null for summaries outside a scope."""
    members = [_members(profiles, scope) for scope in SCOPES]
    found = locate(pl.concat([keys for keys, _ in members]), among=totals["key"])
    columns, taken = [], 0
    for scope, (keys, own) in zip(SCOPES, members, strict=True):
        rows = found.slice(taken, len(keys))
        taken += len(keys)
        counts = pl.DataFrame(
            [totals[alone.name].gather(rows).fill_null(alone).cast(pl.Int64) for alone in own]
        )
        if scope.over is not None:
            place = pl.when(scope.over).then(scope.over.cum_sum() - 1)
            counts = counts.select(pl.all().gather(profiles.select(place).to_series()))
        columns += [count.alias(f"{scope.name}_{count.name}") for count in counts]
    return profiles.hstack(columns)


def hosts(profiles: pl.DataFrame) -> pl.DataFrame:
    """Each inside host's first flow, and the bytes that it sent out apart from large uploads."""
    own = profiles.lazy().filter(FROM_INSIDE, "opens_channel")
    everyday = (col("direction") == "outbound") & (col("channel_sent") < LARGE_UPLOAD)
    sent_out = col("channel_sent") * everyday
    return merge_hosts(own.select("src_ip", host_first="first", host_sent=sent_out).collect())


def merge_hosts(shares: pl.DataFrame) -> pl.DataFrame:
    return shares.group_by("src_ip").agg(col("host_first").min(), col("host_sent").sum())


def attach_hosts(profiles: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    rows = locate(digest("host", profiles["src_ip"]), among=digest("host", known["src_ip"]))
    history = known.select(pl.exclude("src_ip").gather(rows))
    return profiles.hstack(history).with_columns(inside_hosts=len(known))


def _merged(groups: Groups, measure: pl.Series) -> pl.Series:
    merge = groups.min if measure.name == _BEGAN else groups.sum
    return merge(measure).cast(pl.UInt32)


def _members(profiles: pl.DataFrame, scope: Scope) -> tuple[pl.Series, pl.DataFrame]:
    """The key of each summary in the scope, and what that summary adds to it."""
    weight = pl.lit(True) if scope.counts is None else scope.counts
    rows = profiles.lazy() if scope.over is None else profiles.lazy().filter(scope.over)
    by = {f"by{place}": part for place, part in enumerate(scope.by)}
    own = {name: measure.cast(pl.UInt32) * weight for name, measure in _MEASURES.items()}
    own[_BEGAN] = (col("channel_first") // (60 * SECOND)).clip(0).cast(pl.UInt32)
    own = {name: own[name] for name in scope.measures}
    members = rows.select(**by, **own).collect(engine="in-memory")
    return digest(scope.name, *members.select(list(by))), members.select(scope.measures)
