"""Settled findings, from which any route's incidents can be worked out again."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import accumulate
from typing import NamedTuple

import polars as pl
from polars import col

from flowvane.incidents.findings import ALLOWED, ROUTE, Findings
from flowvane.store import segments
from flowvane.store.database import State, any_of
from flowvane.store.segments import Kind, Owners, Packed

#: A segment of witnesses always follows that of its rows.
_ROWS, _WITNESSES = Kind("findings"), Kind("witnesses")
_IN_ROUTES = "route IN (SELECT value FROM json_each(?))"


#: A route and an owner.
Pair = tuple[int, int]


class Standing(NamedTuple):
    """A pair's highest score, and whether the allow list covers any of its findings."""

    score: float
    allowed: bool


class Bundle(NamedTuple):
    """Findings ready to store."""

    rows: Packed
    witnesses: Packed
    lines: pl.DataFrame

    @classmethod
    def of(cls, found: Findings) -> "Bundle":
        hours = segments.hours_of(found.rows)
        lines = found.rows.group_by(ROUTE, "owner").agg(
            first_hour=col("hour").min(),
            last_hour=col("hour").max(),
            score=col("score").max(),
            allowed=(col("cover") == ALLOWED).any(),
        )
        rows, witnesses = (
            Packed.of(kind, frame, hours, len(frame))
            for kind, frame in zip((_ROWS, _WITNESSES), found, strict=True)
        )
        return cls(rows, witnesses, lines.sort("route", "owner"))


def add(state: State, bundle: Bundle) -> None:
    segment = segments.add(state, bundle.rows)
    segments.add(state, bundle.witnesses, segment + 1)
    lines = ((route, owner, segment, *rest) for route, owner, *rest in bundle.lines.iter_rows())
    state.each("INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?)", lines)
    _mark_stale(state, "segment = ?", segment)


def remove(state: State, owners: Owners) -> None:
    """Drop what was found about some hosts, which have been judged again."""
    _mark_stale(state, "owner BETWEEN ? AND ?", *owners)
    state.rows("DELETE FROM findings WHERE owner BETWEEN ? AND ?", *owners)
    _drop_unused(state)


def remove_pairs(state: State, pairs: Collection[Pair]) -> None:
    mark_stale(
        state,
        (
            (route, scored.score)
            for (route, _), scored in standings(state, {r for r, _ in pairs}).items()
        ),
    )
    state.each("DELETE FROM findings WHERE route = ? AND owner = ?", pairs)
    _drop_unused(state)


def evict(state: State, before_hour: int) -> None:
    _mark_stale(state, "first_hour < ?", before_hour)
    state.rows("DELETE FROM findings WHERE last_hour < ?", before_hour)
    _drop_unused(state)


def forget(state: State) -> None:
    """Drop findings that other rules made. Their incidents stay until they are found again."""
    state.script(
        """DELETE FROM findings;
        DELETE FROM stale;
        DELETE FROM drafted;
        DELETE FROM deeds;
        UPDATE incidents SET route = 0"""
    )
    _drop_unused(state)


def of_routes(state: State, routes: Collection[int]) -> list[Findings]:
    """The oldest first."""
    lines = defaultdict(list)
    sql = f"SELECT segment, route, owner FROM findings WHERE {_IN_ROUTES}"
    for segment, route, owner in state.rows(sql, any_of(routes)):
        lines[segment].append((route, owner))
    if not lines:
        return []
    stored = {
        each.id: each for kind in (_ROWS, _WITNESSES) for each in segments.listed(state, kind)
    }
    found = []
    for id, pairs in sorted(lines.items()):
        wanted = pairs_frame(pairs)
        frames = [stored[each].read(state) for each in (id, id + 1) if each in stored]
        if len(frames) == 2 and all(map(len, frames)):
            kept = (frame.join(wanted, on=["route", "owner"], how="semi") for frame in frames)
            found.append(Findings(*kept))
    return found


def pairs_frame(pairs: Iterable[Pair]) -> pl.DataFrame:
    """Routes and owners as they are stored, in the types that findings have."""
    frame = pl.DataFrame(list(pairs), {"route": pl.Int64, "owner": pl.UInt32}, orient="row")
    return frame.with_columns(col("route").reinterpret(signed=False))


def standings(state: State, routes: Iterable[int]) -> dict[Pair, Standing]:
    rows = state.rows(
        f"""SELECT route, owner, max(score), max(allowed) FROM findings WHERE {_IN_ROUTES}
        GROUP BY route, owner""",
        any_of(routes),
    )
    return {(route, owner): Standing(score, bool(allowed)) for route, owner, score, allowed in rows}


def mark_stale(state: State, scored: Iterable[tuple[int, float]]) -> None:
    state.each(
        """INSERT INTO stale VALUES (?, ?)
        ON CONFLICT (route) DO UPDATE SET score = max(score, excluded.score)""",
        scored,
    )


def is_any_stale(state: State, least_score: float) -> bool:
    return bool(state.value("SELECT 1 FROM stale WHERE score >= ? LIMIT 1", least_score))


def stale(state: State, least_score: float, lines: int) -> list[int]:
    """The most urgent routes, as many as have about so many lines in `findings`."""
    rows = state.rows(
        """SELECT route, (SELECT count(*) FROM findings WHERE findings.route = stale.route)
        FROM stale WHERE score >= ? ORDER BY score DESC, route LIMIT ?""",
        *(least_score, lines),
    )
    before = accumulate((1 + count for _, count in rows), initial=0)
    return [route for (route, _), taken in zip(rows, before, strict=False) if taken < lines]


def mark_told(state: State, routes: Collection[int], drafted: Iterable[int]) -> None:
    """Their incidents are up to date. Those of the `drafted` ones rest on unsettled findings."""
    for table in ("stale", "drafted"):
        state.rows(f"DELETE FROM {table} WHERE {_IN_ROUTES}", any_of(routes))
    state.each("INSERT INTO drafted VALUES (?)", ([route] for route in drafted))


def discard_draft(state: State) -> None:
    state.rows("INSERT OR IGNORE INTO stale SELECT route, 0 FROM drafted")


def _mark_stale(state: State, condition: str, *values: object) -> None:
    rows = state.rows(
        f"SELECT route, max(score) FROM findings WHERE {condition} GROUP BY route", *values
    )
    mark_stale(state, map(tuple, rows))


def _drop_unused(state: State) -> None:
    used = {row["segment"] for row in state.rows("SELECT DISTINCT segment FROM findings")}
    unused = [each.id for each in segments.listed(state, _ROWS) if each.id not in used]
    segments.remove(state, [*unused, *(id + 1 for id in unused)])
