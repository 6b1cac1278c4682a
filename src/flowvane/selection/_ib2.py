"""IB2: keeping the rows that nearest-neighbour classification gets wrong."""

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from flowvane.algorithms.correlation import Indices
from flowvane.algorithms.learner import Codes, Matrix
from flowvane.algorithms.nominal import Nominal, nominal_mask
from flowvane.jit import kernel
from flowvane.selection._base import Sampler, to_unit_range


class IB2(Sampler):
    """In one pass, stores each row whose nearest stored row has another class (Aha et al., 1991).

    The distance is Euclidean, over features scaled to their range. The result depends on the order
    of the rows, and mislabelled rows are kept.

    Parameters
    ----------
    nominal : array-like of int or bool, default=None
        The columns that hold codes, as indices or a mask. They differ by 0 or 1.
    log_scale : bool, default=False
        Take a signed log1p before scaling.
    shuffle : bool, default=False
        Take the rows in a random order.
    random_state : int, default=None
        Seeds that order.

    Examples
    --------
    >>> IB2().fit([[0], [1], [9], [8], [2]], [0, 0, 1, 1, 0]).sample_indices_.tolist()
    [0, 2]
    """

    def __init__(
        self,
        nominal: Nominal = None,
        log_scale: bool = False,
        shuffle: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.nominal = nominal
        self.log_scale = log_scale
        self.shuffle = shuffle
        self.random_state = random_state

    def _choose(self, rows: Matrix, codes: Codes) -> Indices:
        scaled = to_unit_range(rows, nominal_mask(self.nominal, rows.shape[1]), self.log_scale)
        order = np.arange(len(rows))
        if self.shuffle:
            check_random_state(self.random_state).shuffle(order)
        # Missing is a value of its own, as far from the others as can be.
        finite = np.nan_to_num(scaled.astype(np.float32)[order], nan=-1)
        return order[_condense(finite, codes[order])]


@kernel(fastmath={"nnan", "nsz", "contract"})
def _condense(rows: NDArray[np.float32], codes: Codes) -> Indices:
    store = np.empty((rows.shape[1], len(rows)), np.float32)  # by column, so that loops vectorise
    stored, distances = np.empty(len(rows), np.intp), np.empty(len(rows), np.float32)
    size = 0
    for at, row in enumerate(rows):
        distances[:size] = 0
        for j, value in enumerate(row):
            column = store[j]
            for other in range(size):
                gap = column[other] - value
                distances[other] += min(gap * gap, np.float32(1))
        if not size or codes[stored[distances[:size].argmin()]] != codes[at]:
            for j, value in enumerate(row):
                store[j, size] = value
            stored[size] = at
            size += 1
    return stored[:size]
