"""Bringing a state folder of format 1 up to format 2. The caller makes it one transaction."""

import json
from itertools import product
from typing import Any

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.features.keys import digest
from flowvane.store.database import State

#: In format 1, a verdict on one of these covered the destination's whole subnet.
_BY_SUBNET = (
    "beacon", "callback", "long_session", "large_upload", "tunnel", "download", "unusual",
    "learned_attack",
)  # fmt: skip

Record = dict[str, Any]


def upgrade(state: State) -> None:
    records = {id: json.loads(text) for id, text in state.rows("SELECT id, record FROM records")}
    narrowed = _narrowed_signatures(records)
    _upgrade_verdicts(state, narrowed)
    for id, record in records.items():
        record["trace"] = _with_conducts(record["trace"], narrowed.get(id, {}))
    state.each(
        "UPDATE records SET record = ? WHERE id = ?",
        ((json.dumps(record), id) for id, record in records.items()),
    )
    state.each(
        "INSERT OR IGNORE INTO links VALUES ('behaviour', ?, ?)",
        ((f"{key:x}", id) for id, record in records.items() for key, *_ in record["trace"][1]),
    )
    state.rows("DELETE FROM checkpointed")
    for number, text in state.rows("SELECT number, body FROM outbox"):
        if waiting := (body := json.loads(text)).get("incident"):
            waiting["trace"] = _with_conducts(waiting["trace"], {})
            state.rows("UPDATE outbox SET body = ? WHERE number = ?", json.dumps(body), number)


def _upgrade_verdicts(state: State, narrowed: dict[str, dict[int, set[int]]]) -> None:
    """Each verdict keeps covering the addresses that its incident had."""
    rows = state.rows(
        """SELECT number, trace, coalesce(
            (SELECT id FROM incidents WHERE id = verdicts.incident),
            (SELECT id FROM links WHERE kind = 'alias' AND name = verdicts.incident)
        ) FROM verdicts"""
    )
    traces = (
        (json.dumps(_with_conducts(json.loads(trace), narrowed.get(id, {}))), number)
        for number, trace, id in rows
    )
    state.each("UPDATE verdicts SET trace = ? WHERE number = ?", traces)


def _with_conducts(trace: list[Any], narrowed: dict[int, set[int]]) -> list[Any]:
    summaries, signatures, *rest = trace
    keys = sorted({new for old in signatures for new in narrowed.get(old, [old])})
    return [summaries, [[key, key, 0, 0] for key in keys], *rest]


def _narrowed_signatures(records: dict[str, Record]) -> dict[str, dict[int, set[int]]]:
    """For each incident, the signatures by address that stand for each signature by subnet.

    A signature is a hash, so each channel that the incident may have had is hashed both ways.
    """
    judged = {id: record for id, record in records.items() if record["kind"] in _BY_SUBNET}
    channels = pl.DataFrame(
        [
            (id, *channel, record["example"][4])
            for id, record in judged.items()
            for channel in product(
                record["sources"], record["destinations"], record["ports"] or [0]
            )
        ],
        {"id": pl.String, "src": pl.String, "dst": pl.String, "port": pl.UInt16, "proto": pl.UInt8},
        orient="row",
    )
    src, dst = (addresses.from_text(channels[end]) for end in ("src", "dst"))
    subnet = dst.to_frame().select(addresses.network_of(col("dst"), 24, 64)).to_series()
    nobody = pl.zeros(len(channels), pl.UInt64, eager=True)
    signed = {key for record in judged.values() for key in record["trace"][1]}
    narrowed: dict[str, dict[int, set[int]]] = {}
    for kind in _BY_SUBNET:
        old, new = (
            digest(kind, nobody, src, place, channels["port"], channels["proto"])
            for place in (subnet, dst)
        )
        for id, by_subnet, by_address in zip(channels["id"], old, new, strict=True):
            if by_subnet in signed:
                narrowed.setdefault(id, {}).setdefault(by_subnet, set()).add(by_address)
    return narrowed
