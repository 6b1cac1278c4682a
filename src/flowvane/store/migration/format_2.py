"""Bringing a state folder of format 2 up to format 3."""

import io

import numpy as np

from flowvane.store import history
from flowvane.store.database import State, schema


def upgrade(state: State) -> None:
    state.rows("ALTER TABLE drifts RENAME TO earlier_drifts")
    state.script(schema())
    state.rows("INSERT INTO drifts SELECT *, NULL, NULL FROM earlier_drifts")
    state.rows("DROP TABLE earlier_drifts")
    _upgrade_models(state)


def _upgrade_models(state: State) -> None:
    """A version had two columns of .npz archives. Each becomes a named model."""
    state.rows("INSERT INTO versions SELECT version, time, reason, behaviours, attacks FROM models")
    for name, column in (("baseline", "baseline"), ("confirmed", "classifier")):
        stored = state.rows(f"SELECT version, {column} FROM models WHERE {column} IS NOT NULL")
        for version, archive in stored:
            arrays = np.load(io.BytesIO(archive), allow_pickle=False)
            history.add_model(state, version, name, arrays)
    state.rows("DROP TABLE models")
