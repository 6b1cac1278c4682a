"""How unlike the network's other channels each channel is, on the suspicious side only.

A channel's *oddity* is minus the log of how many channels a host of its role is expected to have
that are at least as high in every cue, as a share of all the channels of an average host.

Parties are dealt into folds, and each is judged by what was learnt from the other folds. So an
attack that was there from the start is not compared with itself, and cannot become normal.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from polars import col

from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.upper_tails import Units, Weights
from flowvane.detector.arrays import Arrays, require, take
from flowvane.features.keys import Groups, Ints, digest
from flowvane.hunting import cues, roles
from flowvane.hunting.cues import CUES, TOP, Levels
from flowvane.hunting.roles import Roles

#: With fewer channels than this, a ranking rests mostly on the prior, and nothing is alerted on.
FEWEST = 30

_SHAPES_FOR_A_UNIT = 20
_FOLDS = 8
#: No unit is left without mass, even if all its rows are in one fold.
_LEAST_SHARE = 1e-9
#: A role's habits are drawn towards the network's, as if by this many more hosts.
_PRIOR_HOSTS = 1
_MOST_REASONS = 5
#: A cue is named as a reason if no more than this share of channels reaches its level.
_WORTH_NAMING = 0.4


class Design(NamedTuple):
    """The most units and roles. One of either switches its fuzzy c-means off, for comparisons."""

    units: int = 8
    roles: int = 6


DESIGN = Design()


@dataclass(frozen=True)
class ChannelModel:
    units: Units
    roles: Roles
    #: For each fold and role, the mass of each unit.
    masses: Floats
    #: The same as one unit, which tells what each cue's level counts for by itself.
    overall: Units

    @classmethod
    def fit(cls, sample: pl.DataFrame, table: pl.DataFrame, design: Design | None = None) -> Self:
        """Learn from the table of hosts and a sample of channels, which may include attacks."""
        design = design or DESIGN
        hosts = roles.traits(table.sort("host") if len(table) else sample.head(1))
        found = Roles.fit(hosts, design.roles)
        X, role, weight = _shapes(sample, found)
        n_units = int(np.clip(len(X) // _SHAPES_FOR_A_UNIT, 1, design.units))
        units, shares = Units.fit(X, weight, TOP + 1, n_units)

        shares += _LEAST_SHARE
        own = np.eye(len(found.centres))[role].T @ shares
        average = shares.sum(axis=1, keepdims=True) / len(hosts)
        sizes = found.shares(hosts).sum(axis=0)[:, None]
        masses = (own + _PRIOR_HOSTS * average) / (sizes + _PRIOR_HOSTS)
        masses /= average.sum(axis=2, keepdims=True)
        overall, _ = Units.fit(X, weight, TOP + 1, 1)
        return cls(units, found, masses.astype(np.float32), overall)

    def oddity(self, levels: Levels, rows: pl.DataFrame) -> Floats:
        """For some cues, and their rows, which have a `party` and their hosts' traits."""
        return self.units.surprise(levels, self.masses, folds_of(rows), _roles_of(rows, self.roles))

    def reasons(self, levels: Levels, rows: pl.DataFrame) -> pl.Series:
        """For each row, a list of the cues that count most, in words."""
        worths = -self.overall.log_tails[folds_of(rows)[:, None], np.arange(len(CUES)), levels, 0]
        best = np.argsort(-worths, axis=1, kind="stable")[:, :_MOST_REASONS]
        named = np.take_along_axis(worths, best, axis=1) >= -np.log(_WORTH_NAMING)
        places = best * (TOP + 1) + np.take_along_axis(levels, best, axis=1)
        words = pl.Series([cue.words(level) for cue in CUES for level in range(TOP + 1)])
        chosen = words.gather(places.ravel()).set(pl.Series(~named.ravel()), None)
        return chosen.reshape((-1, _MOST_REASONS)).arr.to_list().list.drop_nulls().alias("reasons")

    def to_arrays(self) -> Arrays:
        return {
            "units": self.units.log_tails,
            "roles": self.roles.centres,
            "masses": self.masses,
            "overall": self.overall.log_tails,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        units = take(arrays, "units", np.float32, _FOLDS, len(CUES), TOP + 1, None)
        centres = take(arrays, "roles", np.float32, None, len(roles.TRAITS))
        masses = take(arrays, "masses", np.float32, _FOLDS, len(centres), units.shape[3])
        require(masses.size and (masses > 0).all(), "a unit has no mass")
        overall = take(arrays, "overall", np.float32, _FOLDS, len(CUES), TOP + 1, 1)
        return cls(Units(units), Roles(centres), masses, Units(overall))


def _roles_of(rows: pl.DataFrame, found: Roles) -> Ints:
    if rows.is_empty():
        return np.zeros(0, np.int64)
    hosts = Groups(digest("traits", *rows.select(col(roles.TRAITS).fill_null(0))))
    return found.of(roles.traits(rows[roles.TRAITS][hosts.firsts]))[hosts.ids]


def folds_of(rows: pl.DataFrame) -> Ints:
    return (rows["party"].cast(pl.UInt8, wrap_numerical=True) % _FOLDS).cast(pl.Int64).to_numpy()


def _shapes(sample: pl.DataFrame, found: Roles) -> tuple[Levels, Ints, Weights]:
    """Each distinct row of cues within a role, that role, and its weight without each fold.

    A weight is the fourth root of a number of parties. That keeps a scan, or any other host with
    thousands of like channels, from becoming the norm.
    """
    role = _roles_of(sample, found)
    shapes = Groups(digest("shape", *sample[cues.NAMES], pl.Series(role)))
    parties = np.zeros((_FOLDS, len(shapes)))
    np.add.at(parties, (folds_of(sample), shapes.ids), sample["weight"].to_numpy())
    others = (parties.sum(axis=0) - parties).round(6)
    return cues.matrix(sample[shapes.firsts]), role[shapes.firsts], others**0.25
