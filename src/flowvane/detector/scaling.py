"""Scaling for heavy tails: the mean of two views of a value.

One is its size: the z-score of its signed log1p, softened so that a column that is nearly always
zero does not drown all others when it is not. The other is its rank, as a normal score, which
needs no unit and tells close values apart where they are crowded.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flowvane.algorithms.blocks import Floats, columns_of, run
from flowvane.detector.arrays import Arrays, take
from flowvane.jit import kernel

#: The least spread of the logarithms, so that a column that never varied is not divided by zero.
_LEAST_SPREAD = 0.2

# A value's bin is the top of its own bits: the exponent, and five bits that cut each doubling
# into 32 steps. Sizes up to 2^-20 count as zero, and those from 2^44 on share the last bin.
_SHIFT, _FIRST, _STEPS = 18, (127 - 20) << 5, 64 << 5
_SIZES = np.r_[0, (np.arange(_FIRST + 1, _FIRST + _STEPS, dtype=np.int32) << _SHIFT).view("f4")]
_VALUES = np.r_[-_SIZES[:0:-1], _SIZES]
_LOGS = np.copysign(np.log1p(np.abs(_VALUES)), _VALUES)
_MISSING = len(_VALUES)


class Scaling(NamedTuple):
    """A table of each feature's scaled values. What is missing or infinite scales to 0.

    >>> print(Scaling.fit([[0], [1e6]]).apply([[0], [1e6], [np.nan]]).round(1).ravel())
    [-0.7  0.7  0. ]
    """

    heights: Floats

    @classmethod
    def fit(cls, X: ArrayLike, weights: ArrayLike | None = None) -> Self:
        counts = None if weights is None else in_rows(weights)
        tallies = (np.bincount(_bins(values), counts, _MISSING) for values in columns_of(X))
        return cls(np.array([np.r_[_heights(tally[:_MISSING]), 0] for tally in tallies], "f4"))

    @property
    def n_features(self) -> int:
        return len(self.heights)

    def apply(self, X: ArrayLike) -> Floats:
        columns = self.checked_columns(X)
        scaled = np.empty_like(columns)
        run(_scale, columns, self.heights, scaled)
        return scaled.T

    def undo(self, scaled: Floats) -> Floats:
        """The original values, to within 2%."""
        midpoints = (self.heights[:, 1:_MISSING] + self.heights[:, : _MISSING - 1]) / 2
        bins = np.column_stack(list(map(np.searchsorted, midpoints, scaled.T)))
        return _VALUES[bins].astype(np.float32)

    def checked_columns(self, X: ArrayLike) -> Floats:
        columns = columns_of(X)
        if columns.ndim != 2 or len(columns) != self.n_features:
            raise ValueError(f"expected rows of {self.n_features} features, not {columns.T.shape}")
        return columns

    def to_arrays(self) -> Arrays:
        return self._asdict()

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int | None = None) -> Self:
        return cls(take(arrays, "heights", np.float32, n_features, _MISSING + 1))


def in_rows(weights: ArrayLike) -> NDArray[np.float64]:
    """Weights with a mean of 1, so that they can stand in for counts of rows."""
    counts = np.asarray(weights, np.float64)
    return counts / counts.mean()


def _heights(counts: NDArray[np.number]) -> NDArray[np.float64]:
    """The scaled value of each bin, from the number of rows in each."""
    total = max(float(counts.sum()), 1e-9)
    mean = (counts * _LOGS).sum() / total
    spread = max(np.sqrt((counts * (_LOGS - mean) ** 2).sum() / total), _LEAST_SPREAD)
    size = 2 * np.arcsinh((_LOGS - mean) / spread / 2)
    below = (counts.cumsum() - counts / 2 + 0.5) / (total + 1)
    rank = 4.91 * (below**0.14 - (1 - below) ** 0.14)  # Tukey's stand-in for the normal quantile
    return (size + rank) / 2


@kernel(forceinline=True)
def _bin(value: np.float32) -> np.uint32:
    bits = np.float32(value).view(np.int32)
    size: Any = bits & 0x7FFFFFFF
    step = min(max(((size + (1 << _SHIFT - 1)) >> _SHIFT) - _FIRST, 0), _STEPS - 1)
    signed = _STEPS - 1 + (step if bits >= 0 else -step)
    return np.uint32(signed if size < 0x7F800000 else _MISSING)


@kernel
def _bins(values: Floats) -> NDArray[np.int64]:
    bins = np.empty(len(values), np.int64)
    for row in range(len(values)):
        bins[row] = _bin(values[row])
    return bins


@kernel
def _scale(columns: Floats, start: int, stop: int, heights: Floats, out: Floats) -> None:
    for j in range(len(columns)):
        scale_values(columns[j, start:stop], heights[j], out[j, start:stop])


@kernel
def scale_values(values: Floats, heights: Floats, out: Floats) -> None:
    bins = out.view(np.uint32)  # two passes, because the first one vectorises
    for row in range(len(values)):
        bins[row] = _bin(values[row])
    for row in range(len(values)):
        out[row] = heights[bins[row]]
