"""`--method transfer`: a saved network that new labels fine-tune."""

from typing import Self

from flowvane.algorithms.fine_tuning import FineTuningLearner
from flowvane.algorithms.learner import Matrix
from flowvane.algorithms.unit_scaling import UnitScaling
from flowvane.detector.arrays import Arrays, nest, part, require
from flowvane.detector.methods import learners
from flowvane.detector.methods.base import Task

_MAX_ROUNDS = 1000


class Transfer(learners.LearnerMethod[FineTuningLearner]):
    @classmethod
    def start(cls, rows: Matrix, task: Task) -> FineTuningLearner:
        return FineTuningLearner.start(UnitScaling.fit(rows, task.cardinalities), task.seed)

    def to_arrays(self) -> Arrays:
        return {
            **learners.store_scaling(self.learner.scaling),
            **learners.store_counts(self.learner.rounds),
            **nest("network", learners.store_network(self.learner.network)),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, task: Task) -> Self:
        scaling, (rounds,) = learners.load_scaling(arrays, task), learners.load_counts(arrays, 1)
        require(0 < rounds <= _MAX_ROUNDS, f"fine-tuning is set to {rounds} rounds")
        network = learners.load_network(part("network", arrays), scaling.width, task)
        return cls(task, FineTuningLearner(scaling, network, rounds))
