"""The drift-aware voting ensemble as a scikit-learn estimator."""

from numbers import Integral
from typing import Literal

from sklearn.utils import check_scalar

from flowvane.algorithms.learner import Matrix
from flowvane.algorithms.unit_scaling import UnitScaling
from flowvane.algorithms.voting import VotingLearner
from flowvane.models._base import LearnerClassifier, seed_from


class IncrementalEnsemble(LearnerClassifier[VotingLearner]):
    """A perceptron, multinomial naive Bayes and a linear model that vote (after Yuan et al., 2018).

    Each chunk is predicted before all three learn from it, and the errors go to `HDDMA`. On a
    drift the three start again from the rows since the warning, and at least one chunk. Rows are
    taken as a stream, so shuffle a table sorted by class. The first call fixes scaling.

    Parameters
    ----------
    hidden_units : int, default=100
        The size of the perceptron's one hidden layer.
    chunk_size : int, default=1000
        The rows between updates.
    voting : {"soft", "hard"}, default="soft"
        "soft" averages the members' probabilities; "hard" counts their predictions.
    random_state : int, default=None
        Seeds the weights and the order of the batches.

    Attributes
    ----------
    classes_ : ndarray
        The class labels.
    n_drifts_ : int
        How often it has started again.

    Examples
    --------
    >>> model = IncrementalEnsemble(random_state=0).fit([[0], [1], [8], [9]], ["a", "a", "b", "b"])
    >>> model.predict([[0], [10]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        hidden_units: int = 100,
        chunk_size: int = 1000,
        voting: Literal["soft", "hard"] = "soft",
        random_state: int | None = None,
    ) -> None:
        self.hidden_units = hidden_units
        self.chunk_size = chunk_size
        self.voting = voting
        self.random_state = random_state

    @property
    def n_drifts_(self) -> int:
        return self.learner_.n_drifts

    def _start(self, rows: Matrix) -> VotingLearner:
        check_scalar(self.hidden_units, "hidden_units", Integral, min_val=1)
        check_scalar(self.chunk_size, "chunk_size", Integral, min_val=1)
        if self.voting not in ("soft", "hard"):
            raise ValueError(f"voting must be 'soft' or 'hard', not {self.voting!r}")
        scaling, seed, hard = (
            UnitScaling.fit(rows),
            seed_from(self.random_state),
            self.voting == "hard",
        )
        return VotingLearner.start(scaling, seed, self.hidden_units, self.chunk_size, hard)
