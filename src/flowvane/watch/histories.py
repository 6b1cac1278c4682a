"""Joining new profiles to what is remembered of their hours and their channels.

A channel is remembered as its totals, its rhythm and its latest starts, so the cost of a new row
does not depend on how long its channel has been in use.
"""

import zlib
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowvane.features import repeats, rhythm
from flowvane.features.channels import TOTALS, describe, with_a_flow
from flowvane.features.keys import Groups, Ints, digest
from flowvane.features.summaries import HOUR, IS_CONNECTION, SUMMED
from flowvane.store.entries import Entries
from flowvane.watch.memory import CHANNELS, RECENT, Memory

Mask = NDArray[np.bool_]

#: A channel's rhythm is measured over its new starts and this many before them.
STARTS_KEPT = 128
#: Most channels are erratic, and their earlier starts would only hide a rhythm that begins later.
_ERRATIC_STARTS = 8
#: The starts of this many check-ins are enough to tell a rhythm from chance.
_CHECK_INS_KEPT = 64
#: With fewer check-ins in view, a rhythm may be chance, so it is not credited to earlier ones.
_ENOUGH_CHECK_INS = 30
_ALL_DIFFERENT = 0.9

_MERGE = {"sum": np.add, "min": np.minimum, "max": np.maximum}
_HOURLY = {
    **dict.fromkeys([*SUMMED, *(column.name for column in rhythm.BY_HOUR)], "sum"),
    **dict.fromkeys(["last", "longest", "largest"], "max"),
    "first": "min",
}
_TOTALS = [total.name for total in TOTALS]
_RHYTHM = [column.name for column in rhythm.BY_CHANNEL]
_REMEMBERED = [*_TOTALS, "latest_hour", *_RHYTHM]
_FIRST, _LAST, _HOURS = map(_TOTALS.index, ("channel_first", "channel_last", "channel_hours"))
_CHECK_INS, _VARIETY = map(_RHYTHM.index, ("check_ins", "variety"))
_LATEST = len(_TOTALS)
#: Which of the remembered numbers grow with time.
_AMOUNTS = np.isin(_REMEMBERED, list({*_TOTALS, "variety"} - {"channel_first", "channel_last"}))
_THOUSANDTHS = 1000
#: Part of every key, so that entries with other columns are never misread.
_LAYOUT = str(zlib.crc32(" ".join([*_HOURLY, *_REMEMBERED]).encode()))


class Joined(NamedTuple):
    profiles: pl.DataFrame
    #: The profiles of remembered channels, with the values that they had before. Its `opens_*`
    #: columns say whether the channel, the day and (as `opens_summary`) the row had been counted.
    before: pl.DataFrame


class _Connections(repeats.Earlier):
    """The latest stretch of each connection that may go on, or be logged again."""

    _NUMBERS = 5

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def worth_keeping(self, words: Ints) -> Mask:
        return repeats.may_recur(words)

    def recall(self, flows: repeats.Flows) -> repeats.Flows:
        keys = np.unique(flows.keys)
        entries, places = self._memory.recall(RECENT, pl.Series(keys))
        words, starts, lengths, sizes, ages = entries.numbers(self._NUMBERS)[0].T
        ends, origins, nowhere = starts + lengths, starts - ages, np.full(len(words), -1)
        return repeats.Flows(keys[places], words, starts, ends, sizes * 1.0, origins, nowhere)

    def keep(self, flows: repeats.Flows) -> None:
        if len(flows.keys):
            lengths, ages = flows.ends - flows.starts, flows.starts - flows.origins
            sizes = np.ceil(flows.sizes).astype(np.int64)
            numbers = np.column_stack([flows.words, flows.starts, lengths, sizes, ages])
            self._memory.note(RECENT, Entries.of_numbers(flows.keys, numbers))


