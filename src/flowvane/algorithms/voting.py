"""The arithmetic of `IncrementalEnsemble`: three classifiers that vote, watched by HDDM_A."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from flowvane.algorithms.learner import Codes, Matrix, by_spans
from flowvane.algorithms.naive_bayes import NaiveBayes
from flowvane.algorithms.network import Network
from flowvane.algorithms.unit_scaling import UnitScaling
from flowvane.drift import DRIFT, HDDMA, STABLE

_PERCEPTRON_RATE, _LINEAR_RATE = 0.003, 0.03
_ROUNDS = 3
#: The most chunks that are kept during one long warning.
_MAX_CHUNKS = 10


@dataclass
class VotingLearner:
    scaling: UnitScaling
    perceptron: Network
    bayes: NaiveBayes
    linear: Network
    watcher: HDDMA
    #: What a refit would use: the latest chunk, or all rows since the warning began.
    recent_rows: Matrix
    recent_codes: Codes
    chunk_size: int
    hard: bool
    warned_rows: int = 0
    n_drifts: int = 0

    @classmethod
    def start(
        cls,
        scaling: UnitScaling,
        seed: int,
        hidden_units: int = 100,
        chunk_size: int = 1000,
        hard: bool = False,
    ) -> Self:
        members = _new_members([scaling.width, hidden_units, 1], seed)
        nothing = np.empty((0, len(scaling.cardinalities))), np.empty(0, np.intp)
        return cls(scaling, *members, HDDMA(), *nothing, chunk_size, hard)

    def widen(self, n_classes: int) -> None:
        for member in self.members:
            member.widen(n_classes)

    @property
    def members(self) -> tuple[Network, NaiveBayes, Network]:
        return self.perceptron, self.bayes, self.linear

    def learn(self, rows: Matrix, codes: Codes) -> None:
        for start in range(0, len(rows), self.chunk_size):
            chunk = slice(start, start + self.chunk_size)
            self._learn_chunk(rows[chunk], codes[chunk])

    def probabilities(self, rows: Matrix) -> Matrix:
        return by_spans(lambda span: self._vote(self.scaling.apply(span)), rows)

    def _vote(self, inputs: Matrix) -> Matrix:
        opinions = np.array([member.probabilities(inputs) for member in self.members])
        mean = opinions.mean(axis=0)
        if not self.hard:
            return mean
        # The mean opinion counts as half a vote: enough to break a tie, and no more.
        votes = np.eye(mean.shape[1])[opinions.argmax(axis=2)].sum(axis=0)
        return (votes + mean / 2) / (len(opinions) + 0.5)

    def _learn_chunk(self, rows: Matrix, codes: Codes) -> None:
        inputs = self.scaling.apply(rows)
        errors = self._vote(inputs).argmax(axis=1) != codes
        drifted = self._watch(errors if self.perceptron.steps else errors[:0])
        kept = min(max(self.chunk_size, self.warned_rows), _MAX_CHUNKS * self.chunk_size)
        self.recent_rows = np.concatenate([self.recent_rows, rows])[-kept:]
        self.recent_codes = np.concatenate([self.recent_codes, codes])[-kept:]
        if drifted:
            self.n_drifts, self.warned_rows = self.n_drifts + 1, 0
            fresh = _new_members(self.perceptron.sizes, self.perceptron.seed)
            self.perceptron, self.bayes, self.linear = fresh
            inputs, codes = self.scaling.apply(self.recent_rows), self.recent_codes
        self.perceptron.train(inputs, codes, _ROUNDS)
        self.bayes.learn(inputs, codes)
        self.linear.train(inputs, codes, _ROUNDS)

    def _watch(self, errors: np.ndarray) -> bool:
        """Whether the errors hold a drift. Counts the rows since the warning that led up to it."""
        levels = self.watcher.levels(errors)
        drifts = np.flatnonzero(levels == DRIFT)
        calm = np.flatnonzero(levels[: drifts[0] if len(drifts) else None] == STABLE)
        self.warned_rows = len(levels) + (-1 - int(calm[-1]) if len(calm) else self.warned_rows)
        if len(drifts):
            self.watcher.reset()  # the errors after it were those of the model being replaced
        return bool(len(drifts))


def _new_members(sizes: list[int], seed: int) -> tuple[Network, NaiveBayes, Network]:
    n_inputs, n_classes = sizes[0], sizes[-1]
    return (
        Network.start(sizes, _PERCEPTRON_RATE, seed),
        NaiveBayes.start(n_inputs, n_classes),
        Network.start([n_inputs, n_classes], _LINEAR_RATE, seed),
    )
