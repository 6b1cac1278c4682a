"""A drift: a change in the network as a whole, and the incident that asks about it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl
from polars import col

from flowvane.adaptation.transfer import FEWEST_SOURCES
from flowvane.addresses import spell
from flowvane.features.keys import digest
from flowvane.features.summaries import time_of
from flowvane.incidents.episodes import LISTED
from flowvane.incidents.explanation import short
from flowvane.incidents.incident import Conduct, Example, Incident, Trace
from flowvane.incidents.moves import NEW_SERVICE, Move, at_places
from flowvane.text import count

KIND = "drift"

#: What a drift's places do for this many hours after it is seen is part of it: a weekend.
_PERIOD = 48
#: For this many hours, what else moves joins a drift that nobody has answered yet.
_JOINING = 24
_LINES, _MOST_ROUTES, _MOST_PERIODS, _TRACED = 5, 200, 20, 200
#: Low, since most changes are harmless, but near the top of what is low.
_SCORE = 35.0


@dataclass(frozen=True)
class Drift:
    hour: int
    summary: str
    #: The places that moved.
    moved: list[Move]
    #: The id of the incident that asks about it. None if an earlier release found it.
    incident: str | None = None
    #: The first hour of each time that it was seen, and the hour after the last.
    periods: list[tuple[int, int]] = field(default_factory=list)
    #: The routes of the `unusual` findings that it raised.
    routes: list[int] = field(default_factory=list)
    #: The answer: `benign` if it has been accepted as the new normal.
    verdict: str | None = None

    @classmethod
    def of(cls, hour: int, move: Move) -> Self:
        key = digest("drift", pl.Series([move.place], dtype=pl.UInt64), pl.Series([hour])).item()
        return cls(hour, "", [], short(key), [(hour, hour + _PERIOD)]).with_move(move)

    @property
    def key(self) -> int:
        return int(self.incident or "0", 16)

    @property
    def places(self) -> list[int]:
        return [move.place for move in self.moved]

    @property
    def lines(self) -> list[str]:
        """What moved, as a short list."""
        lines, more = [move.line for move in self.moved[:_LINES]], len(self.moved) - _LINES
        return lines + [f"and {count(more, 'other place')}"] * (more > 0)

    def is_under_way(self, hour: int) -> bool:
        return any(first <= hour < end for first, end in self.periods)

    def rows_of(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those of some rows, which have places, that are part of it."""
        during = [col("hour").is_between(*period, closed="left") for period in self.periods]
        return rows.filter(at_places(self.places), pl.any_horizontal(False, *during))

    def with_move(self, move: Move) -> Self:
        """The move takes the place of any earlier one at the same place."""
        elsewhere = [each for each in self.moved if each.place != move.place]
        moved = sorted([*elsewhere, move], key=lambda m: (m.measure != NEW_SERVICE, -m.hosts))
        others = f" and {count(len(moved) - 1, 'other place')}" if moved[1:] else ""
        summary = f"The traffic to {moved[0].where}{others} changed"
        return replace(self, summary=summary, moved=moved)

    def seen_again(self, hour: int) -> Self:
        return replace(self, periods=[*self.periods, (hour, hour + _PERIOD)][-_MOST_PERIODS:])

    def with_routes(self, own: pl.DataFrame) -> Self:
        raised = own["route"].drop_nulls().unique().sort()
        return replace(self, routes=list(dict.fromkeys([*self.routes, *raised]))[:_MOST_ROUTES])