def join(named: pl.DataFrame, memory: Memory) -> Joined:
    """The profiles of some new summaries, row for row."""
    named, words = repeats.count_once(named, _Connections(memory))
    profiles = describe(named, words)
    hourly, hourly_before, seen_hour = _hours(profiles, memory)
    channels = Groups(profiles["channel"])
    leaders = profiles[channels.firsts]
    keys = digest(_LAYOUT, leaders["channel"])
    entries, places = memory.recall(CHANNELS, keys)
    remembered, counts, extra = entries.numbers(len(_REMEMBERED))
    old_starts = _unpacked(remembered, counts, extra, places)
    remembered[:, _LAST] += remembered[:, _FIRST]
    _forget_before(remembered, memory.horizon * HOUR)

    known = np.zeros(len(channels), bool)
    earlier = np.zeros((len(channels), len(_REMEMBERED)), np.int64)
    known[places], earlier[places] = True, remembered
    hours, latest = profiles["hour"].to_numpy(), earlier[channels.ids, _LATEST]
    recurs = known[channels.ids]

    totals = _matrix(leaders, _TOTALS)
    counted = profiles["opens_hour"].to_numpy() & (seen_hour | (recurs & (hours == latest)))
    totals[:, _HOURS] -= np.bincount(channels.ids[counted], minlength=len(channels))
    for place, total in enumerate(TOTALS):
        totals[places, place] = _MERGE[total.merge](totals[places, place], remembered[:, place])
    starts = _in_order(old_starts, _starts_of(named, words, channels))
    measured = _rhythm(leaders, starts, known, totals, earlier)
    latest_hour = np.maximum(channels.max(profiles["hour"]), earlier[:, _LATEST])
    after = np.column_stack([totals, latest_hour, measured])
    with_items = _needs_items(named, profiles, channels, totals)
    most = _starts_to_keep(measured / _THOUSANDTHS, totals, with_items)
    memory.note(CHANNELS, _packed(keys, after, starts, most, with_items))

    joined = profiles.with_columns(
        *hourly,
        *_channel_columns(after)[channels.ids],
        *(
            (hourly_before[name] * pl.Series(seen_hour)).alias(f"earlier_{name}")
            for name in ("flows", "sent", "received")
        ),
    )
    before = joined.with_columns(
        *hourly_before,
        *_channel_columns(earlier)[channels.ids],
        col("opens_day") & pl.Series(hours // 24 <= latest // 24),
        opens_summary=pl.Series(seen_hour),
    )
    return Joined(with_a_flow(joined), before.filter(pl.Series(recurs)))


def _hours(profiles: pl.DataFrame, memory: Memory) -> tuple[pl.DataFrame, pl.DataFrame, Mask]:
    """Each summary's whole hour, that hour as it was before, and whether it had been seen."""
    keys = digest(_LAYOUT, profiles["key"], profiles["channel"])
    entries, places = memory.recall(RECENT, keys)
    after = _matrix(profiles, list(_HOURLY))
    # Times are kept as microseconds into their hour, which is shorter.
    origins = np.outer(
        profiles["hour"].cast(pl.Int64) * HOUR, [n in ("first", "last") for n in _HOURLY]
    )
    before = after.copy()
    before[places] = entries.numbers(len(_HOURLY))[0] + origins[places]
    for place, merge in enumerate(_HOURLY.values()):
        after[places, place] = _MERGE[merge](after[places, place], before[places, place])
    memory.note(RECENT, Entries.of_numbers(keys.to_numpy(), after - origins))
    seen = np.zeros(len(profiles), bool)
    seen[places] = True
    schema = profiles[list(_HOURLY)].schema
    return (
        pl.DataFrame(after, schema, orient="row"),
        with_a_flow(pl.DataFrame(before, schema, orient="row")),
        seen,
    )


def _forget_before(remembered: Ints, horizon: int) -> None:
    """Take out of the totals the share of each channel's time that is no longer retained."""
    old = np.flatnonzero(remembered[:, _FIRST] < horizon)
    first, last = remembered[old, _FIRST], remembered[old, _LAST]
    kept = ((last - horizon) / np.maximum(last - first, 1)).clip(0, 1)
    remembered[old] = np.where(
        _AMOUNTS, (remembered[old] * kept[:, None]).round().astype(np.int64), remembered[old]
    )
    remembered[old, _FIRST] = horizon


class _Starts(NamedTuple):
    """Each start's channel, its millisecond since 1970, and the rest of its word."""

    channels: Ints
    times: Ints
    traits: Ints


def _starts_of(named: pl.DataFrame, words: Ints, channels: Groups) -> _Starts:
    flows = named["flows"].to_numpy()
    hours = np.repeat(named["hour"].to_numpy().astype(np.int64), flows)
    return _Starts(
        np.repeat(channels.ids, flows), hours * 3_600_000 + (words >> 24), words & 0xFFFFFF
    )


def _in_order(old: _Starts, new: _Starts) -> _Starts:
    """By channel and then by time. A stable sort is quick here, as the old ones are in order."""
    channels, times, traits = (np.concatenate(pair) for pair in zip(old, new, strict=True))
    order = np.argsort(channels << 42 | times.clip(0, 2**42 - 1), kind="stable")
    return _Starts(channels[order], times[order], traits[order])


def _rhythm(
    leaders: pl.DataFrame, starts: _Starts, known: Mask, totals: Ints, earlier: Ints
) -> Ints:
    """Each channel's `rhythm.BY_CHANNEL`, in thousandths."""
    measured = leaders[_RHYTHM].to_numpy(writable=True).astype(np.float64)
    if known.any():
        chosen = known[starts.channels]
        counts = np.bincount(starts.channels, minlength=len(known))[known]
        again, attempts = rhythm.retrace(
            leaders.filter(pl.Series(known)), counts, starts.times[chosen], starts.traits[chosen]
        )
        added = measured[known] + earlier[known, _LATEST + 1 :] / _THOUSANDTHS
        whole = np.maximum(totals[known, _TOTALS.index("channel_attempts")] / attempts.clip(1), 1)
        in_view = again[:, _CHECK_INS]
        again[:, _CHECK_INS] = np.select(
            [in_view >= _ENOUGH_CHECK_INS, (whole > 1) & _is_erratic(again)],
            [in_view * whole, np.minimum(in_view * whole, added[:, _CHECK_INS])],
            in_view,
        ).round()
        # Items that never repeat in view are taken to be new to the channel as well.
        repeat = (again[:, _VARIETY] < _ALL_DIFFERENT * attempts) | (whole == 1)
        at_least = added[:, _VARIETY] - repeat * measured[known, _VARIETY]
        again[:, _VARIETY] = np.maximum(again[:, _VARIETY], at_least)
        measured[known] = again
    return (measured * _THOUSANDTHS).round().astype(np.int64)


def _is_erratic(measured: NDArray[np.float64]) -> Mask:
    """Whether a channel has shown that it comes and goes as a person's browsing does."""
    shares = measured[:, [_RHYTHM.index(n) for n in ("regularity", "cadence", "evenness")]]
    return (measured[:, _CHECK_INS] >= _ERRATIC_STARTS) & (shares < 0.5).all(axis=1)


def _channel_columns(remembered: Ints) -> pl.DataFrame:
    measured = (remembered[:, _LATEST + 1 :] / _THOUSANDTHS).astype(np.float32)
    totals = pl.DataFrame(remembered[:, :_LATEST], _TOTALS, orient="row")
    return totals.hstack(pl.DataFrame(measured, _RHYTHM, orient="row"))


def _starts_to_keep(measured: NDArray[np.float64], totals: Ints, with_items: Mask) -> Ints:
    in_a_check_in = totals[:, _TOTALS.index("channel_flows")] / measured[:, _CHECK_INS].clip(1)
    enough = (_CHECK_INS_KEPT * in_a_check_in).clip(_CHECK_INS_KEPT, STARTS_KEPT).astype(np.int64)
    return np.select([with_items, _is_erratic(measured)], [STARTS_KEPT, _ERRATIC_STARTS], enough)


def _needs_items(
    named: pl.DataFrame, profiles: pl.DataFrame, channels: Groups, totals: Ints
) -> Mask:
    """Source ports take much room, and serve only to tell which flows are one connection."""
    flows, attempts, midstream = (
        totals[:, _TOTALS.index(f"channel_{name}")] for name in ("flows", "attempts", "midstream")
    )
    copies = channels.sum(named["flows"] - profiles["flows"]).to_numpy()
    is_event = ~profiles.select(IS_CONNECTION).to_series().to_numpy()[channels.firsts]
    return is_event | (attempts < flows) | (midstream > 0) | (copies > 0)


def _packed(
    keys: pl.Series, remembered: Ints, starts: _Starts, most: Ints, with_items: Mask
) -> Entries:
    """The latest starts follow the numbers, each as its difference from the one before."""
    counts = np.bincount(starts.channels, minlength=len(keys))
    kept = (
        np.cumsum(counts)[starts.channels] - np.arange(len(starts.times)) <= most[starts.channels]
    )
    counts = np.minimum(counts, most)
    values = np.column_stack([starts.times[kept], starts.traits[kept]])
    values[:, 1] &= np.repeat(np.where(with_items, 0xFFFFFF, 0xFF), counts)
    steps, firsts = np.diff(values, axis=0, prepend=0), np.cumsum(counts) - counts
    firsts = firsts[counts > 0]
    steps[firsts] = values[firsts] - _origins(remembered)[counts > 0]
    stored = remembered.copy()
    stored[:, _LAST] -= stored[:, _FIRST]
    return Entries.of_numbers(keys.to_numpy(), stored, 2 * counts, steps.ravel())


def _unpacked(remembered: Ints, counts: Ints, extra: Ints, places: Ints) -> _Starts:
    counts, steps = counts // 2, extra.reshape(-1, 2)
    sums, firsts = np.cumsum(steps, axis=0), np.repeat(np.cumsum(counts) - counts, counts)
    values = sums + np.repeat(_origins(remembered), counts, axis=0) + (steps - sums)[firsts]
    return _Starts(np.repeat(places, counts), values[:, 0], values[:, 1])


def _origins(remembered: Ints) -> Ints:
    return np.column_stack([remembered[:, _FIRST] // 1000, np.zeros(len(remembered), np.int64)])


def _matrix(frame: pl.DataFrame, names: list[str]) -> Ints:
    return np.column_stack([frame[name].to_numpy().astype(np.int64) for name in names])
