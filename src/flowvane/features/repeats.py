"""Counting a connection once, however many flows tell of it and whichever files they are in.

Only flows with the same addresses, ports and protocol are compared. A flow *restates* another if it
covers the same time: it is a second sensor's copy, or a running total. It *continues* another if it
takes up where that one ended, as status records do. Neither is a new connection.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowvane.features import start_words
from flowvane.features.keys import Groups, Ints, Keys, digest
from flowvane.features.rhythm import SAME_FLOW
from flowvane.features.start_words import MIDSTREAM, OPENED, REPLY, UNSURE
from flowvane.features.summaries import IS_CONNECTION, MOST_BYTES
from flowvane.jit import kernel
from flowvane.protocols import TCP, UDP

Floats, Mask = NDArray[np.float64], NDArray[np.bool_]

# Times are in milliseconds.
#: How far apart two sensors' clocks may be. Without a handshake, a repeat may be a real retry.
_SKEW, _SKEW_WITHOUT_HANDSHAKE = 120_000, 5000
#: More copies than this are a flood or a beacon from one port, not more sensors.
_MOST_COPIES = 3
#: The port's other flows must be this many times further off than copies are from each other.
_ISOLATION = 4
_ALIKE = 1.03  # the ratio between the sizes or the durations of copies
_SAME_SIZE = 1.012  # one step of `start_words.sizes`
_OVERLAP = 0.75  # of the shorter of two flows
#: The longest silence within a connection, as in `readers.pairs`.
_IDLE = 60_000
#: Exporters cut their status records at 5 s or more.
_SHORTEST_STATUS = 4000
#: A flow that lasted this long, or sent this much, is worth looking for in a later input.
_LONG, _LARGE = 50_000, 1_000_000


class Flows(NamedTuple):
    """Some flows, as far as they can be told from their words."""

    #: The key of the addresses, ports and protocol.
    keys: Keys
    words: Ints
    starts: Ints
    ends: Ints
    sizes: Floats
    #: When the flow's connection began, if that is known to be before the flow.
    origins: Ints
    #: The flow's place among the summaries' words, or -1 if an earlier input counted it.
    places: Ints

    def take(self, chosen: Ints | Mask) -> "Flows":
        return Flows._make(column[chosen] for column in self)


class Earlier:
    """What earlier inputs counted. A scan has none; `watch.histories` extends this."""

    def worth_keeping(self, words: Ints) -> Mask:
        return np.zeros(len(words), np.bool_)

    def recall(self, flows: Flows) -> Flows:
        """The last that was kept under each of these flows' keys."""
        return flows.take(np.arange(0))

    def keep(self, flows: Flows) -> None:
        """Each key comes once."""


def may_recur(words: Ints) -> Mask:
    """Which flows are likely to be continued, or are costly to count twice."""
    opening = start_words.openings(words)
    shortest = np.where(opening == OPENED, _LONG, _SHORTEST_STATUS)
    goes_on = (opening == MIDSTREAM) & ~start_words.empties(words)
    return (start_words.lengths(words) >= shortest) | goes_on | (start_words.sizes(words) >= _LARGE)


def count_once(summaries: pl.DataFrame, earlier: Earlier | None = None) -> pl.DataFrame:
    """The summaries, row for row, with one of `flows` and `starts` for each connection.

    All of a channel's hours must be present. A connection is counted in the hour when it began, and
    its bytes in the hours of the flows that first told of them. So a row may be left with no flows.
    """
    earlier = earlier or Earlier()
    words = summaries["starts"].explode(empty_as_null=False).to_numpy()
    rows = np.repeat(np.arange(len(summaries)), summaries["flows"].to_numpy())
    wanted = earlier.worth_keeping(words)
    new = _candidates(summaries, rows, words, wanted)
    if not len(new.keys):
        return summaries
    old = earlier.recall(new.take(wanted[new.places]))
    flows = Flows._make(map(np.concatenate, zip(old, new, strict=True)))
    # The whole word comes last, so that the order of the input never matters.
    flows = flows.take(
        np.lexsort((flows.words, flows.places >= 0, flows.ends, flows.starts, flows.keys))
    )
    traits = start_words.openings(flows.words), start_words.empties(flows.words)
    copies = _copies(flows.keys, flows.starts, flows.ends, flows.sizes, *traits)
    is_new = flows.places >= 0
    opens, credits, wholes, spans, counted = _follow(
        flows.keys, flows.starts, flows.ends, flows.sizes, flows.origins, is_new, copies, *traits
    )
    latest = flows._replace(origins=spans[0], starts=spans[1], ends=spans[2], sizes=counted)
    is_last = np.append(flows.keys[1:] != flows.keys[:-1], True)
    earlier.keep(latest.take(is_last & np.isin(flows.keys, new.keys[wanted[new.places]])))
    places = flows.places[is_new]
    if opens[is_new].all():
        return summaries
    is_first, share = np.ones(len(words), np.bool_), np.ones(len(words))
    is_first[places], share[places] = opens[is_new], (credits / flows.sizes)[is_new]
    peaks = np.zeros((2, len(summaries)), np.int64)
    for peak, whole in zip(peaks, wholes[:, is_new], strict=True):
        np.maximum.at(peak, rows[places], whole)
    # A word has the size of one direction, which is scaled up to both.
    both_ways = (col("sent") + col("received")) / pl.when(col("sent") > 0).then("sent")
    largest = (pl.Series(peaks[1]) * both_ways.fill_null(1)).clip(0, MOST_BYTES).cast(pl.Int64)
    return _without_repeats(summaries, rows, words, is_first, share).with_columns(
        pl.max_horizontal("longest", pl.Series(1000 * peaks[0])),
        pl.max_horizontal("largest", largest),
    )


