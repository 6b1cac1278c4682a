"""Fuzzy c-means as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from flowvane.algorithms.clustering import fuzzy_c_means, memberships
from flowvane.algorithms.distances import squared_distances


class FuzzyCMeans(ClusterMixin, BaseEstimator):
    """Soft clustering that minimises Σ_i Σ_k u_ik^m ‖x_i - v_k‖² (Bezdek, 1981).

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres. Data with fewer distinct rows gets one for each.
    m : float, default=1.2
        Fuzziness, above 1. The customary 2 lets centres merge when there are many features.
    max_iter : int, default=100
        The most rounds to run.
    tol : float, default=0.0001
        Stop when no centre moves by more than this share of the data's spread.
    random_state : int, default=None
        Seeds the k-means++ start.

    Attributes
    ----------
    cluster_centers_ : ndarray
        One row for each centre.
    masses_ : ndarray
        Each centre's summed membership.
    labels_ : ndarray
        The nearest centre to each training row.
    n_iter_ : int
        The rounds that were run.

    Examples
    --------
    >>> model = FuzzyCMeans(2, random_state=0).fit([[0], [1], [10], [11]])
    >>> sorted(model.cluster_centers_.round(2).ravel().tolist())
    [0.5, 10.5]
    >>> model.memberships([[5.5]]).round(2).tolist()
    [[0.5, 0.5]]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        m: float = 1.2,
        max_iter: int = 100,
        tol: float = 1e-4,
        random_state: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        check_scalar(self.m, "m", Real, min_val=1, include_boundaries="neither")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        rows = validate_data(self, X, dtype=[np.float64, np.float32])
        # The kernels work in single precision, which a large common offset would use up.
        self._origin = rows.mean(axis=0, dtype=np.float64)
        centred = self._centred(rows)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        self._centres, self.masses_, self.n_iter_ = fuzzy_c_means(
            centred, self.n_clusters, rng, m=self.m, max_iter=self.max_iter, tol=self.tol
        )
        self.cluster_centers_ = self._centres + self._origin
        self.labels_ = squared_distances(centred, self._centres).argmin(axis=1)
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        """The centre in which each row has its largest share."""
        return squared_distances(self._checked(X), self._centres).argmin(axis=1)

    def memberships(self, X: ArrayLike) -> NDArray[np.float64]:
        """Each row's share in each centre; a row's shares sum to 1."""
        return memberships(self._checked(X), self._centres, self.m)

    def _checked(self, X: ArrayLike) -> NDArray[np.float32]:
        check_is_fitted(self)
        return self._centred(validate_data(self, X, reset=False))

    def _centred(self, rows: NDArray[np.floating]) -> NDArray[np.float32]:
        return np.subtract(rows, self._origin, out=np.empty(rows.shape, np.float32, order="F"))
