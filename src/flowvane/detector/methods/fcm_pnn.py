"""FCM-PNN: each class's fuzzy c-means centres are the pattern units of one network."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.patterns import Patterns
from flowvane.detector.arrays import Arrays, require, take
from flowvane.detector.methods.base import Classes, Method, Predictions, Task, from_probabilities
from flowvane.detector.scaling import Scaling

_CENTRES_PER_CLASS = 200
_FUZZINESS = 1.2
_SIGMA = 0.7


@dataclass(frozen=True)
class FcmPnn(Method):
    task: Task
    scaling: Scaling
    patterns: Patterns

    @classmethod
    def fit(cls, X: Floats, y: Classes, task: Task) -> Self:
        scaling = Scaling.fit(X)
        rng = np.random.default_rng(task.seed)
        patterns = Patterns.of_centres(scaling.apply(X), y, _CENTRES_PER_CLASS, _FUZZINESS, rng)
        return cls(task, scaling, patterns)

    def judge(self, X: Floats, threshold: float) -> Predictions:
        shares = self.patterns.posteriors(self.scaling.apply(X), self.task.n_classes, _SIGMA)
        return from_probabilities(shares, threshold)

    def to_arrays(self) -> Arrays:
        return {**self.scaling.to_arrays(), **self.patterns._asdict()}

    @classmethod
    def from_arrays(cls, arrays: Arrays, task: Task) -> Self:
        units = take(arrays, "units", np.float32, None, task.n_features)
        weights = take(arrays, "weights", np.float64, len(units))
        classes = take(arrays, "classes", np.int64, len(units))
        require(len(units) and (weights > 0).all(), "a unit has no weight")
        require(((classes >= 0) & (classes < task.n_classes)).all(), "a unit has no class")
        scaling = Scaling.from_arrays(arrays, task.n_features)
        return cls(task, scaling, Patterns(units, weights, classes))
