"""Choosing features with a random forest."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE

from flowvane.algorithms.cart import as_rows
from flowvane.algorithms.correlation import Indices, heaviest_first
from flowvane.algorithms.learner import Codes, Matrix
from flowvane.selection._base import Selector

#: Rows that each tree draws. More would hardly change the ranking.
_ROWS_PER_TREE = 20_000


class ForestImportance(Selector):
    """The features whose splits most reduce impurity in a random forest.

    Parameters
    ----------
    n_features_to_select : int, default=10
        How many features `transform` keeps.
    n_estimators : int, default=50
        The number of trees.
    random_state : int, default=None
        Seeds the forest.

    Examples
    --------
    >>> ForestImportance(1, random_state=0).fit_transform([[5, 0], [5, 1]] * 5, [0, 1] * 5)[:2]
    array([[0],
           [1]])
    """

    def __init__(
        self,
        n_features_to_select: int = 10,
        n_estimators: int = 50,
        random_state: int | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.n_estimators = n_estimators
        self.random_state = random_state

    def _rank(self, rows: Matrix, codes: Codes) -> tuple[Matrix, Indices]:
        weights = self._forest(len(rows)).fit(as_rows(rows), codes).feature_importances_
        return weights, heaviest_first(weights)

    def _forest(self, n_rows: int) -> RandomForestClassifier:
        return RandomForestClassifier(
            self.n_estimators,
            max_samples=min(n_rows, _ROWS_PER_TREE),
            n_jobs=-1,
            random_state=self.random_state,
        )


class RecursiveElimination(ForestImportance):
    """Grows a forest, drops the least important tenth of the features, and repeats.

    A dropped feature's importance is 0.

    Parameters
    ----------
    n_features_to_select : int, default=10
        How many features `transform` keeps.
    n_estimators : int, default=50
        The number of trees in each forest.
    random_state : int, default=None
        Seeds the forests.
    """

    def _rank(self, rows: Matrix, codes: Codes) -> tuple[Matrix, Indices]:
        if rows.shape[1] <= self.n_features_to_select:
            return super()._rank(rows, codes)
        rounds = RFE(
            self._forest(len(rows)), n_features_to_select=self.n_features_to_select, step=0.1
        )
        rounds.fit(as_rows(rows), codes)
        weights = np.zeros(rows.shape[1])
        weights[rounds.support_] = rounds.estimator_.feature_importances_
        return weights, np.lexsort((-weights, rounds.ranking_))
