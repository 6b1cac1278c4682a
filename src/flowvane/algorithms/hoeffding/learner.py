"""Routing rows to leaves, and growing the tree from them."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.blocks import over_spans
from flowvane.algorithms.hoeffding.layout import (
    CHILD,
    FEATURE,
    IF_MISSING,
    LEAD,
    NONE,
    PER_NODE,
    PER_SLOT,
    SINCE_TRY,
    SLOT,
    THRESHOLD,
    Floats,
    Rules,
    Tree,
    branch_of,
    per_row,
)
from flowvane.algorithms.hoeffding.leaves import bayes_scores, claim_slot, record
from flowvane.algorithms.hoeffding.splits import try_split
from flowvane.algorithms.learner import Codes, Matrix, padded
from flowvane.jit import frozen

#: The share of the memory cap that goes to nodes; slots have the rest.
_NODE_SHARE = 0.2


class HoeffdingLearner:
    """The `Learner` behind `HoeffdingTree`, which documents the arguments."""

    def __init__(
        self,
        tree: Tree,
        grace_period: int = 200,
        delta: float = 1e-7,
        tau: float = 0.05,
        max_megabytes: float = 100,
    ) -> None:
        self.tree = tree
        self._split_rules = int(grace_period), float(delta), float(tau)
        self._max_bytes = max_megabytes * 1e6
        self._set_rules()

    @classmethod
    def start(cls, nominal: NDArray[np.bool_], n_values: int, **settings: Any) -> Self:
        """A single leaf. `nominal` marks the columns of codes, which run up to `n_values`."""
        n_nominal = int(nominal.sum())
        tree = Tree(
            order=np.argsort(nominal, kind="stable"),
            size=np.ones(1, np.int64),
            links=np.full((1, 4), NONE),
            values=np.zeros((1, 3)),
            weights=np.zeros((1, 1)),
            owners=np.full(1, NONE),
            moments=np.zeros((1, 1, 8, len(nominal) - n_nominal)),
            counts=np.zeros((1, n_nominal, n_values + 1 if n_nominal else 2, 1)),
            seen=np.zeros((1, 1)),
        )
        return cls(tree, **settings)

    def widen(self, n_classes: int) -> None:
        tree = self.tree
        self.tree = tree._replace(
            weights=padded(tree.weights, n_classes, axis=1),
            moments=padded(tree.moments, n_classes, axis=1),
            counts=padded(tree.counts, n_classes, axis=3),
            seen=padded(tree.seen, n_classes, axis=1),
        )
        self._set_rules()

    def learn(self, rows: Matrix, codes: Codes) -> None:
        self.test_then_train(rows, codes)

    def test_then_train(self, rows: Matrix, codes: Codes) -> Codes:
        """Learn the rows in order, and return what each was taken for just before."""
        rows, codes = frozen(rows, np.float64), frozen(codes, np.intp)
        predictions = np.empty(len(rows), np.intp)
        done = 0
        while done < len(rows):
            done += _learn(
                self.tree,
                self._rules,
                rows[done:],
                codes[done:],
                predictions[done:],
                *self._scratch(),
            )
            if done < len(rows):
                self._grow()
        return predictions

    def probabilities(self, rows: Matrix) -> Matrix:
        rows = frozen(rows, np.float64)
        shares = np.empty((len(rows), self.tree.weights.shape[1]))

        def work(start: int, stop: int) -> None:
            _predict(self.tree, rows[start:stop], shares[start:stop], *self._scratch())

        over_spans(work, len(rows))
        return shares

    def _scratch(self) -> tuple[Floats, Floats]:
        """Room for one row, and for its score in each class."""
        return np.empty(len(self.tree.order)), np.empty(self.tree.weights.shape[1])

    def _set_rules(self) -> None:
        tree = self.tree
        node, slot = (
            sum(getattr(tree, name)[0].nbytes for name in per) for per in (PER_NODE, PER_SLOT)
        )
        max_nodes = int(self._max_bytes * _NODE_SHARE / node)
        max_slots = int(self._max_bytes * (1 - _NODE_SHARE) / slot)
        self._rules = Rules(*self._split_rules, max_nodes, max_slots)

    def _grow(self) -> None:
        tree, rules = self.tree, self._rules
        if _needs_nodes(tree, rules):
            names, n = PER_NODE, min(2 * len(tree.links) + tree.counts.shape[2], rules.max_nodes)
        else:
            names, n = PER_SLOT, min(2 * len(tree.owners), rules.max_slots)
        fills = {"links": NONE, "owners": NONE}
        longer = {name: padded(getattr(tree, name), n, fill=fills.get(name, 0)) for name in names}
        self.tree = tree._replace(**longer)


@per_row
def _learn(
    tree: Tree,
    rules: Rules,
    rows: Floats,
    codes: Codes,
    predictions: Codes,
    row: Floats,
    scores: Floats,
) -> int:
    """Gives the number of rows learnt, which is not all of them if the arrays must grow first."""
    for at in range(len(rows)):
        leaf, code = _reach_leaf(tree, rows, at, row), codes[at]
        if tree.values[leaf, SINCE_TRY] == 0:
            if _needs_nodes(tree, rules) or _needs_slots(tree, rules, leaf):
                return at
            if tree.links[leaf, SLOT] == NONE:
                claim_slot(tree, leaf)
        slot = tree.links[leaf, SLOT]
        majority = bayes = _largest(tree.weights[leaf], 0)
        if slot != NONE:
            bayes_scores(tree, leaf, row, scores)
            bayes = _largest(scores, majority)
        predictions[at] = bayes if tree.values[leaf, LEAD] >= 0 else majority
        tree.values[leaf, LEAD] += int(bayes == code) - int(majority == code)
        tree.weights[leaf, code] += 1
        if slot != NONE:
            record(tree, leaf, row, code)
        tree.values[leaf, SINCE_TRY] += 1
        if tree.values[leaf, SINCE_TRY] >= rules.grace_period:
            tree.values[leaf, SINCE_TRY] = 0
            if slot != NONE:
                try_split(tree, leaf, rules)
    return len(rows)


@per_row
def _predict(tree: Tree, rows: Floats, shares: Floats, row: Floats, scores: Floats) -> None:
    for at in range(len(rows)):
        leaf, top = _reach_leaf(tree, rows, at, row), -np.inf
        if tree.links[leaf, SLOT] != NONE and tree.values[leaf, LEAD] >= 0:
            bayes_scores(tree, leaf, row, scores)
            top = scores[_largest(scores, 0)]
        total = 0.0
        for code, weight in enumerate(tree.weights[leaf]):
            shares[at, code] = np.exp(scores[code] - top) if top > -np.inf else weight
            total += shares[at, code]
        for code in range(len(scores)):
            shares[at, code] = shares[at, code] / total if total else 1 / len(scores)


@per_row
def _reach_leaf(tree: Tree, rows: Floats, at: int, row: Floats) -> int:
    """Copy a row into `row`, in the order of the features, and follow it down the tree."""
    for j in range(len(row)):
        row[j] = rows[at, tree.order[j]]
    node = 0
    while tree.links[node, FEATURE] != NONE:
        feature = tree.links[node, FEATURE]
        if feature >= tree.moments.shape[3]:
            node = tree.links[node, CHILD] + branch_of(row[feature], tree.counts.shape[2])
        elif abs(row[feature]) < np.inf:
            node = tree.links[node, CHILD] + (row[feature] > tree.values[node, THRESHOLD])
        else:
            node = tree.links[node, IF_MISSING]
    return node


@per_row
def _largest(values: Floats, if_tied: int) -> int:
    best = if_tied
    for at in range(len(values)):
        if values[at] > values[best]:
            best = at
    return best


@per_row
def _needs_nodes(tree: Tree, rules: Rules) -> bool:
    return len(tree.links) < min(tree.size[0] + tree.counts.shape[2], rules.max_nodes)


@per_row
def _needs_slots(tree: Tree, rules: Rules, leaf: int) -> bool:
    if tree.links[leaf, SLOT] != NONE or len(tree.owners) >= rules.max_slots:
        return False
    return NONE not in tree.owners
