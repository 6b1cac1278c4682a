"""Hunting in a state folder, by its index of channels."""

from pathlib import Path

import polars as pl

from flowvane.engine.hunt import finished
from flowvane.engine.settings import Pathish
from flowvane.hunting import leads
from flowvane.hunting.choice import Choice
from flowvane.incidents.incident import Incident
from flowvane.store import State, incidents, lanes
from flowvane.store.channel_index import ChannelIndex, index_of
from flowvane.store.pivots import Channels
from flowvane.store.segments import PENDING_FLOWS
from flowvane.text import count
from flowvane.watch import indexing


def of_state(
    folder: Pathish, choice: Choice, sort: str, most: int | None
) -> tuple[pl.DataFrame, int, int, list[str], list[str]]:
    """The fields of a `Hunt`."""
    indexing.complete(Path(folder))
    with State(folder) as state, state.snapshot():
        index = index_of(state)
        found = Channels.of(index, choice)
        rows, missing = rows_of(state, found, sort, 0, most), gaps(state, index)
        return rows, len(found), len(index.leads), missing, missing


def rows_of(state: State, found: Channels, sort: str, skip: int, most: int | None) -> pl.DataFrame:
    """The rows of `flowvane hunt` from the place `skip` up to the place `most`."""
    if skip >= len(found):
        return leads.NONE
    return finished(found.page(sort, skip, most), lambda routes: _listed(state, routes))


def gaps(state: State, index: ChannelIndex) -> list[str]:
    """What the folder holds and the index does not, in words."""
    if not index.is_sound or not lanes.is_begun(state) or state.fact("unindexed"):
        return ["The index of channels is being built, so some channels are missing."]
    waiting = (each for each in lanes.pending_outside(state) if each.kind is PENDING_FLOWS)
    if flows := sum(each.size for each in waiting):
        return [f"Not yet judged, and so not included: the latest {count(flows, 'flow')}."]
    return []


def _listed(state: State, routes: list[int]) -> list[tuple[int, Incident]]:
    stored = [each for each in incidents.of_routes(state, routes) if not each.withdrawn]
    weighed = incidents.weighed(state, (each.incident.id for each in stored))
    return [(s.route, each) for s, each in zip(stored, weighed, strict=True) if not each.unlisted]
