"""Bringing a state folder of format 2 up to format 3."""

import io
import zlib

import numpy as np

from flowvane.store import history, terms
from flowvane.store.database import State, schema


def upgrade(state: State) -> None:
    state.rows("ALTER TABLE drifts RENAME TO earlier_drifts")
    state.rows("DROP INDEX incidents_by_score")  # it gains a column
    state.script(schema())
    state.rows("INSERT INTO drifts SELECT *, NULL, NULL FROM earlier_drifts")
    state.rows("DROP TABLE earlier_drifts")
    _upgrade_models(state)
    _deflate_evidence(state)
    _upgrade_ledger(state)
    terms.link(state)


def _upgrade_ledger(state: State) -> None:
    """A run had a page for every 32 entries, and did not record which page was its last."""
    state.rows("UPDATE segments SET high = size / 32 WHERE kind LIKE 'ledger of %'")


def _deflate_evidence(state: State) -> None:
    for (id,) in state.rows("SELECT id FROM records WHERE flows IS NOT NULL"):
        flows = state.value("SELECT flows FROM records WHERE id = ?", id)
        state.rows("UPDATE records SET flows = ? WHERE id = ?", zlib.compress(flows, 1), id)


def _upgrade_models(state: State) -> None:
    """A version had two columns of .npz archives. Each becomes a named model."""
    state.rows("INSERT INTO versions SELECT version, time, reason, behaviours, attacks FROM models")
    for name, column in (("baseline", "baseline"), ("confirmed", "classifier")):
        stored = state.rows(f"SELECT version, {column} FROM models WHERE {column} IS NOT NULL")
        for version, archive in stored:
            arrays = np.load(io.BytesIO(archive), allow_pickle=False)
            history.add_model(state, version, name, arrays)
    state.rows("DROP TABLE models")
