"""Laying out check-ins as dots, and their spread as bars. Positions are percentages."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from flowvane.outputs.charts import Label

_MOST_BINS = 32
#: Dots that would fall in one cell of this grid are drawn once.
_ACROSS, _UP = 160, 32
#: Round widths for a bin: of bytes, and of seconds.
BYTES = [step * 10**power for power in range(14) for step in (1, 2, 5)]
SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600]


class Bin(NamedTuple):
    x: float
    height: float
    value: int
    text: str


class Histogram(NamedTuple):
    bins: list[Bin]
    width: float
    labels: list[Label]
    tallest: int


class Dots(NamedTuple):
    #: From the left and from the bottom.
    points: list[tuple[float, float]]
    rules: list[Label]
    labels: list[Label]


def histogram(values: pl.Series, widths: list[float], word: Callable[[float], str]) -> Histogram:
    """Even bins from zero. The last also holds the few values that would stretch the scale.

    >>> [(b.value, b.text) for b in histogram(pl.Series([60] * 19 + [9000]), SECONDS, str).bins]
    [(19, '60 to 65'), (1, '120 or more')]
    """
    width, n = _scale(values, widths)
    counts = np.bincount((values.drop_nulls() / width).cast(pl.Int64).clip(0, n).to_numpy())
    bins = [
        Bin(
            100 * at / (n + 1),
            100 * value / counts.max(),
            value,
            f"{word(at * width)} " + (f"to {word((at + 1) * width)}" if at < n else "or more"),
        )
        for at, value in enumerate(counts.tolist())
        if value
    ]
    labels = [
        Label(100 * at / (n + 1), word(at * width) + "+" * (at == n)) for at in (0, n // 2, n)
    ]
    return Histogram(bins, 100 / (n + 1), labels, int(counts.max(initial=0)))


def dots(times: pl.Series, gaps: pl.Series, word: Callable[[float], str]) -> Dots:
    """Each check-in at its time, as high as the gap before it. `times` are in order."""
    width, n = _scale(gaps, SECONDS)
    first, last, top = times[0], times[-1], width * n
    elapsed = (times - first).dt.total_milliseconds()
    cells = pl.DataFrame(
        {
            "x": (elapsed / max(elapsed[-1], 1) * _ACROSS).round() * 100 / _ACROSS,
            "y": (gaps.fill_null(0).clip(0, top) / top * _UP).round() * 100 / _UP,
        }
    )
    form = "%Y-%m-%d" if first.year != last.year else "%b %d %H:%M"
    return Dots(
        cells.unique(maintain_order=True).rows(),
        [Label(at, word(top * at / 100) + "+" * (at == 100)) for at in (0, 50, 100)],
        [Label(at, format(first + (last - first) * at / 100, form)) for at in (0, 50, 100)],
    )


def _scale(values: pl.Series, widths: list[float]) -> tuple[float, int]:
    """A bin's width, and an even number of bins that reach twice as far as most values."""
    reach = 2 * (values.quantile(0.9) or values.quantile(1) or widths[0])
    width = next((each for each in widths if each * _MOST_BINS >= reach), reach / _MOST_BINS)
    return width, max(2 * math.ceil(reach / width / 2), 8)
