"""How the traffic and the models have changed: hourly counts, drift events, model versions."""

import json
import time
from collections.abc import Iterable
from typing import NamedTuple

from flowvane.errors import FlowvaneError
from flowvane.incidents.incident import Comparison
from flowvane.store.database import State

_VERSIONS_KEPT = 50


class Hour(NamedTuple):
    hour: int
    flows: int
    behaviours: int
    novel: int


class Drift(NamedTuple):
    hour: int
    summary: str
    #: The features that moved most.
    moved: list[Comparison]


class Version(NamedTuple):
    version: int
    time: float
    reason: str
    #: How many ordinary behaviours and confirmed attacks it learnt from.
    behaviours: int
    attacks: int


class Models(NamedTuple):
    reason: str
    behaviours: int
    attacks: int
    baseline: bytes | None
    classifier: bytes | None


def hours(state: State) -> list[Hour]:
    return [Hour(*row[: len(Hour._fields)]) for row in hours_with_times(state)]


def hours_with_times(state: State) -> list[tuple[int, ...]]:
    """Each `Hour`, followed by the microseconds when its first flow began and its last ended."""
    rows = state.rows(
        """SELECT hour, sum(flows), sum(summaries), sum(novel), min(first), max(last)
        FROM hours GROUP BY hour ORDER BY hour"""
    )
    return list(map(tuple, rows))


def add_hours(state: State, counted: Iterable[tuple[int, ...]], settled: bool) -> None:
    state.each(
        f"""INSERT INTO hours VALUES (?, {settled:d}, ?, ?, ?, ?, ?)
        ON CONFLICT (hour, settled) DO UPDATE SET flows = flows + excluded.flows,
            summaries = summaries + excluded.summaries, novel = novel + excluded.novel,
            first = min(first, excluded.first), last = max(last, excluded.last)""",
        counted,
    )


def drop_unsettled_hours(state: State) -> None:
    state.rows("DELETE FROM hours WHERE NOT settled")


def evict_hours(state: State, before_hour: int) -> None:
    state.rows("DELETE FROM hours WHERE hour < ?", before_hour)


def drifts(state: State) -> list[Drift]:
    return [
        Drift(hour, summary, [Comparison(*each) for each in json.loads(moved)])
        for hour, summary, moved in state.rows("SELECT * FROM drifts ORDER BY hour")
    ]


def note_drift(state: State, drift: Drift) -> None:
    state.rows("INSERT OR IGNORE INTO drifts VALUES (?, ?, ?)", *drift[:2], json.dumps(drift.moved))


def versions(state: State) -> list[Version]:
    """The newest first."""
    rows = state.rows(f"SELECT {', '.join(Version._fields)} FROM models ORDER BY version DESC")
    return [Version(*row) for row in rows]


def active_version(state: State) -> int | None:
    """The version that was rolled back to, or else the newest."""
    return state.fact("pinned") or state.value("SELECT max(version) FROM models")


def add_version(state: State, models: Models) -> None:
    """The first version with a baseline becomes the anchor, and is never dropped."""
    state.rows("INSERT INTO models VALUES (NULL, ?, ?, ?, ?, ?, ?)", time.time(), *models)
    if models.baseline and state.fact("anchor") is None:
        state.note(anchor=state.value("SELECT last_insert_rowid()"))
    state.rows(
        """DELETE FROM models WHERE version NOT IN (?, ?)
        AND version <= (SELECT max(version) FROM models) - ?""",
        *(state.fact("anchor", 0), active_version(state), _VERSIONS_KEPT),
    )


def models_of(state: State, version: int) -> tuple[bytes | None, bytes | None]:
    """A version's baseline and classifier."""
    ((baseline, classifier),) = state.rows(
        "SELECT baseline, classifier FROM models WHERE version = ?", version
    )
    return baseline, classifier


def roll_back(state: State, version: int) -> None:
    """Judge with this version until told otherwise. Choosing the newest resumes learning."""
    with state.transaction():
        known = [each.version for each in versions(state)]
        if version not in known:
            kept = ", ".join(map(str, known)) or "none yet"
            raise FlowvaneError(f"there is no model version {version}; versions kept: {kept}")
        state.note(pinned=None if version == known[0] else version)
