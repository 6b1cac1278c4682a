"""Finding a leaf's best split, and making it once the Hoeffding bound allows."""

import math

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.elementary import exp, log
from flowvane.algorithms.hoeffding.layout import (
    CHILD,
    COUNT,
    FEATURE,
    HIGH,
    IF_MISSING,
    LOW,
    MEAN,
    NONE,
    SLOT,
    SQUARES,
    THRESHOLD,
    Floats,
    Rules,
    Tree,
)
from flowvane.jit import kernel

f32 = np.float32
Singles = NDArray[np.float32]

_THRESHOLDS = 10
#: A gain this small may be rounding.
_NO_GAIN = 1e-6
#: A split needs two branches that each take more than this share of the rows.
_LEAST_SHARE = 0.01


@kernel(_nrt=True)  # Otherwise it inherits this from its caller, and cannot allocate.
def try_split(tree: Tree, leaf: int, rules: Rules) -> None:
    slot, n_numeric = tree.links[leaf, SLOT], tree.moments.shape[3]
    weight, n_classes = 0.0, 0
    for code, seen in enumerate(tree.seen[slot]):
        weight, n_classes = weight + tree.weights[leaf, code], n_classes + (seen > 0)
    if n_classes < 2:
        return
    moments, counts = tree.moments[slot], tree.counts[slot]
    thresholds = _thresholds(moments)
    gains = _numeric_gains(moments, thresholds)
    best = second = _NO_GAIN  # not splitting is a candidate too
    feature, threshold = NONE, 0.0
    for j in range(len(tree.order)):
        gain = place = 0.0
        if j >= n_numeric:
            gain = _nominal_gain(counts[j - n_numeric])
        for step in range(_THRESHOLDS if j < n_numeric else 0):
            if gains[step, j] > gain:
                gain, place = gains[step, j], thresholds[step, j]
        if gain > best:
            best, second, feature, threshold = gain, best, j, place
        else:
            second = max(second, gain)
    bound = math.log2(n_classes) * math.sqrt(math.log(1 / rules.delta) / (2 * weight))
    if feature == NONE or (best - second <= bound and bound >= rules.tau):
        return
    numeric = feature < n_numeric
    branches = _halves(moments, feature, threshold) if numeric else counts[feature - n_numeric]
    if tree.size[0] + len(branches) <= len(tree.links):
        _split(tree, leaf, feature, threshold, branches)


@kernel
def _thresholds(moments: Floats) -> Floats:
    """For each numeric feature, a column of places spaced evenly over the leaf's range."""
    thresholds = np.empty((_THRESHOLDS, moments.shape[2]))
    for j in range(moments.shape[2]):
        low, high = np.inf, -np.inf
        for own in moments:
            if own[COUNT, j]:
                low, high = min(low, own[LOW, j]), max(high, own[HIGH, j])
        for step in range(_THRESHOLDS):
            thresholds[step, j] = low + (step + 1) * (high - low) / (_THRESHOLDS + 1)
    return thresholds


@kernel
def _numeric_gains(moments: Floats, thresholds: Floats) -> Singles:
    """The information gain, in bits, at every threshold.

    This is most of a tree's work, so its loops run over all thresholds of all features at once, in
    single precision, and vectorise.
    """
    n_numeric, size = thresholds.shape[1], thresholds.size
    scratch = np.zeros((5, size), f32)
    places, sizes, lefts, totals, gains = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for own in moments:
        for j in range(n_numeric):
            scale = _scale(own, j)
            for step in range(_THRESHOLDS):
                places[step * n_numeric + j] = _place(own, j, scale, thresholds[step, j])
                sizes[step * n_numeric + j] = own[COUNT, j]
        for at in range(size):
            left = sizes[at] * _normal_cdf(places[at])
            gains[at] -= _mixing(left, sizes[at])
            lefts[at] += left
            totals[at] += sizes[at]
    for at in range(size):
        large = min(lefts[at], totals[at] - lefts[at]) > f32(_LEAST_SHARE) * totals[at]
        gains[at] = (gains[at] + _mixing(lefts[at], totals[at])) / totals[at] if large else f32(0)
    return gains.reshape(thresholds.shape)


