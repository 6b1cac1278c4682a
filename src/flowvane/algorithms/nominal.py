"""Saying which columns hold codes instead of quantities."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

#: Column indices, or one truth value for each column.
Nominal = Sequence[int] | NDArray[np.bool_] | None


def nominal_mask(nominal: Nominal, n_features: int) -> NDArray[np.bool_]:
    """
    >>> nominal_mask([1], 3)
    array([False,  True, False])
    """
    mask = np.zeros(n_features, bool)
    try:
        if nominal is not None and len(nominal):
            mask[np.asarray(nominal)] = True
    except IndexError as error:
        raise ValueError(f"nominal does not fit {n_features} columns: {error}") from None
    return mask
