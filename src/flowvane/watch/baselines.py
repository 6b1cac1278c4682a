"""The models of a state folder: frozen after the warm-up, then changed only within bounds.

A model version holds several models, each under a name. The first baseline is the *anchor*, and
every later one is the anchor with some units added.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from flowvane.detector.arrays import Arrays, take
from flowvane.hunting.lookout import Lookout
from flowvane.incidents import moves, portraits
from flowvane.incidents.acceptance import Accepted
from flowvane.incidents.baseline import Baseline
from flowvane.incidents.findings import Knowledge
from flowvane.incidents.verdicts import Verdicts
from flowvane.store import State, drifts, history, segments, verdicts
from flowvane.store.history import BASELINE

#: The names of a version's other models.
_ACCEPTED, _CONFIRMED, _LOOKOUT = "accepted", "confirmed", "lookout"
#: A warm-up with traffic in fewer hours than this goes on.
_FEWEST_HOURS = 6


def knowledge_of(state: State, given: Knowledge) -> Knowledge:
    """What the user gave, with the folder's verdicts and active models."""
    known = replace(given, verdicts=verdicts.in_force(state))
    if arrays := history.active_model(state, _CONFIRMED):
        attacks = take(arrays, "attacks", np.float32, None, None, finite=False)
        known = replace(known, confirmed=portraits.restored(attacks.tolist()))
    if arrays := history.active_model(state, _LOOKOUT):
        known = replace(known, lookout=Lookout.from_arrays(arrays))
    if arrays := history.active_model(state, BASELINE):
        known = replace(known, baseline=Baseline.from_arrays(arrays), anchor=_anchor(state))
    if known.calibrator and (sample := segments.read_only(state, segments.SAMPLE)) is not None:
        known = known.calibrated(sample)
    return known


def provisional(state: State, known: Knowledge, samples: list[pl.DataFrame]) -> Knowledge:
    """During the warm-up, the models are those of the samples so far."""
    if samples and not known.baseline:
        known = replace(known, baseline=Baseline.fit(samples[0]))
    if not known.lookout:
        channels, hosts = segments.read_only(state, segments.CHANNEL_SAMPLE), segments.hosts(state)
        if channels is not None and hosts is not None:
            known = replace(known, lookout=Lookout.fit(channels, hosts))
    return known


def learn(
    state: State,
    sample: pl.DataFrame | None,
    known: Knowledge,
    reason: str,
    may_freeze: bool,
    lookout: Lookout | None = None,
) -> history.Models | None:
    """The next model version, if there is anything to keep. `may_freeze` can end the warm-up.

    Without a new `lookout`, it keeps the present one.
    """
    if sample is None:
        return None
    models: dict[str, Arrays] = {}
    if anchor := _anchor(state):
        models |= _refitted(state, anchor, sample, known)
    elif may_freeze and known.baseline and sample["hour"].n_unique() >= _FEWEST_HOURS:
        models[BASELINE], reason = known.baseline.to_arrays(), "End of the warm-up"
    if models and (
        arrays := lookout.to_arrays() if lookout else history.active_model(state, _LOOKOUT)
    ):
        models[_LOOKOUT] = arrays
    if len(attacks := known.verdicts.likeness.attacks):
        models[_CONFIRMED] = {"attacks": attacks}
    if not models and known.confirmed is None:
        return None
    return history.Models(reason, len(sample), len(attacks), models)


def drifts_learnt(state: State) -> list[int]:
    """A key for each unit that the active baseline has from an accepted drift."""
    keys = {drift.key for drift in drifts.listed(state)}
    return [cause for cause in _accepted(state).lessons.causes.tolist() if cause in keys]


def _accepted(state: State) -> Accepted:
    arrays = history.active_model(state, _ACCEPTED)
    return Accepted.from_arrays(arrays) if arrays else Accepted.nothing()


def _refitted(
    state: State, anchor: Baseline, sample: pl.DataFrame, known: Knowledge
) -> dict[str, Arrays]:
    """What was accepted before is kept, unless its verdict has been taken back."""
    changes = drifts.accepted(state)
    causes = _dismissed_routes(known.verdicts) - {drift.key for drift in drifts.listed(state)}
    accepted = _accepted(state).only(causes | {drift.key for drift in changes})
    if "route" in sample.columns:  # which an earlier release did not keep
        placed = moves.with_places(sample).sort("likeness")
        for drift in changes:
            accepted = accepted.learn(anchor, drift.rows_of(placed), drift.key)
        dismissed = placed.filter("accepted").drop_nulls("route").sort("route", "likeness")
        for (route,), rows in dismissed.group_by("route", maintain_order=True):
            accepted = accepted.learn(anchor, rows, route)
    baseline = accepted.added_to(anchor).absorbing(sample.filter(~pl.col("open")))
    return {BASELINE: baseline.to_arrays(), _ACCEPTED: accepted.to_arrays()}


def _dismissed_routes(given: Verdicts) -> set[int]:
    latest = {route: each.label for each in given.given for route in each.trace.relatives}
    return {route for route, label in latest.items() if label == "benign"}


def _anchor(state: State) -> Baseline | None:
    arrays = history.first_model(state, BASELINE)
    return Baseline.from_arrays(arrays) if arrays else None
