"""Taking batches of flows and events into a state folder, each whole or not at all."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl
from polars import col

from flowvane.features import topics
from flowvane.features.summaries import HOUR, SECOND, identify, summarise
from flowvane.readers import Batch, Tally
from flowvane.readers.formats import EMPTY, UNKNOWN
from flowvane.store import State, segments, troubles
from flowvane.store.segments import Packed
from flowvane.text import count
from flowvane.watch.clock import MOST_PENDING, Checkpoint, Clock

#: A flow dated further ahead than this is counted with the late ones.
_FUTURE_SECONDS = 86_400
#: The share of late flows is a moving average that halves over this many flows. It is a trouble
#: from the first of these values until it has fallen to the second.
_LATE_MEMORY = 50
_TOO_LATE, _IN_TIME = 0.3, 0.05
#: If flows stop and events go on, this many events make a checkpoint by themselves.
_MOST_EVENTS = 8 * MOST_PENDING
_LOG_ENDINGS = {".log", ".json", ".jsonl", ".csv", ".tsv", ".pcap", ".pcapng"}
_EVENT_ROWS = 60_000


class Recorder:
    def __init__(self, state: State, keep_days: int, by_time: bool = True) -> None:
        """A run that is not `by_time` puts off the checkpoints of the clock until `finish`."""
        self._state, self._keep_days, self._by_time = state, keep_days, by_time
        self.clock = Clock(**state.fact("clock", {}))
        self.counts = Counter[str](state.fact("counts", {}))
        self._before = self.counts.copy()
        self._late_share: float = state.fact("late_share", 0)
        self._problems: set[str] = set()

    @property
    def late(self) -> int:
        """The flows that this run has left out for their dates."""
        return self.counts["late"] - self._before["late"]

    def has_new_losses(self, tally: Tally, dropped: int) -> bool:
        counted = (self.counts[name] - self._before[name] for name in ("skipped", "dropped"))
        return tuple(counted) != (tally.rows_skipped, dropped)

    def record(self, batch: Batch, positions: Any, tally: Tally, dropped: int = 0) -> None:
        """Store a batch with the read positions and this run's losses after it."""
        self.counts["skipped"] = self._before["skipped"] + tally.rows_skipped
        self.counts["dropped"] = self._before["dropped"] + dropped
        self.counts["flows"] += len(batch.flows)
        self.counts["events"] += len(batch.events)
        # Where there has never been a flow, events keep the time.
        only_events = not self.counts["flows"]
        current = col("ts").dt.epoch("s") < time.time() + _FUTURE_SECONDS
        events = batch.events.filter(current, col("ts").dt.epoch("s") >= 3600 * self.clock.horizon)
        writes: list[Packed | Checkpoint] = list(_pack_events(events))
        timely = 0
        rows = events if only_events else batch.flows.filter(current)
        for stretch, ends in self.clock.stretches(rows, self._keep_days, self._by_time):
            if not only_events and len(flows := _since(stretch, self.clock.horizon)):
                timely += len(flows)
                writes += self._pack_flows(flows)
            if ends:
                midway = self.clock.pending >= MOST_PENDING or only_events
                second = _latest_second(stretch) if midway else 3600 * self.clock.now - 1
                writes.append(self._checkpoint()._replace(second=second))
        if self.counts["events"] - self.counts["events_at_checkpoint"] >= _MOST_EVENTS:
            writes.append(self._checkpoint())
        self.counts["late"] += len(batch.flows) - timely
        with self._state.transaction():
            self._commit(writes, positions)
            if self._by_time:  # a nightly run keeps them until its incidents have their copies
                segments.drop_older_flows(self._state)
            self._note_lateness(len(batch.flows), timely)
            if len(batch.flows) or (only_events and len(batch.events)):
                self._state.note(heard=time.time())

    def finish(self, positions: Any) -> None:
        """Make the checkpoint that was put off, if one is due."""
        due = self.clock.due
        self._by_time = True
        self._commit([self._checkpoint()] if due else [], positions)

    def note_problems(self, tally: Tally, known: Iterable[str] = ()) -> None:
        """Tell once of each file that could not be read, unless an earlier run has."""
        self._problems.update(known)
        lost = (file for file, cause in tally.problems.items() if _may_hold_traffic(file, cause))
        if new := [file for file in lost if file not in self._problems]:
            self._problems.update(new)
            others = len(self._problems) - 1
            more = f" The same goes for {count(others, 'other file')}." if others else ""
            message = f"{new[-1]} is not judged in full: {tally.problems[new[-1]]}.{more}"
            troubles.report(self._state, "file_refused", message, lasting=troubles.A_DAY)

    def _pack_flows(self, flows: pl.DataFrame) -> list[Packed]:
        summarised = summarise(flows)
        hours = segments.hours_of(summarised)
        self.counts["latest"] = max(self.counts["latest"], _latest_second(flows))
        keyed = flows.with_columns(identify(flows)["key"])
        return [
            Packed.of(segments.PENDING_FLOWS, summarised, hours, len(flows)),
            Packed.of(segments.FLOWS, keyed, hours, len(flows)),
        ]

    def _checkpoint(self) -> Checkpoint:
        self.counts["events_at_checkpoint"] = self.counts["events"]
        return self.clock.checkpoint(self._keep_days, self._by_time)

    def _note_lateness(self, flows: int, timely: int) -> None:
        if not flows or not (self._late_share or timely < flows):
            return
        weight = 0.5 ** (flows / _LATE_MEMORY)
        self._late_share = round(weight * self._late_share + (1 - weight) * (1 - timely / flows), 4)
        self._state.note(late_share=self._late_share)
        if self._late_share >= _TOO_LATE:
            message = (
                "Flows are being left out because they are dated before the days that the state "
                "folder keeps, or more than a day ahead. Check the sensor's clock."
            )
            troubles.report(self._state, "flows_late", message)
        elif self._late_share <= _IN_TIME:
            troubles.clear(self._state, "flows_late", "Flows have credible dates again.")

    def _commit(self, writes: list[Packed | Checkpoint], positions: Any) -> None:
        state = self._state
        with state.transaction():
            for write in writes:
                if isinstance(write, Packed):
                    segments.add(state, write)
                else:
                    placed = write._replace(through=segments.newest(state))
                    state.note(checkpoints=[*state.fact("checkpoints", []), placed])
            state.note(clock=asdict(self.clock), counts=self.counts)
            if positions:  # a live source has none, and must not wipe those of files
                state.note(positions=positions)


