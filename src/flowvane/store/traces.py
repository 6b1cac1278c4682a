"""The stored summaries of what passed between an incident's hosts: flows and events alike."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.features import parties, summaries
from flowvane.features.home import Home
from flowvane.incidents.incident import Incident
from flowvane.store import segments, shelves
from flowvane.store.database import State
from flowvane.store.segments import Segment

_COLUMNS = (
    "topic", "hour", "first", "src_ip", "dst_ip", "port", "domain", "name", "detail", "agent",
    "flows", "failed", "starts", "sized", "speaks", "proxied", "self_signed", "mismatched",
    "urgency",
)  # fmt: skip
_SCHEMA = pl.Schema({name: parties.NAMED[name] for name in _COLUMNS})


class _Focus(NamedTuple):
    sources: tuple[str, ...]
    destinations: tuple[str, ...]
    domains: tuple[str, ...]

    def condition(self) -> pl.Expr:
        """A first sifting of stored rows, by the lower half of each address."""
        sources, destinations = (
            addresses.to_halves(_numbers(each))[1] for each in (self.sources, self.destinations)
        )
        domain = pl.selectors.by_name("domain", require_all=False).as_expr()  # format 1 had none
        far = pl.any_horizontal(col("dst_ip.low").is_in(destinations), domain.is_in(self.domains))
        return col("src_ip.low").is_in(sources) & far


def of_incident(state: State, incident: Incident) -> pl.DataFrame:
    """Named summaries from the retained days, between the hosts that the incident lists.

    They run from the hour before it began, which may hold its first look-up, to its last.
    """
    focus = _Focus(*map(tuple, (incident.sources, incident.destinations, incident.domains)))
    first, last = incident.timeline[0][0] - 1, incident.timeline[-1][0]
    sources, destinations = _numbers(focus.sources), _numbers(focus.destinations)
    kinds = (segments.PENDING_FLOWS, segments.PENDING_EVENTS)
    pending = [each for kind in kinds for each in segments.listed(state, kind)]
    shelved, pending = (
        [each for each in listed if each.first_hour <= last and first <= each.last_hour]
        for listed in (shelves.holding(state, sources, _SCHEMA), pending)
    )
    frames = _read(state, focus, shelved + pending)
    settled, fresh = (
        pl.concat([schema.to_frame(), *some], rechunk=True).filter(
            col("hour").is_between(first, last)
        )
        for schema, some in (
            (_SCHEMA, frames[: len(shelved)]),
            (summaries.SUMMARY, frames[len(shelved) :]),
        )
    )
    if len(fresh):
        known = state.fact("settled_home") or state.fact("drafted_home")
        home = Home.from_record(known) if known else Home.infer(fresh)
        named = parties.name(summaries.merge(fresh), home).summaries
        settled = pl.concat([settled, named.select(settled.columns)])
    by_domain = col("domain").is_in(focus.domains)
    # A resolver and a proxy carry everything, so there only the incident's own domains count.
    lookup = col("topic") == "lookup"
    shared = (lookup | col("proxied")) & bool(focus.domains)
    shared |= lookup & ~col("port").is_in(incident.ports)
    return settled.filter(
        col("src_ip").is_in(sources.implode()),
        by_domain | (col("dst_ip").is_in(destinations.implode()) & ~shared),
    )


def _read(state: State, focus: _Focus, wanted: list[Segment]) -> list[pl.DataFrame]:
    """An open page asks again every few seconds, and then only new segments need reading."""
    memo, condition = _memo(state.folder, focus), focus.condition()
    # Small segments are joined under the id of one of them, so an id alone is not enough.
    keys, known = [(each.id, each.size) for each in wanted], dict(memo)
    frames = [
        known[key] if key in known else segment.read(state, condition)
        for key, segment in zip(keys, wanted, strict=True)
    ]
    memo.clear()
    memo.update(zip(keys, frames, strict=True))
    return frames


@lru_cache(maxsize=8)
def _memo(folder: Path, focus: _Focus) -> dict[tuple[int, int], pl.DataFrame]:
    return {}


def _numbers(texts: tuple[str, ...]) -> pl.Series:
    return addresses.from_text(pl.Series(texts, dtype=pl.String))