def with_moves(drifts: list[Drift], hour: int, moves: Iterable[Move]) -> list[Drift]:
    """The drifts, once each move has found its own or begun a new one at the end of the list."""
    drifts = list(drifts)
    for move in moves:
        here = [
            (n, earlier)
            for n, drift in enumerate(drifts)
            for earlier in drift.moved
            if earlier.place in (move.place, move.pool)
        ]
        if any(drifts[n].is_under_way(hour) or move.undoes(earlier) for n, earlier in here):
            continue
        if same := [n for n, earlier in here if move.repeats(earlier)]:
            drifts[same[-1]] = drifts[same[-1]].seen_again(hour)
        elif waiting := [n for n, _ in here if not drifts[n].verdict]:
            drifts[waiting[-1]] = drifts[waiting[-1]].with_move(move).seen_again(hour)
        elif joined := [n for n, drift in enumerate(drifts) if _joins(move, hour, drift)]:
            drifts[joined[-1]] = drifts[joined[-1]].with_move(move)
        else:
            drifts.append(Drift.of(hour, move))
    return drifts


def as_incident(drift: Drift, own: pl.DataFrame) -> Incident:
    """What an analyst answers. `own` are the drift's sampled rows, and its counts are theirs."""
    own = own.sort("sent_per_flow", "likeness")
    one = own.row(len(own) // 2, named=True)

    def busiest(name: str) -> list[int | str]:
        counts = own.drop_nulls(name).group_by(name).agg(col("flows").sum())
        return counts.sort(-col("flows").cast(pl.Int64), name)[name].head(LISTED).to_list()

    hours = own.group_by("hour").agg(col("flows").cast(pl.Int64).sum()).sort("hour")
    first, last = own.select(col("first").min(), col("last").max()).row(0)
    return Incident(
        id=drift.incident or "",
        kind=KIND,
        score=_SCORE,
        first_seen=time_of(first),
        last_seen=time_of(last),
        flows=int(hours["flows"].sum()),
        sources=[spell(int(address)) for address in busiest("src_ip")],
        destinations=[spell(int(address)) for address in busiest("dst_ip")],
        ports=[int(port) for port in busiest("port") if port],
        summary=drift.summary,
        reasons=drift.lines,
        evidence=own.sort("first", "likeness")["evidence"].head(LISTED).to_list(),
        direction=one["direction"],
        technique=None,
        bytes_sent=int(own["sent"].sum()),
        bytes_received=int(own["received"].sum()),
        comparisons=[],
        aliases=[],
        example=Example(
            spell(one["src_ip"]), one["src_port"], spell(one["dst_ip"]), one["port"], one["proto"]
        ),
        timeline=hours.rows(),
        trace=_trace(drift, own),
        widespread=True,
        domains=list(map(str, busiest("domain"))),
    )


def _trace(drift: Drift, own: pl.DataFrame) -> Trace:
    """Accepting a new service dismisses what it raised. At a place that was in use before, only
    the refitted baseline quiets anything, so that other unusual traffic there is still found.

    A drift is also answered once the analyst has dismissed the crowds at all of its places.
    """
    undismissed = own.filter(~col("accepted")).drop_nulls("route")
    crowds = undismissed.filter(col("host").n_unique().over("route") >= FEWEST_SOURCES)
    raised = [set(crowds.filter(at_places([move.place]))["route"]) for move in drift.moved]
    new = (
        some for move, some in zip(drift.moved, raised, strict=True) if move.measure == NEW_SERVICE
    )
    return Trace(
        summaries=own["flow_key"].unique(maintain_order=True).head(_TRACED).to_list(),
        conducts=[Conduct(key, key, 0, 0) for key in sorted({drift.key}.union(*new))],
        relatives=sorted({key for some in raised for key in some or [drift.key]}),
        volume=own.select(col("sent").max()).item(),
        portrait=[],
    )


def _joins(move: Move, hour: int, drift: Drift) -> bool:
    """A service that appears in a later hour is a question of its own, so that it is not accepted
    unseen along with a weekend.
    """
    if drift.verdict or not drift.incident or abs(hour - drift.hour) >= _JOINING:
        return False
    is_new = any(each.measure == NEW_SERVICE for each in (move, *drift.moved))
    return hour == drift.hour or not is_new or any(each.pool == move.pool for each in drift.moved)
