"""Leads: one row for each channel, with its score. They merge, so any summaries can be added."""

from typing import TypeVar

import polars as pl
from polars import col

from flowvane import addresses, protocols
from flowvane.features.keys import Groups, Ints, digest, key_of
from flowvane.features.summaries import IS_CONNECTION
from flowvane.hunting import cues
from flowvane.hunting.choice import Choice
from flowvane.hunting.model import ChannelModel
from flowvane.schema import TIME

Number = TypeVar("Number", pl.Series, Ints)

#: The milliseconds in the longest period that can be told.
_LONGEST = 2**32 - 1
#: The look-ups of a domain that the host visits are no channel, unless they ask for so many names.
_MANY_NAMES = 10

_IS_LEAD = cues.IS_RANKED & ~(
    (col("topic") == "lookup") & cues.VISITED & (col("variety") < _MANY_NAMES)
)
_WHO = ["src_ip", "party", "port", "proto"]
_COUNTS = {"flows": "flows", "sent": "bytes_sent", "received": "bytes_received"}

#: What `--sort` takes. Each puts its greatest value first, but for those that are not amounts.
DESCENDING = ("score", "flows", "bytes_sent", "bytes_received", "first_seen", "last_seen")
SORTS = (*DESCENDING, "period", "source", "domain", "port")

#: The rows of `flowvane hunt`. `counted` says whether `flows` are connections, or the `events` of a
#: channel that has none, such as a domain's look-ups.
NONE = pl.DataFrame(
    schema={
        "source": pl.String,
        "domain": pl.String,
        "addresses": pl.List(pl.String),
        "port": pl.UInt16,
        "proto": pl.String,
        "score": pl.Float64,
        "reasons": pl.List(pl.String),
        **dict.fromkeys(_COUNTS.values(), pl.Int64),
        "period": pl.Float64,
        "first_seen": TIME,
        "last_seen": TIME,
        "incident": pl.String,
        "counted": pl.String,
    }
)


def of_summaries(rows: pl.DataFrame, model: ChannelModel, choice: Choice) -> pl.DataFrame:
    """The lanes of summaries that have their context, and the `route` of any listed finding.

    A *lane* is the part of a channel that has one address, one name and one day. Its `score` is in
    thousandths and its `period` in milliseconds, so that lanes merge as integers.
    """
    rows = rows.filter(_IS_LEAD, choice.of_source_and_port())
    levels = cues.levels(rows)
    added = {name: col(name).cast(pl.Int64) - col(f"earlier_{name}") for name in _COUNTS}
    own = rows.select(
        *_WHO,
        *("domain", "name", "dst_ip", "first", "last", "route"),
        *(amount * IS_CONNECTION for amount in added.values()),
        period=(1000 * col("period").cast(pl.Float64)).clip(0, _LONGEST).round().cast(pl.Int64),
        day=col("hour") // 24,
        events=added["flows"] * ~IS_CONNECTION,
        wanted=choice.reaches_peer(),
        score=(1000 * pl.Series(model.oddity(cues.matrix(levels), rows))).cast(pl.Int64).clip(0),
    )
    return as_lanes(own.hstack([digest("lead", *own[_WHO]), *levels]))


def as_lanes(rows: pl.DataFrame) -> pl.DataFrame:
    """One row for each lane among some summaries or lanes."""
    parts = rows.select("lead", "dst_ip", key_of(col("name")), "day")
    return _merge(rows, digest("lane", *parts))


def oddness(score: Number, period: Number) -> Number:
    """The part of a channel for which this is greatest gives it its score, reasons and period."""
    return score * (_LONGEST + 1) + period


def period_in(oddness: Number) -> Number:
    return oddness % (_LONGEST + 1)


def _merge(rows: pl.DataFrame, keys: pl.Series) -> pl.DataFrame:
    groups = Groups(keys)
    oddest = groups.argmin(-oddness(rows["score"], rows["period"]), ties=rows["first"])
    return rows[oddest].with_columns(
        *(groups.sum(rows[name]) for name in (*_COUNTS, "events")),
        groups.min(rows["first"]),
        groups.max(rows["last"]),
        *(groups.max(wanted) > 0 for wanted in rows.select("^wanted$")),
        rows["route"][groups.argmin(rows["route"].is_null(), ties=-rows["last"])],
    )


def whole(lanes: pl.DataFrame, sort: str, most: int | None) -> tuple[pl.DataFrame, int]:
    """The first `most` wanted channels among all the lanes of some, and how many there are."""
    channels = _merge(lanes, lanes["lead"]).filter("wanted").drop("dst_ip", "wanted")
    channels = channels.with_columns(
        flows=pl.when(col("flows") > 0).then("flows").otherwise("events"),
        events=col("flows") == 0,
        period=pl.when(col("period") > 0).then("period"),
    ).rename(_COUNTS | {"src_ip": "source", "first": "first_seen", "last": "last_seen"})
    first = ordered(channels, sort, most)
    theirs = lanes.join(first.select("lead"), on="lead", how="semi").sort("dst_ip")
    spelt = theirs.select("lead", addresses=addresses.to_text(theirs["dst_ip"]))
    listed = spelt.group_by("lead").agg(col("addresses").unique(maintain_order=True))
    return first.join(listed, on="lead", maintain_order="left"), len(channels)


def ordered(channels: pl.DataFrame, sort: str, most: int | None) -> pl.DataFrame:
    falling = [sort in DESCENDING, True, True, False]
    by = [col(sort).alias("by"), "score", "flows", "lead"]
    ranked = channels.lazy().sort(by, descending=falling, nulls_last=True)
    return (ranked if most is None else ranked.head(most)).collect()


def readable(channels: pl.DataFrame) -> pl.DataFrame:
    """The rows of `flowvane hunt`, for channels that have their `reasons` and `incident`."""
    return channels.select(
        addresses.to_text(channels["source"]),
        *("domain", "addresses", "port"),
        protocols.names(col("proto")),
        (col("score") / 1000).round(1),
        "reasons",
        *_COUNTS.values(),
        (col("period") / 1000).round(1),
        col("first_seen", "last_seen").cast(TIME),
        "incident",
        counted=pl.when("events").then(pl.lit("events")).otherwise(pl.lit("flows")),
    )
