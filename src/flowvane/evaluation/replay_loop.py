"""The loop of a replay: judge a batch, ask about some of it, and learn what answers have come."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowvane.adaptation.anchor import Anchor
from flowvane.adaptation.policies import Policy
from flowvane.adaptation.questions import Asker, RandomAsker
from flowvane.adaptation.row_alarms import Alarm, RowAlarms
from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.fuzziness import fuzziness
from flowvane.detector.methods.base import Classes, Predictions

#: Rows that are judged before any of them is asked about.
BATCH = 50
#: A drift counts as an open incident for this many rows, during which nothing is absorbed.
_UNSETTLED_ROWS = 2000
#: Scores are surer than they should be on new traffic, so they are divided by this.
_TEMPERATURE = 1.5


class Run(NamedTuple):
    predictions: Predictions
    asked: NDArray[np.bool_]
    drifts: list[Alarm]


class Analyst:
    """Holds the labels, and gives out only those that were asked for, `delay` rows later."""

    def __init__(self, labels: Classes, delay: int) -> None:
        self._labels, self._delay = labels, delay
        self._open: deque[tuple[int, bool]] = deque()

    def ask(self, rows: NDArray[np.intp], at_random: NDArray[np.bool_]) -> None:
        self._open.extend(zip(rows.tolist(), at_random.tolist(), strict=True))

    def answers(self, rows_seen: int) -> tuple[NDArray[np.intp], Classes, NDArray[np.bool_]]:
        """Rows, classes and whether each was drawn at random. An unlabelled row gets no answer."""
        due = np.array(list(self._due(rows_seen)), np.intp).reshape(-1, 2)
        rows, at_random = due[self._labels[due[:, 0]] >= 0].T
        return rows, self._labels[rows], at_random.astype(bool)

    def _due(self, rows_seen: int) -> Iterator[tuple[int, bool]]:
        while self._open and self._open[0][0] + self._delay < rows_seen:
            yield self._open.popleft()


def run(
    X: Floats,
    analyst: Analyst,
    policy: Policy,
    asker: Asker | RandomAsker,
    anchor: Anchor,
    confirm_drift: bool,
) -> Run:
    scores, classes, asked = np.zeros(len(X)), np.zeros(len(X), np.int64), np.zeros(len(X), bool)
    alarms, drifts = RowAlarms(anchor, confirm_drift), []
    for start in range(0, len(X), BATCH):
        batch = slice(start, start + BATCH)
        rows = np.asfortranarray(X[batch])
        scores[batch], classes[batch] = policy.judge(rows)
        drifts += alarms.watch(rows)

        beliefs = (1 + np.tanh((scores[batch] - policy.threshold) / _TEMPERATURE / 2)) / 2
        questions = asker.ask(anchor.model.scaling.apply(rows), fuzziness(beliefs))
        analyst.ask(start + questions.rows, questions.at_random)
        asked[start + questions.rows] = True

        answered, labels, at_random = analyst.answers(start + len(rows))
        if len(answered):
            drifts += alarms.hear(((classes[answered] > 0) != (labels > 0))[at_random])
            policy.learn(X[answered], labels, at_random)
        if not drifts or drifts[-1].row + _UNSETTLED_ROWS < start:
            policy.absorb(rows[(classes[batch] == 0) & ~asked[batch]])
    return Run(Predictions(scores, classes), asked, drifts)