def _candidates(summaries: pl.DataFrame, rows: Ints, words: Ints, wanted: Mask) -> Flows:
    """The flows that are `wanted`, or share their key with another."""
    lanes = digest("lane", summaries["channel"], summaries["dst_ip"]).to_numpy()
    ports = start_words.items(words)
    # A direction that was logged alone adds to the other, so it gets a key of its own.
    sides = 2 * ports + (start_words.openings(words) == REPLY)
    keys = digest("socket", pl.Series(lanes[rows]), pl.Series(sides))
    ids = Groups(keys).ids
    places = np.flatnonzero((np.bincount(ids)[ids] > 1) | wanted)
    rows = rows[places]
    is_flow, lacks_ports = summaries.select(IS_CONNECTION, ~col("proto").is_in([0, TCP, UDP]))
    usable = is_flow.to_numpy()[rows] & ((ports[places] != 0) | lacks_ports.to_numpy()[rows])
    places, hours = places[usable], summaries["hour"].to_numpy()[rows[usable]].astype(np.int64)
    words = words[places]
    starts = hours * 3_600_000 + start_words.milliseconds(words)
    ends, sizes = starts + start_words.lengths(words), start_words.sizes(words)
    return Flows(keys.to_numpy()[places], words, starts, ends, sizes, starts, places)


def _without_repeats(
    summaries: pl.DataFrame, rows: Ints, words: Ints, is_first: Mask, share: Floats
) -> pl.DataFrame:
    """`share` is the part of each flow's bytes that no other flow had told of."""
    is_touched = np.bincount(rows[~is_first], minlength=len(summaries)) > 0
    touched, chosen = np.flatnonzero(is_touched), is_touched[rows]
    rows = (np.cumsum(is_touched) - 1)[rows[chosen]]
    words, is_first, share = words[chosen], is_first[chosen], share[chosen]
    sizes, greatest = start_words.sizes(words), np.zeros(len(touched))
    np.maximum.at(greatest, rows, sizes)

    def kept(of: Floats | Mask, part: Floats | Mask = is_first) -> pl.Series:
        return pl.Series(np.bincount(rows, of * part) / np.bincount(rows, of).clip(1))

    # Where just the greatest flow is left, `largest` has its exact size.
    is_alone = np.isclose(np.bincount(rows, sizes * share), greatest) & (np.bincount(rows) > 1)
    both_ways = col("sent") + col("received")
    by_size = (
        pl.when(pl.Series(is_alone) & (col("largest") > 0) & (both_ways > 0))
        .then(col("largest") / both_ways)
        .otherwise(kept(sizes, share))
    )
    mended = summaries[touched].select(
        col("sent", "received", "packets") * by_size,
        col("flows", "notable") * kept(np.ones(len(words))),
        col("failed", "empty") * kept(start_words.empties(words)),
        col("midstream") * kept(start_words.openings(words) >= MIDSTREAM),
    )
    starts = pl.DataFrame({"row": rows, "starts": words, "is_first": is_first})
    starts = starts.group_by("row", maintain_order=True).agg(col("starts").filter("is_first"))
    order = np.arange(len(summaries))
    order[touched] = len(summaries) + np.arange(len(touched))
    columns = [
        *(each.round().cast(summaries[each.name].dtype) for each in mended),
        starts["starts"],
    ]
    return summaries.with_columns(pl.concat([summaries[new.name], new])[order] for new in columns)


