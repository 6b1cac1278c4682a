"""Other libraries' online classifiers as policies, taught 0 for normal and 1 for attack."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowvane.adaptation.policies import Policy
from flowvane.algorithms.blocks import Floats
from flowvane.detector.methods.base import Classes, Predictions
from flowvane.detector.scaling import Scaling
from flowvane.errors import FlowvaneError


class OutsideEstimator(Policy):
    """Works on a copy of the estimator. A missing value reaches it as 0."""

    def __init__(self, estimator: Any, scaling: Scaling | None, learns: bool = True) -> None:
        if not hasattr(estimator, "partial_fit"):
            if not hasattr(estimator, "learn_one"):
                raise FlowvaneError(
                    "replay needs a Detector, or an estimator with partial_fit or learn_one; "
                    f"{type(estimator).__name__} has neither"
                )
            estimator = _River(estimator)
        if not set(getattr(estimator, "classes_", ())) <= {0, 1}:
            raise FlowvaneError("the estimator's classes must be 0 (normal) and 1 (attack)")
        self.estimator, self._scaling, self._learns = copy.deepcopy(estimator), scaling, learns

    def judge(self, X: Floats) -> Predictions:
        from sklearn.exceptions import NotFittedError

        try:
            scores = self._log_odds(self._prepared(X))
        except NotFittedError:
            scores = np.zeros(len(X))
        return Predictions(scores, (scores > 0).astype(np.int64))

    def learn(self, X: Floats, y: Classes, at_random: NDArray[np.bool_]) -> None:
        if self._learns:
            self.estimator.partial_fit(self._prepared(X), (y > 0).astype(int), classes=[0, 1])

    def _prepared(self, X: Floats) -> NDArray[np.float64]:
        rows = self._scaling.apply(X) if self._scaling else np.nan_to_num(X)
        return np.ascontiguousarray(rows, np.float64)

    def _log_odds(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        if hasattr(self.estimator, "decision_function"):
            return self.estimator.decision_function(X)
        if hasattr(self.estimator, "predict_proba"):
            shares = np.nan_to_num(self.estimator.predict_proba(X), nan=0.5).clip(1e-300)
            return np.log(shares[:, -1]) - np.log(shares[:, 0])
        return 2.0 * np.asarray(self.estimator.predict(X)) - 1


class _River:
    """A river classifier, behind scikit-learn's names."""

    def __init__(self, classifier: Any) -> None:
        self._classifier = classifier

    def partial_fit(self, X: NDArray[np.float64], y: Classes, classes: list[int]) -> None:
        for row, label in zip(X.tolist(), y.tolist(), strict=True):
            self._classifier.learn_one(dict(enumerate(row)), bool(label))

    def predict_proba(self, X: NDArray[np.float64]) -> NDArray[np.float64]:
        shares = [self._classifier.predict_proba_one(dict(enumerate(row))) for row in X.tolist()]
        return np.array([[each.get(False, 0), each.get(True, 0)] for each in shares], np.float64)
