"""Bringing the stored incidents up to date with a review."""

import json
import math
from dataclasses import replace

from flowvane.algorithms.fuzziness import fuzziness
from flowvane.incidents.episodes import LISTED
from flowvane.incidents.incident import Incident
from flowvane.incidents.scores import with_verdicts
from flowvane.incidents.verdicts import Verdicts
from flowvane.store import incidents, outbox, verdicts
from flowvane.store.database import State

#: Incidents without a verdict are dropped after this long, and past this many the least severe.
KEPT_DAYS = 90
MOST = 200_000


def revise(state: State, found: list[Incident], through: int, horizon: int) -> list[Incident]:
    """Store all that a review found from the hour `horizon` on, and withdraw what it did not.

    Returns the incidents that are new or have changed.
    """
    with state.transaction():
        changed, kept = _store(state, found, through, horizon)
        _revert(state, kept, through)
        state.rows(
            """UPDATE incidents SET withdrawn = 1
            WHERE withdrawn = 0 AND first_seen >= ? AND through <= ?
            AND id NOT IN (SELECT value FROM json_each(?))""",
            *(horizon * 3600, through, json.dumps(kept)),
        )
    return changed


def add_new(state: State, found: list[Incident], through: int, horizon: int) -> None:
    """Store those that are not known yet. For a look at only the newest traffic."""
    with state.transaction():
        _store(state, [each for each in found if not _earlier(state, each)], through, horizon)


def announce(state: State, hold_back_unusual: bool) -> list[Incident]:
    """Queue the incidents that have reached medium severity, or a higher one than was announced."""
    with state.transaction():
        rows = state.rows(
            """SELECT id FROM incidents WHERE withdrawn = 0 AND score >= 40
            AND score >= announced + 20 AND announced < 80 AND verdict IS NOT 'benign'
            AND NOT (? AND kind = 'unusual') ORDER BY score DESC, id""",
            hold_back_unusual,
        )
        due = incidents.weighed(state, (row["id"] for row in rows))
        floors = ((each.severity.floor, each.id) for each in due)
        state.each("UPDATE incidents SET announced = ? WHERE id = ?", floors)
        outbox.post(state, due)
    return due


def pass_checkpoint(state: State, horizon: int) -> None:
    """Make the incidents as they are now final, and drop what is too old."""
    state.rows("DELETE FROM checkpointed")
    oldest = (horizon - 24 * KEPT_DAYS) * 3600
    unjudged = "id NOT IN (SELECT incident FROM verdicts)"
    state.rows(f"DELETE FROM incidents WHERE last_seen < ? AND {unjudged}", oldest)
    state.rows(
        f"""DELETE FROM incidents WHERE {unjudged} AND id IN (
            SELECT id FROM incidents ORDER BY withdrawn, score DESC LIMIT -1 OFFSET ?)""",
        MOST,
    )
    state.rows("DELETE FROM hours WHERE hour * 3600 < ?", oldest)


def _store(
    state: State, found: list[Incident], through: int, horizon: int
) -> tuple[list[Incident], list[str]]:
    in_force = verdicts.in_force(state)
    changed, kept = [], set[str]()
    for incident in found:
        earlier = [each for each in _earlier(state, incident) if each.id not in kept]
        past = next((each for each in earlier if _stands(state, each, horizon)), None)
        if past:
            incident = _continued(incident, past, horizon)
            state.rows(
                "INSERT OR IGNORE INTO checkpointed SELECT id, record FROM records WHERE id = ?",
                past.id,
            )
        kept.add(incident.id)
        if earlier != [incident]:
            _write(state, incident, earlier, in_force, through)
            changed.append(incident)
    state.rows(
        """UPDATE incidents SET withdrawn = 0
        WHERE withdrawn = 1 AND id IN (SELECT value FROM json_each(?))""",
        json.dumps(list(kept)),
    )
    return changed, list(kept)


def _earlier(state: State, incident: Incident) -> list[Incident]:
    """The stored incidents that this one continues, the oldest first."""
    rows = state.rows(
        """SELECT id FROM incidents WHERE id IN (
            SELECT id FROM links WHERE kind = 'alias' AND name IN (SELECT value FROM json_each(?))
        ) ORDER BY first_seen, id""",
        json.dumps([incident.id, *incident.aliases]),
    )
    return incidents.as_found(state, (row["id"] for row in rows)) if rows else []


