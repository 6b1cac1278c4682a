"""Stored incidents. They come back as the verdicts in force weigh them."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from flowvane.adaptation.likeness import may_be_alike
from flowvane.errors import FlowvaneError
from flowvane.incidents import drifts, portraits
from flowvane.incidents.incident import Incident, Trace
from flowvane.incidents.scores import with_verdicts
from flowvane.store import cases, terms, verdicts
from flowvane.store.database import State, any_of

_IN = "IN (SELECT value FROM json_each(?))"
#: A verdict is compared with so many of the worst incidents, and moves so many of them at once.
#: The next review raises any other look-alike of an attack.
_MOST_COMPARED, _MOST_MOVED = 2000, 300
#: A verdict keeps the id that its incident had at the time, which may now be an alias.
_UNTOUCHED = """id NOT IN (SELECT incident FROM journal) AND id NOT IN (
    SELECT id FROM verdicts CROSS JOIN links ON links.kind = 'alias' AND name = incident)"""


class Stored(NamedTuple):
    """An incident as it was found, and how it stands."""

    incident: Incident
    route: int
    withdrawn: bool
    verdict: str | None
    #: The least score of the highest severity that it was announced at, or -1.
    announced: int


def resolve(state: State, id: str) -> str:
    """The id that an incident has now, given that or any alias."""
    id = id.strip().lower()
    found = state.value("SELECT id FROM incidents WHERE id = ?", id) or state.value(
        """SELECT id FROM links JOIN incidents USING (id)
        WHERE links.kind = 'alias' AND name = ? ORDER BY withdrawn, id""",
        id,
    )
    if found is None:
        raise FlowvaneError(f"there is no incident {id} in {state.folder}")
    return found


def get(state: State, id: str) -> Incident:
    return weighed(state, [resolve(state, id)])[0]


def current(state: State, since: float = float("-inf")) -> list[Incident]:
    """Every incident that was last seen at `since` or later, the worst first.

    A drift is only a question, unless the answer was that it is an attack.
    """
    rows = state.rows(
        """SELECT id FROM incidents WHERE withdrawn = 0 AND last_seen >= ?
        AND (kind != ? OR verdict = 'attack') ORDER BY score DESC, id""",
        *(since, drifts.KIND),
    )
    return weighed(state, (row["id"] for row in rows))


def weighed(state: State, ids: Iterable[str]) -> list[Incident]:
    in_force = verdicts.in_force(state)
    return [with_verdicts(incident, in_force) for incident in as_found(state, ids)]


def as_found(state: State, ids: Iterable[str]) -> list[Incident]:
    rows = state.rows(
        """SELECT record FROM json_each(?) AS wanted JOIN records ON records.id = wanted.value
        ORDER BY wanted.key""",
        any_of(ids),
    )
    return [Incident.from_record(json.loads(row["record"])) for row in rows]


def look_alikes(state: State, traces: list[Trace]) -> list[str]:
    """The worst incidents that are close to these traces, or to one with a verdict in force.

    With ReliefF a verdict changes what features weigh, and so moves the look-alikes of the others.
    """
    rows = state.rows(
        f"""SELECT id, json_extract(record, '$.trace[{Trace._fields.index("portrait")}]')
        FROM incidents JOIN records USING (id) WHERE withdrawn = 0
        ORDER BY score DESC, id LIMIT ?""",
        _MOST_COMPARED,
    )
    judged = [*traces, *(each.trace for each in verdicts.in_force(state).given)]
    near = may_be_alike(
        portraits.restored([json.loads(portrait) for _, portrait in rows]),
        portraits.restored([each.portrait for each in judged]),
        portraits.MOST_REACH,
    )
    return [id for (id, _), is_near in zip(rows, near, strict=True) if is_near][:_MOST_MOVED]


def known_as(state: State, aliases: Iterable[str]) -> list[Stored]:
    """The incidents that any of these ids lead to, the oldest first."""
    linked = f"id IN (SELECT id FROM links WHERE links.kind = 'alias' AND name {_IN})"
    return _stored(state, linked, aliases)


def of_routes(state: State, routes: Iterable[int]) -> list[Stored]:
    return _stored(state, f"route {_IN}", routes)


def write(state: State, stored: Stored, seen: Incident, interest: float) -> None:
    """`seen` is the incident as the verdicts weigh it."""
    incident = stored.incident
    state.rows(
        """INSERT INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
        ON CONFLICT (id) DO UPDATE SET kind = excluded.kind, score = excluded.score,
            verdict = excluded.verdict, first_seen = excluded.first_seen,
            last_seen = excluded.last_seen, flows = excluded.flows, summary = excluded.summary,
            interest = excluded.interest, withdrawn = excluded.withdrawn,
            announced = excluded.announced, route = excluded.route""",
        *(seen.id, seen.kind, seen.score, seen.verdict, seen.first_seen.timestamp()),
        *(seen.last_seen.timestamp(), seen.flows, seen.summary, interest),
        *(stored.withdrawn, stored.announced, stored.route),
    )
    state.rows(
        """INSERT INTO records VALUES (?, ?, NULL)
        ON CONFLICT (id) DO UPDATE SET record = excluded.record""",
        *(incident.id, json.dumps(incident.as_record())),
    )
    trace = incident.trace
    links = [
        *(("alias", name) for name in (incident.id, *incident.aliases)),
        *(("host", address) for address in incident.sources + incident.destinations),
        *(("signature", f"{key:x}") for key in {*trace.keys, *trace.relatives}),
    ]
    state.each(
        "INSERT OR IGNORE INTO links VALUES (?, ?, ?)", ((*link, incident.id) for link in links)
    )
    terms.link(state, incident.id)


def fold_into(state: State, id: str, others: list[str]) -> None:
    """The others go. Their ids lead to this one, which takes over their case work."""
    cases.hand_over(state, id, others)
    state.rows(
        f"""INSERT OR IGNORE INTO links SELECT kind, name, ? FROM links
        WHERE kind = 'alias' AND id {_IN}""",
        *(id, folded := any_of(others)),
    )
    state.rows(f"DELETE FROM incidents WHERE id {_IN}", folded)


def name_heir(state: State, id: str, heir: str, route: int) -> None:
    state.rows("INSERT OR IGNORE INTO links VALUES ('heir', ?, ?)", heir, id)
    state.rows("UPDATE incidents SET route = ? WHERE id = ?", route, id)


def inherited_ids(state: State, heirs: Iterable[str]) -> dict[str, str]:
    rows = state.rows(
        f"SELECT name, id FROM links WHERE kind = 'heir' AND name {_IN} ORDER BY id DESC",
        any_of(heirs),
    )
    return {row["name"]: row["id"] for row in rows}


def withdraw(state: State, ids: Iterable[str]) -> None:
    state.rows(f"UPDATE incidents SET withdrawn = 1 WHERE id {_IN}", any_of(ids))


def note_standing(state: State, seen: Iterable[Incident]) -> None:
    """Keep lists in step with what the verdicts now make of these incidents."""
    state.each(
        "UPDATE incidents SET score = ?, verdict = ? WHERE id = ?",
        ((each.score, each.verdict, each.id) for each in seen),
    )


def unannounced(state: State, floor: int) -> list[str]:
    """Those that have reached this score, are not dismissed, and were last announced below it."""
    rows = state.rows(
        """SELECT id FROM incidents WHERE withdrawn = 0 AND score >= ?1 AND announced < ?1
        AND verdict IS NOT 'benign'""",
        floor,
    )
    return [row["id"] for row in rows]


def note_announced(state: State, announced: Iterable[Incident]) -> None:
    floors = ((each.severity.floor, each.id) for each in announced)
    state.each("UPDATE incidents SET announced = ? WHERE id = ?", floors)


def prune(state: State, before: float, below: float, most: int) -> None:
    """Of the incidents without a verdict or case work that score less than `below`, drop those
    last seen `before` that time, and all but the worst `most`.
    """
    lesser = f"score < ? AND {_UNTOUCHED}"
    state.rows(f"DELETE FROM incidents WHERE last_seen < ? AND {lesser}", before, below)
    state.rows(
        f"""DELETE FROM incidents WHERE id IN (SELECT id FROM incidents WHERE {lesser}
        ORDER BY withdrawn, score DESC, id LIMIT -1 OFFSET ?)""",
        *(below, most),
    )


def _stored(state: State, condition: str, values: Iterable[object]) -> list[Stored]:
    rows = state.rows(
        f"""SELECT record, route, withdrawn, verdict, announced
        FROM incidents JOIN records USING (id) WHERE {condition} ORDER BY first_seen, id""",
        any_of(values),
    )
    return [Stored(Incident.from_record(json.loads(record)), *rest) for record, *rest in rows]
