"""Inputs for a network: numbers between 0 and 1, and one column for each nominal value."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.learner import Matrix

#: How far a later value may lie outside the fitted range, in lengths of that range.
_REACH = 10


class UnitScaling(NamedTuple):
    """A signed log1p for heavy tails, then the fitted range mapped onto [0, 1]. Missing is 0.

    >>> rows = np.array([[0.0, 1], [9, 0], [99, 1]])
    >>> UnitScaling.fit(rows, cardinalities=[0, 2]).apply(rows).round(2).tolist()
    [[0.0, 0.0, 1.0], [0.5, 1.0, 0.0], [1.0, 0.0, 1.0]]
    """

    #: For each column, its number of codes, or 0 if it is numeric.
    cardinalities: NDArray[np.int64]
    lows: Matrix
    spans: Matrix

    @classmethod
    def fit(cls, rows: Matrix, cardinalities: Sequence[int] | None = None) -> Self:
        sizes = np.array(cardinalities or [0] * rows.shape[1], np.int64)
        lows, highs = (signed_log(ends[sizes == 0]) for ends in extremes(rows))
        return cls(sizes, lows, np.where(highs > lows, highs - lows, 1))

    @property
    def width(self) -> int:
        return int(np.maximum(self.cardinalities, 1).sum())

    def apply(self, rows: Matrix) -> Matrix:
        sizes = self.cardinalities
        numbers = (signed_log(rows[:, sizes == 0]) - self.lows) / self.spans
        numbers[np.isnan(numbers)] = 0
        flags = [rows[:, [j]] == np.arange(sizes[j]) for j in np.flatnonzero(sizes)]
        return np.hstack([numbers.clip(-_REACH, _REACH), *flags])


def signed_log(values: Matrix) -> Matrix:
    return np.copysign(np.log1p(np.abs(values), dtype=np.float64), values)


def extremes(rows: Matrix) -> tuple[Matrix, Matrix]:
    """Each column's least and greatest value, ignoring missing ones; 0 if there are no others."""
    return np.nan_to_num(np.fmin.reduce(rows)), np.nan_to_num(np.fmax.reduce(rows))
