"""The arithmetic of fuzzy c-means (Bezdek, 1981), started from k-means++."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flowvane.algorithms.blocks import BLOCK, Floats, columns_of, load_block, new_block, over_spans
from flowvane.algorithms.distances import block_distances, squared_distances
from flowvane.algorithms.elementary import exp, log
from flowvane.jit import kernel

#: Stands in for a distance of zero, so that a row lying on centres belongs to those alone.
_TOUCHING = np.float32(1e-30)


class Clusters(NamedTuple):
    centres: Floats
    #: The summed membership of each centre.
    masses: NDArray[np.float64]
    n_iter: int


def fuzzy_c_means(
    X: ArrayLike,
    n_clusters: int,
    rng: np.random.Generator,
    *,
    m: float = 1.2,
    max_iter: int = 100,
    tol: float = 1e-4,
    weights: ArrayLike | None = None,
) -> Clusters:
    """At most `n_clusters` centres: fewer if `X` has fewer distinct rows.

    Stops when no centre moves by more than `tol` times the spread of the rows.
    """
    columns = columns_of(X)
    row_weights = np.ones(columns.shape[1], np.float32)
    if weights is not None:
        row_weights[:] = weights
    centres = _spread_out(columns.T, row_weights, n_clusters, rng)
    settled = tol * np.sqrt(columns.var(axis=1).sum())
    n_iter, moved = 0, np.inf
    while n_iter < max_iter and moved > settled:
        previous = centres
        centres, masses = _step(columns, row_weights, centres, m)
        n_iter, moved = n_iter + 1, np.linalg.norm(centres - previous, axis=1).max()
    return Clusters(centres, masses, n_iter)


def memberships(X: ArrayLike, centres: ArrayLike, m: float) -> NDArray[np.float64]:
    """Each row's share in each centre: u_k = 1 / Σ_j (d_k / d_j)^(2 / (m - 1)).

    >>> memberships([[0]], [[1], [2]], m=2).round(3).tolist()
    [[0.8, 0.2]]
    """
    distances = np.maximum(squared_distances(X, centres), _TOUCHING, dtype=np.float64, order="C")
    closeness = (distances.min(axis=1, keepdims=True) / distances) ** (1 / (m - 1))
    return closeness / closeness.sum(axis=1, keepdims=True)


def _spread_out(X: Floats, weights: Floats, n_clusters: int, rng: np.random.Generator) -> Floats:
    """k-means++: draw each centre in proportion to its squared distance from those before."""
    chosen: list[int] = []
    nearest, odds = np.full(len(X), np.inf, np.float32), weights
    while len(chosen) < n_clusters and odds.any():
        cumulative = odds.cumsum(dtype=np.float64)
        chosen.append(int(cumulative.searchsorted(rng.random() * cumulative[-1], side="right")))
        np.minimum(nearest, squared_distances(X, X[chosen[-1:]])[:, 0], out=nearest)
        odds = weights * nearest
    return np.ascontiguousarray(X[chosen])


def _step(
    columns: Floats, weights: Floats, centres: Floats, m: float
) -> tuple[Floats, NDArray[np.float64]]:
    """Move each centre to the mean of the rows, weighted by membership to the power `m`."""
    parts = over_spans(
        lambda start, stop: _sums(columns, start, stop, weights, centres, np.float32(m)),
        columns.shape[1],
    )
    sums = np.sum(parts, axis=0)
    return (sums[:, :-2] / sums[:, -2:-1]).astype(np.float32), sums[:, -1]


@kernel
def _sums(
    columns: Floats, start: int, stop: int, weights: Floats, centres: Floats, m: np.float32
) -> NDArray[np.float64]:
    """For each centre, Σ u^m·x for each feature, then Σ u^m, then Σ u."""
    n_centres, n_features = centres.shape
    sums = np.zeros((n_centres, n_features + 2))
    block, shares, pulls = new_block(n_features + 1), new_block(n_centres), new_block(n_centres)
    counted, gains = new_block(1), np.ones(n_features, np.float32)
    for row in range(BLOCK):
        block[n_features, row] = 1
    for first in range(start, stop, BLOCK):
        n_rows = min(BLOCK, stop - first)
        load_block(columns, first, n_rows, block)
        for row in range(BLOCK):
            counted[0, row] = weights[first + row] if row < n_rows else 0
        for at in range(n_centres):
            block_distances(block, centres[at], gains, None, pulls[at])
        _share_out(pulls, shares, counted[0], m)
        _add_products(pulls, block, sums[:, :-1])
        _add_products(shares, block[n_features:], sums[:, -1:])
    return sums


@kernel(fastmath={"contract"})
def _share_out(pulls: Floats, shares: Floats, weights: Floats, m: np.float32) -> None:
    """From squared distances in `pulls`, put weight·u in `shares` and weight·u^m in `pulls`.

    With r = nearest distance / distance and s = Σ r^(1/(m-1)), u = r^(1/(m-1)) / s, and so
    u^m = u·r / s^(m-1), which needs no second power for each centre.
    """
    scratch = new_block(2)
    nearest, total = scratch[0], scratch[1]
    power = np.float32(1) / (m - np.float32(1))
    for row in range(BLOCK):
        nearest[row] = np.inf
    for at in range(len(pulls)):
        for row in range(BLOCK):
            pulls[at, row] = max(pulls[at, row], _TOUCHING)
            nearest[row] = min(nearest[row], pulls[at, row])
    for at in range(len(pulls)):
        for row in range(BLOCK):
            ratio = max(nearest[row] / pulls[at, row], _TOUCHING)
            share = exp(power * log(ratio))
            pulls[at, row], shares[at, row] = max(ratio, np.float32(1e-6)), share
            total[row] += share
    for row in range(BLOCK):
        nearest[row] = exp(-log(total[row]) / power)
        total[row] = weights[row] / total[row]
    for at in range(len(pulls)):
        for row in range(BLOCK):
            shares[at, row] *= total[row]
            pulls[at, row] *= shares[at, row] * nearest[row]


@kernel(fastmath={"contract", "reassoc"})
def _add_products(left: Floats, right: Floats, sums: NDArray[np.float64]) -> None:
    """sums += left @ right.T"""
    for i in range(len(left)):
        for j in range(len(right)):
            product = np.float32(0)
            for row in range(BLOCK):
                product += left[i, row] * right[j, row]
            sums[i, j] += product
