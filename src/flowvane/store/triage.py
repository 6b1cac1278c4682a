"""What an analyst does with stored incidents: give verdicts, undo them, answer questions."""

import json
import sqlite3
import time
from collections.abc import Iterator

from flowvane.errors import FlowvaneError
from flowvane.incidents.incident import Incident, Trace
from flowvane.incidents.verdicts import Label
from flowvane.store import incidents
from flowvane.store.database import State
from flowvane.store.questions import agenda, note_verdict


def give(state: State, id: str, label: Label, author: str) -> list[Incident]:
    """Record a verdict. Returns the incident, then every other whose standing it changed."""
    with state.transaction():
        incident = incidents.get(state, id)
        trace = incident.trace._replace(summaries=[])
        written = json.dumps(trace)
        latest = _standing(state, incident)
        # Saying the same again adds nothing, so that one undo takes it back.
        if not latest or (latest["label"], latest["trace"]) != (label, written):
            waiting = agenda(state).questions
            state.rows(
                "INSERT INTO verdicts VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, NULL)",
                *(time.time(), incident.id, label, author, incident.summary, written),
            )
            note_verdict(state, waiting, incident.id, state.value("SELECT last_insert_rowid()"))
        return _reweigh(state, incident.id, trace)


def undo(state: State, id: str, author: str) -> list[Incident]:
    """Take back the latest verdict that bears on an incident, wherever it was given."""
    with state.transaction():
        incident = incidents.get(state, id)
        if not (latest := _standing(state, incident)):
            raise FlowvaneError(f"incident {incident.id} has no verdict to undo")
        state.rows(
            "UPDATE verdicts SET undone = ?, undone_by = ? WHERE number = ?",
            *(time.time(), author, latest["number"]),
        )
        return _reweigh(state, incident.id, _trace(latest))


def bearing_on(state: State, incident: Incident) -> Iterator[sqlite3.Row]:
    """The verdicts on it or on the same conduct elsewhere, undone ones too, the newest first."""
    keys = {*incident.trace.keys, *(incident.trace.relatives if incident.verdict else ())}
    for row in state.rows("SELECT * FROM verdicts ORDER BY number DESC"):
        if row["incident"] == incident.id or not keys.isdisjoint(_trace(row).covered):
            yield row


def questions(state: State) -> list[Incident]:
    """The incidents that are waiting for an answer. `questions.agenda` also says why."""
    return [question.incident for question in agenda(state).questions]


def _standing(state: State, incident: Incident) -> sqlite3.Row | None:
    return next((row for row in bearing_on(state, incident) if row["undone"] is None), None)


def _trace(verdict: sqlite3.Row) -> Trace:
    return Trace.from_record(json.loads(verdict["trace"]))


def _reweigh(state: State, id: str, trace: Trace) -> list[Incident]:
    keys = json.dumps([f"{key:x}" for key in {*trace.covered, *trace.relatives}])
    rows = state.rows(
        """SELECT id, score, verdict FROM incidents WHERE id IN (SELECT value FROM json_each(?))
        OR id IN (SELECT id FROM links WHERE links.kind = 'signature'
            AND name IN (SELECT value FROM json_each(?)))""",
        *(json.dumps(incidents.look_alikes(state, trace)), keys),
    )
    before = {row["id"]: (row["score"], row["verdict"]) for row in rows}
    after = incidents.weighed(state, [id, *sorted(before.keys() - {id})])
    changed = [
        each for each in after if each.id == id or before[each.id] != (each.score, each.verdict)
    ]
    incidents.note_standing(state, changed)
    return changed
