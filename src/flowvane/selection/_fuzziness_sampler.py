"""Choosing rows by how undecided a quick network is about them."""

import numpy as np
from sklearn.utils import check_random_state

from flowvane.algorithms.correlation import Indices
from flowvane.algorithms.fuzziness import fuzziness
from flowvane.algorithms.learner import Codes, Matrix
from flowvane.algorithms.nominal import Nominal
from flowvane.models import RandomWeightNetwork
from flowvane.selection._base import Sampler, by_class, quota

#: Where in a class, from its crispest row (0) to its fuzziest (1), each group is centred.
GROUPS = {"low": 0.0, "mid": 0.5, "high": 1.0}
WEIGHTED = "weighted"
#: Added to every fuzziness in a weighted draw, so that typical rows are not all lost.
_FLOOR = 0.02


class FuzzinessSampler(Sampler):
    """Keeps, of each true class, the rows of low fuzziness (Ashfaq, He and Chen, 2016).

    The fuzziness is that of a `RandomWeightNetwork`'s memberships. Low rows are the typical ones,
    so the published choice loses rare attacks: compare it with a `RandomSampler`.

    Parameters
    ----------
    groups : str, default="low"
        "low", "mid" or "high", or a mix such as "low+high", whose groups share the quota.
        "weighted" is not the paper's: it draws rows with a chance in proportion to their fuzziness,
        over the root of their class's size. It keeps rare attacks, and some of everything else.
    fraction : float, default=None
        The share to keep, by default a third for each group. Groups leave a class at least 20 rows.
    hidden_units : int, default=100
        The size of the network.
    nominal : array-like of int or bool, default=None
        The columns that hold codes from 0, as indices or a mask.
    random_state : int, default=None
        Seeds the network, and breaks ties.

    Attributes
    ----------
    fuzziness_ : ndarray
        Of every row, from 0 to 1.

    Examples
    --------
    >>> X = np.linspace(0, 1, 300).reshape(-1, 1)
    >>> kept, _ = FuzzinessSampler("high", random_state=0).fit_resample(X, X[:, 0] > 0.5)
    >>> len(kept), bool(0.3 < kept.min() < kept.max() < 0.7)
    (100, True)
    """

    def __init__(
        self,
        groups: str = "low",
        fraction: float | None = None,
        hidden_units: int = 100,
        nominal: Nominal = None,
        random_state: int | None = None,
    ) -> None:
        self.groups = groups
        self.fraction = fraction
        self.hidden_units = hidden_units
        self.nominal = nominal
        self.random_state = random_state

    def _choose(self, rows: Matrix, codes: Codes) -> Indices:
        if not is_choice(self.groups):
            raise ValueError(
                f"groups must be low, mid, high, a mix, or weighted, not {self.groups!r}"
            )
        groups = set(self.groups.split("+"))
        random = check_random_state(self.random_state)
        network = RandomWeightNetwork(self.hidden_units, nominal=self.nominal, random_state=random)
        self.fuzziness_ = fuzziness(network.fit(rows, codes).memberships(rows))
        fraction = len(groups) / len(GROUPS) if self.fraction is None else self.fraction
        if self.groups == WEIGHTED:
            chances = (self.fuzziness_ + _FLOOR) / np.sqrt(np.bincount(codes))[codes]
            size = quota(len(codes), fraction)
            return np.argsort(random.exponential(1 / chances))[:size]  # a draw without replacement
        kept = []
        for members in map(random.permutation, by_class(codes)):
            crispest_first = members[np.argsort(self.fuzziness_[members], kind="stable")]
            places = _nearest_to(groups, len(members))[: quota(len(members), fraction)]
            kept.append(crispest_first[places])
        return np.concatenate(kept)


def is_choice(groups: str) -> bool:
    return groups == WEIGHTED or set(groups.split("+")) <= GROUPS.keys()


def _nearest_to(groups: set[str], n_rows: int) -> Indices:
    """The places in a ranking, in an order that widens every group at the same pace."""
    places = np.linspace(0, 1, n_rows)
    # The middle group grows in both directions.
    widths = [np.abs(places - GROUPS[group]) * (2 if group == "mid" else 1) for group in groups]
    return np.argsort(np.min(widths, axis=0), kind="stable")
