"""Fitting the threshold of a model of flows to a network that it was not trained on.

Scores alone cannot tell another network from the model's own network under attack, since both
are unlike the training rows. So a network is known by the inside hosts that open connections.
"""

import logging
import math
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.detector.model import MOST_HOSTS, UNKNOWN, Model
from flowvane.detector.tail import threshold
from flowvane.text import count

_log = logging.getLogger("flowvane")

#: A model fits as it is while it flags no more than this many times its false-alarm rate.
_TOLERANCE = 3
#: Two sets of hosts are one network if this share of the smaller set is in the larger.
_SHARED_HOSTS = 1 / 3
#: Fewer different ordinary rows than this say too little about a network.
_FEWEST_ROWS = 30

REFUSAL = (
    "it was trained on another network, and takes most of this traffic for attacks that it knows, "
    "so recalibrating it could hide a real one; train a model on this network, or see what this "
    "one flags with `flowvane score --as-trained`"
)


class Fit(Enum):
    """What was found, each with what the user is told."""

    GOOD = ""
    OWN_NETWORK = (
        "The model flags {flagged}. These are the hosts that it was trained on, so its threshold "
        "is unchanged; if this traffic is harmless, train it again."
    )
    UNKNOWN_NETWORK = (
        "The model flags {flagged}. Whether this is the network that it was trained on cannot be "
        "told, so it was not recalibrated; train it again, on this network's flow logs."
    )
    TOO_LITTLE = (
        "The model was trained on another network, and flags {flagged}. That is too little "
        "traffic to recalibrate it on, so expect false alarms."
    )
    RECALIBRATED = (
        "The model was trained on another network, and would flag {flagged}. It was recalibrated "
        "to flag {rate} of them, so it will also miss more attacks; one trained here does better."
    )
    REFUSED = f"The model is not used: {REFUSAL}."


class Calibration(NamedTuple):
    fit: Fit
    #: The model to judge with. One that is refused flags nothing.
    model: Model
    notice: str


def flags_too_many(model: Model, flags: pl.Series) -> bool:
    return bool(flags.sum() > _TOLERANCE * model.recipe.false_alarm_rate * len(flags))


def known_attacks(predictions: pl.DataFrame) -> pl.Series:
    """Whether each row is flagged as an attack of a category that training had."""
    return (predictions["attack"] == 1) & (predictions["category"] != UNKNOWN)


def calibrate(model: Model, ordinary: pl.DataFrame) -> Calibration:
    """`ordinary` has the features of summaries that no rule suspects, and the `host` of each.

    Attacks that rules recognise are not among them, so they cannot raise the threshold.
    """
    rows = ordinary.select(model.summary.columns).unique(maintain_order=True)
    predictions, rate = model.score(rows), model.recipe.false_alarm_rate
    hosts = ordinary["host"].drop_nulls().unique().to_numpy()
    if not flags_too_many(model, predictions["attack"]):
        fit = Fit.GOOD
    elif not len(hosts) or not len(model.hosts):
        fit = Fit.UNKNOWN_NETWORK
    elif _is_same_network(model.hosts, hosts):
        fit = Fit.OWN_NETWORK
    elif len(rows) < _FEWEST_ROWS:
        fit = Fit.TOO_LITTLE
    elif 2 * known_attacks(predictions).sum() > len(rows):
        fit, model = Fit.REFUSED, replace(model, threshold=math.inf)
    else:
        raised = threshold(predictions["score"].to_numpy(), rate)
        fit, model = Fit.RECALIBRATED, replace(model, threshold=max(raised, model.threshold))
    flagged = (
        f"{predictions['attack'].sum():,} of the {count(len(rows), 'behaviour')} here that no "
        "rule suspects"
    )
    return Calibration(fit, model, fit.value.format(flagged=flagged, rate=f"{100 * rate:g}%"))


@dataclass(frozen=True)
class Calibrator:
    """Calibrates a model again whenever more is known, and tells of each kind of fit once."""

    trained: Model
    _told: set[Fit] = field(default_factory=lambda: {Fit.GOOD})

    def model_for(self, ordinary: pl.DataFrame) -> Model:
        fit, model, notice = calibrate(self.trained, ordinary)
        if fit not in self._told:
            self._told.add(fit)
            _log.warning(notice)
        return model


def _is_same_network(trained: NDArray[np.uint64], seen: NDArray[np.uint64]) -> bool:
    if len(trained) >= MOST_HOSTS:  # then only the lowest digests were kept
        seen = seen[seen <= trained.max()]
    return len(np.intersect1d(trained, seen)) >= _SHARED_HOSTS * min(len(trained), len(seen))
