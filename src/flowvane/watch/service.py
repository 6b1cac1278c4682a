"""`flowvane watch`: the intake on this thread; reviews, upkeep and forwarding on others."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from flowvane.engine.settings import Settings
from flowvane.errors import FlowvaneError
from flowvane.incidents.questions import QUESTIONS_A_DAY
from flowvane.outputs.sinks import Sink
from flowvane.readers import Batch, Follower, ReadOptions, Tally
from flowvane.readers.live import LiveSource, is_live, open_source
from flowvane.store import State, troubles
from flowvane.text import span
from flowvane.watch.clock import KEEP_DAYS
from flowvane.watch.couriers import forwarding
from flowvane.watch.recorder import Recorder
from flowvane.watch.review_thread import HOURS_HELD_BACK, ReviewThread
from flowvane.watch.reviewer import hours_behind

log = logging.getLogger("flowvane")

#: Smaller than a scan's, since reviews need memory at the same time.
BATCH_SIZE = 100_000

_TICK = 0.5
_PULSE_SECONDS = 2
#: A poll that goes on for longer than this is catching up, not following.
_CATCHING_UP_SECONDS = 1


class Outcome(NamedTuple):
    tally: Tally
    #: Whether judging was failing at the end.
    failed: bool
    #: Whether some work was given up, and may still be running on another thread.
    abandoned: bool


@dataclass(frozen=True)
class Watch:
    source: str
    folder: Path
    options: ReadOptions
    settings: Settings
    sinks: tuple[Sink, ...] = ()
    capture_filter: str | None = None
    keep_days: int = KEEP_DAYS
    questions: int = QUESTIONS_A_DAY
    silence_seconds: float = 900
    #: Each batch has a fixed cost, so a steady trickle is gathered for this many seconds.
    gathering_seconds: float = 6
    #: How long reviews may go on once the watcher has been told to stop.
    farewell_seconds: float = 2
    #: Set this to have the lists read again.
    reload: threading.Event = field(default_factory=threading.Event)

    def run(self, stop: threading.Event) -> Outcome:
        """Until `stop` is set or the source ends. What is not reviewed waits in the folder."""
        with ExitStack() as stack:
            state = stack.enter_context(State(self.folder, create=True))
            stack.enter_context(state.sole_intake())
            state.note(keep_days=self.keep_days, questions_a_day=self.questions)
            reviews = ReviewThread(self.folder, self.settings)
            intake = _Intake(self, state, reviews)
            stack.callback(intake.pulse, stopped=True)
            stack.enter_context(forwarding(self.folder, self.sinks, stop))
            troubles.clear(state, "list_unreadable", "The lists can be read again.")
            reviews.start()
            try:
                intake.run(stop)
            except BaseException:
                stop.set()
                raise
            finally:
                reviews.finish(stop, self.farewell_seconds)
        if reviews.error:
            raise reviews.error
        return Outcome(intake.tally, reviews.failing, reviews.is_busy)


@dataclass
class _Files:
    """Growing files as a live source. They wait to be read, so they never drop and never end."""

    follower: Follower
    name: str
    dropped: int = 0
    finished: bool = False

    @property
    def lag(self) -> int:
        return self.follower.lag

    @property
    def positions(self) -> dict[str, Any]:
        return self.follower.positions

    def poll(self, tally: Tally) -> Iterator[Batch]:
        return self.follower.poll(tally)

    def close(self, tally: Tally) -> Iterator[Batch]:
        self.follower.close()
        yield from ()


def _open(watch: Watch, state: State) -> LiveSource | _Files:
    if is_live(watch.source):
        return open_source(watch.source, watch.options, watch.capture_filter)
    if watch.capture_filter:
        raise FlowvaneError(f"{watch.source}: a capture filter applies only to an interface")
    follower = Follower([watch.source], state.fact("positions"), watch.options, state=state.folder)
    return _Files(follower, watch.source)


class _Intake:
    def __init__(self, watch: Watch, state: State, reviews: ReviewThread) -> None:
        self._watch, self._state, self._reviews = watch, state, reviews
        self._source = _open(watch, state)
        self._recorder = Recorder(state, watch.keep_days)
        self._gathered: list[Batch] = []
        self._started = time.time()
        self._next_record = self._pulsed = 0.0
        self._gone = 0
        self._warned: set[object] = set()
        self.tally = Tally()

    def run(self, stop: threading.Event) -> None:
        source, reviews = self._source, self._reviews
        from_files = isinstance(source, _Files)
        reviews.catching_up = from_files
        log.info("Watching %s. Press Ctrl-C to stop.", source.name)

        def going() -> bool:
            return not stop.is_set() and reviews.is_alive()

        while going() and not source.finished:
            began = time.monotonic()
            for batch in source.poll(self.tally):
                self._take(batch, from_files)
                reviews.catching_up |= (
                    from_files and time.monotonic() - began > _CATCHING_UP_SECONDS
                )
                # The intake waits for the reviews, so that the pending rows stay bounded.
                while going() and not reviews.failing and self._far_ahead():
                    self._rest(stop, _TICK)
                if not going():
                    break
            if from_files or time.monotonic() >= self._next_record:
                self._record()
            if reviews.catching_up:
                reviews.catching_up = False
                reviews.wake()
            self.pulse()
            if from_files:
                self._rest(stop, max(self._next_record - time.monotonic(), _TICK))
        self._gathered += source.close(self.tally)
        self._record()
        self._recorder.note_problems(self.tally)

    def pulse(self, stopped: bool = False) -> None:
        """Tell `status` and the console how things stand, and the user what has gone wrong."""
        if self._watch.reload.is_set():
            self._watch.reload.clear()
            self._reviews.reload()
        if not stopped and time.monotonic() - self._pulsed < _PULSE_SECONDS:
            return
        self._pulsed, state, source = time.monotonic(), self._state, self._source
        state.note(
            pulse={
                "time": time.time(),
                "source": source.name,
                "lag": source.lag,
                "stopped": stopped,
            }
        )
        self._check_source()
        self._recorder.note_problems(self.tally)
        # Each kind of fault is told once as it first occurs; the counts are in `status`.
        faults = {*self.tally.skipped, *self.tally.blanked, *self.tally.blind_spots()}
        if not faults <= self._warned:
            self._warned |= faults
            for warning in self.tally.warnings():
                log.warning(warning)

    def _take(self, batch: Batch, from_files: bool) -> None:
        self._gathered.append(batch)
        rows = sum(len(each.flows) + len(each.events) for each in self._gathered)
        if 2 * rows >= self._watch.options.batch_size or (
            not from_files and time.monotonic() >= self._next_record
        ):
            self._record()
        self.pulse()

    def _record(self) -> None:
        batches, self._gathered, source = self._gathered, [], self._source
        if not batches:
            return
        flows, events = (
            pl.concat(getattr(each, name) for each in batches) for name in ("flows", "events")
        )
        batch = batches[-1]._replace(flows=flows, events=events)
        has_rows = bool(len(flows) or len(events))
        if (
            has_rows
            or source.positions
            or self._recorder.has_new_losses(self.tally, source.dropped)
        ):
            self._recorder.record(batch, source.positions, self.tally, source.dropped)
        if has_rows:
            self._next_record = time.monotonic() + self._watch.gathering_seconds
            self._reviews.wake()

    def _far_ahead(self) -> bool:
        waiting = len(self._state.fact("checkpoints", []))
        return waiting > 2 and hours_behind(self._state) > HOURS_HELD_BACK + 2

    def _rest(self, stop: threading.Event, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0 and not stop.wait(min(left, _TICK)):
            self.pulse()

    def _check_source(self) -> None:
        state, name = self._state, self._source.name
        if isinstance(self._source, _Files):
            if not self._source.follower.gone:
                troubles.clear(state, "source_gone", f"{name} is back.")
                self._gone = 0
            elif (gone := self._gone + 1) > 1:  # rotation takes a file away for a moment
                troubles.report(state, "source_gone", f"{name} is gone, so nothing is being read.")
            else:
                self._gone = gone
        heard = state.fact("heard", 0)
        if (quiet := time.time() - max(heard, self._started)) > self._watch.silence_seconds:
            if not any(each.cause == "source_silent" for each in troubles.current(state)):
                message = f"{name} has sent no flows for {span(quiet)}. Check the sensor."
                troubles.report(state, "source_silent", message)
        elif heard > self._started:
            troubles.clear(state, "source_silent", f"{name} is sending flows again.")
