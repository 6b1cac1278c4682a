"""Any `Learner` as a method, and the stored form of the parts that learners share."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

import numpy as np

from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.learner import Learner, Matrix
from flowvane.algorithms.network import Network
from flowvane.algorithms.unit_scaling import UnitScaling
from flowvane.detector.arrays import Arrays, require, take
from flowvane.detector.methods.base import Classes, Method, Predictions, Task, from_probabilities

L = TypeVar("L", bound=Learner)


@dataclass(frozen=True)
class LearnerMethod(Method, Generic[L]):
    """A subclass says how its learner starts and how it is stored."""

    task: Task
    learner: L

    @classmethod
    @abstractmethod
    def start(cls, rows: Matrix, task: Task) -> L:
        """A learner that knows nothing yet, for rows like these."""

    @classmethod
    def fit(cls, X: Floats, y: Classes, task: Task) -> Self:
        # These learners favour what came last, and training files are often sorted by class.
        order = np.random.default_rng(task.seed).permutation(len(y))
        method = cls(task, cls.start(X.astype(np.float64), task))
        method.learner.widen(task.n_classes)
        method.learn(X[order], y[order])
        return method

    def learn(self, X: Floats, y: Classes) -> None:
        self.learner.learn(self.rows(X), y)

    def judge(self, X: Floats, threshold: float) -> Predictions:
        return from_probabilities(self.learner.probabilities(self.rows(X)), threshold)

    def rows(self, X: Floats) -> Matrix:
        return X.astype(np.float64)


def load_scaling(arrays: Arrays, task: Task) -> UnitScaling:
    n_numeric = task.cardinalities.count(0)
    lows, spans = (take(arrays, name, np.float64, n_numeric) for name in ("lows", "spans"))
    require((spans > 0).all(), "a feature's range is empty")
    return UnitScaling(np.array(task.cardinalities), lows, spans)


def store_scaling(scaling: UnitScaling) -> Arrays:
    return {"lows": scaling.lows, "spans": scaling.spans}


def load_network(arrays: Arrays, n_inputs: int, task: Task) -> Network:
    depth, steps = load_counts(arrays, 2)
    layers = []
    for index in range(depth):
        layers.append(take(arrays, f"layer{index}", np.float64, 3, n_inputs + 1, None))
        require((layers[-1][2] >= 0).all(), "a layer has a negative second moment")
        n_inputs = layers[-1].shape[2]
    require(depth and n_inputs == task.n_classes, "a network's outputs are not the classes")
    return Network(layers, float(take(arrays, "rate", np.float64, 1)[0]), task.seed, steps)


def store_network(network: Network) -> Arrays:
    layers = {f"layer{index}": layer for index, layer in enumerate(network.layers)}
    return {**layers, "rate": np.array([network.rate]), **store_counts(len(layers), network.steps)}


def load_counts(arrays: Arrays, length: int) -> list[int]:
    counts = take(arrays, "numbers", np.int64, length)
    require((counts >= 0).all(), "a count is negative")
    return counts.tolist()


def store_counts(*counts: int) -> Arrays:
    return {"numbers": np.array(counts, np.int64)}


def load_codes(arrays: Arrays, task: Task) -> Classes:
    codes = take(arrays, "codes", np.int64, None)
    require(((codes >= 0) & (codes < task.n_classes)).all(), "a remembered row has no class")
    return codes
