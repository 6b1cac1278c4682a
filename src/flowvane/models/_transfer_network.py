"""Transfer by fine-tuning, as a scikit-learn estimator."""

from collections.abc import Sequence
from numbers import Integral

from sklearn.utils import check_scalar

from flowvane.algorithms.fine_tuning import FineTuningLearner
from flowvane.algorithms.learner import Matrix
from flowvane.algorithms.unit_scaling import UnitScaling
from flowvane.models._base import LearnerClassifier, seed_from


class TransferNetwork(LearnerClassifier[FineTuningLearner]):
    """A network that `fit` trains and `partial_fit` fine-tunes, starting from the weights it has.

    Scaling is fixed by the first call.

    Parameters
    ----------
    hidden_units : int or sequence of int, default=32
        A number k, for the paper's two hidden layers of k and k - 4 units, or the size of each
        hidden layer.
    rounds : int, default=10
        The passes that each call makes over its rows.
    random_state : int, default=None
        Seeds the weights and the order of the batches.

    Attributes
    ----------
    classes_ : ndarray
        The class labels.

    Examples
    --------
    >>> model = TransferNetwork(rounds=200, random_state=0).fit([[0], [9]], ["normal", "dos"])
    >>> model.partial_fit([[0], [3], [9]], ["normal", "probe", "dos"]).predict([[3]]).tolist()
    ['probe']
    """

    def __init__(
        self,
        hidden_units: int | Sequence[int] = 32,
        rounds: int = 10,
        random_state: int | None = None,
    ) -> None:
        self.hidden_units = hidden_units
        self.rounds = rounds
        self.random_state = random_state

    def _start(self, rows: Matrix) -> FineTuningLearner:
        check_scalar(self.rounds, "rounds", Integral, min_val=1)
        units = self.hidden_units
        layers = units if isinstance(units, Sequence) else (units, units - 4)
        for size in layers:
            check_scalar(size, "the size of a hidden layer", Integral, min_val=1)
        scaling, seed = UnitScaling.fit(rows), seed_from(self.random_state)
        return FineTuningLearner.start(scaling, seed, layers, self.rounds)
