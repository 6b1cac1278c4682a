"""Laying out counts over time as bars, for the `chart` macro to draw as SVG.

Positions are percentages, so that a chart fills any width without stretching its text.
"""

import math
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from flowvane.features.summaries import HOUR, time_of
from flowvane.text import span

#: Hours that a bar, or the space between two labels, may stand for. The last exceeds any calendar.
_STEPS = (1, 2, 3, 6, 12, 24, 48, *(168 << doubling for doubling in range(20)))
_FEWEST_BARS, _MOST_BARS = 24, 170
#: A longer run of empty bars is cut out, so that one wrong clock does not flatten the rest.
_LONGEST_GAP = 72
_LABEL_WIDTH = 11


class Bar(NamedTuple):
    x: float
    height: float
    value: int
    start: datetime


class Label(NamedTuple):
    at: float
    text: str
    #: Left out where the chart is narrow.
    minor: bool = False


class Chart(NamedTuple):
    bars: list[Bar]
    bar_width: float
    #: What one bar stands for, as in "hour" or "6 h".
    unit: str
    #: The lines across, each at a height; then the times below, each at a distance from the left.
    rules: list[Label]
    labels: list[Label]
    #: Where time was cut out, and where the marked hours lie.
    cuts: list[float]
    marks: list[Label]


def chart(
    counts: Iterable[tuple[int, int]], marks: Iterable[tuple[int, str]] = (), log: bool = False
) -> Chart:
    """`counts`, of which there is at least one, and `marks` go by hours since 1970.

    >>> drawn = chart([(0, 5), (500_000, 7)])
    >>> [bar.value for bar in drawn.bars], [rule.text for rule in drawn.rules], len(drawn.cuts)
    ([5, 7], ['0', '4', '8'], 1)
    """
    counts = list(counts)
    for step in _STEPS:
        totals = Counter[int]()
        for hour, value in counts:
            totals[hour - hour % step] += value
        slots = _slots(sorted(totals), step)
        if len(slots) <= _MOST_BARS:
            break
    width, ruled = 100 / len(slots), _ruled(max(totals.values()), log)
    scale = math.log1p if log else float
    x = {hour: place * width for place, hour in enumerate(slots) if hour is not None}
    return Chart(
        bars=[
            Bar(x[hour], 100 * scale(value) / scale(ruled[-1]), value, time_of(hour * HOUR))
            for hour, value in sorted(totals.items())
            if value
        ],
        bar_width=width,
        unit={1: "hour", 24: "day", 168: "week"}.get(step) or span(step * 3600),
        rules=[Label(100 * scale(value) / scale(ruled[-1]), _short(value)) for value in ruled],
        labels=_labels(x, step, width),
        cuts=[(place + 0.5) * width for place, hour in enumerate(slots) if hour is None],
        marks=[
            Label(x[start] + width / 2, text)
            for hour, text in marks
            if (start := hour - hour % step) in x
        ],
    )


def _slots(hours: list[int], step: int) -> list[int | None]:
    """The first hour of each place for a bar, empty ones included; None where time is cut out."""
    slots: list[int | None] = [hours[0]]
    for before, hour in pairwise(hours):
        near = hour - before <= _LONGEST_GAP * step
        slots += range(before + step, hour + 1, step) if near else [None, hour]
    margin = range(step, (_FEWEST_BARS - len(slots) + 1) // 2 * step + 1, step)
    return [*(hours[0] - by for by in reversed(margin)), *slots, *(hours[-1] + by for by in margin)]


def _labels(x: dict[int, float], step: int, width: float) -> list[Label]:
    """At round times, where there is room. Each stretch between cuts begins with its date."""
    every = next((s for s in _STEPS if s / step * width >= _LABEL_WIDTH), _STEPS[-1])
    years = {time_of(hour * HOUR).year for hour in (min(x), max(x))}
    day = "%Y-%m-%d" if len(years) > 1 else "%b %d"
    starts = [hour for hour in x if hour - step not in x]
    round_times = [hour for hour in x if hour % every == 0 and x[hour] < 100 - _LABEL_WIDTH / 2]
    dated = starts if len(starts) > 1 or all(hour % 24 for hour in round_times) else []
    labels: list[Label] = []
    for hour in dated + sorted(round_times, key=lambda hour: hour % 24 > 0):
        at = min(x[hour], 100 - _LABEL_WIDTH / 2)
        if all(abs(at - label.at) >= _LABEL_WIDTH for label in labels):
            form = day if hour in dated or hour % 24 == 0 else "%H:%M"
            minor = any(abs(at - each.at) < 2 * _LABEL_WIDTH for each in labels if not each.minor)
            labels.append(Label(at, format(time_of(hour * HOUR), form), minor))
    return sorted(labels)


def _ruled(largest: int, log: bool) -> tuple[int, int, int]:
    """Round values for the bottom, the middle and the top.

    >>> _ruled(0, log=False), _ruled(3415, log=False), _ruled(3415, log=True)
    ((0, 1, 2), (0, 2000, 4000), (0, 100, 10000))
    """
    if log:
        middle = 10 ** math.ceil(math.log10(max(largest, 2)) / 2)
        return 0, middle, middle**2
    power = 10 ** int(math.log10(max(largest, 1)))
    middle = power * math.ceil(max(largest, 1) / power / 2)
    return 0, middle, 2 * middle


def _short(value: int) -> str:
    """
    >>> _short(500), _short(2000), _short(40_000_000)
    ('500', '2k', '40M')
    """
    thousands = min(f"{value:,}".count(","), 3)
    return f"{value / 1000**thousands:g}{('', 'k', 'M', 'G')[thousands]}"
