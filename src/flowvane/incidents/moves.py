"""Saying what moved when the network as a whole changed.

Rows are those of the sample of ordinary summaries, from inside hosts. A *place* is one server or
domain on one service. Far ends that few hosts use are pooled, as that service anywhere.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from flowvane import ports
from flowvane.adaptation.monitor import Monitor
from flowvane.adaptation.transfer import FEWEST_SOURCES
from flowvane.addresses import spell
from flowvane.features import encoding
from flowvane.features.keys import digest, key_of
from flowvane.incidents.baseline import Baseline
from flowvane.incidents.explanation import apart, compare
from flowvane.incidents.incident import Comparison
from flowvane.text import count

NEW_SERVICE = "service"

_SIZES = ("sent_per_flow", "received_per_flow")
_GROWTHS = [f"{size} growth" for size in _SIZES]
#: The features by which one pattern at a place is told from another.
_LEVEL = (*_SIZES, "attempts")
#: A pattern has come back if each of those is within this factor.
_ALIKE = np.log([1.6, 1.6, 4])
#: A place has moved if at least this share of the hosts that used it did something novel there.
_NOVEL_SHARE = 0.2

#: A channel's size is compared with its own, this many hours earlier and before.
_LAG = 12
#: One summary counts as larger or smaller past this factor, which is halfway to double.
_STEP = np.log(2) / 2
#: A place's sizes have moved once its middle host's have changed by this factor.
_RESIZED = np.log(1.5)
#: The hosts' mean change must be this many standard errors. If it is not, what the next alarm
#: shows within this many hours is added to the evidence.
_STANDARD_ERRORS, _PATIENCE = 4.5, 24
#: With no change, a summary is as likely to be larger as smaller. A sample holds too few of a
#: place's earlier summaries to show that, so its monitor is given these values first.
_EVEN_ODDS = np.arange(1000) % 2 == 0
#: Fewer summaries than this that are larger or smaller cannot raise an alarm.
_FEWEST_STEPS = 20


class Move(NamedTuple):
    """What changed at one place. A drift that an earlier release found has only the first three."""

    measure: str
    observed: str
    usual: str
    where: str = ""
    hosts: int = 0
    #: The keys of the place, and of its service anywhere. For a pool they are the same.
    place: int = 0
    pool: int = 0
    #: The middle values of `_LEVEL` after the change.
    level: tuple[float, ...] = ()
    #: For a change in sizes: which of `_SIZES` moved, and the log of the factor for each of them.
    size: int | None = None
    growths: tuple[float, ...] = ()

    def repeats(self, earlier: "Move") -> bool:
        """Whether it leaves the traffic much as an earlier move did."""
        near = np.abs(np.log1p(self.level) - np.log1p(earlier.level)) <= _ALIKE
        return bool(near.all() if self.size is None else near[self.size])

    def undoes(self, earlier: "Move") -> bool:
        if self.size is None or earlier.size is None:
            return False
        return abs(self.growths[self.size] + earlier.growths[self.size]) <= _ALIKE[self.size]

    @property
    def line(self) -> str:
        if not self.where:
            return f"{self.measure}: from {self.usual} to {self.observed}"
        what = f"{self.measure} from {self.usual} to {self.observed}"
        if self.measure == NEW_SERVICE:
            what = "a new service"
        return f"{self.where}: {what}, {count(self.hosts, 'host')}"


def with_places(sample: pl.DataFrame) -> pl.DataFrame:
    """The rows of inside hosts, once each and in time order, with their `place` and `pool`."""
    rows = sample.unique("likeness", keep="last").drop_nulls(["host", "channel"])
    outside = col("direction") == "outbound"
    rows = rows.sort("hour", "likeness").with_columns(domain=pl.when(outside).then("domain"))
    # The port of a failed attempt or of a peer-to-peer exchange names no service.
    service = rows.select(col("direction").to_physical(), col("service").fill_null(0))
    far = rows.select(
        pl.when(col("domain").is_null()).then("dst_ip").otherwise(0), key_of(col("domain"))
    )
    return rows.with_columns(pool=digest("pool", *service), place=digest("place", *service, *far))


def at_places(keys: list[int]) -> pl.Expr:
    return pl.any_horizontal(col("place", "pool").is_in(pl.Series(keys, dtype=pl.UInt64).implode()))


def novel_moves(hour: pl.DataFrame, baseline: Baseline, fewest: int) -> list[Move]:
    """The places at which at least `fewest` hosts did something `novel` in this hour."""
    novel_hosts = col("host").filter("novel").n_unique()
    moved = (novel_hosts >= fewest) & (novel_hosts >= _NOVEL_SHARE * col("host").n_unique())
    rows = hour.with_columns(place=pl.when(moved.over("place")).then("place").otherwise("pool"))
    rows = rows.filter(moved.over("place"), "novel")
    return [_novel_move(each, baseline) for each in rows.partition_by("place")]


def size_moves(rows: pl.DataFrame, since: int) -> Iterator[tuple[int, Move]]:
    """Each place whose flows grew or shrank, with the hour at which that was first seen.

    Each summary's bytes per flow are set against its own channel's earlier mean, which does not
    move with the day's mix of hosts and sites.
    """
    rest = _with_growth(rows)
    steps = pl.any_horizontal(col(*_GROWTHS).abs() > _STEP).sum()
    enough = (col("host").n_unique() >= FEWEST_SOURCES) & (steps >= _FEWEST_STEPS)
    for grouping in ("place", "pool"):
        placed = rest.with_columns(place=grouping).filter(enough.over(grouping))
        found = [
            each
            for ours in placed.partition_by("place")
            for size, sign in product(range(len(_SIZES)), (1, -1))
            for each in _resizings(ours, size, sign)
        ]
        yield from ((first, move) for first, last, move in found if last >= since)
        rest = rest.filter(~at_places([move.place for _, _, move in found]))


def _resizings(rows: pl.DataFrame, size: int, sign: int) -> Iterator[tuple[int, int, Move]]:
    """Each time that one size moved one way, with the first and last hour that show it."""
    growths, hours = sign * rows[_GROWTHS[size]].to_numpy(), rows["hour"].to_numpy()
    steps = np.flatnonzero(np.abs(growths) > _STEP)
    unproven = None
    while rises := Monitor().update(np.r_[_EVEN_ODDS, growths[steps] > 0]):
        seen = steps[: rises[0] - len(_EVEN_ODDS) + 1]
        # It began where the steps this way started to outnumber the others by three to two.
        first = seen[np.r_[0, np.cumsum((growths[seen] > 0) - 0.6)][:-1].argmin()]
        end = np.searchsorted(hours, hours[seen[-1]], "right")
        if unproven is not None and hours[first] - hours[unproven] <= _PATIENCE:
            first = unproven
        if move := _size_move(rows[int(first) : int(end)], size, sign):
            yield int(hours[first]), int(hours[seen[-1]]), move
        unproven = None if move else first
        steps = steps[steps >= end]


def _with_growth(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the log of each size over its channel's earlier mean. Rows without a past are dropped.

    The mean of many flows is usually larger than that of a few, so busy hours of a channel are
    compared with its busy hours, and quiet ones with its quiet ones.
    """
    rows = rows.filter(col("failed_share") < 0.5).with_columns(
        busy=col("flows").log(4).floor().cast(pl.Int8)
    )
    alike = ["channel", "busy"]
    logs = col(*_SIZES).log1p()
    earlier = rows.select(
        *alike,
        col("hour") + _LAG,
        (logs.cum_sum() / col("hour").cum_count()).over(alike).name.suffix(" growth"),
    )
    joined = rows.join_asof(earlier, on="hour", by=alike, check_sortedness=False)
    growths = (
        (col(size).log1p() - col(growth)).alias(growth)
        for size, growth in zip(_SIZES, _GROWTHS, strict=True)
    )
    return joined.with_columns(growths).drop_nulls(_GROWTHS)


