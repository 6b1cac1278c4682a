"""Running a learner under a drift detector, and scoring the alarms against known drift points."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from flowvane.drift._base import DriftDetector

#: Rows learnt between looks at the detector. Those past a drift are learnt again by the new model.
_STRIDE = 2000


class DriftScore(NamedTuple):
    true_alarms: int
    false_alarms: int
    missed: int
    #: The mean over the true points, in rows. A missed point counts as the whole interval.
    delay: float


class Prequential(Protocol):
    def test_then_train(self, X: Any, y: Any) -> NDArray[Any]: ...


def score_detections(
    detections: Iterable[int], points: Iterable[int], acceptance: int = 250
) -> DriftScore:
    """The first detection within `acceptance` rows from a true point is true; all others are false.

    >>> score_detections([1040, 1100, 1900], points=[1000, 2000])
    DriftScore(true_alarms=1, false_alarms=2, missed=1, delay=145.0)
    """
    alarms, waiting, delays = sorted(map(int, detections)), sorted(map(int, points)), []
    for alarm in alarms:
        point = next((point for point in waiting if 0 <= alarm - point <= acceptance), None)
        if point is not None:
            waiting.remove(point)
            delays.append(alarm - point)
    delay = (sum(delays) + acceptance * len(waiting)) / max(len(delays) + len(waiting), 1)
    return DriftScore(len(delays), len(alarms) - len(delays), len(waiting), delay)


def restart_on_drift(
    new_model: Callable[[], Prequential], detector: DriftDetector, X: NDArray[Any], y: NDArray[Any]
) -> tuple[NDArray[Any], list[int]]:
    """Predict each row and then learn it, and start a new model whenever its errors drift.

    Gives the predictions, and the zero-based rows at which drift was detected.
    """
    model, predictions, drifts = new_model(), np.empty_like(y), []
    start = 0
    while start < len(y):
        rows = slice(start, start + _STRIDE)
        predictions[rows] = model.test_then_train(X[rows], y[rows])
        found = detector.update_many(predictions[rows] != y[rows])
        if len(found):
            drifts.append(start + int(found[0]))
            model, start = new_model(), drifts[-1] + 1
            detector.reset()
        else:
            start += _STRIDE
    return predictions, drifts
