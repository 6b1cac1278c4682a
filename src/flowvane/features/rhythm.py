"""Distinct attempts and their regularity, from the start times that summaries keep."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowvane.features.keys import Groups, Ints
from flowvane.features.start_words import SIZE_STEPS
from flowvane.features.summaries import IS_CONNECTION
from flowvane.jit import frozen, kernel
from flowvane.protocols import TCP
from flowvane.schema import Column

BY_HOUR = (
    Column("attempts", pl.Int32(), "Flows in this hour, less repeats of one attempt"),
    Column("busy_seconds", pl.Int32(), "Seconds of this hour in which a flow began"),
)
BY_CHANNEL = (
    Column("check_ins", pl.Float32(), "The channel's attempts, with each burst as one"),
    Column("period", pl.Float32(), "The usual seconds between check-ins, or 0"),
    Column("regularity", pl.Float32(), "The share of gaps near that period"),
    Column("request_size", pl.Float32(), "The usual bytes that a flow sends, or 0"),
    Column("steadiness", pl.Float32(), "The share of flows that send about that much"),
    Column("variety", pl.Float32(), "Distinct items: source ports, queries, accounts or services"),
    Column("cadence", pl.Float32(), "The share of gaps that are much like the gap before"),
    Column("evenness", pl.Float32(), "The share of the channel's time that is not long pauses"),
)
COLUMNS = (*BY_HOUR, *BY_CHANNEL)
_MEASURES = len(BY_CHANNEL)

# All in milliseconds.
SAME_FLOW = 50  # the same source port this soon is a second sensor's copy
_SAME_TCP_ATTEMPT = 130_000  # Linux repeats a SYN for 127 s, and Zeek may log each as a flow
_SAME_ATTEMPT = 2000
_SAME_CHECK_IN = 1500  # attempts this close together are one burst

_RETRY = (
    pl.when(IS_CONNECTION & (col("proto") == TCP))
    .then(_SAME_TCP_ATTEMPT)
    .when(IS_CONNECTION | (col("topic") == "lookup"))
    .then(_SAME_ATTEMPT)
    .otherwise(0)
)

_MOST_COPIES = 3  # more than this is a flood from one port, not more sensors
_FEWEST_GAPS = 5
_SLOW_ENOUGH = 10  # seconds between bursts
_GAP_STEPS = 16  # histogram bins for each doubling of a gap
_GAP_TOLERANCE = 12  # bins either side of the median: wide enough for 40% jitter
_ALIKE = 0.15  # how far apart two successive gaps may be, as a share of the longer
_PAUSE = 2 * _GAP_STEPS  # bins above the median from which a gap is a pause: four times as long
_SIZE_TOLERANCE = 2  # bins either side of the median: about 20%


class Rhythm(NamedTuple):
    #: For each summary, `BY_HOUR` and the `copies` of events that a second sensor logged.
    hours: pl.DataFrame
    #: For each channel, `BY_CHANNEL`.
    channels: pl.DataFrame


def measure(summaries: pl.DataFrame, starts: Ints, channels: Groups) -> Rhythm:
    """A channel may have several summaries in one hour, one for each address."""
    numbers = summaries.select(
        col("hour", "flows").cast(pl.Int64),
        retry=_RETRY.cast(pl.Int64),
        lane=(col("channel") ^ col("dst_ip").cast(pl.UInt64, wrap_numerical=True)).reinterpret(
            signed=True
        ),
    )
    hours, flows, retries, lanes = (frozen(column.to_numpy()) for column in numbers)
    rank = np.unique(channels.ids * (1 << 32) + hours, return_inverse=True)[1]
    order = np.argsort(np.repeat(rank << 38, flows) | starts >> 8)
    rows = np.repeat(np.arange(len(flows)), flows)[order]
    by_hour, by_channel = _walk(
        rows, starts[order], channels.ids, lanes, hours, flows, retries, len(channels)
    )
    return Rhythm(
        pl.DataFrame(dict(zip(["copies", *(c.name for c in BY_HOUR)], by_hour, strict=True))),
        pl.DataFrame(dict(zip((c.name for c in BY_CHANNEL), by_channel, strict=True))),
    )


def retrace(
    channels: pl.DataFrame, counts: Ints, times: Ints, traits: Ints
) -> tuple[NDArray[np.float64], Ints]:
    """`BY_CHANNEL` and the attempts, from one summary of each channel and `counts` of its starts.

    The starts are in order, each as milliseconds since 1970 and the low 24 bits of its word.
    """
    rows = np.repeat(numbers := np.arange(len(counts)), counts)
    words = (times - times[(np.cumsum(counts) - counts)[rows]]).clip(max=1 << 38) << 24 | traits
    retries = channels.select(_RETRY.cast(pl.Int64)).to_series().to_numpy()
    lanes, hours, counts, retries = map(frozen, (numbers, np.zeros_like(numbers), counts, retries))
    by_hour, by_channel = _walk(rows, words, numbers, lanes, hours, counts, retries, len(counts))
    return by_channel.T.astype(np.float64), by_hour[1].astype(np.int64)


@kernel
def _walk(
    rows: Ints,
    starts: Ints,
    channel_of: Ints,
    lanes: Ints,
    hours: Ints,
    flows: Ints,
    retries: Ints,
    n_channels: int,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Go through each channel's flows in time order. A lane is one address of a channel."""
    by_hour = np.zeros((3, len(hours)), np.int32)
    by_channel = np.zeros((_MEASURES, n_channels), np.float32)
    copies, attempts, busy_seconds = by_hour[0], by_hour[1], by_hour[2]
    last_second = np.full(len(hours), -1, np.int16)
    # What is known of each source port: whose it last was, and its last flow and attempt.
    owner, lane_of = np.full(1 << 16, -1, np.int32), np.empty(1 << 16, np.int64)
    flow_at, attempt_at = np.empty(1 << 16, np.int64), np.empty(1 << 16, np.int64)
    copies_of = np.empty(1 << 16, np.int8)
    times = np.empty(len(starts), np.int64)
    began = tried = variety = 0
    for at, row in enumerate(rows):
        channel, word = channel_of[row], starts[at]
        now, port = hours[row] * 3_600_000 + (word >> 24), word >> 8 & 0xFFFF
        variety += owner[port] != channel
        known = port != 0 and owner[port] == channel and lane_of[port] == lanes[row]
        if known and now - flow_at[port] <= SAME_FLOW and copies_of[port] < _MOST_COPIES:
            copies[row] += 1
            copies_of[port] += 1
        else:
            owner[port], lane_of[port], flow_at[port], copies_of[port] = channel, lanes[row], now, 0
            second = (word >> 24) // 1000
            busy_seconds[row] += second != last_second[row]
            last_second[row] = second
            if not known or now - attempt_at[port] > retries[row]:
                attempt_at[port] = times[tried] = now
                attempts[row] += 1
                tried += 1
        if at + 1 == len(rows) or channel_of[rows[at + 1]] != channel:
            by_channel[0, channel], by_channel[5, channel] = tried, variety
            if tried > _FEWEST_GAPS:
                _describe(times[:tried], starts[began : at + 1], by_channel[:, channel])
            began, tried, variety = at + 1, 0, 0
    for row in range(len(hours)):
        if flows[row] > 8 * busy_seconds[row] and flows[row] > 20 * attempts[row]:
            copies[row] = 0  # a flood from one source port
    return by_hour, by_channel


