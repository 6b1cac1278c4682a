"""Squared Euclidean distances from rows to centres."""

import numpy as np
from numpy.typing import ArrayLike

from flowvane.algorithms.blocks import BLOCK, Floats, columns_of, copy, load_block, new_block, run
from flowvane.jit import kernel


def squared_distances(X: ArrayLike, centres: ArrayLike) -> Floats:
    """One row for each row of `X`, one column for each centre.

    >>> squared_distances([[0, 0], [3, 4]], [[0, 0]]).tolist()
    [[0.0], [25.0]]
    """
    columns, points = columns_of(X), np.array(centres, np.float32, order="C")
    if points.shape[1] != len(columns):
        raise ValueError(f"rows have {len(columns)} features, and centres {points.shape[1]}")
    distances = np.empty((len(points), columns.shape[1]), np.float32)
    run(_distances, columns, points, distances)
    return distances.T


@kernel
def _distances(columns: Floats, start: int, stop: int, centres: Floats, out: Floats) -> None:
    block, distances = new_block(len(columns)), new_block(1)[0]
    gains = np.ones(len(columns), np.float32)
    for first in range(start, stop, BLOCK):
        n_rows = min(BLOCK, stop - first)
        load_block(columns, first, n_rows, block)
        for at in range(len(centres)):
            block_distances(block, centres[at], gains, None, distances)
            copy(distances, out[at, first:], n_rows)


@kernel(fastmath={"contract"})
def block_distances(
    block: Floats, centre: Floats, gains: Floats, reach: np.float32 | None, out: Floats
) -> None:
    """For each row, Σ_j |d_j| · min(|d_j|, reach), where d_j = gain_j · (x_j - centre_j).

    Without a reach that is Σ d². Four features a pass spare most of the stores.
    """
    for row in range(BLOCK):
        out[row] = 0
    fours = len(centre) // 4 * 4
    for j in range(0, fours, 4):
        g0, g1, g2, g3 = gains[j], gains[j + 1], gains[j + 2], gains[j + 3]
        c0, c1, c2, c3 = centre[j] * g0, centre[j + 1] * g1, centre[j + 2] * g2, centre[j + 3] * g3
        for row in range(BLOCK):
            total = _plus_square(out[row], block[j, row] * g0 - c0, reach)
            total = _plus_square(total, block[j + 1, row] * g1 - c1, reach)
            total = _plus_square(total, block[j + 2, row] * g2 - c2, reach)
            out[row] = _plus_square(total, block[j + 3, row] * g3 - c3, reach)
    for j in range(fours, len(centre)):
        g0, c0 = gains[j], centre[j] * gains[j]
        for row in range(BLOCK):
            out[row] = _plus_square(out[row], block[j, row] * g0 - c0, reach)


@kernel(fastmath={"contract"}, forceinline=True)
def _plus_square(total: np.float32, gap: np.float32, reach: np.float32 | None) -> np.float32:
    if reach is None:  # decided when compiling
        return total + gap * gap
    size = abs(gap)
    return total + size * (size if size < reach else reach)
