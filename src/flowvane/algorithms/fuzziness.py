"""How undecided a classifier is about each row."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def fuzziness(memberships: ArrayLike) -> NDArray[np.float64]:
    """The mean binary entropy of each row's memberships: 0 when crisp, 1 when all are a half.

        F = -mean(u log2(u) + (1 - u) log2(1 - u))

    A one-dimensional input is one membership per row, such as the probability of an attack.

    >>> fuzziness([[0.5, 0.5], [0.9, 0.1], [1.0, 0.0]]).round(3)
    array([1.   , 0.469, 0.   ])
    """
    inside = np.clip(np.asarray(memberships, np.float64), 0, 1)
    entropy = _information(inside) + _information(1 - inside)
    return entropy if entropy.ndim == 1 else entropy.mean(axis=1)


def _information(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    """`-p log2(p)`, which is 0 at 0."""
    return shares * np.abs(np.log2(np.where(shares > 0, shares, 1)))
