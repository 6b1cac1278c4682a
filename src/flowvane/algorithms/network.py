"""A small feed-forward classifier.

scikit-learn's can be stored only by pickling it, and cannot take on a new class.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from flowvane.algorithms.learner import Codes, Matrix, padded, softmax

_BATCH = 128
#: A network that has never been trained makes at least this many steps, however few the rows.
_FIRST_STEPS = 300


@dataclass
class Network:
    """ReLU layers under a softmax, trained on cross-entropy by Adam (Kingma and Ba, 2015).

    With no hidden layer it is logistic regression by stochastic gradient descent.
    """

    #: For each layer, the weights and Adam's two running moments: (3, inputs + 1, outputs).
    layers: list[Matrix]
    rate: float
    seed: int
    steps: int = 0

    @classmethod
    def start(cls, sizes: Sequence[int], rate: float, seed: int) -> Self:
        """Random weights, for layers of these sizes from the input to the output."""
        rng = np.random.default_rng(seed)
        layers = [np.zeros((3, n_in + 1, n_out)) for n_in, n_out in pairwise(sizes)]
        for layer in layers:
            limit = math.sqrt(6 / sum(layer[0].shape))
            layer[0] = rng.uniform(-limit, limit, layer[0].shape)
        return cls(layers, rate, seed)

    @property
    def sizes(self) -> list[int]:
        return [self.layers[0].shape[1] - 1, *(layer.shape[2] for layer in self.layers)]

    def widen(self, n_classes: int) -> None:
        self.layers[-1] = padded(self.layers[-1], n_classes, axis=2)

    def probabilities(self, inputs: Matrix) -> Matrix:
        return self._activations(inputs)[-1]

    def train(self, inputs: Matrix, codes: Codes, rounds: int) -> None:
        n_batches = math.ceil(len(inputs) / _BATCH)
        if not self.steps:
            rounds = max(rounds, math.ceil(_FIRST_STEPS / n_batches))
        # Seeded by the step count, so that a network that was saved and loaded goes on alike.
        rng = np.random.default_rng([self.seed, self.steps])
        for _ in range(rounds):
            for batch in np.array_split(rng.permutation(len(inputs)), n_batches):
                self._step(self.gradients(inputs[batch], codes[batch]))

    def gradients(self, inputs: Matrix, codes: Codes) -> list[Matrix]:
        """The gradient of the mean cross-entropy, for each layer."""
        *activations, error = self._activations(inputs)
        error[np.arange(len(codes)), codes] -= 1
        error /= len(codes)
        gradients = []
        for layer, below in zip(self.layers[::-1], activations[::-1], strict=True):
            gradients.append(np.vstack([below.T @ error, error.sum(axis=0)]))
            if below is not inputs:
                error = error @ layer[0, :-1].T * (below > 0)
        return gradients[::-1]

    def _activations(self, inputs: Matrix) -> list[Matrix]:
        activations = [inputs]
        for layer in self.layers:
            sums = activations[-1] @ layer[0, :-1] + layer[0, -1]
            activations.append(softmax(sums) if layer is self.layers[-1] else np.maximum(sums, 0))
        return activations

    def _step(self, gradients: list[Matrix]) -> None:
        self.steps += 1
        rate = self.rate * math.sqrt(1 - 0.999**self.steps) / (1 - 0.9**self.steps)
        for (weights, mean, square), gradient in zip(self.layers, gradients, strict=True):
            gradient += 1e-6 * weights  # weight decay, which also keeps the moments from underflow
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient * gradient - square)
            weights -= rate * mean / (np.sqrt(square) + 1e-8)
