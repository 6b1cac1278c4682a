"""Taking over the incidents that an earlier release found, which have no route yet.

Format 1 knew a far end only by its address. Where it now has a domain, the same rows make an
incident with another id. That incident becomes the *heir* of the old one, and goes by the old id.
"""

from collections import defaultdict
from dataclasses import replace

import polars as pl
from polars import col

from flowvane.features.keys import digest
from flowvane.incidents.episodes import Folded
from flowvane.incidents.explanation import short
from flowvane.incidents.findings import ALLOWED, ROUTE
from flowvane.incidents.incident import Incident
from flowvane.store import State, incidents


def inherit(state: State, folded: Folded, witnesses: pl.DataFrame) -> dict[str, str]:
    """The old id that each heir among these incidents goes by."""
    if not state.fact("inherits"):
        return {}
    named = [incident for incident in folded.incidents if incident.domains]
    former = _former_ids(witnesses.filter(col("domain").is_not_null()))
    for incident in named:
        if orphans := _orphans(state, former[folded.routes[incident.id]]):
            incidents.name_heir(state, orphans[0], incident.id, folded.routes[incident.id])
    return incidents.inherited_ids(state, [incident.id for incident in named])


def as_heir(incident: Incident, old_id: str | None) -> Incident:
    if old_id is None:
        return incident
    return replace(incident, id=old_id, aliases=sorted([incident.id, *incident.aliases]))


def withdraw_allowed(state: State, witnesses: pl.DataFrame) -> None:
    """An allowed finding makes no incident that could take the old one's place."""
    allowed = witnesses.filter(col("cover") == ALLOWED)
    if len(allowed):
        ids = set(map(short, digest("id", allowed["case"], allowed["hour"] // 24)))
        incidents.withdraw(state, _orphans(state, ids.union(*_former_ids(allowed).values())))


def _orphans(state: State, ids: set[str]) -> list[str]:
    return [each.incident.id for each in incidents.known_as(state, ids) if not each.route]


def _former_ids(witnesses: pl.DataFrame) -> dict[int, set[str]]:
    """For each route, the ids that format 1 gave to the same channels on the same days."""
    nobody = pl.zeros(len(witnesses), pl.UInt64, eager=True)
    cases = digest("channel", nobody, *witnesses[["dst_ip", "port", "proto"]])
    former = defaultdict(set)
    for route, key in zip(
        witnesses.select(ROUTE).to_series(),
        digest("id", cases, witnesses["hour"] // 24),
        strict=True,
    ):
        former[route].add(short(key))
    return former
