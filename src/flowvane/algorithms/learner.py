"""The one contract for learning from labelled rows a batch at a time.

An algorithm implements `Learner` once. `models._base.LearnerClassifier` then makes it a
scikit-learn estimator, and `detector.methods.learners.LearnerMethod` makes it a `--method`.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.blocks import over_spans

Matrix = NDArray[np.float64]
Codes = NDArray[np.intp]
T = TypeVar("T", bound=np.generic)


class Learner(Protocol):
    """Classes are numbered from 0. All that a learner knows is held in plain arrays."""

    def widen(self, n_classes: int) -> None:
        """Make room for classes that have not been seen yet."""

    def learn(self, rows: Matrix, codes: Codes) -> None:
        """Add these rows, of these classes, to what is known."""

    def probabilities(self, rows: Matrix) -> Matrix:
        """One column for each class."""


def padded(array: NDArray[T], length: int, axis: int = 0, fill: Any = 0) -> NDArray[T]:
    """`array`, lengthened along one axis.

    >>> padded(np.ones((1, 2), int), 3, axis=1)
    array([[1, 1, 0]])
    """
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, length - array.shape[axis])
    return np.pad(array, widths, constant_values=fill)


def softmax(logits: Matrix) -> Matrix:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def by_spans(function: Callable[[Matrix], Matrix], rows: Matrix) -> Matrix:
    """`function(rows)`, a few thousand rows at a time so that its temporaries stay small."""
    return np.concatenate(over_spans(lambda start, stop: function(rows[start:stop]), len(rows)))
