"""HDDM_A: drift as a change between plain averages."""

import math

import numpy as np
from numpy.typing import NDArray

from flowvane.drift._base import DRIFT, WARNING, DriftDetector
from flowvane.jit import kernel

# The state: the count and sum so far, then a cut (count, mean, bound) for rises and one for falls.
_COUNT, _SUM, _CUTS, _SIZE = 0, 1, 2, 8


class HDDMA(DriftDetector):
    """The Hoeffding drift detector on averages, which suits abrupt change.

    It cuts the stream where the mean so far, plus its Hoeffding bound, was lowest. With `a` values
    of mean `za` before the cut and `n` of mean `z` in all, it signals when

        z - za >= sqrt((n - a) / (2 a n) * ln(2 / confidence)).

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

    Examples
    --------
    >>> HDDMA().update_many([0] * 1000 + [1] * 100)
    array([1003])
    """

    def __init__(
        self,
        drift_confidence: float = 0.001,
        warning_confidence: float = 0.005,
        two_sided: bool = False,
    ) -> None:
        super().__init__(drift_confidence, warning_confidence, two_sided, _SIZE)

    def _watch(self, values: NDArray[np.float64], state: NDArray[np.float64]) -> NDArray[np.int8]:
        return _watch(values, state, self.drift_confidence, self.warning_confidence, self.two_sided)


@kernel
def _watch(
    values: NDArray[np.float64],
    state: NDArray[np.float64],
    drift_confidence: float,
    warning_confidence: float,
    two_sided: bool,
) -> NDArray[np.int8]:
    cut_term = math.log(1 / drift_confidence) / 2
    drift_term = math.log(2 / drift_confidence) / 2
    warning_term = math.log(2 / warning_confidence) / 2
    levels = np.zeros(len(values), np.int8)
    n, total = state[_COUNT], state[_SUM]
    for at, value in enumerate(values):
        n, total = n + 1, total + value
        margin = math.sqrt(cut_term / n)
        for side in range(1 + two_sided):
            cut = _CUTS + 3 * side
            mean = (-total if side else total) / n  # a fall is a rise of the negated values
            if n == 1 or mean + margin <= state[cut + 2]:
                state[cut], state[cut + 1], state[cut + 2] = n, mean, mean + margin
                continue
            # The test, squared and multiplied out to spare a root and a division.
            rise = max(mean - state[cut + 1], 0.0)
            evidence, since = rise * rise * state[cut] * n, n - state[cut]
            if evidence >= since * warning_term:
                levels[at] = max(levels[at], DRIFT if evidence >= since * drift_term else WARNING)
        if levels[at] == DRIFT:
            n = total = 0.0
    state[_COUNT], state[_SUM] = n, total
    return levels
