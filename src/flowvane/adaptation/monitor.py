"""Noticing drift: HDDM on the share of novel rows, and on the errors among random answers."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowvane.adaptation.anchor import Anchor
from flowvane.algorithms.blocks import Floats
from flowvane.drift import HDDMA

#: Ten times stricter than HDDM's default, since a stream is tested after every row.
_CONFIDENCE = 1e-4
_REMEMBERED = 2000
#: The last rows before an alarm stand for the new traffic.
_NEW_ROWS = 100
_FEATURES_SHOWN = 3


class Move(NamedTuple):
    """A feature's position, and its middle value before and after a drift."""

    feature: int
    before: float
    after: float


class Alarm(NamedTuple):
    """A drift that the monitor declared in a stream of rows."""

    #: The row of the stream at which it was declared, from 0.
    row: int
    #: `novelty` or `errors`.
    signal: str
    moved: list[Move]


class RiseDetector:
    """HDDM on one signal. With a `chunk`, that many further values must confirm each rise."""

    def __init__(self, chunk: int = 0) -> None:
        self._hddm, self._chunk = HDDMA(_CONFIDENCE), chunk
        self._past: deque[bool] = deque(maxlen=_REMEMBERED)
        self._before, self._awaited = 0.0, 0

    def update(self, values: NDArray[np.bool_]) -> list[int]:
        """The positions at which a drift is declared."""
        rises = self._hddm.update_many(values).tolist()
        if not self._chunk:
            return rises
        return [
            at for at, value in enumerate(values.tolist()) if self._confirms(value, at in rises)
        ]

    def _confirms(self, value: bool, rises: bool) -> bool:
        self._past.append(value)
        if self._awaited:
            self._awaited -= 1
            return not self._awaited and self._stayed_up()
        if rises:
            self._before, self._awaited = float(np.mean(self._past)), self._chunk
        return False

    def _stayed_up(self) -> bool:
        """Whether the mean is still above its old level, by Hoeffding's bound at 95%."""
        since = np.mean(list(self._past)[-self._chunk :])
        return bool(since - self._before > np.sqrt(np.log(20) / (2 * self._chunk)))


class Monitor:
    def __init__(self, anchor: Anchor, confirm: bool = False) -> None:
        self._anchor = anchor
        self._novelty, self._errors = (
            RiseDetector(250 if confirm else 0),
            RiseDetector(50 if confirm else 0),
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

    def _moved(self) -> list[Move]:
        split = max(len(self._recent) - _NEW_ROWS, len(self._recent) // 2)
        before, after = self._recent[:split], self._recent[split:]
        if (novel := self._anchor.finds_novel(after)).any():
            after = after[novel]
        scaling = self._anchor.model.scaling
        # Sorting puts missing values last, and keeps each middle value one that really occurred.
        middles = np.array([np.sort(rows, axis=0)[len(rows) // 2] for rows in (before, after)])
        shifts = np.abs(np.diff(scaling.apply(middles), axis=0))[0]
        largest = np.argsort(-shifts, kind="stable")[:_FEATURES_SHOWN].tolist()
        return [Move(at, *middles[:, at].tolist()) for at in largest if shifts[at]]
