"""Which rows are like those that an analyst has answered about."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.neighbours import weighted_differences
from flowvane.jit import frozen, kernel

#: For some answered rows, how far from each another row may be and still be like it.
Reaches = Callable[[Floats], NDArray[np.floating]]

_NEIGHBOURS = 3
#: ReliefF decides at most this share of the weights, and half of that with so many answers of
#: the rarer sort. The rest is even, so that no feature stops counting.
_MOST_LEARNT, _HALF_TRUSTED_AT = 0.6, 2


class Likeness(NamedTuple):
    """Answered rows, in units that make their features comparable. NaN is a value not known.

    >>> rows = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)
    >>> likeness = Likeness.fit(rows, np.array([False, False, True, True]), relieff=True)
    >>> likeness.weights.round(1).tolist() == np.float32([1.3, 0.7]).tolist()
    True
    >>> others = np.array([[0.9, 0.2], [0.1, 0.9], [5, 5]])
    >>> likeness.verdicts(others, lambda answered: np.ones(len(answered))).tolist()
    [1, -1, 0]
    """

    attacks: Floats
    benign: Floats
    #: How much a difference in each feature counts. Their mean is 1.
    weights: Floats

    @classmethod
    def fit(cls, rows: Floats, is_attack: NDArray[np.bool_], relieff: bool = False) -> Self:
        """ReliefF gives more weight to the features that have told attacks from the rest.

        It is off by default, because even weights have found as many look-alikes on traffic.
        """
        weights = np.ones(rows.shape[1])
        if relieff and (rarer := min(is_attack.sum(), (~is_attack).sum())):
            merits = _relieff(rows, is_attack).clip(0)
            if merits.any():
                learnt = _MOST_LEARNT * rarer / (rarer + _HALF_TRUSTED_AT)
                weights = 1 - learnt + learnt * merits / merits.mean()
        return cls(rows[is_attack], rows[~is_attack], weights.astype(np.float32))

    def verdicts(self, X: NDArray[np.floating], reaches: Reaches) -> NDArray[np.int8]:
        """1 where the nearest answer is an attack, -1 where it is benign, 0 with none in reach.

        Distances are counted in each answered row's own reach.
        """
        X = frozen(X, np.float32)
        to_attack, to_benign = (
            _least_distances(
                X, frozen(rows), frozen(self.weights), frozen(reaches(rows), np.float32)
            )
            for rows in (self.attacks, self.benign)
        )
        nearer = np.where(to_attack <= to_benign, 1, -1).astype(np.int8)
        return nearer * (np.minimum(to_attack, to_benign) <= 1)


def may_be_alike(X: Floats, answered: Floats, reach: float) -> NDArray[np.bool_]:
    """Whether each row is in reach of an answered one under any weights that could be learnt."""
    least = np.full(X.shape[1], 1 - _MOST_LEARNT, np.float32)
    reaches = np.full(len(answered), reach, np.float32)
    return _least_distances(*map(frozen, (X, answered, least, reaches))) <= 1


def _relieff(rows: Floats, is_attack: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Each of the two classes has half the say, however few its rows."""
    codes = is_attack.astype(np.intp)
    shares = 0.5 / np.bincount(codes)[codes]
    numeric, signs = np.zeros(rows.shape[1], bool), np.array([[-1.0, 1], [1, -1]])
    known = np.nan_to_num(rows).astype(np.float64)
    span = max(float(np.ptp(known)), 1)
    return weighted_differences(
        (known - known.min()) / span, codes, numeric, shares, signs, _NEIGHBOURS
    )


@kernel
def _least_distances(X: Floats, rows: Floats, weights: Floats, reaches: Floats) -> Floats:
    least = np.full(len(X), np.inf, np.float32)
    for row in range(len(X)):
        for other in range(len(rows)):
            total = np.float32(0)
            for j in range(len(weights)):
                gap = abs(X[row, j] - rows[other, j])
                if gap > 0:
                    total += weights[j] * gap
            least[row] = min(least[row], total / reaches[other])
    return least
