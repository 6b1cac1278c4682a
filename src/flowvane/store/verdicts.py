"""The log of verdicts."""

import json

from flowvane.incidents.incident import Trace
from flowvane.incidents.verdicts import Verdict, Verdicts
from flowvane.store.database import State


def in_force(state: State) -> Verdicts:
    rows = state.rows("SELECT label, trace FROM verdicts WHERE undone IS NULL ORDER BY number")
    return Verdicts(
        Verdict(row["label"], Trace.from_record(json.loads(row["trace"]))) for row in rows
    )


def revision(state: State) -> int:
    """Grows with every verdict and every undoing."""
    return state.value("SELECT count(*) + count(undone) FROM verdicts")
