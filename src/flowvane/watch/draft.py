"""What the rows since the last checkpoint show so far.

A draft is only in memory. New rows are added to it as they come, and it is thrown away when a
checkpoint settles those rows, so what is stored for good never depends on when drafts were made.
"""

from collections.abc import Collection
from dataclasses import replace

import polars as pl
from polars import col

from flowvane.addresses import spell
from flowvane.hunting.model import ChannelModel
from flowvane.incidents.findings import ROUTE, Findings
from flowvane.incidents.incident import Severity
from flowvane.store import State, deeds, findings, history, lanes, segments
from flowvane.store.segments import Segment
from flowvane.watch import appraisal, baselines
from flowvane.watch.appraisal import TELLING, Appraisal
from flowvane.watch.drift import watch_for_drift
from flowvane.watch.upkeep import Upkeep, listed_pairs, samples_of
from flowvane.workers import held

#: Routes that are marked stale with this score or more are told at once.
URGENT = Severity.MEDIUM.floor

_MOST_PARTS = 16
_MOST_HOSTS = 10


class Draft:
    def __init__(self, state: State, upkeep: Upkeep, through: int, now: int) -> None:
        """Judge all the pending rows up to the segment `through`, at once."""
        self._upkeep, self.through, self.hour = upkeep, through, now
        self._past = past = upkeep.past(state, now)
        self.knowledge = known = baselines.knowledge_of(state, upkeep.settings.knowledge)
        self.ordinary: pl.DataFrame | None = None
        #: Whether it is as it would be had all of its rows come together.
        self.is_whole = True
        self._parts: list[Findings] = []
        self._model: ChannelModel | None = None
        #: The severity that each route and owner has reached here.
        self._reached: dict[tuple[int, int], int] = {}
        pending, samples = segments.pending(state, 0, through), samples_of(state)
        self.rows = sum(each.size for each in pending)
        judged = self._judge(state, pending, samples) if pending else None
        if judged and judged.ordinary is not None:
            past.home, self.ordinary = judged.home, judged.ordinary
            self.knowledge = judged.known
            ordinary = pl.concat([*samples, judged.ordinary], how="diagonal_relaxed")
            watch_for_drift(state, ordinary, known.baseline, now)
            judged = replace(judged, findings=self._completed(state, judged))
        else:
            self.knowledge = baselines.provisional(state, known, samples)
        past.named = []
        with state.transaction():
            findings.discard_draft(state)
            history.drop_unsettled_hours(state)
            lanes.discard_draft(state)
            if judged:
                self._keep(state, judged)

    def has_news(self, state: State, through: int) -> bool:
        return bool(segments.pending(state, self.through, through))

    def extend(self, state: State, through: int, now: int) -> None:
        """Judge the rows that have come since, and nothing else."""
        pending = segments.pending(state, self.through, through)
        self.through, self._past.memory.now = through, now
        if pending:
            self.is_whole = False
            self.rows += sum(each.size for each in pending)
            judged = self._judge(state, pending, None)
            with state.transaction():
                self._keep(state, judged)

    def of_routes(self, routes: Collection[int]) -> list[Findings]:
        wanted = ROUTE.is_in(pl.Series(list(routes), dtype=pl.Int64).implode())
        parts = (Findings(*(frame.filter(wanted) for frame in part)) for part in self._parts)
        return [part for part in parts if len(part.rows)]

    def _judge(
        self, state: State, pending: list[Segment], samples: list[pl.DataFrame] | None
    ) -> Appraisal:
        upkeep, rows = self._upkeep, sum(each.size for each in pending)
        pieces = [held(pl.concat(segment.read(state) for segment in pending))]
        judged = appraisal.of_new_rows(
            *(pieces, rows, self._past, self.knowledge, upkeep.settings.home, upkeep.workers),
            learning_from=samples,
            model=self._model,
        )
        self._model = judged.model
        return judged

    def _completed(self, state: State, judged: Appraisal) -> Findings:
        """With the settled rows of the channels that have just become worth listing."""
        found = judged.findings
        if not state.fact("settled") or judged.hours.is_empty():
            return found
        began_earlier = col("channel_first") < judged.hours["first"].min()
        pairs = appraisal.beginnings(found, listed_pairs(state, found), began_earlier)
        return appraisal.with_beginnings(
            found, pairs.head(_MOST_HOSTS), self._past, self.knowledge, self._upkeep.workers
        )

    def _keep(self, state: State, judged: Appraisal) -> None:
        history.add_hours(state, judged.hours.iter_rows(), settled=False)
        lanes.extend_draft(state, judged.sheaves, self.through)
        state.note(home=judged.home.source, drafted_home=judged.home.as_record())
        if len(judged.findings.rows):
            self._parts.append(judged.findings)
            if len(self._parts) > _MOST_PARTS:
                self._parts = [appraisal.latest(self._parts)]
            findings.mark_stale(state, self._urgencies(state, judged.findings))

    def _urgencies(self, state: State, found: Findings) -> list[tuple[int, float]]:
        """News is told at once: a higher severity, or a weak sign on a host that is in trouble."""
        best = found.witnesses.group_by(ROUTE, "owner").agg(
            col("src_ip").first(),
            (col("score") * TELLING).max(),
            could_rise=(~col("excused") & col("direction").is_in(["outbound", "internal"])).any(),
        )
        urgencies, weak = [], []
        for route, owner, host, score, could_rise in best.iter_rows():
            floor = Severity.of(score).floor
            is_news = floor > self._reached.get((route, owner), -1)
            urgencies.append((route, score * is_news))
            if is_news:
                self._reached[route, owner] = floor
                weak += [(route, spell(host))] if could_rise and not score else []
        troubled = {
            each.host for each in deeds.of_hosts(state, {host for _, host in weak}) if each.telling
        }
        return urgencies + [(route, URGENT) for route, host in weak if host in troubled]
