"""Taking batches of flows into a state folder, each whole or not at all."""

import logging
import time
from collections import Counter
from dataclasses import asdict
from typing import Any, NamedTuple

import polars as pl
from polars import col

from flowvane.features import topics
from flowvane.features.summaries import HOUR, SECOND, identify, summarise
from flowvane.readers import Batch, Tally
from flowvane.store import State, segments
from flowvane.store.segments import Packed
from flowvane.watch.clock import Clock

log = logging.getLogger("flowvane")

#: A flow dated further ahead than this is counted with the late ones.
_FUTURE_SECONDS = 86_400


class Checkpoint(NamedTuple):
    """A review that must be made, of the segments up to `through`, before `horizon` moves on."""

    through: int
    horizon: int
    next_horizon: int
    now: int


class Recorder:
    def __init__(self, state: State, keep_days: int) -> None:
        self._state, self._keep_days = state, keep_days
        self.clock = Clock(**state.fact("clock", {}))
        self.counts = Counter[str](state.fact("counts", {}))
        self._before = self.counts.copy()

    @property
    def late(self) -> int:
        """The flows that this run has left out for their dates."""
        return self.counts["late"] - self._before["late"]

    def record(
        self, batch: Batch, positions: Any, tally: Tally, dropped: int = 0, checkpoints: bool = True
    ) -> list[pl.DataFrame]:
        """Store a batch with the read positions and this run's losses after it.

        Returns the new summaries.
        """
        self.counts["skipped"] = self._before["skipped"] + tally.rows_skipped
        self.counts["dropped"] = self._before["dropped"] + dropped
        current = batch.flows.filter(col("ts").dt.epoch("s") < time.time() + _FUTURE_SECONDS)
        self.counts["flows"] += len(batch.flows)
        self._count_late(len(batch.flows) - len(current))
        summaries: list[pl.DataFrame] = []
        writes: list[tuple[list[Packed], Checkpoint | None]] = []
        for stretch in self.clock.stretches(current, self._keep_days, stop_when_due=checkpoints):
            packed = self._pack(stretch, summaries)
            writes.append((packed, self._checkpoint() if checkpoints else None))
        if len(events := topics.summarise(batch.events)):
            summaries.append(events)
            hours = events.select(first=col("hour").min(), last=col("hour").max()).row(0)
            writes.append(([Packed.of(segments.SUMMARIES, events, hours, len(batch.events))], None))
        self._commit(writes, positions=positions)
        return summaries

    def finish(self, positions: Any) -> None:
        """Make the one checkpoint of a run that put them off."""
        self._commit([([], self._checkpoint())], positions=positions)

    def _pack(self, flows: pl.DataFrame, summaries: list[pl.DataFrame]) -> list[Packed]:
        timely = _since(flows, self.clock.horizon)
        self._count_late(len(flows) - len(timely))
        if timely.is_empty():
            return []
        summaries.append(summarised := summarise(timely))
        hours = summarised.select(first=col("hour").min(), last=col("hour").max()).row(0)
        latest = timely.select(col("ts").dt.epoch("s").max()).item()
        self.counts["latest"] = max(self.counts["latest"], latest)
        keyed = timely.with_columns(identify(timely)["key"])
        return [
            Packed.of(segments.SUMMARIES, summarised, hours, len(timely)),
            Packed.of(segments.FLOWS, keyed, hours, len(timely)),
        ]

    def _count_late(self, flows: int) -> None:
        if flows and not self.late:
            log.warning(
                "Leaving out flows from before the days that the state folder keeps, or from more "
                "than a day ahead. `status` counts them, and `scan` without --state reads them."
            )
        self.counts["late"] += flows

    def _checkpoint(self) -> Checkpoint | None:
        if not self.clock.due:
            return None
        horizon = self.clock.horizon
        self.clock.pass_checkpoint(self._keep_days)
        return Checkpoint(0, horizon, self.clock.horizon, self.clock.now)

    def _commit(self, writes: list[tuple[list[Packed], Checkpoint | None]], positions: Any) -> None:
        state = self._state
        with state.transaction():
            for packed, checkpoint in writes:
                segments.add(state, packed)
                if checkpoint:
                    placed = checkpoint._replace(through=segments.newest(state))
                    state.note(checkpoints=[*state.fact("checkpoints", []), placed])
            state.note(clock=asdict(self.clock), counts=self.counts)
            if positions:  # a live source has none, and must not wipe those of files
                state.note(positions=positions)


def _since(flows: pl.DataFrame, hour: int) -> pl.DataFrame:
    """A sensor logs a connection when it ends, so one that began earlier counts from this hour."""
    early = (hour * HOUR - col("ts").dt.epoch("us")).clip(0)
    if flows.select(early.max() == 0).item():
        return flows
    return flows.filter((early == 0) | (early < col("duration") * SECOND)).with_columns(
        col("ts") + pl.duration(microseconds=early), col("duration") - early / SECOND
    )
