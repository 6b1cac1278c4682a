"""The figures by which a detector is judged. Attack is the positive class.

A figure that is undefined, such as the detection rate without attacks, is None.
"""

import math
from dataclasses import astuple, dataclass
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Z = NormalDist().inv_cdf(0.975)

KDD_CATEGORIES = ("normal", "probe", "dos", "u2r", "r2l")
#: The KDD Cup 1999 cost of each prediction (column) for each true category (row).
KDD_COSTS = np.array(
    [[0, 1, 2, 2, 2], [1, 0, 2, 2, 2], [2, 1, 0, 2, 2], [3, 2, 2, 0, 2], [4, 2, 2, 2, 0]]
)


@dataclass(frozen=True)
class Outcomes:
    """The four ways a prediction can turn out.

    >>> Outcomes.count(actual=[1, 1, 0, 0], flagged=[1, 0, 0, 0]).rates()["detection_rate"]
    0.5
    """

    passed: int
    false_alarms: int
    missed: int
    detected: int

    @classmethod
    def count(cls, actual: ArrayLike, flagged: ArrayLike) -> Self:
        cells = confusion_matrix(np.asarray(actual, bool), np.asarray(flagged, bool), 2)
        return cls(*cells.ravel().tolist())

    def rates(self) -> dict[str, float | None]:
        rates = {name: share(*counts) for name, counts in self._proportions().items()}
        errors = self.false_alarms + self.missed
        return rates | {"f1": share(2 * self.detected, 2 * self.detected + errors)}

    def intervals(self) -> dict[str, tuple[float, float] | None]:
        """95% Wilson intervals of `rates`.

        F1 is 2J / (1 + J), where J is the share of detections among detections and errors. So its
        interval follows from that of J.
        """
        intervals = {name: wilson(*counts) for name, counts in self._proportions().items()}
        j = wilson(self.detected, self.detected + self.false_alarms + self.missed)
        return intervals | {"f1": j and (2 * j[0] / (1 + j[0]), 2 * j[1] / (1 + j[1]))}

    def _proportions(self) -> dict[str, tuple[int, int]]:
        passed, false_alarms, missed, detected = astuple(self)
        return {
            "accuracy": (passed + detected, passed + false_alarms + missed + detected),
            "detection_rate": (detected, detected + missed),
            "false_alarm_rate": (false_alarms, false_alarms + passed),
            "miss_rate": (missed, detected + missed),
            "precision": (detected, detected + false_alarms),
        }


class Curves(NamedTuple):
    """The rates at every threshold, from the strictest to the most lenient."""

    false_alarm_rates: NDArray[np.float64]
    detection_rates: NDArray[np.float64]
    precisions: NDArray[np.float64]

    @classmethod
    def trace(cls, actual: ArrayLike, scores: ArrayLike) -> Self:
        """There must be both attacks and normal rows.

        >>> Curves.trace([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).roc_auc
        0.75
        """
        _, ranks = np.unique(-np.asarray(scores, np.float64), return_inverse=True)
        detected = np.bincount(ranks, np.asarray(actual, bool)).cumsum()
        flagged = np.bincount(ranks).cumsum()
        false_alarms = flagged - detected
        return cls(
            np.r_[0, false_alarms / false_alarms[-1]],
            np.r_[0, detected / detected[-1]],
            np.r_[detected[0] / flagged[0], detected / flagged],
        )

    @property
    def roc_auc(self) -> float:
        return float(np.trapezoid(self.detection_rates, self.false_alarm_rates))

    @property
    def pr_auc(self) -> float:
        """Average precision."""
        return float(np.diff(self.detection_rates) @ self.precisions[1:])


def confusion_matrix(actual: ArrayLike, predicted: ArrayLike, n_classes: int) -> NDArray[np.int64]:
    """Counts by actual class (row) and predicted class (column), both coded from 0."""
    cells = np.asarray(actual, np.int64) * n_classes + np.asarray(predicted, np.int64)
    return np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)


def macro_f1(confusion: NDArray[np.int64]) -> float:
    """The mean F1 of the classes that really occur."""
    actual, predicted = confusion.sum(axis=1), confusion.sum(axis=0)
    present = actual > 0
    return float(np.mean(2 * confusion.diagonal()[present] / (actual + predicted)[present]))


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def percent(rate: float | None) -> str:
    """
    >>> percent(0.12345), percent(None)
    ('12.35%', '-')
    """
    return "-" if rate is None else f"{rate:.2%}"


def wilson(part: int, whole: int) -> tuple[float, float] | None:
    """The 95% Wilson score interval of a proportion. It keeps its width at 0% and at 100%.

    >>> [percent(each) for each in wilson(20, 20)]
    ['83.89%', '100.00%']
    """
    if not whole:
        return None
    centre = part + _Z**2 / 2
    spread = _Z * math.sqrt(part * (whole - part) / whole + _Z**2 / 4)
    low, high = ((centre + side * spread) / (whole + _Z**2) for side in (-1, 1))
    return (low if part else 0.0), (high if part < whole else 1.0)
