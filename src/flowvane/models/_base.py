"""scikit-learn's conventions around a `Learner`."""

from abc import ABC, abstractmethod
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from flowvane.algorithms.learner import Codes, Learner, Matrix

L = TypeVar("L", bound=Learner)


class LearnerClassifier(ClassifierMixin, BaseEstimator, ABC, Generic[L]):
    """A classifier that goes on learning. Values may be missing, and new classes may turn up."""

    learner_: L
    classes_: NDArray[Any]

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Forget everything, and learn these rows."""
        if self.__sklearn_is_fitted__():
            del self.learner_
        return self.partial_fit(X, y)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn more rows. `classes` may name classes that have no rows yet."""
        rows, codes = self._lesson(X, y, classes)
        self.learner_.learn(rows, codes)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> Matrix:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if not self._is_plain(X):
            X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        return self.learner_.probabilities(np.asarray(X, np.float64))[:, self._codes]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "learner_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @abstractmethod
    def _start(self, rows: Matrix) -> L:
        """Check the parameters, and make a learner for rows like these."""

    def _lesson(self, X: Any, y: Any, classes: ArrayLike | None = None) -> tuple[Matrix, Codes]:
        """Checked rows and their class numbers, with the learner made ready for them."""
        first = not self.__sklearn_is_fitted__()
        settled = not first and (classes is None or np.array_equal(classes, self.classes_))
        if settled and self._is_plain(X) and (codes := self._known_codes(y, len(X))) is not None:
            return np.asarray(X, np.float64), codes
        rows, labels = validate_data(
            self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", reset=first
        )
        present = unique_labels(np.unique(labels), *([] if classes is None else [classes]))
        if first:
            self.learner_, self._arrivals = self._start(rows), present
        new = np.setdiff1d(unique_labels(present, self._arrivals), self._arrivals)
        # A learner numbers classes as they arrive, while `classes_` is sorted.
        self._arrivals = np.concatenate([self._arrivals, new])
        self._codes = np.argsort(self._arrivals)
        self.classes_ = self._arrivals[self._codes]
        self.learner_.widen(len(self.classes_))
        return rows, self._codes[np.searchsorted(self.classes_, labels)]

    def _is_plain(self, X: Any) -> bool:
        """Whether scikit-learn's checks, which take far longer than one row does, would pass."""
        return (
            type(X) is np.ndarray
            and X.dtype.kind == "f"
            and X.shape[1:] == (self.n_features_in_,)
            and X.size > 0
            and not hasattr(self, "feature_names_in_")
            and not np.isinf(X).any()
        )

    def _known_codes(self, y: Any, n_rows: int) -> Codes | None:
        labels = np.asarray(y)
        if labels.shape != (n_rows,) or labels.dtype.kind != self.classes_.dtype.kind:
            return None
        places = self.classes_[:-1].searchsorted(labels)
        return self._codes[places] if (self.classes_[places] == labels).all() else None


def seed_from(random_state: int | None) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))
