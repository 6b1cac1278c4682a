"""The log of verdicts."""

import json

from flowvane.incidents.incident import Trace
from flowvane.incidents.verdicts import Verdict, Verdicts
from flowvane.store import controls
from flowvane.store.database import State


def in_force(state: State) -> Verdicts:
    rows = state.rows("SELECT label, trace FROM verdicts WHERE undone IS NULL ORDER BY number")
    given = (Verdict(row["label"], Trace.from_record(json.loads(row["trace"]))) for row in rows)
    return Verdicts(given, controls.in_use(state).relieff)


def revision(state: State) -> int:
    """Grows with every verdict and every undoing."""
    return state.value("SELECT count(*) + count(undone) FROM verdicts")


def latest_time(state: State) -> float:
    """When a verdict was last given or undone."""
    return state.value("SELECT max(coalesce(undone, time)) FROM verdicts") or 0


def findings_judged_since(state: State, time: float) -> set[tuple[int, int]]:
    """The routes and owners of the incidents with a verdict given or undone after that time."""
    rows = state.rows(
        """SELECT DISTINCT route, owner FROM verdicts
        JOIN links ON links.kind = 'alias' AND name = incident
        JOIN incidents USING (id) JOIN findings USING (route)
        WHERE coalesce(undone, time) > ?""",
        time,
    )
    return {(route, owner) for route, owner in rows}
