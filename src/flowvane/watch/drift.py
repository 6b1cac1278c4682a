"""Noticing that the network as a whole has changed, without labels, and asking about it.

One monitor watches whether each inside host did anything novel in each hour. One compromised host
barely moves that share, and a new service that everyone uses makes it jump. Other monitors watch
the size of the flows to each place.
"""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl
from polars import col

from flowvane.adaptation.monitor import Monitor
from flowvane.adaptation.transfer import FEWEST_SOURCES
from flowvane.features.summaries import HOUR, time_of
from flowvane.incidents import moves
from flowvane.incidents.baseline import Baseline
from flowvane.incidents.continuity import UNANNOUNCED
from flowvane.incidents.drifts import Drift, as_incident, with_moves
from flowvane.incidents.moves import Move
from flowvane.incidents.scores import with_verdicts
from flowvane.incidents.signatures import CROWD
from flowvane.store import State, controls, drifts, evidence, incidents, outbox, verdicts
from flowvane.store.incidents import Stored
from flowvane.watch.clock import DAWN, WARM_UP_HOURS

#: Until a whole day has been seen, morning is a surprise. Only a far greater one counts, and only
#: at a place where a crowd met it that is this share of the hour's hosts.
_WARM_UP_MARGIN, _WARM_UP_SHARE = 2, 0.25
#: Sizes are looked at afresh each time, and the sample of these last hours may have changed.
_HOURS_LOOKED_AT_AGAIN = 24


def watch_for_drift(
    state: State, ordinary: pl.DataFrame, baseline: Baseline | None, now: int
) -> None:
    """Look at each hour before `now` that has not been looked at. The warm-up has no baseline."""
    memory = state.fact("drift", {})
    first = memory.get("next", DAWN)
    if first == now or not controls.in_use(state).drift:
        return
    monitor, before = Monitor(state=memory.get("detector")), drifts.listed(state)
    rows = moves.with_places(ordinary).filter(col("hour") < now)
    resized: dict[int, list[Move]] = defaultdict(list)
    # In the first day, sizes could only be compared with those at another time of day.
    second_day = min(rows["hour"].head(1), default=now) + WARM_UP_HOURS
    for hour, move in moves.size_moves(rows, max(first - _HOURS_LOOKED_AT_AGAIN, second_day)):
        resized[hour].append(move)
    found = before
    for hour in sorted(each for each in resized if each < first):
        found = with_moves(found, hour, resized[hour])
    for hour, ours, judge in _hours(rows.filter(col("hour") >= first), ordinary, baseline):
        novel: list[Move] = []
        if judge:
            # A change that is known must not hide the next one.
            known = [place for each in found if each.is_under_way(hour) for place in each.places]
            is_novel = judge.finds_novel(ours, 0 if baseline else _WARM_UP_MARGIN)
            ours = ours.with_columns(novel=is_novel & ~col("accepted") & ~moves.at_places(known))
            hosts = ours.group_by("host").agg(col("novel").any()).sort("host")
            if monitor.update(hosts["novel"].to_numpy()):
                crowd = max(int(_WARM_UP_SHARE * len(hosts)), CROWD)
                novel = moves.novel_moves(ours, judge, FEWEST_SOURCES if baseline else crowd)
        found = with_moves(found, hour, [*resized[hour], *novel])
    with state.transaction():
        state.note(drift={"detector": monitor.state, "next": now})
        for n, drift in enumerate(found):
            if drift not in before or any(end > first for _, end in drift.periods):
                _keep(state, drift, drift.rows_of(rows), is_new=n >= len(before))


def _hours(
    fresh: pl.DataFrame, ordinary: pl.DataFrame, frozen: Baseline | None
) -> Iterator[tuple[int, pl.DataFrame, Baseline | None]]:
    """Each hour, with its rows and the baseline to judge them by.

    During the warm-up the only past to compare with is the hours before. Refitting as that past
    doubles keeps a long first scan quick.
    """
    baseline = frozen
    for n, ((hour,), ours) in enumerate(fresh.group_by("hour", maintain_order=True)):
        if not frozen and (baseline is None or n & (n - 1) == 0):
            past = ordinary.filter(col("hour") < hour).unique("likeness", keep="last")
            baseline = Baseline.fit(past.sort("likeness"))
        yield hour, ours, baseline


def _keep(state: State, drift: Drift, own: pl.DataFrame, is_new: bool) -> None:
    """Store a drift. Its incident follows it until it has been answered."""
    drifts.write(state, drift.with_routes(own))
    if len(own) and not drift.verdict:
        incident = as_incident(drift, own)
        seen = with_verdicts(incident, verdicts.in_force(state))
        incidents.write(state, Stored(incident, drift.key, False, None, UNANNOUNCED), seen, 0)
        evidence.gather(state, [incident])
    if is_new:
        message = f"{drift.summary}. {drift.lines[0]}. Question {drift.incident} asks about it."
        outbox.post(state, [outbox.Notice("drift", time_of(drift.hour * HOUR), message)])
