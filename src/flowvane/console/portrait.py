"""What is known of one address, network or domain: who it is, and its incidents as a story."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import polars as pl

from flowvane.features.summaries import time_of
from flowvane.hunting import roles
from flowvane.incidents.incident import Incident, Severity
from flowvane.incidents.stories import Deed
from flowvane.store import State, deeds, incidents, listings
from flowvane.store.listings import Filter, Page

#: A page lists this many incidents, and its chapters tell of the earliest `TOLD`.
_LISTED, TOLD = 10, 100


class Portrait(NamedTuple):
    """An inside host."""

    #: The names that it gave in DHCP.
    names: list[str]
    role: str
    flows: int
    sent: int
    received: int
    timeline: list[tuple[int, int]]


class Step(NamedTuple):
    incident: Incident
    #: Those of the host's own part, where that is known.
    first: datetime
    last: datetime
    stage: str | None
    is_source: bool


class Chapter(NamedTuple):
    title: str
    opening: Step
    incidents: int
    #: Who was at the other end, and which other hosts did the same.
    peers: list[str]
    company: list[str]


class Story(NamedTuple):
    page: Page[Step]
    least: Severity
    #: How many incidents there are of medium severity or more, and of any.
    counts: dict[Severity, int]
    chapters: list[Chapter]
    told: int = TOLD


def portrait(hours: pl.DataFrame) -> Portrait | None:
    """From the rows of `ChannelIndex.traffic`."""
    if hours.is_empty():
        return None
    latest = hours.tail(1)
    # Roles with the host as their one centre, since a small network has only one role for all.
    (role,) = roles.Roles(roles.traits(latest)).names
    duties = {"host_controls": "domain controller", "host_resolves": "DNS server"}
    return Portrait(
        hours["host_name"].drop_nulls().unique(maintain_order=True).to_list(),
        ", ".join(duty for trait, duty in duties.items() if latest[trait].item()) or role,
        timeline=hours.select("hour", "flows").rows(),
        **hours.select("flows", "sent", "received").sum().row(0, named=True),
    )


def story(state: State, wanted: Filter, least: Severity | None, page: int) -> Story:
    """Unless `least` says otherwise, low incidents are listed only if there are no others."""
    found = listings.in_order_begun(state, wanted)
    ids = {
        severity: [id for id, score in found if score >= floor]
        for severity, floor in ((each, each.floor) for each in (Severity.MEDIUM, Severity.LOW))
    }
    least = least or (Severity.MEDIUM if ids[Severity.MEDIUM] else Severity.LOW)
    done = defaultdict(list)
    for deed in deeds.of_hosts(state, [wanted.host]):
        done[deed.incident].append(deed)

    def steps(some: list[str]) -> list[Step]:
        return [_step(each, wanted.host, done[each.id]) for each in incidents.weighed(state, some)]

    number, pages, skip = listings.paging(page, len(ids[least]), _LISTED)
    listed = Page(steps(ids[least][skip : skip + _LISTED]), number, pages, len(ids[least]))
    told = steps(ids[Severity.MEDIUM][:TOLD]) if wanted.host else []
    standing = [step for step in told if step.incident.verdict != "benign"]
    chapters = _chapters(standing, wanted.host) if len(standing) > 1 else []
    return Story(listed, least, {each: len(ids[each]) for each in ids}, chapters)


def _step(incident: Incident, host: str, own: list[Deed]) -> Step:
    """An incident names only its busiest hosts, so a deed also tells that a host was a source."""
    is_source = host in incident.sources or (bool(own) and host not in incident.destinations)
    if not own:
        return Step(incident, incident.first_seen, incident.last_seen, None, is_source)
    first, last = time_of(min(each.first for each in own)), time_of(max(each.last for each in own))
    return Step(incident, first, last, own[0].stage, is_source)


def _chapters(steps: Iterable[Step], host: str) -> list[Chapter]:
    """One for each stage or other kind, and one for what was done to the host."""
    grouped = defaultdict(list)
    for step in steps:
        grouped[(step.stage or step.incident.title) if step.is_source else "attacked"].append(step)
    chapters = []
    for title, own in grouped.items():
        told = [step.incident for step in own]
        sources = _without(host, (each.sources for each in told))
        if own[0].is_source:
            peers = _without(host, (each.domains or each.destinations for each in told))
            chapters.append(Chapter(title, own[0], len(own), peers, sources))
        else:
            chapters.append(Chapter(title, own[0], len(own), sources, []))
    return chapters


def _without(host: str, lists: Iterable[list[str]]) -> list[str]:
    """The short lists come first, so that one incident with many names does not hide the rest."""
    names = (name for each in sorted(lists, key=len) for name in each)
    return list(dict.fromkeys(name for name in names if name != host))
