"""Choosing rows at random, class by class."""

import numpy as np
from sklearn.utils import check_random_state

from flowvane.algorithms.correlation import Indices
from flowvane.algorithms.learner import Codes, Matrix
from flowvane.selection._base import Sampler, by_class, quota


class RandomSampler(Sampler):
    """The control for a `FuzzinessSampler`: as many rows of each class, drawn at random.

    Parameters
    ----------
    fraction : float, default=1/3
        The share of each class to keep. A class keeps at least 20 rows, if it has them.
    random_state : int, default=None
        Seeds the draw.

    Examples
    --------
    >>> len(RandomSampler(0.1).fit_resample([[0]] * 1000, [0, 1] * 500)[1])
    100
    """

    def __init__(self, fraction: float = 1 / 3, random_state: int | None = None) -> None:
        self.fraction = fraction
        self.random_state = random_state

    def _choose(self, rows: Matrix, codes: Codes) -> Indices:
        shuffled = map(check_random_state(self.random_state).permutation, by_class(codes))
        return np.concatenate(
            [members[: quota(len(members), self.fraction)] for members in shuffled]
        )


class BalancedSampler(Sampler):
    """Equally many rows of each class, and as many in all. A small class's rows are repeated.

    Parameters
    ----------
    random_state : int, default=None
        Seeds the draw.

    Examples
    --------
    >>> BalancedSampler().fit_resample([[0]] * 6, [0, 0, 0, 0, 0, 1])[1]
    [0, 0, 0, 1, 1, 1]
    """

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def _choose(self, rows: Matrix, codes: Codes) -> Indices:
        shuffled = list(map(check_random_state(self.random_state).permutation, by_class(codes)))
        return np.concatenate(
            [np.resize(members, len(rows) // len(shuffled)) for members in shuffled]
        )
