"""Selectors and samplers by the names that the command line uses, as in `relieff:20`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flowvane.algorithms.correlation import Indices
from flowvane.errors import FlowvaneError
from flowvane.selection._base import Sampler, Selector
from flowvane.selection._forest import ForestImportance, RecursiveElimination
from flowvane.selection._fuzziness_sampler import FuzzinessSampler, is_choice
from flowvane.selection._ib2 import IB2
from flowvane.selection._random_samplers import BalancedSampler, RandomSampler
from flowvane.selection._relieff import ReliefF

#: Our reading of the improved ReliefF of Liu, Zhou and Ye (2023), whose formula we do not have.
IMPROVED: dict[str, Any] = {"log_scale": True, "max_correlation": 0.9}
#: Past this many rows ReliefF weighs a sample, since its time grows faster than the rows do.
_RELIEFF_ROWS = 20_000


def feature_selector(spec: str, nominal: NDArray[np.bool_], seed: int = 0) -> Selector:
    """
    >>> feature_selector("forest:5", np.zeros(9, bool))
    ForestImportance(n_features_to_select=5, random_state=0)
    """
    selectors = {
        "relieff": ReliefF(nominal=nominal, n_samples=_RELIEFF_ROWS),
        "m-relieff": ReliefF(nominal=nominal, n_samples=_RELIEFF_ROWS, **IMPROVED),
        "forest": ForestImportance(),
        "rfe": RecursiveElimination(),
    }
    name, amount = _parts(spec)
    if name not in selectors:
        raise FlowvaneError(f"--features {spec}: choose from {', '.join(selectors)}, as in rfe:10")
    if amount and not (amount.isdecimal() and int(amount)):
        raise FlowvaneError(f"--features {spec}: give a number of features, as in {name}:10")
    size = {"n_features_to_select": int(amount)} if amount else {}
    return selectors[name].set_params(random_state=seed, **size)


def row_sampler(spec: str, nominal: NDArray[np.bool_] | None = None, seed: int = 0) -> Sampler:
    """
    >>> row_sampler("fuzziness-low+high:10%")
    FuzzinessSampler(fraction=0.1, groups='low+high', random_state=0)
    """
    name, amount = _parts(spec)
    samplers = {
        "fuzziness": FuzzinessSampler(nominal=nominal),
        "random": RandomSampler(),
        "ib2": IB2(nominal, log_scale=True, shuffle=True),
        "balanced": BalancedSampler(),
    }
    kind, _, groups = name.partition("-")
    if kind == "fuzziness" and is_choice(groups):
        samplers[name] = FuzzinessSampler(groups, nominal=nominal)
    if name not in samplers:
        raise FlowvaneError(
            f"--rows {spec}: choose from {', '.join(samplers)}, or fuzziness-low, fuzziness-mid, "
            "fuzziness-high, fuzziness-weighted or a mix, as in fuzziness-low+high:0.1"
        )
    if amount and "fraction" not in samplers[name].get_params():
        raise FlowvaneError(f"--rows {spec}: {name} decides itself how many rows it keeps")
    size = {"fraction": _share(spec, amount)} if amount else {}
    return samplers[name].set_params(random_state=seed, **size)


def fitted_selector(
    spec: str, X: ArrayLike, y: ArrayLike, nominal: NDArray[np.bool_], seed: int = 0
) -> Selector:
    selector = feature_selector(spec, nominal, seed)
    if len(np.unique(y)) < 2:
        raise FlowvaneError(f"--features {spec} needs rows of at least two classes")
    return selector.fit(X, y)


def choose_features(
    spec: str, X: ArrayLike, y: ArrayLike, nominal: NDArray[np.bool_], seed: int = 0
) -> Indices:
    """The positions of the columns to keep, in order."""
    return np.sort(fitted_selector(spec, X, y, nominal, seed).selected_)


def choose_rows(
    spec: str, X: ArrayLike, y: ArrayLike, seed: int = 0, nominal: NDArray[np.bool_] | None = None
) -> Indices:
    """The positions of the rows to keep, in order. Balancing repeats some."""
    return row_sampler(spec, nominal, seed).fit(X, y).sample_indices_


def _parts(spec: str) -> tuple[str, str]:
    name, _, amount = spec.lower().partition(":")
    return name.strip(), amount.strip()


def _share(spec: str, amount: str) -> float:
    try:
        share = float(amount.removesuffix("%")) / (100 if amount.endswith("%") else 1)
    except ValueError:
        share = 0
    if not 0 < share <= 1:
        raise FlowvaneError(f"--rows {spec}: give the share of rows to keep, as in 0.1 or 10%")
    return share