@kernel
def _halves(moments: Floats, j: int, threshold: float) -> Floats:
    """Each class's rows on either side of a threshold, estimated from its Gaussian."""
    halves = np.empty((2, len(moments)))
    for code, own in enumerate(moments):
        share = _normal_cdf(_place(own, j, _scale(own, j), threshold))
        halves[0, code], halves[1, code] = own[COUNT, j] * share, own[COUNT, j] * (1 - share)
    return halves


@kernel(forceinline=True)
def _scale(own: Floats, j: int) -> float:
    return math.sqrt((own[COUNT, j] - 1) / own[SQUARES, j])


@kernel(forceinline=True)
def _place(own: Floats, j: int, scale: float, threshold: float) -> np.float32:
    """A threshold in standard deviations of one class; infinite beyond the values it has had."""
    inside = (threshold - own[MEAN, j]) * scale if threshold >= own[LOW, j] else -np.inf
    return f32(inside if threshold < own[HIGH, j] else np.inf)


@kernel(fastmath={"contract"}, forceinline=True)
def _normal_cdf(z: np.float32) -> np.float32:
    """To 1e-7, by formula 26.2.17 of Abramowitz and Stegun.

    >>> round(_normal_cdf(f32(1.96)), 4)
    0.975
    """
    t = f32(1) / (f32(1) + f32(0.2316419) * abs(z))
    series = f32(1.781477937) + t * (f32(-1.821255978) + t * f32(1.330274429))
    series = t * (f32(0.319381530) + t * (f32(-0.356563782) + t * series))
    tail = series * f32(1 / math.sqrt(2 * math.pi)) * exp(f32(-0.5) * z * z)
    return tail if z < 0 else f32(1) - tail


@kernel(fastmath={"contract"}, forceinline=True)
def _mixing(part: np.float32, whole: np.float32) -> np.float32:
    """The bits that it takes to say which of `whole` rows are in `part`."""
    share = part / whole
    return -whole * (_x_log_x(share) + _x_log_x(f32(1) - share))


@kernel(fastmath={"contract"}, forceinline=True)
def _x_log_x(x: np.float32) -> np.float32:
    return x * log(x) * f32(1 / math.log(2)) if x > f32(1e-20) else f32(0)


@kernel
def _nominal_gain(branches: Floats) -> float:
    """The information gain, in bits, of a table of values by classes."""
    total, gain, n_large = branches.sum(), f32(0), 0
    for code in range(branches.shape[1]):
        gain -= _x_log_x(f32(branches[:, code].sum() / total))
    for branch in branches:
        share = branch.sum() / total
        if share:
            gain -= _x_log_x(f32(share))
            n_large += share > _LEAST_SHARE
            for rows in branch:
                gain += _x_log_x(f32(rows / total))
    return float(gain) if n_large > 1 else 0.0


@kernel
def _split(tree: Tree, leaf: int, feature: int, threshold: float, branches: Floats) -> None:
    first, heaviest = tree.size[0], 0.0
    for branch in range(len(branches)):
        total = 0.0
        for code in range(branches.shape[1]):
            total += branches[branch, code]
        for code in range(branches.shape[1]):
            # A branch that no row has taken predicts as its parent did, until one does.
            inherited = branches[branch, code] if total else 1e-12 * tree.weights[leaf, code]
            tree.weights[first + branch, code] = inherited
        if total > heaviest:
            tree.links[leaf, IF_MISSING], heaviest = first + branch, total
    tree.size[0] += len(branches)
    tree.owners[tree.links[leaf, SLOT]] = NONE
    tree.links[leaf, FEATURE], tree.links[leaf, CHILD], tree.links[leaf, SLOT] = (
        feature,
        first,
        NONE,
    )
    tree.values[leaf, THRESHOLD] = threshold
