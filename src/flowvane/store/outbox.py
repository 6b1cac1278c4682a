"""Announcements waiting to be forwarded. Each destination has its own cursor."""

import json
import time
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from flowvane.incidents.incident import Incident
from flowvane.store.database import State

#: A destination that falls further behind than this loses the oldest.
MOST = 100_000
_REFUSALS_KEPT = 100


class Notice(NamedTuple):
    """News of Flowvane itself: `drift`, a `test`, or the beginning or end of a trouble."""

    kind: str
    time: datetime
    message: str


Announcement = Incident | Notice


class Refusal(NamedTuple):
    """An announcement that a destination would never take."""

    time: float
    destination: str
    #: The incident's id, or the kind of notice.
    subject: str
    reason: str


def post(state: State, announcements: Iterable[Announcement]) -> None:
    bodies = (
        {"notice": [each.kind, each.time.isoformat(), each.message]}
        if isinstance(each, Notice)
        else {"incident": each.as_record()}
        for each in announcements
    )
    state.each("INSERT INTO outbox VALUES (NULL, ?)", ([json.dumps(body)] for body in bodies))
    state.rows("DELETE FROM outbox WHERE number <= (SELECT max(number) FROM outbox) - ?", MOST)


def waiting(state: State, destination: str, limit: int = 100) -> list[tuple[int, Announcement]]:
    """What a destination has not had yet, oldest first, each with its number."""
    rows = state.rows(
        "SELECT number, body FROM outbox WHERE number > ? ORDER BY number LIMIT ?",
        state.fact("delivered", {}).get(destination, 0),
        limit,
    )
    return [(number, _announcement(json.loads(body))) for number, body in rows]


def subscribe(state: State, destinations: Iterable[str]) -> None:
    """From now on keep announcements until these, and only these, have had them."""
    with state.transaction():
        known = state.fact("delivered", {})
        if not known:  # only scans have run, and they reported what they found
            state.rows("DELETE FROM outbox")
        state.note(delivered={name: known.get(name, 0) for name in destinations})


def backlog(state: State) -> dict[str, int]:
    """How many announcements wait for each destination that is behind."""
    counts = {
        name: state.value("SELECT count(*) FROM outbox WHERE number > ?", cursor)
        for name, cursor in state.fact("delivered", {}).items()
    }
    return {name: waiting for name, waiting in counts.items() if waiting}


def delivered(state: State, destination: str, number: int) -> None:
    with state.transaction():
        cursors = state.fact("delivered", {}) | {destination: number}
        state.note(delivered=cursors)
        state.rows("DELETE FROM outbox WHERE number <= ?", min(cursors.values()))


def set_aside(
    state: State, destination: str, number: int, announcement: Announcement, reason: str
) -> Refusal:
    """Count an announcement as refused, so that the destination can go on to the next."""
    subject = announcement.kind if isinstance(announcement, Notice) else announcement.id
    refusal = Refusal(time.time(), destination, subject, reason)
    with state.transaction():
        latest = [*refusals(state), refusal][-_REFUSALS_KEPT:]
        state.note(refused=refused(state) + 1, refusals=latest)
        delivered(state, destination, number)
    return refusal


def refused(state: State) -> int:
    """How many announcements have ever been set aside."""
    return state.fact("refused", 0)


def refusals(state: State) -> list[Refusal]:
    """The latest that were set aside, oldest first."""
    return [Refusal(*each) for each in state.fact("refusals", [])]


def _announcement(body: dict[str, Any]) -> Announcement:
    if "incident" in body:
        return Incident.from_record(body["incident"])
    kind, moment, message = body["notice"]
    return Notice(kind, datetime.fromisoformat(moment), message)
