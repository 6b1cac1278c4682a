"""What a leaf records about its rows, and how it predicts from that."""

import math

import numpy as np

from flowvane.algorithms.elementary import log
from flowvane.algorithms.hoeffding.layout import (
    CENTRE,
    COUNT,
    HIGH,
    LOG_SPREAD,
    LOW,
    MEAN,
    NONE,
    PRECISION,
    SLOT,
    SQUARES,
    Floats,
    Tree,
    branch_of,
    per_row,
)
from flowvane.jit import kernel

# Each class is given this many imagined rows with the spread, and the values, of the whole leaf.
# Without them, one feature that a class has never varied would outvote all the others.
_PRIOR_ROWS = 10.0
#: Naive Bayes is brought up to date this often while a class's rows at a leaf double.
_UPDATES = 4


@per_row
def record(tree: Tree, leaf: int, row: Floats, code: int) -> None:
    slot, n_numeric = tree.links[leaf, SLOT], tree.moments.shape[3]
    _record_numeric(tree.moments[slot, code], row)
    for j in range(tree.counts.shape[1]):
        tree.counts[slot, j, branch_of(row[n_numeric + j], tree.counts.shape[2]), code] += 1
    tree.seen[slot, code] += 1
    seen = int(tree.seen[slot, code])
    if (seen & -seen) * 2 * _UPDATES > seen:  # it has only a few leading bits
        _update_bayes(tree.moments[slot])


@per_row
def _record_numeric(own: Floats, row: Floats) -> None:
    """Welford's update, without branches so that it vectorises."""
    for j in range(own.shape[1]):
        present = abs(row[j]) < np.inf
        value = row[j] if present else own[MEAN, j]
        count = own[COUNT, j] + (1.0 if present else 0.0)
        step = value - own[MEAN, j]
        mean = own[MEAN, j] + step / max(count, 1.0)
        own[SQUARES, j] += step * (value - mean)
        own[LOW, j] = value if count == 1 else min(own[LOW, j], value)
        own[HIGH, j] = value if count == 1 else max(own[HIGH, j], value)
        own[COUNT, j], own[MEAN, j] = count, mean


@per_row
def _update_bayes(moments: Floats) -> None:
    """Spreads are measured against that of the whole leaf, so that the features' units cancel."""
    for j in range(moments.shape[2]):
        count = mean = squares = 0.0
        for own in moments:
            if own[COUNT, j]:
                step, share = own[MEAN, j] - mean, own[COUNT, j] / (count + own[COUNT, j])
                squares += own[SQUARES, j] + step * step * count * share
                count, mean = count + own[COUNT, j], mean + step * share
        unit = count / squares if squares > 1e-290 else 0.0  # without spread it says nothing
        for own in moments:
            spread = (own[SQUARES, j] * unit + _PRIOR_ROWS) / (own[COUNT, j] + _PRIOR_ROWS)
            own[CENTRE, j] = own[MEAN, j] if own[COUNT, j] else mean
            own[PRECISION, j] = unit / spread
            own[LOG_SPREAD, j] = log(np.float32(spread)) if unit else 0.0


@per_row
def bayes_scores(tree: Tree, leaf: int, row: Floats, scores: Floats) -> None:
    """Each class's log weight plus log likelihood; -inf if the slot has seen none of it."""
    slot = tree.links[leaf, SLOT]
    for code in range(len(scores)):
        scores[code] = -np.inf
        if tree.seen[slot, code]:
            prior = log(np.float32(tree.weights[leaf, code]))
            scores[code] = prior + _numeric_score(tree.moments[slot, code], row)
            if tree.counts.shape[1]:
                values = row[tree.moments.shape[3] :]
                scores[code] += _nominal_score(tree.counts[slot], tree.seen[slot], values, code)


@kernel(fastmath={"reassoc", "contract", "nsz"}, forceinline=True, _nrt=False)
def _numeric_score(own: Floats, row: Floats) -> float:
    total = 0.0
    for j in range(own.shape[1]):
        offset = row[j] - own[CENTRE, j]
        term = offset * offset * own[PRECISION, j] + own[LOG_SPREAD, j]
        total += term if term < np.inf else 0.0  # a missing value says nothing
    return -0.5 * total


@per_row
def _nominal_score(counts: Floats, seen: Floats, values: Floats, code: int) -> float:
    score, odds, total = 0.0, 1.0, 0.0
    for rows in seen:
        total += rows
    for j in range(len(counts)):
        value, pooled = branch_of(values[j], counts.shape[1]), 0.0
        for other in range(len(seen)):
            pooled += counts[j, value, other]
        if pooled:
            own = counts[j, value, code] + _PRIOR_ROWS * pooled / total
            odds *= own / (seen[code] + _PRIOR_ROWS)
        if odds < 1e-200:  # one logarithm serves many features, until the product gets small
            score, odds = score + math.log(odds), 1.0
    return score + math.log(odds)


@per_row
def claim_slot(tree: Tree, leaf: int) -> None:
    """Give a leaf a free slot, or else that of a leaf with fewer errors to mend."""
    slot, least = NONE, _errors(tree.weights, leaf)
    for candidate, owner in enumerate(tree.owners):
        errors = -1.0 if owner == NONE else _errors(tree.weights, owner)
        if errors < least:
            slot, least = candidate, errors
    if slot == NONE:
        return
    if tree.owners[slot] != NONE:
        tree.links[tree.owners[slot], SLOT] = NONE
    tree.owners[slot], tree.links[leaf, SLOT] = leaf, slot
    tree.moments[slot].fill(0)
    tree.counts[slot].fill(0)
    tree.seen[slot].fill(0)


@per_row
def _errors(weights: Floats, leaf: int) -> float:
    total = largest = 0.0
    for weight in weights[leaf]:
        total, largest = total + weight, max(largest, weight)
    return total - largest
