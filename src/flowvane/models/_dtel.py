"""Diversity and transfer based ensemble learning, as a scikit-learn estimator."""

from numbers import Integral

from sklearn.utils import check_scalar

from flowvane.algorithms.archive import ArchiveLearner
from flowvane.algorithms.learner import Matrix
from flowvane.models._base import LearnerClassifier, seed_from


class DTEL(LearnerClassifier[ArchiveLearner]):
    """Old trees, adapted to the current chunk, vote beside a new one (Sun et al., 2018).

    Each chunk's tree is archived. A full archive drops the tree most like the others, by Yule's Q.
    To predict, a copy of each archived tree is relabelled and grown on from the current chunk, and
    weighted by 1 / (MSE of guessing + its own MSE). The current chunk is the latest `chunk_size`
    rows, so a few new labels count at once, with the latest 20 of any class that is rarer.

    Parameters
    ----------
    chunk_size : int, default=1000
        The rows that each tree is grown from.
    max_trees : int, default=25
        The size of the archive.
    min_samples_leaf : int, default=2
        The fewest rows in a leaf. At 1 every tree fits exactly and weighs the same.
    random_state : int, default=None
        Breaks ties between splits.

    Attributes
    ----------
    classes_ : ndarray
        The class labels.

    Examples
    --------
    >>> model = DTEL(chunk_size=4).fit([[0], [1], [8], [9]], ["a", "a", "b", "b"])
    >>> model.predict([[2], [7]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        chunk_size: int = 1000,
        max_trees: int = 25,
        min_samples_leaf: int = 2,
        random_state: int | None = None,
    ) -> None:
        self.chunk_size = chunk_size
        self.max_trees = max_trees
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def _start(self, rows: Matrix) -> ArchiveLearner:
        for name in ("chunk_size", "max_trees", "min_samples_leaf"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        settings = self.chunk_size, self.max_trees, self.min_samples_leaf
        return ArchiveLearner.start(rows.shape[1], seed_from(self.random_state), *settings)
