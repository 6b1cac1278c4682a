"""What the two Hoeffding drift detectors share."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flowvane.jit import kernel

STABLE, WARNING, DRIFT = 0, 1, 2


class DriftDetector(ABC):
    """Watches values in [0, 1], such as a classifier's errors, for a change in their mean.

    It forgets everything after a drift, and starts again with the next value.

    Attributes
    ----------
    state : ndarray
        All that it remembers. Store this array, and assign it to resume.
    """

    def __init__(
        self, drift_confidence: float, warning_confidence: float, two_sided: bool, state_size: int
    ) -> None:
        if not 0 < drift_confidence <= warning_confidence < 1:
            raise ValueError("confidences must satisfy 0 < drift <= warning < 1")
        self.drift_confidence = drift_confidence
        self.warning_confidence = warning_confidence
        self.two_sided = two_sided
        # The last cell holds the latest level; the others are the kernel's.
        self._state = np.zeros(state_size + 1)
        self._single = np.zeros(1)

    @property
    def state(self) -> NDArray[np.float64]:
        return self._state.copy()

    @state.setter
    def state(self, saved: ArrayLike) -> None:
        state = np.array(saved, np.float64)
        if state.shape != self._state.shape or not np.isfinite(state).all():
            raise ValueError(f"this is not the state of an {type(self).__name__}")
        self._state = state

    @property
    def drift_detected(self) -> bool:
        """Whether the latest value completed a drift."""
        return bool(self._state[-1] == DRIFT)

    @property
    def warning_detected(self) -> bool:
        """Whether the latest value left a drift likely, but not yet certain."""
        return bool(self._state[-1] == WARNING)

    def update(self, x: float) -> bool:
        """Take one value, and say whether it completes a drift."""
        if not 0 <= x <= 1:
            raise ValueError(f"a drift detector takes values between 0 and 1, not {x}")
        self._single[0] = x
        self._state[-1] = level = self._watch(self._single, self._state).item()
        return level == DRIFT

    def update_many(self, xs: ArrayLike) -> NDArray[np.intp]:
        """Take values in order, and return the zero-based indices of those that are drifts."""
        return np.flatnonzero(self.levels(xs) == DRIFT)

    def levels(self, xs: ArrayLike) -> NDArray[np.int8]:
        """Take values in order, and return `STABLE`, `WARNING` or `DRIFT` for each."""
        values = np.ascontiguousarray(xs, np.float64)
        if values.ndim != 1 or not _within_unit_range(values):
            raise ValueError("a drift detector takes a sequence of values between 0 and 1")
        levels = self._watch(values, self._state)
        if len(levels):
            self._state[-1] = levels[-1]
        return levels

    def reset(self) -> None:
        self._state[:] = 0

    @abstractmethod
    def _watch(self, values: NDArray[np.float64], state: NDArray[np.float64]) -> NDArray[np.int8]:
        """Advance `state` over the values, and return the level after each."""


@kernel
def _within_unit_range(values: NDArray[np.float64]) -> bool:
    inside = True
    for value in values:
        inside &= (value >= 0) & (value <= 1)
    return inside
