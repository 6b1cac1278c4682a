"""Multinomial naive Bayes, as two tables of sums."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from flowvane.algorithms.learner import Codes, Matrix, padded, softmax


@dataclass
class NaiveBayes:
    """Add-one smoothing. A negative input counts as 0."""

    class_counts: Matrix
    feature_sums: Matrix  # (class, input)

    @classmethod
    def start(cls, n_inputs: int, n_classes: int) -> Self:
        return cls(np.zeros(n_classes), np.zeros((n_classes, n_inputs)))

    def widen(self, n_classes: int) -> None:
        self.class_counts = padded(self.class_counts, n_classes)
        self.feature_sums = padded(self.feature_sums, n_classes)

    def learn(self, inputs: Matrix, codes: Codes) -> None:
        members = np.arange(len(self.class_counts))[:, None] == codes
        self.class_counts += members.sum(axis=1)
        self.feature_sums += members @ np.maximum(inputs, 0)

    def probabilities(self, inputs: Matrix) -> Matrix:
        smoothed = self.feature_sums + 1
        log_shares = np.log(smoothed / smoothed.sum(axis=1, keepdims=True))
        return softmax(np.maximum(inputs, 0) @ log_shares.T + np.log(self.class_counts + 1e-300))
