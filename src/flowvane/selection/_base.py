"""What all selectors of columns share, and all samplers of rows."""

from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, _safe_indexing, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from flowvane.algorithms.correlation import Indices
from flowvane.algorithms.learner import Codes, Matrix
from flowvane.algorithms.unit_scaling import extremes, signed_log

#: A sampler leaves each class this many rows, if it has them.
LEAST_PER_CLASS = 20


class _Supervised(BaseEstimator, ABC):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    def _checked(self, X: ArrayLike, y: ArrayLike) -> tuple[Matrix, Codes]:
        rows, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        return rows, np.unique(labels, return_inverse=True)[1]


class Selector(SelectorMixin, _Supervised):
    """Keeps the best `n_features_to_select` columns, or all if there are no more.

    Attributes
    ----------
    feature_importances_ : ndarray
        Each column's weight.
    selected_ : ndarray
        The columns kept, the best first.
    """

    n_features_to_select: int

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_scalar(self.n_features_to_select, "n_features_to_select", Integral, min_val=1)
        rows, codes = self._checked(X, y)
        if not codes.any():
            raise ValueError("choosing features takes two classes, and there is only one class")
        self.feature_importances_, best_first = self._rank(rows, codes)
        self.selected_ = best_first[: self.n_features_to_select]
        return self

    @abstractmethod
    def _rank(self, rows: Matrix, codes: Codes) -> tuple[Matrix, Indices]:
        """Each column's weight, and the columns that may be kept, the best first."""

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selected_)


class Sampler(_Supervised):
    """Keeps some of the rows, chosen with the help of their labels.

    Attributes
    ----------
    sample_indices_ : ndarray
        The positions of the rows kept, in order.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.sample_indices_ = np.sort(self._choose(*self._checked(X, y)))
        return self

    def fit_resample(self, X: ArrayLike, y: ArrayLike) -> tuple[Any, Any]:
        """The rows kept and their labels, in the containers that they came in."""
        kept = self.fit(X, y).sample_indices_
        return _safe_indexing(X, kept), _safe_indexing(y, kept)

    @abstractmethod
    def _choose(self, rows: Matrix, codes: Codes) -> Indices: ...


def by_class(codes: Codes) -> list[Indices]:
    """The positions of each class's rows."""
    return [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]


def quota(n_rows: int, fraction: float) -> int:
    """How many of a class's rows to keep.

    >>> quota(1000, 0.1), quota(50, 0.1), quota(5, 0.1)
    (100, 20, 5)
    """
    check_scalar(fraction, "fraction", Real, min_val=0, max_val=1, include_boundaries="right")
    return min(n_rows, max(round(n_rows * fraction), LEAST_PER_CLASS))


def to_unit_range(rows: Matrix, nominal: NDArray[np.bool_], log_scale: bool) -> Matrix:
    """Numbers mapped onto [0, 1], and nominal values numbered from 0. Missing stays missing.

    Two values of either kind then differ by `min(abs(a - b), 1)`.
    """
    values = signed_log(rows) if log_scale else rows
    lows, highs = extremes(values)
    scaled = np.subtract(values, lows, order="C")
    scaled /= np.where(highs > lows, highs - lows, 1)
    for j in np.flatnonzero(nominal):
        codes = np.unique(rows[:, j], return_inverse=True)[1]
        scaled[:, j] = np.where(np.isnan(rows[:, j]), np.nan, codes)
    return scaled
