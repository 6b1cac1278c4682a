"""A Hoeffding tree as arrays.

Every node has class weights. A leaf that is still learning also holds a slot, where it keeps the
statistics of its features. Slots take nearly all of the memory, so their number is what is capped.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowvane.jit import kernel

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

#: For what runs on every row: counting references to a tree's many arrays would triple its time.
#: Such a kernel cannot allocate.
per_row = kernel(forceinline=True, _nrt=False)

NONE = -1
# Columns of `links`. A node's children lie side by side, from CHILD on.
FEATURE, CHILD, IF_MISSING, SLOT = range(4)
# Columns of `values`. LEAD is how much more often naive Bayes was right than the majority class.
THRESHOLD, LEAD, SINCE_TRY = range(3)
# Lines of `moments`. SQUARES is the sum of squared deviations from the mean. The last three are the
# Gaussian that naive Bayes uses, which is worked out from the others now and then.
COUNT, MEAN, SQUARES, LOW, HIGH, CENTRE, PRECISION, LOG_SPREAD = range(8)


class Tree(NamedTuple):
    #: The input columns in the order that features are numbered: numeric, then nominal.
    order: Integers
    #: The number of nodes in use, as its only element.
    size: Integers
    links: Integers  # (node, 4)
    values: Floats  # (node, 3)
    weights: Floats  # (node, class)
    #: The leaf that holds each slot.
    owners: Integers
    moments: Floats  # (slot, class, 8, numeric feature)
    counts: Floats  # (slot, nominal feature, value, class)
    seen: Floats  # (slot, class): rows since the slot was taken


PER_NODE: tuple[str, ...] = ("links", "values", "weights")
PER_SLOT: tuple[str, ...] = ("owners", "moments", "counts", "seen")


class Rules(NamedTuple):
    grace_period: int
    delta: float
    tau: float
    max_nodes: int
    max_slots: int


@per_row
def branch_of(value: float, n_values: int) -> int:
    """A nominal value's number. Missing values, and codes out of range, share the last."""
    return int(value) if 0 <= value < n_values else n_values - 1
