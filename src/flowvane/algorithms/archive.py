"""The arithmetic of `DTEL`: an archive of diverse trees, adapted to the latest rows."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.cart import Cart, Rows, as_rows
from flowvane.algorithms.learner import Codes, Matrix, by_spans, padded

#: Keeps a weight finite when a chunk has one class only.
_EPSILON = 1e-5
#: A class's latest rows stay in the chunk, or adapting would erase a rare class from every tree.
_KEPT_PER_CLASS = 20


@dataclass
class ArchiveLearner:
    #: The current chunk: the latest rows, and a few older ones of any class that they lack.
    rows: Rows
    codes: Codes
    seed: int
    chunk_size: int
    max_trees: int
    min_leaf: int
    n_classes: int = 1
    #: Rows learnt since a tree was last archived.
    n_fresh: int = 0
    archive: list[Cart] = field(default_factory=list)
    #: The tree of the current chunk and the adapted copies of the archive, which do the predicting.
    voters: list[Cart] = field(default_factory=list)
    weights: Matrix = field(default_factory=lambda: np.empty(0))

    @classmethod
    def start(
        cls,
        n_features: int,
        seed: int,
        chunk_size: int = 1000,
        max_trees: int = 25,
        min_leaf: int = 2,
    ) -> Self:
        nothing = np.empty((0, n_features), np.float32), np.empty(0, np.intp)
        return cls(*nothing, seed, chunk_size, max_trees, min_leaf)

    def widen(self, n_classes: int) -> None:
        self.n_classes = n_classes
        for trees in (self.archive, self.voters):
            trees[:] = [tree._replace(shares=padded(tree.shares, n_classes, 1)) for tree in trees]

    def learn(self, rows: Matrix, codes: Codes) -> None:
        start = 0
        while start < len(rows):
            stop = min(start + self.chunk_size - self.n_fresh, len(rows))
            self._take_in(as_rows(rows[start:stop]), codes[start:stop])
            newest = Cart.grow(self.rows, self.codes, self.n_classes, self.min_leaf, self.seed)
            if stop == len(rows):  # adapted copies are never archived, so only the last ones matter
                self._elect(newest)
            self.n_fresh = (self.n_fresh + stop - start) % self.chunk_size
            if not self.n_fresh:
                self._archive(newest)
            start = stop

    def probabilities(self, rows: Matrix) -> Matrix:
        return by_spans(self._vote, rows)

    def _vote(self, rows: Matrix) -> Matrix:
        finite, total = as_rows(rows), np.zeros((len(rows), self.n_classes))
        for tree, weight in zip(self.voters, self.weights, strict=True):
            total += weight * tree.probabilities(finite)
        return total / self.weights.sum()

    def _take_in(self, rows: Rows, codes: Codes) -> None:
        rows, codes = np.concatenate([self.rows, rows]), np.concatenate([self.codes, codes])
        kept = np.arange(len(codes)) >= len(codes) - self.chunk_size
        for code in np.unique(codes):
            kept[np.flatnonzero(codes == code)[-_KEPT_PER_CLASS:]] = True
        self.rows, self.codes = rows[kept], codes[kept]

    def _elect(self, newest: Cart) -> None:
        rows, codes = self.rows, self.codes
        adapted = [tree.adapted(rows, codes, self.min_leaf, self.seed) for tree in self.archive]
        shares = np.bincount(codes) / len(codes)
        guessing_error = shares @ (1 - shares) ** 2
        truths = np.arange(len(codes)), codes
        errors = [np.mean((1 - tree.probabilities(rows)[truths]) ** 2) for tree in adapted]
        self.voters = [newest, *adapted]
        self.weights = 1 / (guessing_error + np.array([0, *errors]) + _EPSILON)

    def _archive(self, newest: Cart) -> None:
        self.archive.append(newest)
        if len(self.archive) > self.max_trees:
            predictions = [tree.probabilities(self.rows).argmax(axis=1) for tree in self.archive]
            likeness = yules_q(np.array(predictions) == self.codes)
            # Dropping the tree most like the others leaves the lowest mean Q. On a tie, the oldest.
            del self.archive[np.argmax(likeness.sum(axis=1) - likeness.diagonal())]


def yules_q(right: NDArray[np.bool_]) -> Matrix:
    """How alike each two classifiers are, from -1 to 1, given the rows that each gets right.

    Q = (N11 N00 - N01 N10) / (N11 N00 + N01 N10), or 0 where that is undefined.

    >>> yules_q(np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0]], bool))[0].tolist()
    [1.0, -1.0, 0.0]
    """
    hits = right.astype(np.float64)
    misses = 1 - hits
    together, apart = (hits @ hits.T) * (misses @ misses.T), (hits @ misses.T) * (misses @ hits.T)
    return (together - apart) / np.maximum(together + apart, 1)
