"""What a method must offer.

Rows are float32 and column-major, in the features' own units. A missing value is NaN, and a
nominal value is a code from 0. Class 0 is normal, and the last class is kept for attacks of a
category that training did not have, so a class may well have no rows.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.blocks import Floats
from flowvane.detector.arrays import Arrays

Classes = NDArray[np.int64]


class Predictions(NamedTuple):
    #: Higher is worse.
    scores: NDArray[np.float64]
    #: 0 where the row is not flagged.
    classes: Classes


@dataclass(frozen=True)
class Task:
    """What a method is told besides the rows."""

    #: For each feature, its number of codes, or 0 if it is numeric.
    cardinalities: tuple[int, ...]
    n_classes: int
    seed: int = 0

    @property
    def n_features(self) -> int:
        return len(self.cardinalities)

    @property
    def unknown(self) -> int:
        return self.n_classes - 1


class Method(ABC):
    """What `--method` chooses: it is trained once, scores rows, and is stored in a model file."""

    #: False if it can be trained on normal rows alone.
    needs_attacks: ClassVar[bool] = True

    @classmethod
    @abstractmethod
    def fit(cls, X: Floats, y: Classes, task: Task) -> Self: ...

    @abstractmethod
    def judge(self, X: Floats, threshold: float) -> Predictions:
        """Score the rows, and name the attack in each that scores above the threshold."""

    def scores(self, X: Floats) -> NDArray[np.float64]:
        return self.judge(X, np.inf).scores

    @abstractmethod
    def to_arrays(self) -> Arrays:
        """Everything that `from_arrays` needs, as arrays of numbers."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays, task: Task) -> Self:
        """Rebuild the model, checking every size and index (see `arrays.take`)."""


def from_probabilities(probabilities: NDArray[np.floating], threshold: float) -> Predictions:
    """Score each row by its log-odds of an attack, given one column for each class."""
    shares = np.maximum(probabilities, 1e-300, dtype=np.float64)
    scores = np.log(shares[:, 1:].sum(axis=1)) - np.log(shares[:, 0])
    return Predictions(scores, (scores > threshold) * (shares[:, 1:].argmax(axis=1) + 1))
