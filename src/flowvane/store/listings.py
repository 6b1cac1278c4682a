"""Reading a state folder a page at a time: filtered lists, one host, and the log of verdicts."""

import math
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from ipaddress import ip_network
from typing import Generic, NamedTuple, TypeVar

from flowvane.incidents.incident import Incident, Severity
from flowvane.store import cases, incidents, terms, triage
from flowvane.store.database import State
from flowvane.store.history import Version

PAGE_SIZE = 50

Item = TypeVar("Item")


class Standing(StrEnum):
    """The three stages of `cases`, the two verdicts, or anything."""

    OPEN = "open"
    CONFIRMED = "confirmed"
    CLOSED = "closed"
    ATTACK = "attack"
    BENIGN = "benign"
    ALL = "all"


class Order(StrEnum):
    WORST = "worst"
    NEWEST = "newest"


_STANDINGS = {
    Standing.OPEN: f"verdict IS NULL AND NOT {cases.CLOSED}",
    Standing.CONFIRMED: f"verdict = 'attack' AND NOT {cases.CLOSED}",
    Standing.CLOSED: f"(verdict = 'benign' OR {cases.CLOSED})",
    Standing.ATTACK: "verdict = 'attack'",
    Standing.BENIGN: "verdict = 'benign'",
    Standing.ALL: "true",
}
_ORDERS = {Order.WORST: "score DESC, id", Order.NEWEST: "last_seen DESC, id"}


@dataclass(frozen=True)
class Filter:
    standing: Standing = Standing.OPEN
    #: The least severity.
    severity: Severity = Severity.MEDIUM
    kind: str = ""
    #: A canonical address that took part in it.
    host: str = ""
    #: Words that must all match, as `terms.of_word` says.
    search: str = ""
    order: Order = Order.WORST
    #: Whether higher severities are left out too.
    exactly: bool = False
    #: One of its names is this domain, or is under it.
    domain: str = ""


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    #: From 1. Asking for a page past the end gives the last.
    number: int
    pages: int
    total: int


class Logged(NamedTuple):
    """One verdict, with the id and summary that its incident had at the time."""

    number: int
    time: float
    incident: str
    label: str
    author: str
    summary: str
    undone: float | None
    undone_by: str | None


@contextmanager
def snapshot(folder: str | os.PathLike[str]) -> Iterator[State]:
    """The state as of one moment, for reading only. It never waits for a watcher that writes."""
    with State(folder) as state, state.snapshot():
        yield state


def search(state: State, wanted: Filter, page: int = 1) -> tuple[Page[Incident], dict[str, int]]:
    """One page of incidents, and how many of each standing the rest of the filter lets through."""
    where, values = _conditions(state, wanted)
    counts = _counts(state, where, values)
    number, pages, skipped = paging(page, counts[wanted.standing])
    rows = state.rows(
        f"""SELECT id FROM incidents WHERE {where} AND {_STANDINGS[wanted.standing]}
        ORDER BY {_ORDERS[wanted.order]} LIMIT ? OFFSET ?""",
        *(*values, PAGE_SIZE, skipped),
    )
    found = incidents.weighed(state, (row["id"] for row in rows))
    return Page(found, number, pages, counts[wanted.standing]), counts


def in_order_begun(state: State, wanted: Filter) -> list[tuple[str, float]]:
    """The id and score of every incident that matches, whatever its standing.

    They go by when the host's own part began, which may be later than the incident did.
    """
    where, values = _conditions(state, wanted)
    rows = state.rows(
        f"""SELECT id, score FROM incidents LEFT JOIN
            (SELECT incident, min(first) / 1e6 AS began FROM deeds WHERE host = ? GROUP BY 1)
            ON incident = id
        WHERE {where} ORDER BY coalesce(began, first_seen), id""",
        *(wanted.host, *values),
    )
    return list(map(tuple, rows))


