"""`--method incremental`: three classifiers that vote, and start again on a drift."""

from typing import Self

import numpy as np

from flowvane.algorithms.learner import Matrix
from flowvane.algorithms.naive_bayes import NaiveBayes
from flowvane.algorithms.unit_scaling import UnitScaling
from flowvane.algorithms.voting import VotingLearner
from flowvane.detector.arrays import Arrays, nest, part, require, take
from flowvane.detector.methods import learners
from flowvane.detector.methods.base import Task
from flowvane.drift import HDDMA


class Incremental(learners.LearnerMethod[VotingLearner]):
    @classmethod
    def start(cls, rows: Matrix, task: Task) -> VotingLearner:
        return VotingLearner.start(UnitScaling.fit(rows, task.cardinalities), task.seed)

    def to_arrays(self) -> Arrays:
        learner = self.learner
        return {
            **learners.store_scaling(learner.scaling),
            **learners.store_counts(learner.chunk_size, learner.warned_rows, learner.n_drifts),
            **nest("perceptron", learners.store_network(learner.perceptron)),
            **nest("linear", learners.store_network(learner.linear)),
            "class_counts": learner.bayes.class_counts,
            "feature_sums": learner.bayes.feature_sums,
            "watcher": learner.watcher.state,
            "rows": learner.recent_rows,
            "codes": learner.recent_codes,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, task: Task) -> Self:
        scaling, codes = learners.load_scaling(arrays, task), learners.load_codes(arrays, task)
        chunk_size, warned_rows, n_drifts = learners.load_counts(arrays, 3)
        require(chunk_size, "the chunks are empty")
        class_counts = take(arrays, "class_counts", np.float64, task.n_classes)
        feature_sums = take(arrays, "feature_sums", np.float64, task.n_classes, scaling.width)
        require((class_counts >= 0).all() and (feature_sums >= 0).all(), "a sum is negative")
        watcher = HDDMA()
        watcher.state = take(arrays, "watcher", np.float64, len(watcher.state))
        learner = VotingLearner(
            scaling,
            learners.load_network(part("perceptron", arrays), scaling.width, task),
            NaiveBayes(class_counts, feature_sums),
            learners.load_network(part("linear", arrays), scaling.width, task),
            watcher,
            take(arrays, "rows", np.float64, len(codes), task.n_features, finite=False),
            codes,
            chunk_size,
            hard=False,
            warned_rows=warned_rows,
            n_drifts=n_drifts,
        )
        return cls(task, learner)