def _may_hold_traffic(file: str, cause: str) -> bool:
    """A folder of logs also holds notes and scripts, and Zeek's own messages."""
    path = Path(file)
    if cause == EMPTY or path.name.startswith(("stdout.", "stderr.")):
        return False
    return cause != UNKNOWN or not _LOG_ENDINGS.isdisjoint(path.suffixes)


def _latest_second(rows: pl.DataFrame) -> int:
    return rows.select(col("ts").dt.epoch("s").max()).item()


def _pack_events(events: pl.DataFrame) -> Iterator[Packed]:
    """A checkpoint takes events by their time, so each segment has a short stretch of one hour."""
    seconds = col("ts").dt.epoch("s")
    for hour in events.with_columns(hour=seconds // 3600).partition_by("hour", include_key=False):
        for part in (hour.sort("ts") if len(hour) > _EVENT_ROWS else hour).iter_slices(_EVENT_ROWS):
            if len(summarised := topics.summarise(part)):
                hours = segments.hours_of(summarised)
                packed = Packed.of(segments.PENDING_EVENTS, summarised, hours, len(summarised))
                low, high = part.select(low=seconds.min(), high=seconds.max()).row(0)
                yield packed._replace(low=low, high=high)


def _since(flows: pl.DataFrame, hour: int) -> pl.DataFrame:
    """A sensor logs a connection when it ends, so one that began earlier counts from this hour."""
    early = (hour * HOUR - col("ts").dt.epoch("us")).clip(0)
    if flows.select(early.max() == 0).item():
        return flows
    return flows.filter((early == 0) | (early < col("duration") * SECOND)).with_columns(
        col("ts") + pl.duration(microseconds=early), col("duration") - early / SECOND
    )
