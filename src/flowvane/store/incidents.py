"""Finding stored incidents. They come back as the verdicts in force weigh them."""

import json
from collections.abc import Iterable

from flowvane.errors import FlowvaneError
from flowvane.incidents.incident import Incident
from flowvane.incidents.scores import with_verdicts
from flowvane.store import verdicts
from flowvane.store.database import State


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
    """Every incident that was last seen at `since` or later, the worst first."""
    rows = state.rows(
        "SELECT id FROM incidents WHERE withdrawn = 0 AND last_seen >= ? ORDER BY score DESC, id",
        since,
    )
    return weighed(state, (row["id"] for row in rows))


def weighed(state: State, ids: Iterable[str]) -> list[Incident]:
    in_force = verdicts.in_force(state)
    return [with_verdicts(incident, in_force) for incident in as_found(state, ids)]


def as_found(state: State, ids: Iterable[str]) -> list[Incident]:
    rows = state.rows(
        """SELECT record FROM json_each(?) AS wanted JOIN records ON records.id = wanted.value
        ORDER BY wanted.key""",
        json.dumps(list(ids)),
    )
    return [Incident.from_record(json.loads(row["record"])) for row in rows]
