"""The probabilistic neural network as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from flowvane.algorithms.density import log_density
from flowvane.algorithms.patterns import Patterns


class PNN(ClassifierMixin, BaseEstimator):
    """Classify by g_c(x) = Σ_i w_i exp(-‖x - x_i‖² / 2σ²) over class c's units (Specht, 1990).

    Parameters
    ----------
    sigma : float, default=0.5
        The width of every unit, in the units of the features, so scale those first.
    n_centers : int, default=None
        None makes every training row a unit. A number makes this FCM-PNN: each class is reduced to
        at most that many fuzzy c-means centres, weighted by their membership.
    m : float, default=1.2
        The fuzziness of that clustering.
    random_state : int, default=None
        Seeds that clustering.

    Attributes
    ----------
    classes_ : ndarray
        The class labels.
    patterns_ : Patterns
        The `units`, with their `weights` and `classes`.

    Examples
    --------
    >>> model = PNN(sigma=1).fit([[0], [1], [4], [5]], ["low", "low", "high", "high"])
    >>> model.predict([[2], [100]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        sigma: float = 0.5,
        n_centers: int | None = None,
        m: float = 1.2,
        random_state: int | None = None,
    ) -> None:
        self.sigma = sigma
        self.n_centers = n_centers
        self.m = m
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_scalar(self.sigma, "sigma", Real, min_val=0, include_boundaries="neither")
        rows, labels = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if self.n_centers is None:
            self.patterns_ = Patterns.of_rows(rows, codes)
            return self
        check_scalar(self.n_centers, "n_centers", Integral, min_val=1)
        check_scalar(self.m, "m", Real, min_val=1, include_boundaries="neither")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        self.patterns_ = Patterns.of_centres(rows, codes, self.n_centers, self.m, rng)
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.generic]:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        rows = self._checked(X)
        return self.patterns_.posteriors(rows, len(self.classes_), self.sigma)

    def score_samples(self, X: ArrayLike) -> NDArray[np.float32]:
        """The log of the mean activation of all units. It is low for a novel row."""
        rows = self._checked(X)
        units, weights, _ = self.patterns_
        return log_density(rows, units, weights / weights.sum(), self.sigma)

    def _checked(self, X: ArrayLike) -> NDArray[np.float32]:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float32, reset=False)
