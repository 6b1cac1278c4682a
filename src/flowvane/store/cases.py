"""Case work on stored incidents: notes, closing and reopening.

An incident is `open` until it is judged or closed, `confirmed` while an attack verdict covers it,
and `closed` once it is judged benign or closed by an analyst. Closing teaches nothing and quiets
nothing, so it lasts only until the incident grows.
"""

import time
from collections.abc import Iterable
from typing import Literal, NamedTuple

from flowvane.errors import FlowvaneError
from flowvane.incidents.incident import Incident
from flowvane.store.database import State, any_of

Stage = Literal["open", "confirmed", "closed"]

LONGEST_NOTE = 4000

#: A condition on the table of incidents. It goes by `rowid`, which every index holds.
CLOSED = """incidents.rowid IN (SELECT now.rowid FROM closures CROSS JOIN incidents AS now
    WHERE now.id = closures.id AND now.flows <= closures.flows
    AND now.last_seen <= closures.last_seen)"""

_IN = "IN (SELECT value FROM json_each(?))"


class Entry(NamedTuple):
    number: int
    time: float
    author: str
    action: Literal["note", "close", "reopen"]
    text: str


def journal(state: State, id: str) -> list[Entry]:
    """An incident's notes, closings and reopenings, the oldest first."""
    rows = state.rows(
        f"SELECT {', '.join(Entry._fields)} FROM journal WHERE incident = ? ORDER BY number", id
    )
    return [Entry(*row) for row in rows]


def closed_ids(state: State) -> set[str]:
    """The incidents that an analyst closed, and that have not grown since."""
    return {row["id"] for row in state.rows(f"SELECT id FROM incidents WHERE {CLOSED}")}


def stage(state: State, incident: Incident) -> Stage:
    if incident.verdict == "benign" or _is_closed(state, incident):
        return "closed"
    return "confirmed" if incident.verdict else "open"


def add_note(state: State, incident: Incident, text: str, author: str) -> None:
    if not 0 < len(text := text.strip()) <= LONGEST_NOTE:
        raise FlowvaneError(f"a note must have from 1 to {LONGEST_NOTE:,} characters")
    _log(state, incident, author, "note", "\n".join(text.splitlines()))


def close(state: State, incident: Incident, author: str) -> None:
    with state.transaction():
        if stage(state, incident) == "closed":
            raise FlowvaneError(f"incident {incident.id} is closed already")
        state.rows(
            "REPLACE INTO closures SELECT id, flows, last_seen FROM incidents WHERE id = ?",
            incident.id,
        )
        _log(state, incident, author, "close")


def reopen(state: State, incident: Incident, author: str) -> None:
    with state.transaction():
        if incident.verdict == "benign":
            raise FlowvaneError(f"incident {incident.id} is benign; undo that to reopen it")
        if not _is_closed(state, incident):
            raise FlowvaneError(f"incident {incident.id} is not closed")
        state.rows("DELETE FROM closures WHERE id = ?", incident.id)
        _log(state, incident, author, "reopen")


def hand_over(state: State, id: str, folded: Iterable[str]) -> None:
    """Give an incident the case work of those folded into it. It is closed if they all were."""
    parts = any_of([id, *folded])
    state.rows(f"UPDATE journal SET incident = ? WHERE incident {_IN}", id, parts)
    state.rows(
        f"""REPLACE INTO closures SELECT * FROM (
            SELECT ?, sum(flows) AS flows, max(last_seen) FROM closures WHERE id {_IN}
        ) WHERE flows IS NOT NULL""",
        *(id, parts),
    )


def _is_closed(state: State, incident: Incident) -> bool:
    return bool(state.value(f"SELECT {CLOSED} FROM incidents WHERE id = ?", incident.id))


def _log(state: State, incident: Incident, author: str, action: str, text: str = "") -> None:
    state.rows(
        "INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?)",
        *(time.time(), incident.id, author, action, text),
    )
