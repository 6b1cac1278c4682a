"""The model of normal: fuzzy c-means centres as the pattern units of a probabilistic network."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flowvane.algorithms.blocks import BLOCK, Floats, new_block, run
from flowvane.algorithms.clustering import fuzzy_c_means
from flowvane.algorithms.density import block_log_density
from flowvane.algorithms.distances import squared_distances
from flowvane.detector.arrays import Arrays, require, take
from flowvane.detector.scaling import Scaling, in_rows, scale_values
from flowvane.jit import kernel

_ROUNDS = 15
#: No unit is narrower than this, in scaled units, however alike its rows are.
LEAST_WIDTH = 0.17
#: A unit's variance is drawn towards that of all units, as if by this many more rows.
_PRIOR_ROWS = 5
#: Past this many widths a gap counts in proportion, no longer squared. Odd normal rows are mostly
#: far off in one feature, and attacks somewhat off in many.
_REACH = np.float32(4)


@dataclass(frozen=True)
class NormalModel:
    """What ordinary rows look like. Rows are float32, best in column-major order.

    Each unit has its own width in each feature, so a value may be free in one kind of traffic
    and all but fixed in another.

    >>> model = NormalModel.fit([[100, 1], [120, 1], [90, 1], [4096, 2]])
    >>> ordinary, odd = model.novelty([[110, 1], [110, 40]])
    >>> bool(odd > 10 * ordinary)
    True
    >>> model.usual([[4200, 2]]).round().tolist()
    [[4096.0, 2.0]]
    """

    scaling: Scaling
    #: In scaled units, as are the widths.
    centres: Floats
    widths: Floats
    #: The share of the rows that each centre stands for.
    masses: Floats

    @classmethod
    def fit(
        cls,
        X: ArrayLike,
        seed: int = 0,
        weights: ArrayLike | None = None,
        n_centres: int = 64,
        scaling: Scaling | None = None,
        least_width: float = LEAST_WIDTH,
    ) -> Self:
        """Learn from one row or more. The same rows, in the same order, give the same model."""
        scaling = scaling or Scaling.fit(X, weights)
        scaled, rng = scaling.apply(X), np.random.default_rng(seed)
        centres, masses, _ = fuzzy_c_means(
            scaled, n_centres, rng, max_iter=_ROUNDS, weights=weights
        )
        counts = np.ones(len(scaled)) if weights is None else in_rows(weights)
        widths = _widths(scaled, counts, centres, least_width)
        return cls(scaling, centres, widths, (masses / masses.sum()).astype(np.float32))

    def novelty(self, X: ArrayLike) -> Floats:
        """Minus the log of the units' summed activation, which is 0 at the least."""
        columns = self.scaling.checked_columns(X)
        out = np.empty(columns.shape[1], np.float32)
        units = self.centres, 1 / self.widths, np.log(self.masses)
        run(_log_density, columns, self.scaling.heights, *units, out)
        return np.negative(out, out=out)

    def usual(self, X: ArrayLike) -> Floats:
        """The nearest centre to each row, in the features' own units."""
        return self.scaling.undo(self.centres[_nearest(self.scaling.apply(X), self.centres)])

    def deviations(self, X: ArrayLike) -> Floats:
        """How many widths each value lies above (+) or below (-) the usual one."""
        scaled = self.scaling.apply(X)
        unit = _nearest(scaled, self.centres)
        gaps = (scaled - self.centres[unit]) / self.widths[unit]
        return np.where(np.isfinite(X), gaps, np.float32(0))

    def to_arrays(self) -> Arrays:
        units = {"centres": self.centres, "widths": self.widths, "masses": self.masses}
        return {**self.scaling.to_arrays(), **units}

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int | None = None) -> Self:
        scaling = Scaling.from_arrays(arrays, n_features)
        centres = take(arrays, "centres", np.float32, None, scaling.n_features)
        widths = take(arrays, "widths", np.float32, *centres.shape)
        masses = take(arrays, "masses", np.float32, len(centres))
        require(len(masses) and (masses > 0).all(), "a centre has no mass")
        require((widths > 0).all(), "a centre has no width")
        return cls(scaling, centres, widths, masses)


def _nearest(scaled: Floats, centres: Floats) -> NDArray[np.intp]:
    return squared_distances(scaled, centres).argmin(axis=1)


def _widths(scaled: Floats, counts: NDArray[np.float64], centres: Floats, least: float) -> Floats:
    unit = _nearest(scaled, centres)
    squares = (scaled - centres[unit]).T ** 2 * counts
    sums = np.column_stack([np.bincount(unit, column, len(centres)) for column in squares])
    sizes = np.bincount(unit, counts, len(centres))[:, None]
    variances = (sums + _PRIOR_ROWS * squares.mean(axis=1)) / (sizes + _PRIOR_ROWS)
    return np.sqrt(variances + least**2).astype(np.float32)


@kernel
def _log_density(
    columns: Floats,
    start: int,
    stop: int,
    heights: Floats,
    centres: Floats,
    gains: Floats,
    log_masses: Floats,
    out: Floats,
) -> None:
    block = new_block(len(columns))
    for first in range(start, stop, BLOCK):
        last = min(first + BLOCK, stop)
        for j in range(len(columns)):
            scale_values(columns[j, first:last], heights[j], block[j])
        block_log_density(block, centres, gains, log_masses, _REACH, out[first:last])