def _stands(state: State, incident: Incident, horizon: int) -> bool:
    """Whether it began before the context does, and had not been withdrawn by then."""
    withdrawn = "SELECT withdrawn FROM incidents WHERE id = ?"
    return incident.timeline[0][0] < horizon and not state.value(withdrawn, incident.id)


def _revert(state: State, kept: list[str], through: int) -> None:
    """What passing reviews saw must not outlast them, since when they ran is a matter of chance."""
    gone = state.rows(
        """DELETE FROM checkpointed WHERE id NOT IN (SELECT value FROM json_each(?))
        RETURNING record""",
        json.dumps(kept),
    )
    for (record,) in gone:
        incident = Incident.from_record(json.loads(record))
        _write(state, incident, [incident], verdicts.in_force(state), through)


def _continued(incident: Incident, past: Incident, horizon: int) -> Incident:
    """Put back the beginning of an incident whose first hours are no longer in the context."""
    timeline = [hour for hour in past.timeline if hour[0] < horizon] + incident.timeline
    return replace(
        incident,
        id=past.id,
        aliases=sorted({incident.id, *incident.aliases} - {past.id}),
        first_seen=past.first_seen,
        flows=sum(flows for _, flows in timeline),
        timeline=timeline,
    )


def _write(
    state: State, incident: Incident, earlier: list[Incident], in_force: Verdicts, through: int
) -> None:
    folded = json.dumps([each.id for each in earlier if each.id != incident.id])
    of_folded = "id IN (SELECT value FROM json_each(?))"
    seen = with_verdicts(incident, in_force)
    announced = _announced(state, seen, earlier)
    state.rows(
        """INSERT INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?)
        ON CONFLICT DO UPDATE SET kind = excluded.kind, score = excluded.score,
            verdict = excluded.verdict, first_seen = excluded.first_seen,
            last_seen = excluded.last_seen, flows = excluded.flows, summary = excluded.summary,
            interest = excluded.interest, announced = excluded.announced,
            through = excluded.through""",
        *(seen.id, seen.kind, seen.score, seen.verdict, seen.first_seen.timestamp()),
        *(seen.last_seen.timestamp(), seen.flows, seen.summary, _interest(incident)),
        *(announced, through),
    )
    state.rows(
        """INSERT INTO records VALUES (?, ?, NULL)
        ON CONFLICT DO UPDATE SET record = excluded.record""",
        incident.id,
        json.dumps(incident.as_record()),
    )
    state.rows(
        f"""INSERT OR IGNORE INTO links SELECT kind, name, ? FROM links
        WHERE kind = 'alias' AND {of_folded}""",
        *(incident.id, folded),
    )
    state.rows(f"DELETE FROM incidents WHERE {of_folded}", folded)
    trace = incident.trace
    links = [
        *(("alias", name) for name in (incident.id, *incident.aliases)),
        *(("host", address) for address in incident.sources + incident.destinations),
        *(("behaviour", f"{key:x}") for key in {*trace.keys, *trace.relatives}),
    ]
    state.each(
        "INSERT OR IGNORE INTO links VALUES (?, ?, ?)", ((*link, incident.id) for link in links)
    )


def _announced(state: State, incident: Incident, earlier: list[Incident]) -> int:
    """It is news again if it has outgrown a dismissal, or if another inside host has joined it."""
    rows = state.rows(
        "SELECT announced, verdict FROM incidents WHERE id IN (SELECT value FROM json_each(?))",
        json.dumps([each.id for each in earlier]),
    )
    reopened = incident.verdict != "benign" and any(row["verdict"] == "benign" for row in rows)
    newcomers = set(incident.sources).difference(*(each.sources for each in earlier))
    # Past the number that is listed, a source that appears may only have become busier.
    spreading = incident.direction != "inbound" and len(incident.sources) < LISTED and newcomers
    return -1 if reopened or spreading else max((row["announced"] for row in rows), default=-1)


def _interest(incident: Incident) -> float:
    """Highest where the score is least decided, and for a change that many hosts share."""
    if incident.score < (15 if incident.widespread else 25):
        return 0
    belief = 1 / (1 + math.exp((45 - incident.score) / 12))
    return float(fuzziness([belief])[0]) + incident.widespread
