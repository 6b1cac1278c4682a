"""Each summary beside its channel's whole history."""

from typing import Literal, NamedTuple

import polars as pl
from polars import col

from flowvane.features import repeats, rhythm
from flowvane.features.keys import Groups, Ints, digest
from flowvane.features.summaries import IS_CONNECTION, SUMMED
from flowvane.schema import Column


class Total(NamedTuple):
    """A whole-channel integer: the sum or an extreme of one column of the channel's summaries."""

    name: str
    merge: Literal["sum", "min", "max"]
    of: str
    meaning: str


TOTALS = (
    Total("channel_flows", "sum", "flows", "Flows or events"),
    Total("channel_attempts", "sum", "attempts", "Flows, less repeats of one attempt"),
    Total("channel_failed", "sum", "failed", "Those that were refused or never answered"),
    Total("channel_empty", "sum", "empty", "Flows that achieved nothing"),
    Total("channel_midstream", "sum", "midstream", "Flows whose opening the sensor did not see"),
    Total("channel_notable", "sum", "notable", "Events with their topic's notable trait"),
    Total("channel_sent", "sum", "sent", "Bytes from the client"),
    Total("channel_received", "sum", "received", "Bytes from the server"),
    Total("channel_packets", "sum", "packets", "Packets from the client"),
    Total("channel_hours", "sum", "opens_hour", "Hours in which the channel was used"),
    Total("channel_first", "min", "first", "When the channel began"),
    Total("channel_last", "max", "last", "When its last flow ended"),
    Total("channel_longest", "max", "longest", "Microseconds in its longest flow"),
    Total("channel_largest", "max", "largest", "Bytes in its largest flow"),
)
COLUMNS = (
    *(Column(total.name, pl.Int64(), total.meaning) for total in TOTALS),
    Column("opens_channel", pl.Boolean(), "Whether it is the first summary of its channel"),
    Column("opens_day", pl.Boolean(), "Whether it is its channel's first of the day"),
    Column("opens_hour", pl.Boolean(), "Whether it is its channel's first of the hour"),
)


def profile(summaries: pl.DataFrame) -> pl.DataFrame:
    """Add the `channel_*` totals and the rhythm. All of a channel's hours must be present."""
    return with_a_flow(describe(*repeats.count_once(summaries)))


def with_a_flow(profiles: pl.DataFrame) -> pl.DataFrame:
    """An hour in which a connection only goes on is judged as one flow, with no attempt."""
    return profiles.with_columns(col("flows").clip(1))


def describe(summaries: pl.DataFrame, starts: Ints) -> pl.DataFrame:
    """`profile`, for summaries that have been through `repeats.count_once`.

    Events that a second sensor also logged are taken out of the sums here, in proportion.
    """
    channels = Groups(summaries["channel"])
    by_hour, by_channel = rhythm.measure(summaries, starts, channels)
    hours = summaries.hstack(by_hour.drop("copies"))
    copies = by_hour["copies"] * ~hours.select(IS_CONNECTION).to_series()
    if copies.sum():
        share = 1 - copies / hours["flows"].clip(1)
        hours = hours.with_columns(
            (col(name) * share).round().cast(hours.schema[name]) for name in SUMMED
        )
    spans = {
        "opens_channel": channels,
        "opens_day": Groups(digest("day", hours["channel"], hours["hour"] // 24)),
        "opens_hour": Groups(digest("hour", hours["channel"], hours["hour"])),
    }
    hours = hours.hstack([_opens(hours, groups).alias(name) for name, groups in spans.items()])
    totals = [getattr(channels, each.merge)(hours[each.of]).alias(each.name) for each in TOTALS]
    return hours.hstack(by_channel.hstack(totals)[channels.ids])


def _opens(summaries: pl.DataFrame, groups: Groups) -> pl.Series:
    earliest = groups.argmin(summaries["first"], ties=summaries["key"])
    return pl.zeros(len(summaries), pl.Boolean, eager=True).scatter(earliest, True)
