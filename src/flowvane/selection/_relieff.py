"""ReliefF: features that differ between near neighbours of different classes."""

from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from flowvane.algorithms.correlation import Indices, heaviest_first, prune
from flowvane.algorithms.learner import Codes, Matrix
from flowvane.algorithms.neighbours import weighted_differences
from flowvane.algorithms.nominal import Nominal, nominal_mask
from flowvane.selection._base import Selector, to_unit_range


class ReliefF(Selector):
    """Exact, multi-class ReliefF (Kononenko, 1994), with memory linear in the rows.

    For each row R, a feature gains its mean difference from R's k nearest rows of each other class
    C, times P(C) / (1 - P(class of R)), and loses that from the k nearest of R's own. A number
    differs by its share of the feature's range, a nominal value by 0 or 1, and rows by the sum.

    Parameters
    ----------
    n_neighbors : int, default=10
        k. A smaller class gives the neighbours that it has.
    n_features_to_select : int, default=20
        How many features `transform` keeps.
    nominal : array-like of int or bool, default=None
        The columns that hold codes, as indices or a mask.
    n_samples : int, default=None
        Weigh only this many random rows. Their neighbours still come from all rows.
    log_scale : bool, default=False
        Take a signed log1p first, so that one outlier cannot flatten a feature's range.
    max_correlation : float, default=None
        Pass over a numeric feature whose |r| with a heavier one reaches this.
    random_state : int, default=None
        Seeds the choice of rows.

    Examples
    --------
    >>> ReliefF(1).fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 1, 1]).feature_importances_
    array([ 1., -1.])
    """

    def __init__(
        self,
        n_neighbors: int = 10,
        n_features_to_select: int = 20,
        *,
        nominal: Nominal = None,
        n_samples: int | None = None,
        log_scale: bool = False,
        max_correlation: float | None = None,
        random_state: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_features_to_select = n_features_to_select
        self.nominal = nominal
        self.n_samples = n_samples
        self.log_scale = log_scale
        self.max_correlation = max_correlation
        self.random_state = random_state

    def _rank(self, rows: Matrix, codes: Codes) -> tuple[Matrix, Indices]:
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        for name, kind in (("n_samples", Integral), ("max_correlation", Real)):
            if (value := getattr(self, name)) is not None:
                check_scalar(value, name, kind, min_val=0, include_boundaries="neither")
        nominal = nominal_mask(self.nominal, rows.shape[1])
        scaled = to_unit_range(rows, nominal, self.log_scale)
        priors = np.bincount(codes) / len(codes)
        class_weights = priors / (1 - priors[:, None])
        np.fill_diagonal(class_weights, -1)
        shares, k = self._shares(len(codes)), min(int(self.n_neighbors), len(codes))
        weights = weighted_differences(scaled, codes, nominal, shares, class_weights, k)
        best_first = heaviest_first(weights)
        if self.max_correlation is not None:
            best_first = prune(best_first, scaled, self.max_correlation, nominal)
        return weights, best_first

    def _shares(self, n_rows: int) -> Matrix:
        """Each row's share in the weights."""
        n_weighed = min(self.n_samples or n_rows, n_rows)
        return (check_random_state(self.random_state).permutation(n_rows) < n_weighed) / n_weighed
