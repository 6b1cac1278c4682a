"""Stored drifts. Each comes back with the verdict on the incident that asks about it."""

import json

import numpy as np

from flowvane.incidents.drifts import Drift
from flowvane.incidents.moves import Move
from flowvane.store.database import State


def listed(state: State) -> list[Drift]:
    """The oldest first."""
    rows = state.rows(
        """SELECT hour, drifts.summary, moved, incident, course, verdict
        FROM drifts LEFT JOIN incidents ON id = incident ORDER BY hour, drifts.rowid"""
    )
    drifts = []
    for hour, summary, moved, incident, course, verdict in rows:
        periods, routes = json.loads(course or "[[], []]")
        moves = [Move(*each) for each in json.loads(moved)]
        drifts.append(Drift(hour, summary, moves, incident, periods, routes, verdict))
    return drifts


def accepted(state: State) -> list[Drift]:
    return [drift for drift in listed(state) if drift.verdict == "benign"]


def write(state: State, drift: Drift) -> None:
    state.rows(
        """INSERT INTO drifts VALUES (?, ?, ?, ?, ?) ON CONFLICT (incident) DO UPDATE
        SET summary = excluded.summary, moved = excluded.moved, course = excluded.course""",
        *(drift.hour, drift.summary, json.dumps(drift.moved), drift.incident),
        json.dumps([drift.periods, drift.routes]),
    )


def signed(routes: list[int]) -> list[int]:
    """A drift's routes as the other tables hold them."""
    return np.array(routes, np.uint64).view(np.int64).tolist()
