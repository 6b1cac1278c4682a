"""Drift in a stream of rows: in the share that are novel, and in the errors among answers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowvane.adaptation.anchor import Anchor
from flowvane.adaptation.monitor import Monitor
from flowvane.algorithms.blocks import Floats

_REMEMBERED = 2000
#: The last rows before an alarm stand for the new traffic.
_NEW_ROWS = 100
_FEATURES_SHOWN = 3


class Shift(NamedTuple):
    """A feature's position, and its middle value before and after a drift."""

    feature: int
    before: float
    after: float


class Alarm(NamedTuple):
    """A rise that a monitor declared in a stream of rows."""

    #: The row of the stream at which it was declared, from 0.
    row: int
    #: `novelty` or `errors`.
    signal: str
    moved: list[Shift]


class RowAlarms:
    """Feeds a monitor for each signal, and says which features moved."""

    def __init__(self, anchor: Anchor, confirm: bool = False) -> None:
        self._anchor = anchor
        self._novelty, self._errors = (
            Monitor(250 if confirm else 0),
            Monitor(50 if confirm else 0),
        )
        self._recent = np.empty((0, anchor.model.scaling.n_features), np.float32)
        self._seen = 0

    def watch(self, X: Floats) -> list[Alarm]:
        """Take in the next rows of the stream."""
        first, self._seen = self._seen, self._seen + len(X)
        self._recent = np.r_[self._recent[-_REMEMBERED:], X]
        alarms = self._novelty.update(self._anchor.finds_novel(X))
        return [Alarm(first + at, "novelty", self._moved()) for at in alarms]

    def hear(self, wrong: NDArray[np.bool_]) -> list[Alarm]:
        """Take in whether the predictions were wrong, on rows that were asked about at random."""
        alarms = self._errors.update(wrong)
        return [Alarm(self._seen - 1, "errors", self._moved())] if alarms else []

    def _moved(self) -> list[Shift]:
        split = max(len(self._recent) - _NEW_ROWS, len(self._recent) // 2)
        before, after = self._recent[:split], self._recent[split:]
        if (novel := self._anchor.finds_novel(after)).any():
            after = after[novel]
        scaling = self._anchor.model.scaling
        # Sorting puts missing values last, and keeps each middle value one that really occurred.
        middles = np.array([np.sort(rows, axis=0)[len(rows) // 2] for rows in (before, after)])
        shifts = np.abs(np.diff(scaling.apply(middles), axis=0))[0]
        largest = np.argsort(-shifts, kind="stable")[:_FEATURES_SHOWN].tolist()
        return [Shift(at, *middles[:, at].tolist()) for at in largest if shifts[at]]
