"""The models of a state folder: frozen after the warm-up, then changed only within bounds.

The first baseline is the *anchor*. A later one adds only behaviours that the anchor and the
current baseline both pass and that are in no incident, or that an analyst has accepted. So an
attack cannot become normal by lasting long or growing slowly.
"""

import io
from dataclasses import replace

import numpy as np
import polars as pl
from polars import col

from flowvane.detector.arrays import Arrays, take
from flowvane.features import encoding
from flowvane.incidents.baseline import Baseline, Floats
from flowvane.incidents.findings import Knowledge
from flowvane.incidents.verdicts import Verdicts
from flowvane.store import State, history, verdicts

#: A warm-up with traffic in fewer hours than this goes on.
_FEWEST_HOURS = 6


def knowledge_of(state: State, given: Knowledge) -> Knowledge:
    """What the user gave, with the folder's verdicts and active models."""
    known = replace(given, verdicts=verdicts.in_force(state))
    if (version := history.active_version(state)) is None:
        return known
    baseline, classifier = history.models_of(state, version)
    if classifier:
        known = replace(known, confirmed=_rows(_unpacked(classifier), "attacks"))
    if baseline:
        known = replace(
            known, baseline=Baseline.from_arrays(_unpacked(baseline)), anchor=_anchor(state)[0]
        )
    return known


def with_baseline(known: Knowledge, samples: list[pl.DataFrame]) -> Knowledge:
    """During the warm-up, the baseline is that of the sample so far."""
    if known.baseline or not samples:
        return known
    return replace(known, baseline=Baseline.fit(samples[0]))


def learn(
    state: State, sample: pl.DataFrame | None, known: Knowledge, reason: str, may_freeze: bool
) -> history.Models | None:
    """The next model version, if there is anything to keep. `may_freeze` can end the warm-up."""
    if sample is None:
        return None
    baseline, rows = None, encoding.matrix(sample)
    if state.fact("anchor") is not None:
        refitted, rows = _refit(state, sample, known.baseline)
        baseline = _packed(refitted.to_arrays())
    elif may_freeze and known.baseline and sample["hour"].n_unique() >= _FEWEST_HOURS:
        baseline = _packed({**known.baseline.to_arrays(), "remembered": rows})
        reason = "End of the warm-up"
    attacks = _confirmed(known.verdicts)
    if not (baseline or len(attacks) or known.confirmed is not None):
        return None
    classifier = _packed({"attacks": attacks}) if len(attacks) else None
    return history.Models(reason, len(rows), len(attacks), baseline, classifier)


def _refit(
    state: State, ordinary: pl.DataFrame, current: Baseline | None
) -> tuple[Baseline, Floats]:
    anchor, remembered = _anchor(state)
    novel = anchor.finds_novel(ordinary) | (current or anchor).finds_novel(ordinary)
    rows = np.vstack([remembered, encoding.matrix(ordinary.filter(~col("open") & ~novel))])
    # Which row used which service does not matter, only that the anchor's are all there.
    services = pl.Series("service", anchor.services).extend_constant(
        None, len(rows) - len(anchor.services)
    )
    described = pl.DataFrame(rows, encoding.NAMES, orient="row").with_columns(services)
    return Baseline.fit(described, ordinary.filter("accepted")) or anchor, rows


def _confirmed(given: Verdicts) -> Floats:
    latest = {frozenset(each.trace.signatures): each for each in given.given}
    rows = [each.trace.features for each in latest.values() if each.label == "attack"]
    return np.array(rows, np.float32).reshape(-1, len(encoding.NAMES))


def _anchor(state: State) -> tuple[Baseline, Floats]:
    """The anchor, and the rows that it was fitted on."""
    packed, _ = history.models_of(state, state.fact("anchor"))
    arrays = _unpacked(packed or b"")
    return Baseline.from_arrays(arrays), _rows(arrays, "remembered")


def _packed(arrays: Arrays) -> bytes:
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    return packed.getvalue()


def _unpacked(packed: bytes) -> Arrays:
    return np.load(io.BytesIO(packed), allow_pickle=False)


def _rows(arrays: Arrays, name: str) -> Floats:
    return take(arrays, name, np.float32, None, len(encoding.NAMES))
