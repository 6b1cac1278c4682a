"""The Hoeffding tree as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from flowvane.algorithms.hoeffding.layout import FEATURE, NONE
from flowvane.algorithms.hoeffding.learner import HoeffdingLearner
from flowvane.algorithms.learner import Matrix
from flowvane.algorithms.nominal import Nominal, nominal_mask
from flowvane.models._base import LearnerClassifier


class HoeffdingTree(LearnerClassifier[HoeffdingLearner]):
    """A decision tree that learns from one pass over a stream (Domingos and Hulten, 2000).

    A leaf of n rows splits once its best feature's information gain leads the next one's by
    ε = √(R² ln(1/δ) / 2n), or ε falls below τ. Each leaf predicts by naive Bayes or by its majority
    class, whichever has been right more often. Thresholds are spaced evenly over a leaf's range, so
    take the logarithm of heavy-tailed features first.

    Parameters
    ----------
    grace_period : int, default=200
        The rows that a leaf learns between attempts to split.
    delta : float, default=1e-07
        The chance of splitting on the wrong feature.
    tau : float, default=0.05
        Features whose gains are closer than this count as tied.
    nominal : array-like of int or bool, default=None
        The columns that hold codes from 0, as indices or a mask. They split many ways.
    max_categories : int, default=127
        Codes from this one up, and missing codes, count as one more value.
    max_megabytes : float, default=100
        At this size, the leaves with the fewest errors stop keeping statistics.

    Attributes
    ----------
    classes_ : ndarray
        The class labels.
    n_splits_ : int
        The number of splits made.
    nbytes_ : int
        The memory in use.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((5000, 2))
    >>> y = X[:, 0] > 0.6
    >>> float(np.mean(HoeffdingTree().test_then_train(X, y) == y).round(2))
    0.99
    """

    def __init__(
        self,
        grace_period: int = 200,
        delta: float = 1e-7,
        tau: float = 0.05,
        nominal: Nominal = None,
        max_categories: int = 127,
        max_megabytes: float = 100,
    ) -> None:
        self.grace_period = grace_period
        self.delta = delta
        self.tau = tau
        self.nominal = nominal
        self.max_categories = max_categories
        self.max_megabytes = max_megabytes

    def test_then_train(self, X: ArrayLike, y: ArrayLike) -> NDArray[Any]:
        """Learn the rows in order, and return each one's prediction from just before it was."""
        rows, codes = self._lesson(X, y)
        return self._arrivals[self.learner_.test_then_train(rows, codes)]

    @property
    def n_splits_(self) -> int:
        return int(np.sum(self.learner_.tree.links[:, FEATURE] != NONE))

    @property
    def nbytes_(self) -> int:
        return sum(part.nbytes for part in self.learner_.tree)

    def _start(self, rows: Matrix) -> HoeffdingLearner:
        check_scalar(self.grace_period, "grace_period", Integral, min_val=1)
        check_scalar(self.delta, "delta", Real, min_val=0, max_val=1, include_boundaries="neither")
        check_scalar(self.tau, "tau", Real, min_val=0)
        check_scalar(self.max_categories, "max_categories", Integral, min_val=1)
        check_scalar(self.max_megabytes, "max_megabytes", Real, min_val=0)
        return HoeffdingLearner.start(
            nominal_mask(self.nominal, rows.shape[1]),
            self.max_categories,
            grace_period=self.grace_period,
            delta=self.delta,
            tau=self.tau,
            max_megabytes=self.max_megabytes,
        )
