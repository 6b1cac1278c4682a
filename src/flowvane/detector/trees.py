"""Training the default detector's boosted trees, and reading them back."""

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.boosted_trees import MAX_LEAVES, BoostedTrees
from flowvane.detector.arrays import Arrays, require, take
from flowvane.detector.memory import balanced_sample
from flowvane.detector.methods.base import Classes, Task

ATTACK_TREES = {
    "objective": "binary",
    "num_iterations": 80,
    "num_leaves": MAX_LEAVES,
    "learning_rate": 0.25,
}
CATEGORY_TREES = {
    "objective": "multiclass",
    "num_iterations": 20,
    "num_leaves": 12,
    "learning_rate": 0.3,
    "lambda_l2": 1,
    "min_data_in_leaf": 2,
    "feature_fraction": 0.5,
}

#: A split on a service or protocol counts for this share of its gain. Where attacks happened to
#: be aimed in training is a shortcut, and the model of normal already knows what is rarely used.
_NOMINAL_GAIN = 0.01

_MOST_CATEGORY_ROWS = 40_000
#: Every category weighs as much as this many rows.
_CATEGORY_WEIGHT = 1000


def fit_attack_trees(
    X: Floats, y: Classes, weights: NDArray[np.float64], task: Task
) -> BoostedTrees:
    """One output: the log-odds of an attack."""
    # A handful of attacks must be able to have a leaf to themselves, and to move it.
    leaf_rows = int(np.clip(np.bincount(y > 0).min() // 10, 1, 20))
    settings = {
        **ATTACK_TREES,
        "min_data_in_leaf": leaf_rows,
        "lambda_l2": leaf_rows / 2,
        "feature_contri": [_NOMINAL_GAIN if n else 1 for n in task.cardinalities],
        "seed": task.seed,
    }
    return BoostedTrees.fit(X, y > 0, weights, settings)


def fit_category_trees(X: Floats, y: Classes, task: Task) -> BoostedTrees:
    """One output for each class of attack, trained on attack rows with the classes balanced."""
    rows = np.flatnonzero(y)
    lots = np.random.default_rng(task.seed).random(len(rows))
    rows = rows[balanced_sample(y[rows], _MOST_CATEGORY_ROWS, lots)]
    weights = _CATEGORY_WEIGHT / np.bincount(y[rows])[y[rows]]
    settings = {**CATEGORY_TREES, "num_class": task.n_classes - 1, "seed": task.seed}
    return BoostedTrees.fit(X[rows], y[rows] - 1, weights, settings)


def trees_from_arrays(arrays: Arrays, n_features: int, n_outputs: int) -> BoostedTrees:
    features = take(arrays, "features", np.int32, None)
    leaves = take(arrays, "leaves", np.float64, None, n_outputs, MAX_LEAVES)
    ends = take(arrays, "ends", np.int32, len(leaves) * n_outputs)
    require(((features >= 0) & (features < n_features)).all(), "a tree tests an absent feature")
    steps = np.diff(np.r_[0, ends, len(features)].astype(np.int64))
    require((steps >= 0).all(), "a tree ends outside its tests")
    return BoostedTrees(
        features,
        take(arrays, "thresholds", np.float32, len(features)),
        take(arrays, "missing_right", np.bool_, len(features)),
        take(arrays, "survivors", np.uint32, len(features)),
        ends,
        leaves,
    )
