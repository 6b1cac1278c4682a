"""A bounded sample of labelled rows, in which rare kinds of attack keep their place."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.blocks import Floats
from flowvane.detector.arrays import Arrays, require, take
from flowvane.detector.methods.base import Classes, Task

NORMAL_ROWS = 4000
ATTACK_ROWS = 3000


def balanced_sample(
    groups: NDArray[np.integer], size: int, preference: NDArray[np.number]
) -> NDArray[np.intp]:
    """The positions of up to `size` rows, taken from each group in turn, the preferred first.

    >>> balanced_sample(np.array([0, 0, 0, 0, 1]), 3, preference=np.arange(5)).tolist()
    [2, 3, 4]
    """
    order = np.lexsort((-preference, groups))
    turn = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return np.sort(order[np.argsort(turn, kind="stable")[:size]])


class Memory(NamedTuple):
    """What a model keeps of its training rows, to explain with and to adapt without forgetting."""

    rows: Floats
    classes: Classes
    #: Normal rows that the model was not trained on.
    held_back: Floats

    @classmethod
    def sample(
        cls, X: Floats, y: Classes, kinds: Classes, held_back: Floats, rng: np.random.Generator
    ) -> Self:
        """`kinds` numbers each row's attack, which is finer than its class."""
        normal, attacks = np.flatnonzero(y == 0), np.flatnonzero(y > 0)
        kept = np.r_[
            rng.permutation(normal)[:NORMAL_ROWS],
            attacks[balanced_sample(kinds[attacks], ATTACK_ROWS, rng.random(len(attacks)))],
        ]
        return cls(X[kept], y[kept], held_back[rng.permutation(len(held_back))[:NORMAL_ROWS]])

    @property
    def normal(self) -> Floats:
        return self.rows[self.classes == 0]

    @classmethod
    def from_arrays(cls, arrays: Arrays, task: Task) -> Self:
        rows = take(arrays, "rows", np.float32, None, task.n_features, finite=False)
        classes = take(arrays, "classes", np.int64, len(rows))
        held_back = take(arrays, "held_back", np.float32, None, task.n_features, finite=False)
        require(((classes >= 0) & (classes < task.n_classes)).all(), "a kept row has no class")
        require((classes == 0).any() and len(held_back), "no normal rows were kept")
        return cls(rows, classes, held_back)


class Answers:
    """Labelled rows from a stream, up to a fixed number.

    When it is full, each class keeps its newest rows, and the rows that surprised the model count
    as classes of their own. So a flood cannot push out the one example of a rare attack.
    """

    def __init__(self, n_features: int, capacity: int) -> None:
        self.rows = np.empty((0, n_features), np.float32)
        self.classes = np.empty(0, np.int64)
        self.surprising = np.empty(0, bool)
        self._capacity = capacity

    def __len__(self) -> int:
        return len(self.rows)

    def add(self, X: Floats, y: Classes, surprising: NDArray[np.bool_]) -> None:
        self.rows, self.classes = np.r_[self.rows, X], np.r_[self.classes, y]
        self.surprising = np.r_[self.surprising, surprising]
        if len(self) > self._capacity:
            groups = 2 * self.classes + self.surprising
            self._keep(balanced_sample(groups, self._capacity, np.arange(len(self))))

    def forget_surprises(self, newest: int) -> None:
        self._keep(np.delete(np.arange(len(self)), np.flatnonzero(self.surprising)[-newest:]))

    def _keep(self, kept: NDArray[np.intp]) -> None:
        self.rows, self.classes = self.rows[kept], self.classes[kept]
        self.surprising = self.surprising[kept]
