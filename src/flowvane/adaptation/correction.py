"""What answers teach a model: a small set of boosted trees that corrects its score.

The model stays as it was trained. Remembered training rows are fitted along with the answers, so
that scores far from any answer do not change.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flowvane.adaptation.anchor import Anchor
from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.boosted_trees import MAX_LEAVES, BoostedTrees
from flowvane.algorithms.distances import squared_distances
from flowvane.detector.memory import Answers
from flowvane.detector.methods.base import Classes
from flowvane.detector.model import Model

_TREES = {
    "objective": "cross_entropy",
    "lambda_l2": 1,
    "max_delta_step": 2,
    "min_data_in_leaf": 2,
    "max_bin": 63,
    "feature_fraction": 0.5,
    "num_threads": 1,
}
#: A score closer than this to the threshold counts as doubtful.
NEAR = 1
#: No score counts as further than this from the threshold, so that an answer can overturn it.
_SUREST = 4
#: An answer weighs as much as this many remembered rows, until the surprising answers, or the
#: others, together reach the total.
_ANSWER_WEIGHT, _TOTAL_ANSWER_WEIGHT = 30, 30_000
#: A benign answer covers a novel row only if their squared distance is under this share of the
#: row's squared distance from ordinary rows.
_LIKENESS = 0.5


def margins(model: Model, X: Floats) -> NDArray[np.float64]:
    """How far each score lies above the threshold."""
    return model.method.scores(X) - model.threshold


class Correction(NamedTuple):
    trees: BoostedTrees
    anchor: Anchor
    #: The rows that were answered as normal, scaled.
    benign: Floats

    @classmethod
    def fit(
        cls,
        model: Model,
        anchor: Anchor,
        rows: Floats,
        classes: Classes,
        answers: Answers,
        seed: int,
    ) -> Self:
        """`rows` and `classes` are those remembered from training."""
        X = np.asfortranarray(np.r_[rows, answers.rows])
        start = margins(model, X).clip(-_SUREST, _SUREST)
        # A remembered row's target is its present score, not its label. Otherwise the trees
        # would learn that novel rows are normal, since no unseen attack is among them.
        kept = start[: len(rows)]
        kept = np.where((kept > 0) == (classes > 0), kept, 0)
        alike = np.bincount(answers.surprising)[answers.surprising.astype(int)]
        trees = BoostedTrees.fit(
            X,
            np.r_[1 / (1 + np.exp(-kept)), answers.classes > 0],
            np.r_[np.ones(len(rows)), np.minimum(_TOTAL_ANSWER_WEIGHT / alike, _ANSWER_WEIGHT)],
            {**_TREES, **_capacity(len(answers)), "seed": seed},
            start,
        )
        return cls(trees, anchor, anchor.model.scaling.apply(answers.rows[answers.classes == 0]))

    def apply(self, X: Floats, original: NDArray[np.float64]) -> NDArray[np.float64]:
        """The corrected margins."""
        bounded = original.clip(-_SUREST, _SUREST)
        corrected = bounded + self.trees.margins(X)[:, 0]
        # Where the prediction is unchanged, add back what was clipped, to keep the ranking.
        corrected += np.where(corrected * original > 0, original - bounded, 0)
        cleared = np.flatnonzero((original > NEAR) & (corrected <= 0))
        if len(cleared):
            strangers = cleared[self._are_strangers(X[cleared])]
            corrected[strangers] = original[strangers]
        return corrected

    def _are_strangers(self, X: Floats) -> NDArray[np.bool_]:
        """Find novel rows that are far from every benign answer.

        A tree's leaf may cover them, but no answer should lower their scores.
        """
        normal = self.anchor.model
        scaled = normal.scaling.apply(X)
        to_benign = squared_distances(self.benign, scaled).min(axis=0, initial=np.inf)
        to_usual = squared_distances(scaled, normal.centres).min(axis=1)
        return self.anchor.finds_novel(X) & (to_benign > _LIKENESS * to_usual)


def _capacity(n_answers: int) -> dict[str, float]:
    """With more answers, train more and larger trees at a lower learning rate."""
    rounds = min(20 + n_answers // 100, 40)
    leaves = min(12 + n_answers // 100, MAX_LEAVES)
    return {"num_iterations": rounds, "num_leaves": leaves, "learning_rate": 11 / rounds}
