"""Telling which of the flows between two ports are one connection. See `repeats`.

The kernels take flows in order of key, and then of time.
"""

import numpy as np
from numpy.typing import NDArray

from flowvane.features.keys import Ints, Keys
from flowvane.features.rhythm import SAME_FLOW
from flowvane.features.start_words import OPENED, UNSURE
from flowvane.jit import kernel

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# Times are in milliseconds.
#: How far apart two sensors' clocks may be. Without a handshake, a repeat may be a real retry.
_SKEW, _SKEW_WITHOUT_HANDSHAKE = 120_000, 5000
#: A resolver asks for a name's IPv4 and IPv6 addresses in turn, from one port and in equal bytes.
_NEXT_QUESTION, _QUESTION_BYTES = 2000, 512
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
SHORTEST_STATUS = 4000


@kernel
def copies(
    keys: Keys, starts: Ints, ends: Ints, sizes: Floats, openings: Ints, empties: Mask
) -> Mask:
    """Which flows are another sensor's copy of the one before.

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
            may_be_a_question = (
                openings[first] == UNSURE
                and sizes[first] < _QUESTION_BYTES
                and apart < _NEXT_QUESTION
            )
            is_alike = (
                max(sizes[first], sizes[last]) <= _ALIKE * min(sizes[first], sizes[last])
                and max(length, its_length) <= _ALIKE * min(length, its_length) + 1000
                and openings[first] == openings[last]
                and not (empties[first] or empties[last] or may_be_a_question)
                and (
                    openings[first] == OPENED or length < SHORTEST_STATUS or 10 * apart < 9 * length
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
def follow(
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
                credits[at] = sizes[at] * (ends[at] - end >= SHORTEST_STATUS)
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
    """Whether two flows tell of the same time. Of flows under a second, only `copies` can tell."""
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
    return lasted >= SHORTEST_STATUS and silence <= lasted
