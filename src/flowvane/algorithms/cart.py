"""A decision tree that scikit-learn grows, kept as arrays so that more can be grafted onto it."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.learner import Codes, Matrix
from flowvane.jit import kernel

Rows = NDArray[np.float32]
LEAF = -1


class Cart(NamedTuple):
    """Node 0 is the root, and children come after their parent."""

    #: Each node's feature, left child and right child. A leaf's children are `LEAF`.
    links: NDArray[np.int64]
    thresholds: Matrix
    shares: Matrix  # (node, class)

    @classmethod
    def grow(cls, rows: Rows, codes: Codes, n_classes: int, min_leaf: int, seed: int) -> Self:
        from sklearn import config_context  # Imported here, so that scoring need not load it.
        from sklearn.tree import DecisionTreeClassifier

        model = DecisionTreeClassifier(min_samples_leaf=min_leaf, random_state=seed)
        # Most grafts have a handful of rows, and checking would take longer than growing.
        with config_context(skip_parameter_validation=True):
            tree = model.fit(rows, codes, check_input=False).tree_
        shares = np.zeros((tree.node_count, n_classes))
        shares[:, model.classes_] = tree.value[:, 0]
        links = np.column_stack([tree.feature, tree.children_left, tree.children_right])
        return cls(links.astype(np.int64), tree.threshold.copy(), shares)

    def leaves(self, rows: Rows) -> Codes:
        return _descend(self.links, self.thresholds, rows)

    def probabilities(self, rows: Rows) -> Matrix:
        return self.shares[self.leaves(rows)]

    def adapted(self, rows: Rows, codes: Codes, min_leaf: int, seed: int) -> Self:
        """A copy that keeps its splits, takes its leaves' classes from these rows, and grows on
        wherever they are mixed. A leaf that no row reaches stays as it was."""
        leaves, n_classes = self.leaves(rows), self.shares.shape[1]
        counts = np.zeros(self.shares.shape)
        np.add.at(counts, (leaves, codes), 1)
        totals = counts.sum(axis=1, keepdims=True)
        tree = self._replace(shares=np.where(totals, counts / np.maximum(totals, 1), self.shares))
        mixed = ((counts > 0).sum(axis=1) > 1) & (totals[:, 0] >= 2 * min_leaf)
        for leaf in np.flatnonzero(mixed).tolist():
            here = leaves == leaf
            tree = tree._grafted(
                leaf, self.grow(rows[here], codes[here], n_classes, min_leaf, seed)
            )
        return tree

    def _grafted(self, leaf: int, scion: Self) -> Self:
        """With `scion` in a leaf's place: its root there, and its other nodes at the end."""
        links = scion.links.copy()
        links[links[:, 1] != LEAF, 1:] += len(self.links) - 1
        parts: list[NDArray[Any]] = []
        for own, new in zip(self, scion._replace(links=links), strict=True):
            parts.append(np.concatenate([own, new[1:]]))
            parts[-1][leaf] = new[0]
        return type(self)(*parts)


def as_rows(rows: Matrix) -> Rows:
    """The finite single-precision rows that trees take. A missing value lies below all others."""
    limit = 1e30
    return np.ascontiguousarray(np.nan_to_num(rows, nan=-limit).clip(-limit, limit), np.float32)


@kernel
def _descend(links: NDArray[np.int64], thresholds: Matrix, rows: Rows) -> Codes:
    leaves = np.empty(len(rows), np.intp)
    for at in range(len(rows)):
        node = 0
        while links[node, 1] != LEAF:
            node = links[node, 1 + (rows[at, links[node, 0]] > thresholds[node])]
        leaves[at] = node
    return leaves
