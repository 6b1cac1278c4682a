"""Putting unlike signals on one scale: how rarely a normal row gives a value this high."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flowvane.detector.arrays import Arrays, require, take

#: The highest quantile has this many rows above it. Higher values are extrapolated linearly.
_FEWEST_ABOVE = 4
_FAR = 1e6


class Tail(NamedTuple):
    """Minus the log of the share of normal rows above a value, as a rising broken line.

    >>> tail = Tail.fit(np.arange(1000.0))
    >>> np.exp(-tail.surprise(np.array([500.0, 875.0]))).round(2).tolist()
    [0.5, 0.12]
    """

    values: NDArray[np.float64]
    heights: NDArray[np.float64]

    @classmethod
    def fit(cls, normal: NDArray[np.floating]) -> Self:
        halvings = np.arange(max(1, int(np.log2(len(normal) / _FEWEST_ABOVE))) + 1)
        values, firsts = np.unique(np.quantile(normal, 1 - 0.5**halvings), return_index=True)
        heights = halvings[firsts] * np.log(2)
        # The last few knots give the slope. If they are nearly equal, that slope is unreliable.
        rise, run = np.ptp(heights[-4:]), np.ptp(values[-4:])
        slope = min(rise / run, 10) if run else 1
        return cls(
            np.r_[values[0] - _FAR, values, values[-1] + _FAR],
            np.r_[-_FAR / 100, heights, heights[-1] + slope * _FAR],
        )

    def surprise(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        return np.interp(values, self.values, self.heights)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        values = take(arrays, "values", np.float64, None)
        require(len(values) and (np.diff(values) > 0).all(), "a calibration does not rise")
        return cls(values, take(arrays, "heights", np.float64, len(values)))


def threshold(normal_scores: NDArray[np.float64], false_alarm_rate: float) -> float:
    """The score that a new normal row exceeds at this rate at most, as far as these rows can tell.

    >>> threshold(np.arange(1.0, 200), 0.01)
    198.0
    """
    allowed = int((len(normal_scores) + 1) * false_alarm_rate)
    return float(np.sort(normal_scores)[-max(1, allowed)])
