"""The default method: boosted trees for known attacks, and a model of normal for the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.boosted_trees import BoostedTrees
from flowvane.detector.arrays import Arrays, nest, part
from flowvane.detector.fingerprints import distinct
from flowvane.detector.methods.base import Classes, Method, Predictions, Task
from flowvane.detector.normal import NormalModel
from flowvane.detector.tail import Tail
from flowvane.detector.trees import fit_attack_trees, fit_category_trees, trees_from_arrays

_MOST_CENTRES, _ROWS_PER_CENTRE = 160, 12
#: Scoring takes time in proportion to centres times features, so a wide table gets fewer centres.
_MOST_CENTRE_VALUES, _FEWEST_AFFORDED = 14_000, 32
_MOST_NORMAL_ROWS = 50_000
#: The odds of an attack that the trees know nothing of.
_UNSEEN_ODDS = 0.003
#: Odds above 1 are raised to this power. Where classes overlap and the trees need the whole
#: false-alarm budget, novelty would otherwise reorder the rows that they are sure of.
_CONVICTION = 3


@dataclass(frozen=True)
class Hybrid(Method):
    """The score is log((trees' odds + odds of an unseen attack) / p).

    p is the share of normal rows that are as novel. So a sure prediction of the trees needs no
    novelty, great novelty needs no help from the trees, and two weak signs add up.
    """

    needs_attacks = False

    task: Task
    normal: NormalModel
    tail: Tail
    #: Both are None when training had no attacks.
    attack_trees: BoostedTrees | None = None
    category_trees: BoostedTrees | None = None

    @classmethod
    def fit(cls, X: Floats, y: Classes, task: Task) -> Self:
        # A flood can repeat one row a million times, so copies count only by their logarithm.
        firsts, counts = distinct(X, y)
        X, y, weights = X[firsts], y[firsts], 1 + np.log(counts)
        usual = np.random.default_rng(task.seed).permutation(np.flatnonzero(y == 0))
        usual = usual[:_MOST_NORMAL_ROWS]
        n_centres = _n_centres(len(usual), task.n_features)
        normal = NormalModel.fit(X[usual], task.seed, weights[usual], n_centres)
        tail = Tail.fit(np.log1p(normal.novelty(X[usual])))
        if not y.any():
            return cls(task, normal, tail)
        attack_trees = fit_attack_trees(X, y, weights, task)
        category_trees = fit_category_trees(X, y, task) if task.n_classes > 2 else None
        return cls(task, normal, tail, attack_trees, category_trees)

    def judge(self, X: Floats, threshold: float) -> Predictions:
        trees, unknown = self.attack_trees, self.task.unknown
        margins = trees.margins(X)[:, 0] if trees else np.full(len(X), -np.inf)
        odds = np.exp(np.maximum(margins, _CONVICTION * margins))
        scores = self.tail.surprise(np.log1p(self.normal.novelty(X))) + np.log(odds + _UNSEEN_ODDS)
        flagged = scores > threshold
        # An attack stays unknown if an unseen one is likelier than one that the trees know.
        classes, known = flagged * unknown, np.flatnonzero(flagged & (odds > _UNSEEN_ODDS))
        if self.category_trees and len(known):
            classes[known] = self.category_trees.margins(X.T.take(known, 1).T).argmax(axis=1) + 1
        return Predictions(scores, classes)

    def to_arrays(self) -> Arrays:
        arrays = nest("normal", self.normal.to_arrays()) | nest("tail", self.tail._asdict())
        if self.attack_trees and self.category_trees:
            arrays |= nest("attack_trees", self.attack_trees._asdict())
            arrays |= nest("category_trees", self.category_trees._asdict())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays, task: Task) -> Self:
        width = task.n_features
        normal = NormalModel.from_arrays(part("normal", arrays), width)
        tail = Tail.from_arrays(part("tail", arrays))
        if not part("attack_trees", arrays):
            return cls(task, normal, tail)
        return cls(
            task,
            normal,
            tail,
            trees_from_arrays(part("attack_trees", arrays), width, 1),
            trees_from_arrays(part("category_trees", arrays), width, task.n_classes - 1),
        )


def _n_centres(n_rows: int, n_features: int) -> int:
    affordable = max(_MOST_CENTRE_VALUES // n_features, _FEWEST_AFFORDED)
    return min(n_rows // _ROWS_PER_CENTRE + 1, _MOST_CENTRES, affordable)
