"""Keeping the stored incidents in step with the findings, and announcing what is news."""

import math
from collections.abc import Collection

import polars as pl
from polars import col

from flowvane.incidents import continuity, episodes, questions, scores
from flowvane.incidents.episodes import MOST_LOW, Folded
from flowvane.incidents.findings import ALLOWED, DETAIL, ROUTE, Findings
from flowvane.incidents.incident import Incident, Severity
from flowvane.incidents.stories import Deed, Stories
from flowvane.incidents.verdicts import Verdicts
from flowvane.store import State, deeds, evidence, findings, history, incidents, outbox, verdicts
from flowvane.store.incidents import Stored
from flowvane.watch import appraisal, inheritance
from flowvane.watch.clock import DAWN
from flowvane.watch.draft import URGENT, Draft
from flowvane.watch.inheritance import as_heir

#: Incidents without a verdict are dropped after this long, and past this many the least severe.
KEPT_DAYS = 90
MOST = 200_000

#: Feeds drop addresses all the time, and that does not make an earlier contact harmless.
_OUTLASTS_ITS_CAUSE = "indicator"


def tell(state: State, routes: Collection[int], draft: Draft) -> None:
    """Work out the incidents of some routes again."""
    horizon, drafted = state.fact("horizon", DAWN), draft.of_routes(routes)
    folded, found = Folded([], [], {}), None
    if parts := findings.of_routes(state, routes) + drafted:
        found = Findings(*(f.filter(col("hour") >= horizon) for f in appraisal.latest(parts)))
        if len(found.witnesses):
            # Wording goes by the anchor, so that it is the same whenever it is worked out.
            usual = draft.knowledge.anchor or draft.knowledge.baseline
            folded = episodes.fold(found, usual, DETAIL)
    with state.transaction():
        stories, old_ids, allowed = _stories(state, routes, folded.deeds), {}, set[int]()
        if found:
            old_ids = inheritance.inherit(state, folded, found.witnesses)
            allowed = set(_routes_of(found.witnesses.filter(col("cover") == ALLOWED)))
        told = [
            (
                as_heir(scores.with_story(each, stories), old_ids.get(each.id)),
                folded.routes[each.id],
            )
            for each in folded.incidents
        ]
        changed, kept = keep(state, told, horizon)
        gone = (
            incident.id
            for incident, route, *_ in incidents.of_routes(state, routes)
            if incident.id not in kept
            and (
                route in allowed
                or not (
                    continuity.began_before(incident, horizon)
                    or incident.kind == _OUTLASTS_ITS_CAUSE
                )
            )
        )
        incidents.withdraw(state, gone)
        if found:
            inheritance.withdraw_allowed(state, found.witnesses)
        findings.mark_told(
            state, routes, {route for part in drafted for route in _routes_of(part.rows)}
        )
    evidence.gather(state, sorted(changed, key=lambda incident: incident.rank))


def keep(
    state: State, told: list[tuple[Incident, int]], horizon: int = DAWN
) -> tuple[list[Incident], set[str]]:
    """Store incidents, each with its route. Returns those that changed, and the ids of all."""
    in_force = verdicts.in_force(state)
    changed, kept = [], set[str]()
    with state.transaction():
        # Where an old incident falls into several, the earliest goes on under its id.
        for incident, route in sorted(told, key=lambda each: (each[0].first_seen, each[0].id)):
            known = incidents.known_as(state, [incident.id, *incident.aliases])
            earlier = [each for each in known if each.incident.id not in kept]
            standing = (each.incident for each in earlier if not each.withdrawn)
            if past := next((i for i in standing if continuity.began_before(i, horizon)), None):
                incident = continuity.continued(incident, past, horizon)
            kept.add(incident.id)
            if [each[:3] for each in earlier] != [(incident, route, False)]:
                _write(state, incident, route, earlier, in_force)
                changed.append(incident)
    return changed, kept


def news(state: State) -> list[Incident]:
    """The incidents that have reached medium severity, or a higher one than was announced.

    What is merely unusual waits for the end of the warm-up.
    """
    floors = [severity.floor for severity in Severity if severity != Severity.LOW]
    due = incidents.weighed(
        state, {id for floor in floors for id in incidents.unannounced(state, floor)}
    )
    warming_up = state.fact("anchor") is None
    ready = (each for each in due if not (warming_up and each.kind == "unusual"))
    return sorted(ready, key=lambda incident: incident.rank)


def announce(state: State, due: list[Incident]) -> None:
    if due:
        with state.transaction():
            incidents.note_announced(state, due)
            outbox.post(state, due)


def prune(state: State, horizon: int) -> None:
    oldest = horizon - 24 * KEPT_DAYS
    incidents.prune(state, oldest * 3600, below=Severity.MEDIUM.floor, most=MOST_LOW)
    incidents.prune(state, oldest * 3600, below=math.inf, most=MOST)
    history.evict_hours(state, oldest)


def _stories(state: State, routes: Collection[int], found: list[Deed]) -> Stories:
    """Store the new deeds. Where a host's story changes, its other incidents are told again."""
    before, after = (
        {each for each in some if each.telling} for some in (deeds.of_routes(state, routes), found)
    )
    deeds.replace(state, routes, found)

    def gist(some: set[Deed]) -> set[Deed]:
        return {
            each._replace(score=Severity.of(each.score).floor, first=0, last=0) for each in some
        }

    changed = {each.host for each in before ^ after}
    turned = {each.host for each in gist(before) ^ gist(after)}
    related = deeds.of_hosts(state, changed | {each.host for each in found})
    findings.mark_stale(
        state,
        (
            (each.route, URGENT * (each.host in turned))
            for each in related
            if each.host in changed and each.route not in routes
        ),
    )
    return Stories(related)


def _write(
    state: State, incident: Incident, route: int, earlier: list[Stored], in_force: Verdicts
) -> None:
    seen = scores.with_verdicts(incident, in_force)
    announced = max((each.announced for each in earlier), default=continuity.UNANNOUNCED)
    was_dismissed = any(each.verdict == "benign" for each in earlier)
    if continuity.is_news_again(seen, [each.incident for each in earlier], was_dismissed):
        announced = continuity.UNANNOUNCED
    stored = Stored(incident, route, False, seen.verdict, announced)
    incidents.write(state, stored, seen, questions.interest(incident))
    if folded := [each.incident.id for each in earlier if each.incident.id != incident.id]:
        incidents.fold_into(state, incident.id, folded)


def _routes_of(frame: pl.DataFrame) -> pl.Series:
    return frame.select(ROUTE).to_series().unique()
