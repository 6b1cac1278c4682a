"""A frozen model of normal, and how the live one may grow away from it.

Each step of a slow attack is close to the step before, so a model that absorbed whatever it passed
would follow the attack anywhere. Only rows that the anchor also passes are absorbed.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.distances import squared_distances
from flowvane.detector.normal import NormalModel

#: The share of normal rows that the anchor calls novel.
_NOVEL_SHARE = 0.05
_ROWS_PER_UPDATE, _ROWS_PER_CENTRE, _NEW_CENTRES = 3000, 90, 32
#: The mass that a set of new units has together. The anchor's own have 1.
NEW_MASS = np.float32(0.25)


class Anchor(NamedTuple):
    model: NormalModel
    limit: float

    @classmethod
    def calibrated(cls, model: NormalModel, held_back: Floats) -> Self:
        return cls(model, float(np.quantile(model.novelty(held_back), 1 - _NOVEL_SHARE)))

    def finds_novel(self, X: Floats) -> NDArray[np.bool_]:
        return self.model.novelty(X) > self.limit


class Absorber:
    """Adds units for recent normal rows to the anchor's own, which stay as they are."""

    def __init__(self, anchor: Anchor) -> None:
        self._anchor = anchor
        self._waiting = np.empty((0, anchor.model.scaling.n_features), np.float32)

    def offer(self, passed: Floats) -> None:
        """Take in rows that the live model passed, and that belong to no open incident."""
        self.confirm(passed[~self._anchor.finds_novel(passed)])

    def confirm(self, normal: Floats) -> None:
        """Take in rows that an analyst called normal, however novel they are."""
        self._waiting = np.r_[self._waiting, normal][-_ROWS_PER_UPDATE:]

    def grown(self, fewest: int = _ROWS_PER_UPDATE) -> NormalModel | None:
        """The next live model, once at least `fewest` rows are waiting."""
        if len(self._waiting) < fewest:
            return None
        rows, self._waiting = self._waiting, self._waiting[:0]
        old = self._anchor.model
        n_centres = min(1 + len(rows) // _ROWS_PER_CENTRE, _NEW_CENTRES)
        new = NormalModel.fit(rows, n_centres=n_centres, scaling=old.scaling)
        # A wide unit at the edge of normal would reach well past the rows that it was made from.
        beside = squared_distances(new.centres, old.centres).argmin(axis=1)
        return replace(
            old,
            centres=np.r_[old.centres, new.centres],
            widths=np.r_[old.widths, np.minimum(new.widths, old.widths[beside])],
            masses=np.r_[old.masses * (1 - NEW_MASS), new.masses * NEW_MASS],
        )
