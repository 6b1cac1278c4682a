"""Seeded streams whose drift points are known."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Kind = Literal["abrupt", "gradual", "recurring"]


class Stream(NamedTuple):
    #: Positions in the table that the stream is drawn from.
    rows: NDArray[np.intp]
    #: Where in the stream each new concept begins.
    points: list[int]


def drifting_rows(
    concepts: Sequence[ArrayLike], length: int, kind: Kind = "abrupt", seed: int = 0
) -> Stream:
    """A stream of real rows that draws `length` from each concept in turn.

    Parameters
    ----------
    concepts : sequence of array-like
        The positions of each concept's rows. No row repeats until all have been drawn.
    kind : {"abrupt", "gradual", "recurring"}, default="abrupt"
        In a `gradual` stream, a concept's share rises evenly over the first half of its turn. A
        `recurring` stream goes through all the concepts twice.

    Examples
    --------
    >>> drifting_rows([[0], [7]], length=2, kind="recurring")
    Stream(rows=array([0, 0, 7, 7, 0, 0, 7, 7]), points=[2, 4, 6])
    """
    if kind not in ("abrupt", "gradual", "recurring"):
        raise ValueError(f"kind must be abrupt, gradual or recurring, not {kind!r}")
    if length < 1 or not len(concepts) or not all(np.size(concept) for concept in concepts):
        raise ValueError("a stream needs a length, and rows in every concept")
    rng = np.random.default_rng(seed)
    turns, offsets = np.divmod(
        np.arange(length * len(concepts) * (1 + (kind == "recurring"))), length
    )
    if kind == "gradual":
        turns -= (turns > 0) & (rng.random(len(turns)) * length / 2 > offsets)
    rows = np.empty(len(turns), np.intp)
    for number, concept in enumerate(concepts):
        own = turns % len(concepts) == number
        rows[own] = np.resize(rng.permutation(np.asarray(concept)), own.sum())
    return Stream(rows, list(range(length, len(rows), length)))


def sine1(
    n_rows: int = 100_000,
    points: Sequence[int] = (20_000, 40_000, 60_000, 80_000),
    noise: float = 0.1,
    seed: int = 0,
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """SINE1 (Gama et al., 2004): points in the unit square, of class 1 under the curve y = sin x.

    The classes swap at each of `points`, and the share `noise` of the labels is wrong.
    """
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 2))
    swapped = np.searchsorted(sorted(points), np.arange(n_rows), side="right") % 2 == 1
    y = (X[:, 1] < np.sin(X[:, 0])) ^ swapped ^ (rng.random(n_rows) < noise)
    return X, y.astype(np.int64)
