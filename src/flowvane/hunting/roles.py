"""Roles: inside hosts that do about as much of the same things, found by fuzzy c-means."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.clustering import fuzzy_c_means, memberships

#: How many channels a host has to the outside and to the inside, and how many it serves.
TRAITS = ["host_outside", "host_inside", "host_clients"]

_MOST_ROLES, _HOSTS_FOR_A_ROLE = 6, 8
_FUZZIFIER = 1.5
#: A role browses from this many channels to the outside, and serves from this many clients.
_BROWSES, _SERVES = 40, 5


def traits(rows: pl.DataFrame) -> Floats:
    return rows.select(col(TRAITS).fill_null(0).cast(pl.Float32).log1p()).to_numpy()


class Roles(NamedTuple):
    """
    >>> hosts = np.log1p([[900, 4, 0]] * 20 + [[2, 1, 0]] * 9 + [[3, 0, 60]] * 3, dtype="f4")
    >>> roles = Roles.fit(hosts)
    >>> [roles.names[role] for role in roles.of(hosts[[0, 20, 29]])]
    ['workstation', 'device', 'server']
    """

    centres: Floats

    @classmethod
    def fit(cls, hosts: Floats, most: int = _MOST_ROLES) -> Self:
        count = int(np.clip(len(hosts) // _HOSTS_FOR_A_ROLE, 1, most))
        return cls(fuzzy_c_means(hosts, count, np.random.default_rng(0), m=_FUZZIFIER).centres)

    def shares(self, hosts: Floats) -> NDArray[np.float64]:
        """Each host's membership of each role."""
        return memberships(hosts, self.centres, _FUZZIFIER)

    def of(self, hosts: Floats) -> NDArray[np.int64]:
        return self.shares(hosts).argmax(axis=1)

    @property
    def names(self) -> list[str]:
        """A word for each role. Several may have the same."""
        return [
            "server" if clients >= _SERVES else "workstation" if outside >= _BROWSES else "device"
            for outside, _, clients in np.expm1(self.centres)
        ]
