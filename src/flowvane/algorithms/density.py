"""The pattern and summation layers of a probabilistic neural network (Specht, 1990)."""

import numpy as np
from numpy.typing import ArrayLike

from flowvane.algorithms.blocks import BLOCK, Floats, columns_of, load_block, new_block, run
from flowvane.algorithms.distances import block_distances
from flowvane.algorithms.elementary import exp, log
from flowvane.jit import kernel


def log_density(X: ArrayLike, units: ArrayLike, weights: ArrayLike, sigma: float) -> Floats:
    """log Σ_k weight_k · exp(-‖x - unit_k‖² / 2σ²) for each row x, without underflow.

    >>> log_density([[0.0], [100.0]], [[0.0]], [1.0], sigma=1).tolist()
    [0.0, -5000.0]
    """
    columns, points = columns_of(X), np.array(units, np.float32, order="C")
    log_weights = np.log(weights).astype(np.float32)
    if points.shape != (len(log_weights), len(columns)):
        raise ValueError("the rows, units and weights do not match in size")
    out = np.empty(columns.shape[1], np.float32)
    run(_log_density, columns, points, np.full_like(points, 1 / sigma), log_weights, out)
    return out


@kernel
def _log_density(
    columns: Floats,
    start: int,
    stop: int,
    units: Floats,
    gains: Floats,
    log_weights: Floats,
    out: Floats,
) -> None:
    block = new_block(len(columns))
    for first in range(start, stop, BLOCK):
        rows = out[first : min(first + BLOCK, stop)]
        load_block(columns, first, len(rows), block)
        block_log_density(block, units, gains, log_weights, None, rows)


@kernel(fastmath={"contract"})
def block_log_density(
    block: Floats,
    units: Floats,
    gains: Floats,
    log_weights: Floats,
    reach: np.float32 | None,
    out: Floats,
) -> None:
    """`gains` holds 1/σ for each unit and feature; `reach` is as in `block_distances`.

    A running log-sum-exp: `total` is kept relative to `peak`, the largest term so far.
    """
    scratch = new_block(3)
    distances, peak, total = scratch[0], scratch[1], scratch[2]
    for row in range(BLOCK):
        peak[row], total[row] = -3e38, 1
    for at in range(len(units)):
        block_distances(block, units[at], gains[at], reach, distances)
        log_weight = log_weights[at]
        for row in range(BLOCK):
            term = log_weight - np.float32(0.5) * distances[row]
            lesser = exp(-abs(term - peak[row]))
            rises = term > peak[row]
            total[row] = total[row] * lesser + np.float32(1) if rises else total[row] + lesser
            peak[row] = term if rises else peak[row]
    for row in range(len(out)):
        out[row] = peak[row] + log(total[row])
