"""Adapting a trained model from a few answers: what to keep, when to update, what to adopt."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowvane.adaptation.anchor import Absorber, Anchor
from flowvane.adaptation.correction import NEAR, Correction, margins
from flowvane.adaptation.policies import Policy
from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.distances import squared_distances
from flowvane.detector.memory import Answers
from flowvane.detector.methods.base import Classes, Predictions
from flowvane.detector.methods.hybrid import Hybrid
from flowvane.detector.model import Model
from flowvane.detector.normal import NormalModel

_REMEMBERED_ROWS, _MOST_ANSWERS = 3000, 12_000
_HELD_BACK_SHARE, _MOST_HELD_BACK = 0.05, 500
#: A surprise is an answer that the model got wrong or nearly wrong. An update needs one of them,
#: and one more for each time this many answers are held.
_ANSWERS_PER_SURPRISE = 1500
#: An update may add this much to the summed error rates, which is about their noise.
_TOLERANCE = 0.015


def anchor_of(model: Model) -> Anchor:
    method, memory = model.method, model.memory
    normal = method.normal if isinstance(method, Hybrid) else NormalModel.fit(memory.normal)
    return Anchor.calibrated(normal, memory.held_back)


class Corrected(NamedTuple):
    """A model and what has been learnt on top of it."""

    model: Model
    correction: Correction | None = None

    def margins(self, X: Floats) -> NDArray[np.float64]:
        original = margins(self.model, X)
        return self.correction.apply(X, original) if self.correction else original


class Adaptive(Policy):
    def __init__(self, model: Model, anchor: Anchor, rng: np.random.Generator) -> None:
        self.threshold, self.current = model.threshold, Corrected(model)
        self._anchor, self._absorber = anchor, Absorber(anchor)
        self._seed = int(rng.integers(2**31))

        memory, order = model.memory, rng.permutation(len(model.memory.rows))
        rows, classes = memory.rows[order], memory.classes[order]
        spare = (classes > 0) & (np.arange(len(rows)) % 4 == 3)
        self._remembered = rows[~spare][:_REMEMBERED_ROWS], classes[~spare][:_REMEMBERED_ROWS]
        self._old_normal, self._old_attacks = memory.held_back[:1000], rows[spare]
        self._answers = Answers(rows.shape[1], _MOST_ANSWERS)
        self._held_back = Answers(rows.shape[1], _MOST_HELD_BACK)
        self._heard = self._held = self._surprises = 0
        self._original = self.current

    def judge(self, X: Floats) -> Predictions:
        above = self.current.margins(X)
        classes, flagged = np.zeros(len(X), np.int64), above > 0
        if flagged.any():
            classes[flagged] = self._attack_classes(X[flagged])
        return Predictions(above + self.threshold, classes)

    def learn(self, X: Floats, y: Classes, at_random: NDArray[np.bool_]) -> None:
        surprising = self.current.margins(X) * np.where(y > 0, 1, -1) < NEAR
        held = self._holds_back(at_random)
        self._held_back.add(X[held], y[held], np.zeros(held.sum(), bool))
        self._answers.add(X[~held], y[~held], surprising[~held])
        self._absorber.confirm(X[~held & (y == 0)])
        self._surprises += int(surprising[~held].sum())
        if self._surprises > len(self._answers) // _ANSWERS_PER_SURPRISE:
            self._update()

    def absorb(self, passed: Floats) -> None:
        model = self.current.model
        self._absorber.offer(passed)
        if (normal := self._absorber.grown()) and isinstance(model.method, Hybrid):
            grown = replace(model, method=replace(model.method, normal=normal))
            self._adopts(self.current._replace(model=grown))

    def _holds_back(self, at_random: NDArray[np.bool_]) -> NDArray[np.bool_]:
        due = int((self._heard + len(at_random)) * _HELD_BACK_SHARE) - self._held
        held = at_random & (at_random.cumsum() <= due)
        self._heard, self._held = self._heard + len(held), self._held + int(held.sum())
        return held

    def _update(self) -> None:
        model, answers = self.current.model, self._answers
        correction = Correction.fit(model, self._anchor, *self._remembered, answers, self._seed)
        if not self._adopts(Corrected(model, correction)):
            answers.forget_surprises(self._surprises)  # They would spoil every later update.
        self._surprises = 0

    def _adopts(self, update: Corrected) -> bool:
        """Take an update unless it is worse than the model in use, or than the original."""
        bar = min(self._error(self.current), self._error(self._original))
        adopted = self._error(update) <= bar + _TOLERANCE
        if adopted:
            self.current = update
        return adopted

    def _error(self, candidate: Corrected) -> float:
        """The error rates on old normal rows, old attacks and held-back answers, added up."""
        sets = (
            (self._old_normal, False),
            (self._old_attacks, True),
            (self._held_back.rows, self._held_back.classes > 0),
        )
        # Dividing by at least 200 keeps a tiny set from outweighing the others.
        return sum(
            float(((candidate.margins(X) > 0) != attack).sum()) / max(len(X), 200)
            for X, attack in sets
            if len(X)
        )

    def _attack_classes(self, X: Floats) -> Classes:
        """Name each attack as the model does, or if it saw none, as the nearest answer does."""
        model, attacks = self.current.model, np.flatnonzero(self._answers.classes)
        classes = model.judge(X).classes
        if (taught := classes == 0).any():
            classes[taught] = model.task.unknown
            if len(attacks):
                known, rows = map(
                    self._anchor.model.scaling.apply, (self._answers.rows[attacks], X[taught])
                )
                nearest = squared_distances(known, rows).argmin(axis=0)
                classes[taught] = self._answers.classes[attacks[nearest]]
        return classes
