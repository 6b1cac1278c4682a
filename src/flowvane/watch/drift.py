"""Noticing that the network as a whole has changed, without labels.

HDDM watches one value for each inside host and hour: whether the host did anything novel. One
compromised host barely moves that rate; a new service that everyone uses makes it jump.
"""

import numpy as np
import polars as pl
from polars import col

from flowvane import ports
from flowvane.drift import HDDMA
from flowvane.features import encoding
from flowvane.features.summaries import HOUR, time_of
from flowvane.incidents.baseline import Baseline
from flowvane.incidents.explanation import apart, compare
from flowvane.incidents.incident import Comparison
from flowvane.store import State, history, outbox
from flowvane.store.history import Drift
from flowvane.text import count

#: A change must reach this many hosts to be the network's and not one machine's.
_FEWEST_HOSTS = 3
#: Until a whole day has been seen, morning is a surprise; only a far greater one counts.
_WARM_UP_MARGIN = 2


def watch_for_drift(
    state: State, ordinary: pl.DataFrame, baseline: Baseline | None, now: int
) -> None:
    """Look at each hour before `now` that has not been looked at. The warm-up has no baseline."""
    frozen, ordinary = (
        baseline is not None,
        ordinary.unique("likeness", keep="last").sort("likeness"),
    )
    memory = state.fact("drift", {})
    detector = HDDMA()
    if memory:
        detector.state = np.array(memory["detector"])
    rows = ordinary.filter(col("host").is_not_null())
    fresh = rows.filter(col("hour").is_between(memory.get("next", -(2**31)), now, closed="left"))
    drifts: list[Drift] = []
    for place, ((hour,), ours) in enumerate(
        fresh.sort("hour").group_by("hour", maintain_order=True)
    ):
        # During the warm-up the only past to compare with is the hours before. Refitting as that
        # past doubles keeps a long first scan quick.
        if not frozen and (baseline is None or place & (place - 1) == 0):
            baseline = Baseline.fit(ordinary.filter(col("hour") < hour))
        if baseline is None:
            continue
        novel = baseline.finds_novel(ours, 0 if frozen else _WARM_UP_MARGIN) & ~ours["accepted"]
        hosts = ours.with_columns(novel=novel).group_by("host").agg(col("novel").any()).sort("host")
        alarms = detector.update_many(hosts["novel"].to_numpy())
        if len(alarms) and hosts["novel"].sum() >= _FEWEST_HOSTS:
            drift = _describe(hour, ours.filter(novel), len(hosts), baseline)
            if not any(_repeats(drift, earlier) for earlier in history.drifts(state) + drifts):
                drifts.append(drift)
    with state.transaction():
        state.note(drift={"detector": detector.state.tolist(), "next": now})
        for drift in drifts:
            history.note_drift(state, drift)
        outbox.post(
            state, (outbox.Notice("drift", time_of(d.hour * HOUR), d.summary) for d in drifts)
        )


def _repeats(drift: Drift, earlier: Drift) -> bool:
    """A change that nobody has answered for comes back with every working day."""

    def gist(each: Drift) -> list[str]:
        return [
            what.observed if what.measure == "service" else what.measure for what in each.moved[:1]
        ]

    return abs(drift.hour - earlier.hour) < 7 * 24 and gist(drift) == gist(earlier)


def _describe(hour: int, novel: pl.DataFrame, hosts: int, baseline: Baseline) -> Drift:
    features = encoding.matrix(novel)
    shift = np.abs(np.median(baseline.model.deviations(features), axis=0))
    observed, usual = np.median(features, axis=0), np.median(baseline.model.usual(features), axis=0)
    moved = [
        compare(encoding.FEATURES[j], observed[j], max(usual[j], 0))
        for j in [
            j
            for j in np.argsort(-shift)
            if encoding.FEATURES[j].unit != "flag" and apart(observed[j], usual[j])
        ][:3]
    ]
    moved = [each for each in moved if each.observed != each.usual]
    services = novel.filter(baseline.assess(novel)["new_service"])["service"]
    if 2 * len(services) > len(novel):
        moved.insert(
            0,
            Comparison(
                "service", ports.describe(*divmod(services.mode().sort()[0], 65_536)), "others"
            ),
        )
    how = "; ".join(f"{each.measure}: from {each.usual} to {each.observed}" for each in moved)
    who = f"{novel['host'].n_unique():,} of {count(hosts, 'sampled host')}"
    return Drift(hour, f"The traffic changed: {who} did something new{how and f' ({how})'}.", moved)
