"""HDDM_W: drift as a change between exponentially weighted averages."""

import math

import numpy as np
from numpy.typing import NDArray

from flowvane.drift._base import DRIFT, WARNING, DriftDetector
from flowvane.jit import kernel

# An average is a mean and a sum of squared weights, which is 0 while it is empty. The state is the
# average of everything, then for rises and for falls: the cut's bound and the averages either side.
_SIDES, _SIZE = 2, 12
_BOUND, _BEFORE, _AFTER, _SIDE_SIZE = 0, 1, 3, 5


class HDDMW(DriftDetector):
    """The Hoeffding drift detector on weighted averages, which follows recent values.

    It cuts the stream where the weighted mean, plus its McDiarmid bound, was lowest. With means
    `E` and sums of squared weights `D` before (X) and after (Y) the cut, it signals when

        E_Y - E_X > sqrt((D_X + D_Y) * ln(1 / confidence) / 2).

    At the defaults that threshold never falls below 0.42, so `HDDMA` finds small changes sooner.

    Frías-Blanco et al., "Online and non-parametric drift detection methods based on Hoeffding's
    bounds", IEEE TKDE 27(3), 2015.

    Parameters
    ----------
    drift_confidence : float, default=0.001
        The chance of a false drift that each test accepts.
    warning_confidence : float, default=0.005
        The same, for a warning.
    two_sided : bool, default=False
        Whether a fall in the mean is a drift too.
    weight : float, default=0.05
        The share of the newest value in each average (lambda).

    Examples
    --------
    >>> HDDMW().update_many([0] * 1000 + [1] * 100)
    array([1010])
    """

    def __init__(
        self,
        drift_confidence: float = 0.001,
        warning_confidence: float = 0.005,
        two_sided: bool = False,
        weight: float = 0.05,
    ) -> None:
        if not 0 < weight < 1:
            raise ValueError("weight must lie between 0 and 1")
        super().__init__(drift_confidence, warning_confidence, two_sided, _SIZE)
        self.weight = weight

    def _watch(self, values: NDArray[np.float64], state: NDArray[np.float64]) -> NDArray[np.int8]:
        confidences = self.drift_confidence, self.warning_confidence
        return _watch(values, state, *confidences, self.two_sided, self.weight)


@kernel
def _watch(
    values: NDArray[np.float64],
    state: NDArray[np.float64],
    drift_confidence: float,
    warning_confidence: float,
    two_sided: bool,
    weight: float,
) -> NDArray[np.int8]:
    drift_term = math.log(1 / drift_confidence) / 2
    warning_term = math.log(1 / warning_confidence) / 2
    levels = np.zeros(len(values), np.int8)
    mean, squares = state[0], state[1]
    for at, value in enumerate(values):
        first = squares == 0
        mean, squares = _blend(mean, squares, value, weight)
        margin = math.sqrt(squares * drift_term)
        for side in range(1 + two_sided):
            sign = -1.0 if side else 1.0  # a fall is a rise of the negated values
            start = _SIDES + _SIDE_SIZE * side
            bound, before, after = start + _BOUND, start + _BEFORE, start + _AFTER
            if first or sign * mean + margin < state[bound]:
                state[bound] = sign * mean + margin
                state[before], state[before + 1], state[after + 1] = mean, squares, 0.0
                continue
            state[after], state[after + 1] = _blend(state[after], state[after + 1], value, weight)
            rise = max(sign * (state[after] - state[before]), 0.0)
            spread = state[before + 1] + state[after + 1]
            if rise * rise > spread * warning_term:
                levels[at] = max(
                    levels[at], DRIFT if rise * rise > spread * drift_term else WARNING
                )
        if levels[at] == DRIFT:
            squares = 0.0
    state[0], state[1] = mean, squares
    return levels


@kernel
def _blend(mean: float, squares: float, value: float, weight: float) -> tuple[float, float]:
    """An average after one more value."""
    if squares == 0:  # river's start, one step before MOA's, so that drift times equal river's
        mean, squares = value, 1.0
    return weight * value + (1 - weight) * mean, weight**2 + (1 - weight) ** 2 * squares
