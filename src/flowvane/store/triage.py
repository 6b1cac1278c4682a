"""What an analyst does with stored incidents: give verdicts, undo them, answer questions."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator

from flowvane.errors import FlowvaneError
from flowvane.incidents.incident import Incident, Trace
from flowvane.incidents.verdicts import Label
from flowvane.store import incidents
from flowvane.store.database import State, any_of
from flowvane.store.questions import agenda, note_verdict


def give(state: State, id: str, label: Label, author: str) -> list[Incident]:
    """Record a verdict. Returns the incident, then every other whose standing it changed."""
    return give_all(state, [id], label, author)


def give_all(state: State, ids: Iterable[str], label: Label, author: str) -> list[Incident]:
    """Give each incident the same verdict. Returns them, then the others that changed."""
    with state.transaction():
        judged = incidents.weighed(state, dict.fromkeys(incidents.resolve(state, id) for id in ids))
        waiting, traces = agenda(state).questions, [each.trace for each in judged]
        for incident in judged:
            written = json.dumps(incident.trace._replace(summaries=[]))
            latest = standing(state, incident)
            # Saying the same again adds nothing, so that one undo takes it back.
            if latest and (latest["label"], latest["trace"]) == (label, written):
                continue
            replaced = _replaced(state, incident, label)
            state.rows(
                "INSERT INTO verdicts VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, NULL)",
                *(time.time(), incident.id, label, author, incident.summary, written),
            )
            note_verdict(state, waiting, incident.id, state.value("SELECT last_insert_rowid()"))
            waiting = [each for each in waiting if each.incident.id != incident.id]
            traces += _end(state, replaced, author)
        return _reweigh(state, [each.id for each in judged], traces)


def undo(state: State, id: str, author: str) -> list[Incident]:
    """Take back the verdict that an incident stands under, wherever it was given."""
    with state.transaction():
        incident = incidents.get(state, id)
        if not (latest := standing(state, incident)):
            raise FlowvaneError(f"incident {incident.id} has no verdict to undo")
        return take_back(state, [latest], [incident.id], author)


def take_back(
    state: State, verdicts: list[sqlite3.Row], ids: list[str], author: str
) -> list[Incident]:
    """Undo some verdicts. Returns the incidents with these ids, then the others that changed."""
    return _reweigh(state, list(dict.fromkeys(ids)), _end(state, verdicts, author))


def standing(state: State, incident: Incident) -> sqlite3.Row | None:
    """The latest verdict in force that gives an incident its label, or else bears on it."""
    in_force = (row for row in bearing_on(state, incident) if row["undone"] is None)
    return next((row for row in in_force if incident.verdict in (None, row["label"])), None)


def bearing_on(state: State, incident: Incident) -> Iterator[sqlite3.Row]:
    """The verdicts on it or on the same conduct elsewhere, undone ones too, the newest first."""
    keys = {*incident.trace.keys, *(incident.trace.relatives if incident.verdict else ())}
    for row in state.rows("SELECT * FROM verdicts ORDER BY number DESC"):
        if row["incident"] == incident.id or not keys.isdisjoint(_trace(row).covered):
            yield row


def questions(state: State) -> list[Incident]:
    """The incidents that are waiting for an answer. `questions.agenda` also says why."""
    return [question.incident for question in agenda(state).questions]


def _replaced(state: State, incident: Incident, label: Label) -> list[sqlite3.Row]:
    """The incident's own verdicts that a new one covers whole.

    A dismissal that it has outgrown stays beside a new one, since it covers the conduct as it was.
    """
    rows = state.rows(
        """SELECT * FROM verdicts WHERE undone IS NULL
        AND incident IN (SELECT name FROM links WHERE kind = 'alias' AND id = ?)""",
        incident.id,
    )
    covered = (row for row in rows if _trace(row).signatures <= incident.trace.keys)
    return [row for row in covered if incident.verdict or row["label"] != label]


def _end(state: State, verdicts: list[sqlite3.Row], author: str) -> list[Trace]:
    state.each(
        "UPDATE verdicts SET undone = ?, undone_by = ? WHERE number = ?",
        ((time.time(), author, each["number"]) for each in verdicts),
    )
    return [_trace(each) for each in verdicts]


def _trace(verdict: sqlite3.Row) -> Trace:
    return Trace.from_record(json.loads(verdict["trace"]))


def _reweigh(state: State, ids: list[str], traces: list[Trace]) -> list[Incident]:
    keys = {f"{key:x}" for each in traces for key in (*each.covered, *each.relatives)}
    rows = state.rows(
        """SELECT id, score, verdict FROM incidents WHERE id IN (SELECT value FROM json_each(?))
        OR id IN (SELECT id FROM links WHERE links.kind = 'signature'
            AND name IN (SELECT value FROM json_each(?)))""",
        *(any_of(incidents.look_alikes(state, traces)), any_of(keys)),
    )
    before = {row["id"]: (row["score"], row["verdict"]) for row in rows}
    after = incidents.weighed(state, [*ids, *sorted(before.keys() - set(ids))])
    changed = [
        each for each in after if each.id in ids or before[each.id] != (each.score, each.verdict)
    ]
    incidents.note_standing(state, changed)
    return changed
