"""Ranking features by weight, and pruning those that are correlated with a heavier one."""

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.learner import Matrix

Indices = NDArray[np.intp]


def heaviest_first(weights: Matrix) -> Indices:
    """Rank the columns by weight. Of equal ones, the earlier comes first."""
    return np.argsort(-weights, kind="stable")


def correlations(rows: Matrix) -> Matrix:
    """Pearson's r between all columns. A missing value counts as the mean; a constant has r = 0."""
    present = ~np.isnan(rows)
    shifted = rows - np.nan_to_num(np.fmin.reduce(rows))  # so that a constant becomes exactly 0
    means = np.nansum(shifted, axis=0) / np.maximum(present.sum(axis=0), 1)
    centred = np.where(present, shifted - means, 0)
    products = centred.T @ centred
    lengths = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), 1))
    return products / np.outer(lengths, lengths)


def prune(best_first: Indices, rows: Matrix, limit: float, exempt: NDArray[np.bool_]) -> Indices:
    """Walk down a ranking, and keep each column whose |r| with all those kept is under `limit`.

    >>> rows = np.array([[1.0, 2, 5], [2, 4, 1], [3, 6, 4]])
    >>> prune(np.array([1, 0, 2]), rows, 0.9, exempt=np.zeros(3, bool)).tolist()
    [1, 2]
    """
    alike = (np.abs(correlations(rows)) >= limit) & np.outer(~exempt, ~exempt)
    kept: list[int] = []
    for column in best_first:
        if not alike[column, kept].any():
            kept.append(column)
    return np.array(kept)