@kernel
def _describe(times: Ints, starts: Ints, channel: NDArray[np.float32]) -> None:
    check_ins, period, regularity, cadence, evenness = _pace(times, _SAME_CHECK_IN)
    # On a busy channel, joining bursts hides a quick pace and makes chance look regular.
    if period < _SLOW_ENOUGH or check_ins * 20 < len(times):
        closer = _pace(times, _SAME_CHECK_IN // 4)
        if len(times) >= 100 and closer[0] * 2 > len(times) and closer[2] >= 0.8:
            check_ins, period, regularity, cadence, evenness = closer
        elif period < _SLOW_ENOUGH and check_ins < 0.9 * len(times):
            regularity = 0.0
    if regularity < 0.7:  # each check-in may be several connections, some seconds apart
        wider = _pace(times, _SLOW_ENOUGH * 1000)
        if wider[1] >= 5 * _SLOW_ENOUGH and wider[2] >= 0.85:
            check_ins, period, regularity, cadence, evenness = wider
    channel[0], channel[1], channel[2] = check_ins, period, regularity
    channel[3], channel[4] = _request_size(starts)
    channel[6], channel[7] = cadence, evenness


@kernel
def _pace(times: Ints, burst: int) -> tuple[int, float, float, float, float]:
    """The check-ins among some attempts, and their period, regularity, cadence and evenness."""
    bins = np.zeros(48 * _GAP_STEPS, np.int64)
    totals = np.zeros(48 * _GAP_STEPS, np.int64)
    gaps, began, before, alike = 0, times[0], 0, 0
    for at in range(1, len(times)):
        if times[at] - times[at - 1] > burst:
            gap = times[at] - began
            step = int(np.log2(np.float32(gap)) * _GAP_STEPS)
            bins[step] += 1
            totals[step] += gap
            alike += abs(gap - before) <= _ALIKE * max(gap, before)
            gaps, began, before = gaps + 1, times[at], gap
    if gaps < _FEWEST_GAPS:
        return gaps + 1, 0.0, 0.0, 0.0, 0.0
    low, high = _around_median(bins, gaps, _GAP_TOLERANCE)
    near = bins[low:high].sum()
    evenness = totals[: high - _GAP_TOLERANCE + _PAUSE].sum() / (began - times[0])
    return gaps + 1, totals[low:high].sum() / near / 1000, near / gaps, alike / (gaps - 1), evenness


@kernel
def _request_size(starts: Ints) -> tuple[float, float]:
    bins = np.zeros(256, np.int64)
    for word in starts:
        bins[word & 0xFF] += 1
    low, high = _around_median(bins, len(starts), _SIZE_TOLERANCE)
    median = high - _SIZE_TOLERANCE - 1
    if median == 0:  # the sensor does not count bytes
        return 0.0, 0.0
    return 2 ** ((median + 0.5) / SIZE_STEPS), bins[low:high].sum() / len(starts)


@kernel
def _around_median(bins: Ints, count: int, tolerance: int) -> tuple[int, int]:
    median = seen = 0
    while 2 * (seen + bins[median]) < count:
        seen += bins[median]
        median += 1
    return max(median - tolerance, 0), median + tolerance + 1
