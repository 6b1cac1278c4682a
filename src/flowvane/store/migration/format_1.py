"""Bringing a state folder of format 1 up to format 2."""

import json
import re
import time
from itertools import product
from typing import Any

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.features import topics
from flowvane.features.keys import digest
from flowvane.features.summaries import HOUR
from flowvane.schema import EVENT, LONGEST_TEXT
from flowvane.store import incidents, segments
from flowvane.store.database import State, schema
from flowvane.store.segments import Kind, Packed

#: In format 1, a verdict on one of these covered the destination's whole subnet.
_BY_SUBNET = (
    "beacon", "callback", "long_session", "large_upload", "tunnel", "download", "unusual",
    "learned_attack",
)  # fmt: skip

_NAMES = Kind(
    "names",
    pl.Schema({"src_ip": pl.UInt128, "dst_ip": pl.UInt128, "origin": pl.String, "text": pl.String}),
)
#: Format 1 kept a beacon's period and request size only in its words.
_PERIOD = re.compile(r"gaps were near ([\d,.]+) (s|min|h|days)\.")
_SIZE = re.compile(r"sent about the same ([\d,.]+) (B|kB|MB)\.")
_UNITS = {"s": 1, "min": 60, "h": 3600, "days": 86_400, "B": 1, "kB": 1e3, "MB": 1e6}

_FLOWS_AT_ONCE = 1_000_000

Record = dict[str, Any]


_BEFORE = """
DROP TABLE checkpointed;
DROP INDEX segments_by_kind;
ALTER TABLE segments RENAME COLUMN flows TO size;
ALTER TABLE segments ADD COLUMN low INTEGER NOT NULL DEFAULT 0;
ALTER TABLE segments ADD COLUMN high INTEGER NOT NULL DEFAULT 4294967295;
ALTER TABLE segments ADD COLUMN checksum INTEGER;
ALTER TABLE incidents RENAME COLUMN through TO route;
UPDATE incidents SET route = 0;
UPDATE links SET kind = 'signature' WHERE kind = 'behaviour';
ALTER TABLE hours RENAME TO earlier_hours;
"""


def upgrade(state: State) -> None:
    state.script(_BEFORE)
    state.script(schema())
    _upgrade_names(state)
    _upgrade_context(state)
    _upgrade_incidents(state)


def _upgrade_names(state: State) -> None:
    """Each name that a host had for an address becomes the answer to a look-up."""
    for segment in (stored := segments.listed(state, _NAMES)):
        answers = (
            segment.read(state)
            .filter(col("origin") != "alert")
            .select(
                "src_ip",
                "dst_ip",
                ts=pl.lit(segment.last_hour * HOUR).cast(EVENT["ts"]),
                kind=pl.lit("answer", EVENT["kind"]),
                name=col("text")
                .str.to_lowercase()
                .str.replace(r"\.?(:\d+)?$", "")
                .str.head(LONGEST_TEXT),
                uid=pl.lit(""),
            )
        )
        events = pl.concat([EVENT.to_frame(), answers], how="diagonal")
        if len(summarised := topics.summarise(events)):
            hours = segments.hours_of(summarised)
            segments.add(
                state, Packed.of(segments.PENDING_EVENTS, summarised, hours, len(summarised))
            )
    segments.remove(state, [segment.id for segment in stored])
    state.note(inherits=True)


def _upgrade_context(state: State) -> None:
    """The summaries that were held become pending, and the next review settles them."""
    clock = state.fact("clock", {})
    horizon = clock.get("horizon", -(2**31))
    state.rows(
        """INSERT INTO hours SELECT hour, hour < ?, flows, behaviours, novel,
        hour * 3600000000, (hour + 1) * 3600000000 FROM earlier_hours""",
        horizon,
    )
    state.rows("DROP TABLE earlier_hours")
    held = state.rows("SELECT id, size FROM segments WHERE kind = 'summaries' ORDER BY id")
    ends, flows = [], 0
    for id, size in held:
        if (flows := flows + size) >= _FLOWS_AT_ONCE or id == held[-1]["id"]:
            ends.append(id)
            flows = 0
    # A checkpoint that was still waiting has not made the anchor, so the last of these does.
    owed = bool(state.fact("checkpoints"))
    state.note(
        checkpoints=[[id, clock["now"], horizon, owed and id == ends[-1]] for id in ends],
        heard=state.fact("pulse", {}).get("time", time.time()),
    )


def _upgrade_incidents(state: State) -> None:
    records = {id: json.loads(text) for id, text in state.rows("SELECT id, record FROM records")}
    narrowed = _narrowed_signatures(records)
    _upgrade_verdicts(state, records, narrowed)
    for id, record in records.items():
        record["trace"] = _with_conducts(record["trace"], record, narrowed.get(id, {}))
    state.each(
        "UPDATE records SET record = ? WHERE id = ?",
        ((json.dumps(record), id) for id, record in records.items()),
    )
    state.each(
        "INSERT OR IGNORE INTO links VALUES ('signature', ?, ?)",
        ((f"{key:x}", id) for id, record in records.items() for key, *_ in record["trace"][1]),
    )
    _reweigh(state)
    for number, text in state.rows("SELECT number, body FROM outbox"):
        if waiting := (body := json.loads(text)).get("incident"):
            waiting["trace"] = _with_conducts(waiting["trace"], waiting, {})
            state.rows("UPDATE outbox SET body = ? WHERE number = ?", json.dumps(body), number)


def _reweigh(state: State) -> None:
    """What a verdict covered only because it was in the same subnet is open again."""
    rows = state.rows("SELECT id FROM incidents WHERE verdict IS NOT NULL")
    incidents.note_standing(state, incidents.weighed(state, (row["id"] for row in rows)))


def _upgrade_verdicts(
    state: State, records: dict[str, Record], narrowed: dict[str, dict[int, set[int]]]
) -> None:
    """Each verdict keeps covering the addresses that its incident had."""
    rows = state.rows(
        """SELECT number, trace, coalesce(
            (SELECT id FROM incidents WHERE id = verdicts.incident),
            (SELECT id FROM links WHERE kind = 'alias' AND name = verdicts.incident)
        ) FROM verdicts"""
    )
    traces = (
        (
            json.dumps(
                _with_conducts(json.loads(trace), records.get(id, {}), narrowed.get(id, {}))
            ),
            number,
        )
        for number, trace, id in rows
    )
    state.each("UPDATE verdicts SET trace = ? WHERE number = ?", traces)


def _with_conducts(trace: list[Any], record: Record, narrowed: dict[int, set[int]]) -> list[Any]:
    summaries, signatures, *rest = trace
    keys = sorted({new for old in signatures for new in narrowed.get(old, [old])})
    words = " ".join(record["reasons"]) if record.get("kind") == "beacon" else ""
    pace = [
        float(found[1].replace(",", "")) * _UNITS[found[2]] if found else 0
        for found in (_PERIOD.search(words), _SIZE.search(words))
    ]
    return [summaries, [[key, key, *pace] for key in keys], *rest]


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
