"""The random weight network as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from flowvane.algorithms.blocks import over_spans
from flowvane.algorithms.learner import Matrix, by_spans
from flowvane.algorithms.nominal import Nominal, nominal_mask
from flowvane.algorithms.unit_scaling import UnitScaling

#: A nominal column gets an input for each code below this.
_MAX_CODES = 256


class RandomWeightNetwork(ClassifierMixin, BaseEstimator):
    """One hidden layer of fixed random weights, under outputs solved by least squares.

    With inputs scaled to [0, 1], H = sigmoid(XW + b), β = (HᵀH + alpha I)⁻¹ HᵀT for one-hot classes
    T, and the outputs are Hβ (as in Ashfaq, He and Chen, 2016).

    Parameters
    ----------
    hidden_units : int, default=100
        The size of the hidden layer.
    alpha : float, default=0.001
        The ridge that keeps the solution stable.
    nominal : array-like of int or bool, default=None
        The columns that hold codes from 0, as indices or a mask.
    random_state : int, default=None
        Seeds W and b, which are uniform on [-1, 1].

    Attributes
    ----------
    classes_ : ndarray
        The class labels.
    hidden_weights_, hidden_biases_, output_weights_ : ndarray
        W, b and β.

    Examples
    --------
    >>> model = RandomWeightNetwork(random_state=0).fit([[0], [1], [8], [9]], ["a", "a", "b", "b"])
    >>> model.predict([[0], [10]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        hidden_units: int = 100,
        alpha: float = 1e-3,
        nominal: Nominal = None,
        random_state: int | None = None,
    ) -> None:
        self.hidden_units = hidden_units
        self.alpha = alpha
        self.nominal = nominal
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_scalar(self.hidden_units, "hidden_units", Integral, min_val=1)
        check_scalar(self.alpha, "alpha", Real, min_val=0, include_boundaries="neither")
        rows, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self._draw_hidden_layer(rows)
        targets = np.eye(len(self.classes_))

        def products(start: int, stop: int) -> Matrix:
            hidden = self._hidden(rows[start:stop])
            return np.hstack([hidden.T @ hidden, hidden.T @ targets[codes[start:stop]]])

        with threadpool_limits(1, "blas"):  # the spans already take every core
            sums = np.sum(over_spans(products, len(rows)), axis=0)
        gram, aims = np.hsplit(sums, [self.hidden_units])
        self.output_weights_ = np.linalg.solve(gram + self.alpha * np.eye(len(gram)), aims)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]

    def memberships(self, X: ArrayLike) -> Matrix:
        """The outputs, cut to [0, 1]. A row's memberships need not sum to 1."""
        return self._outputs(X).clip(0, 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _draw_hidden_layer(self, rows: Matrix) -> None:
        nominal = nominal_mask(self.nominal, rows.shape[1])
        sizes = np.zeros(len(nominal), int)
        sizes[nominal] = np.nan_to_num(rows[:, nominal]).max(axis=0).clip(0, _MAX_CODES - 1) + 1
        self._scaling = UnitScaling.fit(rows, sizes.tolist())
        random = check_random_state(self.random_state)
        self.hidden_weights_ = random.uniform(-1, 1, (self._scaling.width, self.hidden_units))
        self.hidden_biases_ = random.uniform(-1, 1, self.hidden_units)

    def _hidden(self, rows: Matrix) -> Matrix:
        sums = self._scaling.apply(rows) @ self.hidden_weights_ + self.hidden_biases_
        return 0.5 + 0.5 * np.tanh(0.5 * sums)  # the sigmoid, in a form that cannot overflow

    def _outputs(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        with threadpool_limits(1, "blas"):
            return by_spans(lambda span: self._hidden(span) @ self.output_weights_, rows)
