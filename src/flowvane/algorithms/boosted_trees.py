"""Boosted trees that LightGBM trains and a vectorised kernel scores.

The kernel follows QuickScorer (Lucchese et al., 2015). A row starts with one bit for each of a
tree's leaves, left to right. Every test that would send it right clears the leaves on that test's
left, and the lowest bit that remains is its leaf. No row takes a branch, so a test is applied to
a whole block of rows at once.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import ArrayLike, NDArray

from flowvane.algorithms.blocks import BLOCK, Floats, columns_of, load_block, new_block, run
from flowvane.errors import FlowvaneError
from flowvane.jit import kernel

MAX_LEAVES = 32
_ALL = np.uint32(2**MAX_LEAVES - 1)
_LAST = np.uint32(2 ** (MAX_LEAVES - 1))

#: The same rows and seed give the same trees, on any number of threads.
_REPEATABLE = {"deterministic": True, "force_col_wise": True, "verbosity": -1}


class BoostedTrees(NamedTuple):
    """The tests of all trees, one tree after another, then each tree's leaves."""

    features: NDArray[np.int32]
    thresholds: Floats
    missing_right: NDArray[np.bool_]
    #: The leaves still in reach of a row that the test sends right.
    survivors: NDArray[np.uint32]
    #: Where each tree's tests end.
    ends: NDArray[np.int32]
    #: By round, output and leaf.
    leaves: NDArray[np.float64]

    @classmethod
    def fit(
        cls,
        X: Floats,
        y: ArrayLike,
        weights: ArrayLike,
        settings: Mapping[str, Any],
        start: ArrayLike | None = None,
    ) -> Self:
        """Train with LightGBM's `settings`. The trees add to the margins in `start`."""
        try:
            import lightgbm
        except OSError as error:
            raise FlowvaneError(
                "training needs OpenMP: `apt install libgomp1`, or `brew install libomp` on macOS"
            ) from error
        rows = lightgbm.Dataset(X, np.asarray(y), weight=weights, init_score=start)
        booster = lightgbm.train({**_REPEATABLE, **settings}, rows, keep_training_booster=True)
        return cls.from_lightgbm(booster)

    @classmethod
    def from_lightgbm(cls, booster: Any) -> Self:
        """Convert a booster with numeric splits and at most 32 leaves a tree."""
        model = booster.dump_model()
        tests: list[tuple[int, float, bool, int]] = []
        ends, leaves = [], np.zeros((len(model["tree_info"]), MAX_LEAVES))
        for tree, values in zip(model["tree_info"], leaves, strict=True):
            _flatten(tree["tree_structure"], 0, tests, values)
            ends.append(len(tests))
        features, thresholds, missing_right, survivors = np.reshape(tests, (-1, 4)).T
        return cls(
            features.astype(np.int32),
            _rounded_down(thresholds),
            missing_right.astype(bool),
            survivors.astype(np.uint32),
            np.array(ends, np.int32),
            leaves.reshape(-1, model["num_tree_per_iteration"], MAX_LEAVES),
        )

    def margins(self, X: ArrayLike) -> NDArray[np.float64]:
        """LightGBM's raw scores: one row for each row of `X`, one column for each output."""
        columns = columns_of(X)
        if self.features.max(initial=-1) >= len(columns):
            raise ValueError(f"the trees need more than {len(columns)} features")
        out = np.empty((self.leaves.shape[1], columns.shape[1]))
        run(_margins, columns, *self, out)
        return out.T


def _flatten(
    node: dict[str, Any], first: int, tests: list[Any], values: NDArray[np.float64]
) -> int:
    """Record a subtree whose leaves are numbered from `first`; return the next free number."""
    if "leaf_value" in node:
        values[first] = node["leaf_value"]
        return first + 1
    middle = _flatten(node["left_child"], first, tests, values)
    # Where training met no missing value, LightGBM reads one as zero.
    learnt = node["missing_type"] == "NaN"
    missing_right = not node["default_left"] if learnt else node["threshold"] < 0
    survivors = int(_ALL) ^ (2**middle - 2**first)
    tests.append((node["split_feature"], node["threshold"], missing_right, survivors))
    return _flatten(node["right_child"], middle, tests, values)