@kernel
def _copies(
    keys: Keys, starts: Ints, ends: Ints, sizes: Floats, openings: Ints, empties: Mask
) -> Mask:
    """Which flows are another sensor's copy of the one before. They are in order of key and time.

    Copies come as a small group, far from the port's other flows. A beacon or a flood from one port
    comes evenly. Unless they start together, copies must also have carried the same data.
    """
    is_copy = np.zeros(len(keys), np.bool_)
    for first in range(len(keys)):
        if is_copy[first]:
            continue
        skew = _SKEW if openings[first] == OPENED else _SKEW_WITHOUT_HANDSHAKE
        length = ends[first] - starts[first]
        for last in range(first + 1, min(first + 1 + _MOST_COPIES, len(keys))):
            apart, its_length = starts[last] - starts[first], ends[last] - starts[last]
            is_alike = (
                max(sizes[first], sizes[last]) <= _ALIKE * min(sizes[first], sizes[last])
                and max(length, its_length) <= _ALIKE * min(length, its_length) + 1000
                and openings[first] == openings[last]
                and not (empties[first] or empties[last])
                and (
                    openings[first] == OPENED
                    or length < _SHORTEST_STATUS
                    or 10 * apart < 9 * length
                )
            )
            if keys[last] != keys[first] or apart > (skew if is_alike else SAME_FLOW):
                break
            room = _ISOLATION * max(apart, SAME_FLOW)
            before, after = first - 1, last + 1
            if (
                before >= 0
                and keys[before] == keys[first]
                and starts[first] - starts[before] <= room
            ):
                break
            if (
                after == len(keys)
                or keys[after] != keys[last]
                or starts[after] - starts[last] > room
            ):
                is_copy[first + 1 : after] = True
    return is_copy


@kernel
def _follow(
    keys: Keys,
    starts: Ints,
    ends: Ints,
    sizes: Floats,
    origins: Ints,
    is_new: Mask,
    is_copy: Mask,
    openings: Ints,
    empties: Mask,
) -> tuple[Mask, Floats, Ints, Ints, Floats]:
    """Go through each key's flows in time order. A *stretch* is a flow with those that restate it.

    For each flow: whether it opens a connection; the bytes that it adds; the length and the size of
    its connection, if that was continued; the connection's start and the stretch's start and end so
    far; and the stretch's bytes so far.
    """
    opens, credits = np.zeros(len(keys), np.bool_), np.zeros(len(keys))
    wholes, spans = np.zeros((2, len(keys)), np.int64), np.zeros((3, len(keys)), np.int64)
    totals = np.zeros(len(keys))
    head = stretch = origin = end = 0
    counted, carried, has_data = 0.0, 0.0, False
    for at in range(len(keys)):
        is_known = at > 0 and keys[at] == keys[at - 1]
        if is_known and (
            is_copy[at] or _covers(starts[stretch], end, starts[at], ends[at], empties[at])
        ):
            if sizes[at] * _SAME_SIZE >= counted:  # a running total, or a copy
                credits[at] = max(sizes[at] - counted, 0.0)
            elif not is_copy[at] or starts[at] == starts[stretch]:
                # Some exporters give each delta the start of the whole connection.
                credits[at] = sizes[at] * (ends[at] - end >= _SHORTEST_STATUS)
            counted += credits[at]
            if not is_new[at]:  # which has been counted, so it comes off the new flows before it
                for other in range(stretch, at):
                    credits[other] *= max(1 - sizes[at] / counted, 0.0)
            end = max(end, ends[at])
        else:
            lasted = max(end - origin, ends[at] - starts[at])
            silence = starts[at] - end - (end - starts[stretch]) // 200  # ends are rounded
            if is_known and _continues(silence, lasted, openings[at], has_data):
                carried += counted
                wholes[0, head], wholes[1, head] = max(end, ends[at]) - origin, carried + sizes[at]
            else:
                head, origin, carried, has_data, opens[at] = at, origins[at], 0.0, False, True
            stretch, end = at, ends[at]
            counted = credits[at] = sizes[at]
        if not is_new[at]:
            opens[head], origin = False, min(origin, origins[at])
        elif not is_new[head]:
            wholes[0, at], wholes[1, at], head = wholes[0, head], wholes[1, head], at
        has_data |= not empties[at]
        spans[0, at], spans[1, at], spans[2, at], totals[at] = origin, starts[stretch], end, counted
    return opens, credits, wholes, spans, totals


@kernel
def _covers(start: int, end: int, later_start: int, later_end: int, is_empty: bool) -> bool:
    """Whether two flows tell of the same time. Of flows under a second, only `_copies` can tell."""
    if later_start - start <= SAME_FLOW:
        return end > start or later_end > later_start
    shorter = min(end - start, later_end - later_start)
    overlap = min(end, later_end) - later_start
    return not is_empty and shorter > 0 and overlap >= _OVERLAP * shorter


@kernel
def _continues(silence: int, lasted: int, opening: int, has_data: bool) -> bool:
    """Without TCP's flags, only its short silences tell a connection from a beacon on one port."""
    if opening == OPENED or silence > _IDLE:
        return False
    if opening != UNSURE and has_data:
        return True
    return lasted >= _SHORTEST_STATUS and silence <= lasted
