"""How the traffic and the models have changed: hourly counts and model versions."""

import io
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from flowvane.detector import packing
from flowvane.detector.arrays import Arrays
from flowvane.errors import FlowvaneError
from flowvane.store.database import State

#: The name of the model whose first version ends the warm-up.
BASELINE = "baseline"

_VERSIONS_KEPT = 50


class Hour(NamedTuple):
    hour: int
    flows: int
    behaviours: int
    novel: int


class Version(NamedTuple):
    version: int
    time: float
    reason: str
    #: How many ordinary behaviours and confirmed attacks it learnt from.
    behaviours: int
    attacks: int


class Models(NamedTuple):
    """A version that is ready to store."""

    reason: str
    behaviours: int
    attacks: int
    named: Mapping[str, Arrays]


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


def versions(state: State) -> list[Version]:
    """The newest first."""
    rows = state.rows(f"SELECT {', '.join(Version._fields)} FROM versions ORDER BY version DESC")
    return [Version(*row) for row in rows]


def active_version(state: State) -> int | None:
    """The version that was rolled back to, or else the newest."""
    return state.fact("pinned") or state.value("SELECT max(version) FROM versions")


def add_version(state: State, models: Models) -> None:
    """The active version is never dropped, and nor is the first to hold a model of some name."""
    state.rows("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?)", time.time(), *models[:3])
    version = state.value("SELECT last_insert_rowid()")
    for name, arrays in models.named.items():
        add_model(state, version, name, arrays)
    if BASELINE in models.named and state.fact("anchor") is None:
        state.note(anchor=version)
    state.rows(
        """DELETE FROM versions WHERE version <= ? AND version != ?
        AND version NOT IN (SELECT min(version) FROM version_models GROUP BY name)""",
        *(version - _VERSIONS_KEPT, active_version(state)),
    )


def add_model(state: State, version: int, name: str, arrays: Arrays) -> None:
    state.rows("INSERT INTO version_models VALUES (?, ?, ?)", version, name, packing.pack(arrays))


def active_model(state: State, name: str) -> Arrays | None:
    """The active version's model of this name, if it holds one."""
    return _model(state, active_version(state), name)


def first_model(state: State, name: str) -> Arrays | None:
    """The earliest model of this name, which is the anchor that later ones are held to."""
    version = state.value("SELECT min(version) FROM version_models WHERE name = ?", name)
    return _model(state, version, name)


def roll_back(state: State, version: int) -> None:
    """Judge with this version until told otherwise. Choosing the newest resumes learning."""
    with state.transaction():
        known = [each.version for each in versions(state)]
        if version not in known:
            kept = ", ".join(map(str, known)) or "none yet"
            raise FlowvaneError(f"there is no model version {version}; versions kept: {kept}")
        state.note(pinned=None if version == known[0] else version)


def resume_learning(state: State) -> None:
    """Judge with the newest version, whichever that is by now."""
    state.note(pinned=None)


def _model(state: State, version: int | None, name: str) -> Arrays | None:
    packed = state.value(
        "SELECT packed FROM version_models WHERE version = ? AND name = ?", version, name
    )
    return packed and packing.unpack(io.BytesIO(packed))[1]