def _size_move(after: pl.DataFrame, size: int, sign: int) -> Move | None:
    """None unless the middle host's flows changed by enough, and the hosts agree.

    One channel's summaries all share the error in its earlier mean, so each host counts once.
    """
    by_host = after.group_by("host").agg(col(*_GROWTHS).median()).drop("host").to_numpy()
    hosts, growths = int((sign * by_host[:, size] > _STEP).sum()), np.median(by_host, axis=0)
    if hosts < FEWEST_SOURCES or sign * growths[size] < _RESIZED:
        return None
    error = by_host[:, size].std(ddof=1) / np.sqrt(len(by_host) - 2)
    if sign * by_host[:, size].mean() < _STANDARD_ERRORS * error:
        return None
    feature, now = encoding.FEATURES[encoding.NAMES.index(_SIZES[size])], _level(after)[size]
    move = _move(compare(feature, now, now / np.exp(growths[size])), after)
    return move._replace(hosts=hosts, size=size, growths=tuple(growths.tolist()))


def _novel_move(rows: pl.DataFrame, baseline: Baseline) -> Move:
    if 2 * baseline.assess(rows)["new_service"].sum() > len(rows):
        service = ports.describe(rows["proto"][0], rows["port"][0])
        return _move(Comparison(NEW_SERVICE, service, "others"), rows)
    features = encoding.matrix(rows)
    shift = np.abs(np.median(baseline.model.deviations(features), axis=0))
    observed, usual = np.median(features, axis=0), np.median(baseline.model.usual(features), axis=0)
    comparisons = (
        compare(encoding.FEATURES[j], observed[j], max(usual[j], 0))
        for j in np.argsort(-shift, kind="stable")
        if encoding.FEATURES[j].unit != "flag" and apart(observed[j], usual[j])
    )
    telling = (each for each in comparisons if each.observed != each.usual)
    return _move(next(telling, Comparison("the mix of measures", "a new one", "a usual one")), rows)


def _move(what: Comparison, rows: pl.DataFrame) -> Move:
    first = rows.row(0, named=True)
    far = first["domain"] or spell(first["dst_ip"])
    if first["place"] == first["pool"]:
        far = "outside hosts" if first["direction"] == "outbound" else "inside hosts"
    service = (
        ports.describe(first["proto"], first["port"]) if first["service"] else "assorted ports"
    )
    hosts, level = rows["host"].n_unique(), _level(rows)
    return Move(*what, f"{far} on {service}", hosts, first["place"], first["pool"], level)


def _level(rows: pl.DataFrame) -> tuple[float, ...]:
    return rows.select(col(*_LEVEL).median()).row(0)
