"""Refitting a model of normal by transfer, once an analyst has accepted a change.

The model keeps every unit that it has, and gains a few for the rows that it could not account for.
Those units outlast the rows, so a pattern that comes back weeks later is recognised.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flowvane.adaptation.anchor import NEW_MASS, Anchor
from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.distances import squared_distances
from flowvane.detector.arrays import Arrays, require, take
from flowvane.detector.normal import LEAST_WIDTH, NormalModel

#: A change is the network's, and not one machine's, when this many sources share it.
FEWEST_SOURCES = 3

_MOST_ROWS, _ROWS_PER_UNIT, _UNITS_PER_LESSON = 1500, 10, 12
#: Past this many units the oldest are forgotten, which bounds the cost of scoring. One change
#: stops adding units at its own limit, so that it cannot push out all the others.
_MOST_UNITS, _MOST_FOR_ONE = 256, 48
#: A row is left out if other sources' rows are this many times further from it than is usual.
_LONELY = 3
#: A unit is at least as wide as a value that grows by this share, if that is under the usual least.
_LEAST_GROWTH = 0.3


class Lessons(NamedTuple):
    """The units that accepted changes have added to an anchor, the oldest first."""

    centres: Floats
    widths: Floats
    masses: Floats
    #: For each unit, the key of the change that it was learnt from.
    causes: NDArray[np.uint64]

    @classmethod
    def none(cls, n_features: int) -> Self:
        units = np.empty((0, n_features), np.float32)
        return cls(units, units, np.empty(0, np.float32), np.empty(0, np.uint64))

    def added_to(self, anchor: Anchor) -> Anchor:
        old = anchor.model
        model = replace(
            old,
            centres=np.r_[old.centres, self.centres],
            widths=np.r_[old.widths, self.widths],
            masses=np.r_[old.masses, self.masses],
        )
        return anchor._replace(model=model)

    def learn(self, anchor: Anchor, X: Floats, sources: NDArray[np.uint64], cause: int) -> Self:
        """Add units for those rows of a change that are still novel.

        Only what several sources did alike is learnt, so one host cannot slip its own traffic in
        with a change.
        """
        novel = np.flatnonzero(self.added_to(anchor).finds_novel(X))[:_MOST_ROWS]
        scaling = anchor.model.scaling
        rows = X[novel][_shared(scaling.apply(X[novel]), sources[novel])]
        if len(rows) < FEWEST_SOURCES or (self.causes == cause).sum() >= _MOST_FOR_ONE:
            return self
        n_centres = min(1 + len(rows) // _ROWS_PER_UNIT, _UNITS_PER_LESSON)
        new = NormalModel.fit(rows, n_centres=n_centres, scaling=scaling, least_width=0)
        causes = np.full(len(new.masses), cause, np.uint64)
        added = new.centres, _widened(new), new.masses * NEW_MASS, causes
        return type(self)(*(np.r_[pair][-_MOST_UNITS:] for pair in zip(self, added, strict=True)))

    def only(self, causes: Collection[int]) -> Self:
        """Without what was learnt from any other change, as when an answer is taken back."""
        kept = np.isin(self.causes, np.array(list(causes), np.uint64))
        return type(self)(
            self.centres[kept], self.widths[kept], self.masses[kept], self.causes[kept]
        )

    def to_arrays(self) -> Arrays:
        return self._asdict()

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int) -> Self:
        centres = take(arrays, "centres", np.float32, None, n_features)
        widths = take(arrays, "widths", np.float32, *centres.shape)
        masses = take(arrays, "masses", np.float32, len(centres))
        require((widths > 0).all() and (masses > 0).all(), "a centre has no width or no mass")
        return cls(centres, widths, masses, take(arrays, "causes", np.uint64, len(centres)))


def _widened(units: NormalModel) -> Floats:
    """Far from the anchor's rows its scale is squeezed, and a unit of the usual least width would
    cover values a thousand times larger.
    """
    scaling = units.scaling
    values = scaling.undo(units.centres)
    step = scaling.apply(values + _LEAST_GROWTH * (np.abs(values) + 1)) - scaling.apply(values)
    return np.hypot(units.widths, step.clip(1e-3, LEAST_WIDTH))


def _shared(scaled: Floats, sources: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Whether each row lies about as near to the rows of other sources as most rows do."""
    order = np.argsort(sources, kind="stable")
    starts = np.unique(sources[order], return_index=True)[1]
    if len(starts) < FEWEST_SOURCES:
        return np.zeros(len(scaled), bool)
    squares = squared_distances(scaled, np.ascontiguousarray(scaled[order]))
    to_each_source = np.minimum.reduceat(squares, starts, axis=1)
    reach = np.sqrt(np.sort(to_each_source, axis=1)[:, FEWEST_SOURCES - 1].clip(0))
    return reach <= _LONELY * np.median(reach) + 1e-3
