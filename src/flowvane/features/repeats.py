"""Counting a connection once, however many flows tell of it and whichever files they are in.

Only flows with the same addresses, ports and protocol are compared. A flow *restates* another if it
covers the same time: it is a second sensor's copy, or a running total. It *continues* another if it
takes up where that one ended, as status records do. Neither is a new connection.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from polars import col

from flowvane.features import start_words, stretches
from flowvane.features.keys import Ints, Keys, digest, locate
from flowvane.features.start_words import MIDSTREAM, OPENED, REPLY
from flowvane.features.stretches import Floats, Mask
from flowvane.features.summaries import IS_CONNECTION, MOST_BYTES
from flowvane.protocols import TCP, UDP

#: A flow that lasted this many milliseconds, or sent this much, is kept for a later input.
_LONG, _LARGE = 50_000, 1_000_000
#: A sensor logs one download twice: as a request, and as a file.
_MAY_REPEAT = IS_CONNECTION | (col("topic") == "executable")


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


class Counted(NamedTuple):
    #: Row for row, without their `starts`.
    summaries: pl.DataFrame
    #: The plain word of each connection or event, in the order of the summaries.
    starts: Ints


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
    shortest = np.where(opening == OPENED, _LONG, stretches.SHORTEST_STATUS)
    goes_on = (opening == MIDSTREAM) & ~start_words.empties(words)
    return (start_words.lengths(words) >= shortest) | goes_on | (start_words.sizes(words) >= _LARGE)


def count_once(summaries: pl.DataFrame, earlier: Earlier | None = None) -> Counted:
    """Take the repeats out of the sums and the starts of some named summaries.

    All of a channel's hours must be present. A connection is counted in the hour when it began, and
    its bytes in the hours of the flows that first told of them. So a row may be left with no flows.
    """
    earlier = earlier or Earlier()
    words = summaries["starts"].explode(empty_as_null=False).to_numpy()
    summaries = summaries.drop("starts")
    rows = np.repeat(np.arange(len(summaries)), summaries["flows"].to_numpy())
    wanted = earlier.worth_keeping(words)
    new = _candidates(summaries, rows, words, wanted)
    if not len(new.keys):
        return Counted(summaries, start_words.plain(words))
    old = earlier.recall(new.take(wanted[new.places]))
    flows = Flows._make(map(np.concatenate, zip(old, new, strict=True)))
    # The whole word comes last, so that the order of the input never matters.
    flows = flows.take(
        np.lexsort((flows.words, flows.places >= 0, flows.ends, flows.starts, flows.keys))
    )
    traits = start_words.openings(flows.words), start_words.empties(flows.words)
    copies = stretches.copies(flows.keys, flows.starts, flows.ends, flows.sizes, *traits)
    is_new = flows.places >= 0
    opens, credits, wholes, spans, counted = stretches.follow(
        flows.keys, flows.starts, flows.ends, flows.sizes, flows.origins, is_new, copies, *traits
    )
    latest = flows._replace(origins=spans[0], starts=spans[1], ends=spans[2], sizes=counted)
    is_last = np.append(flows.keys[1:] != flows.keys[:-1], True)
    earlier.keep(latest.take(is_last & np.isin(flows.keys, new.keys[wanted[new.places]])))
    places = flows.places[is_new]
    if opens[is_new].all():
        return Counted(summaries, start_words.plain(words))
    is_first, share = np.ones(len(words), np.bool_), np.ones(len(words))
    is_first[places], share[places] = opens[is_new], (credits / flows.sizes)[is_new]
    peaks = np.zeros((2, len(summaries)), np.int64)
    for peak, whole in zip(peaks, wholes[:, is_new], strict=True):
        np.maximum.at(peak, rows[places], whole)
    # A word has the size of one direction, which is scaled up to both.
    both_ways = (col("sent") + col("received")) / pl.when(col("sent") > 0).then("sent")
    largest = (pl.Series(peaks[1]) * both_ways.fill_null(1)).clip(0, MOST_BYTES).cast(pl.Int64)
    mended = _without_repeats(summaries, rows, words, is_first, share).with_columns(
        pl.max_horizontal("longest", pl.Series(1000 * peaks[0])),
        pl.max_horizontal("largest", largest),
    )
    return Counted(mended, start_words.plain(words[is_first]))


def _candidates(summaries: pl.DataFrame, rows: Ints, words: Ints, wanted: Mask) -> Flows:
    """The flows that are `wanted`, or share their key with another."""
    lanes = digest("lane", summaries["channel"], summaries["dst_ip"]).to_numpy()
    ports = start_words.items(words)
    # A direction that was logged alone adds to the other, so it gets a key of its own.
    sides = 2 * ports + (start_words.openings(words) == REPLY)
    keys = digest("socket", pl.Series(lanes[rows]), pl.Series(sides))
    ordered = np.sort(keys.to_numpy())
    shared = pl.Series(np.unique(ordered[1:][ordered[1:] == ordered[:-1]]))
    places = np.flatnonzero(locate(keys, among=shared).is_not_null().to_numpy() | wanted)
    rows = rows[places]
    is_flow, lacks_ports = summaries.select(_MAY_REPEAT, ~col("proto").is_in([0, TCP, UDP]))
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
    return summaries.with_columns(
        summaries[each.name].clone().scatter(touched, each.round().cast(summaries[each.name].dtype))
        for each in mended
    )
