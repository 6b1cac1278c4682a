"""`--method dtel`: an archive of diverse trees, adapted to the latest labels."""

from typing import Self

import numpy as np

from flowvane.algorithms.archive import ArchiveLearner
from flowvane.algorithms.cart import LEAF, Cart
from flowvane.algorithms.learner import Matrix
from flowvane.detector.arrays import Arrays, nest, part, require, take
from flowvane.detector.methods import learners
from flowvane.detector.methods.base import Task


class Dtel(learners.LearnerMethod[ArchiveLearner]):
    @classmethod
    def start(cls, rows: Matrix, task: Task) -> ArchiveLearner:
        return ArchiveLearner.start(task.n_features, task.seed)

    def to_arrays(self) -> Arrays:
        learner = self.learner
        settings = learner.chunk_size, learner.max_trees, learner.min_leaf
        arrays = {
            **learners.store_counts(*settings, learner.n_fresh, len(learner.archive)),
            "rows": learner.rows,
            "codes": learner.codes,
            "weights": learner.weights,
        }
        for index, tree in enumerate(learner.archive + learner.voters):
            arrays |= nest(f"tree{index}", tree._asdict())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, task: Task) -> Self:
        chunk_size, max_trees, min_leaf, n_fresh, n_archived = learners.load_counts(arrays, 5)
        require(n_fresh < chunk_size and min_leaf, "the chunk sizes are impossible")
        codes, weights = (
            learners.load_codes(arrays, task),
            take(arrays, "weights", np.float64, None),
        )
        require(len(weights) and (weights > 0).all(), "a tree has no weight")
        trees = [
            _load_tree(part(f"tree{n}", arrays), task) for n in range(n_archived + len(weights))
        ]
        learner = ArchiveLearner(
            take(arrays, "rows", np.float32, len(codes), task.n_features),
            codes,
            task.seed,
            chunk_size,
            max_trees,
            min_leaf,
            task.n_classes,
            n_fresh,
            archive=trees[:n_archived],
            voters=trees[n_archived:],
            weights=weights,
        )
        return cls(task, learner)


def _load_tree(arrays: Arrays, task: Task) -> Cart:
    links = take(arrays, "links", np.int64, None, 3)
    splits = np.flatnonzero(links[:, 1] != LEAF)
    features, children = links[splits, 0], links[splits, 1:]
    require(len(links), "a tree is empty")
    require(((features >= 0) & (features < task.n_features)).all(), "a split has no feature")
    # Children that come after their parent rule out a loop.
    require(
        ((splits[:, None] < children) & (children < len(links))).all(), "a split has no children"
    )
    thresholds = take(arrays, "thresholds", np.float64, len(links))
    return Cart(links, thresholds, take(arrays, "shares", np.float64, len(links), task.n_classes))