def waiting(state: State) -> dict[Severity, int]:
    """How many incidents of each severity are open, the worst first."""
    counts, ceiling = {}, math.inf
    for severity in reversed(Severity):
        counts[severity] = state.value(
            f"""SELECT count(*) FROM incidents
            WHERE withdrawn = 0 AND {_STANDINGS[Standing.OPEN]} AND score >= ? AND score < ?""",
            *(severity.floor, ceiling),
        )
        ceiling = severity.floor
    return counts


def is_withdrawn(state: State, id: str) -> bool:
    return bool(state.value("SELECT withdrawn FROM incidents WHERE id = ?", id))


def verdict_log(state: State, page: int = 1) -> Page[Logged]:
    """Every verdict, undone ones too, the newest first."""
    total = state.value("SELECT count(*) FROM verdicts")
    number, pages, skipped = paging(page, total)
    rows = state.rows(
        "SELECT * FROM verdicts ORDER BY number DESC LIMIT ? OFFSET ?", PAGE_SIZE, skipped
    )
    return Page([_logged(row) for row in rows], number, pages, total)


def lessons(state: State, versions: list[Version]) -> dict[int, list[tuple[Logged, bool]]]:
    """For each version, the verdicts that came into force (True) or left it (False) since the
    version before. Where that one has been dropped, there is no telling.
    """
    log = [_logged(row) for row in state.rows("SELECT * FROM verdicts ORDER BY number")]
    times = {0: 0.0} | {each.version: each.time for each in versions}

    def held(verdict: Logged, version: int) -> bool:
        return verdict.time <= times[version] < (verdict.undone or math.inf)

    return {
        version: [
            (each, held(each, version))
            for each in log
            if held(each, version) != held(each, version - 1)
        ]
        for version in times
        if version - 1 in times
    }


def verdicts_on(state: State, incident: Incident) -> list[Logged]:
    """Those given on it or on the same conduct elsewhere, the newest first."""
    return [_logged(row) for row in triage.bearing_on(state, incident)]


def _counts(state: State, where: str, values: list[object]) -> dict[str, int]:
    """Few incidents are closed, so those are counted apart and moved to their standing."""
    (everything, judged, attack), (closed, closed_judged, closed_attack) = (
        state.rows(
            f"""SELECT count(*), count(verdict), count(*) FILTER (WHERE verdict = 'attack')
            FROM {table} WHERE {where}""",
            *values,
        )[0]
        for table in (
            "incidents",
            f"(SELECT * FROM incidents WHERE {cases.CLOSED} LIMIT -1) AS incidents",
        )
    )
    benign, closed_unjudged = judged - attack, closed - closed_judged
    return {
        Standing.OPEN: everything - judged - closed_unjudged,
        Standing.CONFIRMED: attack - closed_attack,
        Standing.CLOSED: benign + closed_unjudged + closed_attack,
        Standing.ATTACK: attack,
        Standing.BENIGN: benign,
        Standing.ALL: everything,
    }


def _conditions(state: State, wanted: Filter) -> tuple[str, list[object]]:
    tests, values = ["withdrawn = 0 AND score >= ?"], list[object]([wanted.severity.floor])
    higher = [each.floor for each in Severity if each.floor > wanted.severity.floor]
    if wanted.exactly and higher:
        tests.append("score < ?")
        values.append(min(higher))
    if wanted.kind:
        tests.append("kind = ?")
        values.append(wanted.kind)
    found = [terms.of_word(state, word) for word in terms.words_of(wanted.search)]
    if wanted.host:
        found.append(terms.of_network(state, ip_network(wanted.host)))
    if wanted.domain:
        found.append(terms.of_domain(wanted.domain))
    for test in found:
        tests.append(test.sql)
        values += test.values
    return " AND ".join(tests), values


def paging(page: int, total: int, size: int | None = None) -> tuple[int, int, int]:
    """The page that exists nearest to this one, how many there are, and the rows before it."""
    size = size or PAGE_SIZE
    pages = max(math.ceil(total / size), 1)
    number = min(max(page, 1), pages)
    return number, pages, (number - 1) * size


def _logged(row: sqlite3.Row) -> Logged:
    return Logged(*(row[name] for name in Logged._fields))
