"""A probabilistic neural network over upper tails, for rows of small whole numbers.

An ordinary network asks how dense the training rows are around a row, so a value that is unusually
low is as novel as one that is unusually high. Here each pattern unit gives the chance that one of
its rows is at least as high as the row in every column. Raising a value never lowers a surprise.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.clustering import fuzzy_c_means, memberships
from flowvane.jit import frozen, kernel

Levels = NDArray[np.uint8]
Ints = NDArray[np.int64]
Weights = NDArray[np.float64]

_FUZZIFIER, _ROUNDS = 1.2, 15
#: A unit's tails are drawn towards those of all rows, and those towards a prior, by so many rows.
_PRIOR_ROWS = 3
#: In that prior, the tail falls by this many nats from the lowest level to the highest.
_PRIOR_FALL = 5


class Units(NamedTuple):
    """Several networks over the same units, which differ in how much each training row weighs.

    >>> rows = np.array([[0, 0], [3, 0], [0, 3]], np.uint8)
    >>> units, shares = Units.fit(rows, np.array([[50.0, 20, 20]]), n_levels=4, n_units=3)
    >>> masses, first = shares.sum(axis=1, keepdims=True) / 90, np.zeros(3, np.int64)
    >>> both = np.array([[0, 0], [3, 0], [3, 3]], np.uint8)
    >>> units.surprise(both, masses, first, first).round().tolist()
    [0.0, 2.0, 4.0]
    """

    #: The log of the share of rows at a level or above, by network, column, level and unit.
    log_tails: Floats

    @classmethod
    def fit(cls, X: Levels, weights: Weights, n_levels: int, n_units: int) -> tuple[Self, Weights]:
        """Units at the rows' fuzzy c-means centres, with a network for each row of `weights`.

        Also gives the weight of each row in each unit, by network, row and unit.
        """
        belonging = np.ones((len(X), 1))
        if n_units > 1:
            rng, weight = np.random.default_rng(0), weights.mean(axis=0)
            found = fuzzy_c_means(X, n_units, rng, m=_FUZZIFIER, max_iter=_ROUNDS, weights=weight)
            belonging = memberships(X, found.centres, _FUZZIFIER)
        shares = weights[:, :, None] * belonging
        reached = X[:, :, None] >= np.arange(n_levels)
        above = np.einsum("rcl,nru->nclu", reached.astype(np.float64), shares, optimize=True)
        prior = np.exp(-np.linspace(0, _PRIOR_FALL, n_levels))[:, None]
        overall = _smoothed(above.sum(axis=3, keepdims=True), prior)
        tails = _smoothed(above, overall) if n_units > 1 else overall
        return cls(np.log(tails).astype(np.float32)), shares

    def surprise(
        self, X: Levels, masses: NDArray[np.floating], networks: Ints, groups: Ints
    ) -> Floats:
        """Minus the log of the units' summed activation. `masses` go by network, group and unit."""
        log_masses = frozen(np.log(masses), np.float32)
        return _surprise(
            frozen(X.T), frozen(self.log_tails), log_masses, frozen(networks), frozen(groups)
        )


def _smoothed(above: Weights, prior: Weights) -> Weights:
    return (above + _PRIOR_ROWS * prior) / (above[:, :, :1] + _PRIOR_ROWS)


@kernel
def _surprise(
    columns: Levels, log_tails: Floats, log_masses: Floats, networks: Ints, groups: Ints
) -> Floats:
    out = np.empty(len(groups), np.float32)
    sums = np.empty(log_masses.shape[2], np.float32)
    for row in range(len(groups)):
        for unit in range(len(sums)):
            sums[unit] = log_masses[networks[row], groups[row], unit]
        for j in range(len(columns)):
            level = columns[j, row]
            if level:
                for unit in range(len(sums)):
                    sums[unit] += log_tails[networks[row], j, level, unit]
        peak, total = sums.max(), np.float32(0)
        for unit in range(len(sums)):
            total += np.exp(sums[unit] - peak)
        out[row] = max(-peak - np.log(total), 0)
    return out
