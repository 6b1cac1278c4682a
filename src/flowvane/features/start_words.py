"""The 64-bit word that each flow or event leaves in its summary, for what cannot be summed.

From the lowest bit up:

====  =======================================================================
bits  meaning
====  =======================================================================
8     Its size, in eighths of a doubling
16    Its item: a source port, or a hash of what was asked for
22    Its millisecond within the hour
3     The remainder of its size, in 64ths of a doubling
2     What the sensor saw of its opening: `OPENED`, `UNSURE`, `MIDSTREAM` or `REPLY`
1     Whether it achieved nothing
11    Its duration, in 96ths of a doubling from one second; 0 if it is shorter
====  =======================================================================

The last four parts are for `repeats`. They are 0 for events, and in older state folders.
"""

from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.features.keys import Ints

Words = TypeVar("Words", pl.Expr, Ints)

SIZE_STEPS = 8
#: TCP with its SYN; a flow without TCP's flags; TCP without its SYN; the server's side alone.
OPENED, UNSURE, MIDSTREAM, REPLY = range(4)

_ITEM, _MILLISECOND, _REMAINDER, _OPENING, _EMPTY, _LENGTH = 8, 24, 46, 49, 51, 52
_FINER, _LENGTH_STEPS, _LONGEST = 8, 96, 2047


def start_word(millisecond: pl.Expr, item: pl.Expr, size: pl.Expr) -> pl.Expr:
    """The three parts that flows and events both have."""
    return (
        millisecond * (1 << _MILLISECOND)
        + item.cast(pl.Int64) * (1 << _ITEM)
        + _size_steps(size) // _FINER
    )


def flow_parts(size: pl.Expr, opening: pl.Expr, empty: pl.Expr, seconds: pl.Expr) -> pl.Expr:
    """What is added to the `start_word` of a flow."""
    length = (seconds.cast(pl.Float32).clip(0.5).log(2) * _LENGTH_STEPS + 1.5).cast(pl.Int64)
    return (
        (_size_steps(size) & _FINER - 1) * (1 << _REMAINDER)
        + opening.cast(pl.Int64) * (1 << _OPENING)
        + empty.cast(pl.Int64) * (1 << _EMPTY)
        + length.clip(0, _LONGEST) * (1 << _LENGTH)
    )


def plain(words: Words) -> Words:
    """Words without their `flow_parts`, which sort by time."""
    return words & (1 << _REMAINDER) - 1


def milliseconds(words: Ints) -> Ints:
    return plain(words) >> _MILLISECOND


def items(words: Ints) -> Ints:
    return words >> _ITEM & 0xFFFF


def sizes(words: Ints) -> NDArray[np.float64]:
    """One more than the bytes, within about 0.5%, up to 4 GiB."""
    steps = (words & 0xFF) * _FINER + (words >> _REMAINDER & _FINER - 1)
    return np.exp2((steps + 0.5) / (SIZE_STEPS * _FINER))


def openings(words: Ints) -> Ints:
    return words >> _OPENING & 3


def empties(words: Ints) -> NDArray[np.bool_]:
    return (words >> _EMPTY & 1).astype(np.bool_)


def lengths(words: Ints) -> Ints:
    """Durations in milliseconds, within about 0.4%."""
    steps = words >> _LENGTH
    return (np.exp2((steps - 1) / _LENGTH_STEPS) * 1000 * (steps > 0)).astype(np.int64)


def _size_steps(size: pl.Expr) -> pl.Expr:
    steps = (size + 1).cast(pl.Float32).log(2) * (SIZE_STEPS * _FINER)
    return steps.cast(pl.Int64).clip(0, 256 * _FINER - 1)
