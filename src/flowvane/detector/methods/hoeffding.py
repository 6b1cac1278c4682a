"""`--method hoeffding`: a Hoeffding tree over the logarithms of the numeric features."""

from typing import Self

import numpy as np

from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.hoeffding.layout import (
    CHILD,
    FEATURE,
    IF_MISSING,
    NONE,
    PER_NODE,
    PER_SLOT,
    SLOT,
    Tree,
)
from flowvane.algorithms.hoeffding.learner import HoeffdingLearner
from flowvane.algorithms.learner import Matrix
from flowvane.algorithms.unit_scaling import signed_log
from flowvane.detector.arrays import Arrays, require, take
from flowvane.detector.methods.base import Task
from flowvane.detector.methods.learners import LearnerMethod


class Hoeffding(LearnerMethod[HoeffdingLearner]):
    @classmethod
    def start(cls, rows: Matrix, task: Task) -> HoeffdingLearner:
        return HoeffdingLearner.start(np.array(task.cardinalities) > 0, max(task.cardinalities))

    def rows(self, X: Floats) -> Matrix:
        return np.where(self.task.cardinalities, X, signed_log(super().rows(X)))

    def to_arrays(self) -> Arrays:
        return self.learner.tree._asdict()

    @classmethod
    def from_arrays(cls, arrays: Arrays, task: Task) -> Self:
        blank = cls.start(np.empty(0), task)
        blank.widen(task.n_classes)
        parts = blank.tree._asdict().items()
        tree = Tree(
            *(take(arrays, name, like.dtype, None, *like.shape[1:]) for name, like in parts)
        )
        require(np.array_equal(tree.order, blank.tree.order), "the tree has other features")
        _check_sizes(tree)
        _check_links(tree)
        return cls(task, HoeffdingLearner(tree))


def _check_sizes(tree: Tree) -> None:
    per_node, per_slot = (
        {len(getattr(tree, name)) for name in per} for per in (PER_NODE, PER_SLOT)
    )
    require(len(per_node) == len(per_slot) == 1 and len(tree.owners), "the tree's parts differ")
    require(len(tree.size) == 1 and 0 < tree.size[0] <= len(tree.links), "the tree has no size")
    tallies = (tree.weights, tree.counts, tree.seen)
    require(all((part >= 0).all() for part in tallies), "the tree has a negative count")


def _check_links(tree: Tree) -> None:
    size, slots = tree.size[0], tree.links[:, SLOT]
    splits = np.flatnonzero(tree.links[:, FEATURE] != NONE)
    feature, child, if_missing = tree.links[splits][:, [FEATURE, CHILD, IF_MISSING]].T
    n_branches = np.where(feature < tree.moments.shape[3], 2, tree.counts.shape[2])
    require(((feature >= 0) & (feature < len(tree.order))).all(), "a split has no feature")
    # Children that come after their parent rule out a loop.
    require(((splits < child) & (child <= size - n_branches)).all(), "a split has no children")
    require(((child <= if_missing) & (if_missing < size)).all(), "missing values have no branch")
    require(((slots >= NONE) & (slots < len(tree.owners))).all(), "a leaf has no such slot")
    require(((tree.owners >= NONE) & (tree.owners < size)).all(), "a slot has no such leaf")
