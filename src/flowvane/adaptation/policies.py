"""Policies for using answers: ignore them, pass them to a learner, or train again."""

import copy
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.blocks import Floats
from flowvane.detector.memory import Answers
from flowvane.detector.methods.base import Classes, Method, Predictions
from flowvane.detector.methods.learners import LearnerMethod
from flowvane.detector.model import Model
from flowvane.detector.tail import threshold

_SMALLEST_LESSON = 16
_CALIBRATION_ROWS = 1000


class Policy(ABC):
    """What a replay drives: it judges rows, and decides what to do with an analyst's answers."""

    #: The score at which a prediction is most in doubt.
    threshold = 0.0

    @abstractmethod
    def judge(self, X: Floats) -> Predictions: ...

    def learn(self, X: Floats, y: Classes, at_random: NDArray[np.bool_]) -> None:  # noqa: B027
        """Take in answers, and which of them were to questions drawn at random."""

    def absorb(self, passed: Floats) -> None:  # noqa: B027
        """Take in rows that were not flagged, at a time without drift."""


class Frozen(Policy):
    """Judges with a model, and ignores every answer."""

    def __init__(self, model: Model) -> None:
        self.model, self.threshold = model, model.threshold

    def judge(self, X: Floats) -> Predictions:
        return self.model.judge(X)

    def _adopt(self, method: Method, normal: Floats) -> None:
        """Use this method from now on, with a threshold set on these normal rows."""
        scores = method.scores(np.asfortranarray(normal))
        self.threshold = threshold(scores, self.model.recipe.false_alarm_rate)
        self.model = replace(self.model, method=method, threshold=self.threshold)


class Rehearsing(Frozen):
    """Passes answers to a copy of the method's learner, then sets the threshold again."""

    def __init__(self, model: Model, method: LearnerMethod[Any], rng: np.random.Generator) -> None:
        self._method, self._rng = copy.deepcopy(method), rng
        self._normal = model.memory.held_back[:_CALIBRATION_ROWS]
        super().__init__(replace(model, method=self._method))

    def learn(self, X: Floats, y: Classes, at_random: NDArray[np.bool_]) -> None:
        # A network that is taught one odd row at a time forgets the rest, so it rehearses a few.
        memory = self.model.memory
        old = self._rng.integers(len(memory.rows), size=max(_SMALLEST_LESSON - len(y), 0))
        rows = np.asfortranarray(np.r_[X, memory.rows[old]])
        self._method.learn(rows, np.r_[y, memory.classes[old]])
        self._normal = np.r_[self._normal, X[at_random & (y == 0)]][-_CALIBRATION_ROWS:]
        self._adopt(self._method, self._normal)


class Retrained(Frozen):
    """Trains the method afresh every `period` rows, on the remembered rows and the answers."""

    def __init__(self, model: Model, period: int) -> None:
        super().__init__(model)
        self._answers = Answers(model.task.n_features, 20_000)
        self._period, self._since = period, 0

    def judge(self, X: Floats) -> Predictions:
        if self._since >= self._period and len(self._answers):
            self._retrain()
        self._since += len(X)
        return super().judge(X)

    def learn(self, X: Floats, y: Classes, at_random: NDArray[np.bool_]) -> None:
        self._answers.add(X, y, np.zeros(len(y), bool))

    def _retrain(self) -> None:
        model, memory = self.model, self.model.memory
        X = np.asfortranarray(np.r_[memory.rows, self._answers.rows])
        method = model.method.fit(X, np.r_[memory.classes, self._answers.classes], model.task)
        self._adopt(method, memory.held_back)
        self._since = 0