def _rounded_down(thresholds: NDArray[np.float64]) -> Floats:
    """So that a float32 passes the narrow threshold exactly when it passes the wide one."""
    largest = np.finfo(np.float32).max
    narrow = thresholds.clip(-largest, largest).astype(np.float32)
    return np.where(narrow > thresholds, np.nextafter(narrow, -largest), narrow)


@kernel
def _margins(
    columns: Floats,
    start: int,
    stop: int,
    features: NDArray[np.int32],
    thresholds: Floats,
    missing_right: NDArray[np.bool_],
    survivors: NDArray[np.uint32],
    ends: NDArray[np.int32],
    leaves: NDArray[np.float64],
    out: NDArray[np.float64],
) -> None:
    n_features = len(columns)
    # NaN fails `x > threshold` and goes left. Tests that send it right read a copy that has +inf.
    block, lines = new_block(2 * n_features), np.empty(len(features), np.uint32)
    for test in range(len(features)):
        lines[test] = features[test] + n_features * (missing_right[test] != 0)
    reached = np.empty((len(ends), BLOCK), np.uint8)
    for first in range(start, stop, BLOCK):
        n_rows = min(BLOCK, stop - first)
        load_block(columns, first, n_rows, block)
        for j in range(n_features):
            for row in range(BLOCK):
                block[n_features + j, row] = np.inf if np.isnan(block[j, row]) else block[j, row]
        _find_leaves(block, lines, thresholds, survivors, ends, reached)
        for output in range(len(out)):
            _sum_leaves(reached, leaves, output, out[output, first : first + n_rows])


@kernel
def _find_leaves(
    block: Floats,
    lines: NDArray[np.uint32],
    thresholds: Floats,
    survivors: NDArray[np.uint32],
    ends: NDArray[np.int32],
    reached: NDArray[np.uint8],
) -> None:
    reach = new_block(1)[0].view(np.uint32)
    for tree in range(len(ends)):
        for row in range(BLOCK):
            reach[row] = _ALL
        last = ends[tree] - 1
        # Four tests a pass. To repeat a tree's last test does no harm.
        for a in range(ends[tree - 1] if tree else 0, last + 1, 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            ja, jb, jc, jd = lines[a], lines[b], lines[c], lines[d]
            ta, tb, tc, td = thresholds[a], thresholds[b], thresholds[c], thresholds[d]
            sa, sb, sc, sd = survivors[a], survivors[b], survivors[c], survivors[d]
            for row in range(BLOCK):
                bits = reach[row]
                bits = bits & sa if block[ja, row] > ta else bits
                bits = bits & sb if block[jb, row] > tb else bits
                bits = bits & sc if block[jc, row] > tc else bits
                reach[row] = bits & sd if block[jd, row] > td else bits
        for row in range(BLOCK):
            reached[tree, row] = trailing_zeros(np.uint32(reach[row] | _LAST))


@kernel
def _sum_leaves(
    reached: NDArray[np.uint8], leaves: NDArray[np.float64], output: int, sums: NDArray[np.float64]
) -> None:
    """Four rows at a time, so that no addition waits for the one before."""
    n_rounds, n_outputs, _ = leaves.shape
    for row in range(0, len(sums), 4):
        a = b = c = d = 0.0
        at = np.uint64(row)
        for round_ in range(n_rounds):
            tree = np.uint64(round_ * n_outputs + output)
            a += leaves[round_, output, reached[tree, at]]
            b += leaves[round_, output, reached[tree, at + np.uint64(1)]]
            c += leaves[round_, output, reached[tree, at + np.uint64(2)]]
            d += leaves[round_, output, reached[tree, at + np.uint64(3)]]
        for step, total in enumerate((a, b, c, d)):
            if row + step < len(sums):
                sums[row + step] = total
