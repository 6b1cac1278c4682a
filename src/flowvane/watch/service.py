"""`flowvane watch`: intake on this thread, reviews and forwarding on others."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from flowvane.engine.settings import Settings
from flowvane.errors import FlowvaneError
from flowvane.outputs.sinks import Sink
from flowvane.readers import Batch, Follower, ReadOptions, Tally
from flowvane.readers.live import LiveSource, is_live, open_source
from flowvane.store import State, outbox
from flowvane.store.triage import QUESTIONS_A_DAY
from flowvane.text import span
from flowvane.watch.clock import KEEP_DAYS
from flowvane.watch.couriers import forwarding
from flowvane.watch.recorder import Recorder
from flowvane.watch.reviewer import Reviewer
from flowvane.watch.reviews import Reviews
from flowvane.workers import LocalWorkers

log = logging.getLogger("flowvane")

_TICK = 0.2
_PULSE_SECONDS = 2
_GLANCED_SUMMARIES = 100_000
#: Intake waits while this many checkpoints do, so that the context stays bounded.
_MOST_CHECKPOINTS = 3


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

    def run(self, stop: threading.Event) -> Tally:
        """Until `stop` is set or the source ends. All that came is reviewed before returning."""
        with ExitStack() as stack:
            state = stack.enter_context(State(self.folder, create=True))
            stack.enter_context(state.sole_intake())
            state.note(keep_days=self.keep_days, questions_a_day=self.questions)
            intake = _Intake(self, state)
            stack.callback(intake.close)
            stack.enter_context(forwarding(self.folder, self.sinks, stop))
            reviews = Reviews(self.folder, self.settings)
            running = stack.enter_context(ThreadPoolExecutor(1)).submit(reviews.run)
            stack.callback(reviews.finish)
            intake.run(stop, reviews, running)
        running.result()
        return intake.tally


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
        flows = tally.flows
        yield from self.follower.poll(tally)
        if tally.flows == flows:
            time.sleep(_TICK)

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
    def __init__(self, watch: Watch, state: State) -> None:
        self._watch, self._state = watch, state
        self._source = _open(watch, state)
        self._recorder = Recorder(state, watch.keep_days)
        self._glancer = Reviewer(state, watch.settings, LocalWorkers())
        self._newest: deque[pl.DataFrame] = deque(maxlen=256)
        self._unglanced = False
        self._heard = time.time()
        self._silent = False
        self._pulsed = self._glanced = 0.0
        self._warned: set[object] = set()
        self.tally = Tally()

    def run(self, stop: threading.Event, reviews: Reviews, running: Future[None]) -> None:
        source = self._source
        log.info("Watching %s. Press Ctrl-C to stop.", source.name)

        def going() -> bool:
            return not (stop.is_set() or running.done())

        while going() and not source.finished:
            for batch in source.poll(self.tally):
                self._take(batch, reviews)
                while going() and not reviews.failing and self._backlog():
                    self._pulse()
                    stop.wait(_TICK)
                if not going():
                    break
            self._glance(reviews)
            self._pulse()
        for batch in source.close(self.tally):
            self._take(batch, reviews)

    def close(self) -> None:
        self._pulse(stopped=True)

    def _take(self, batch: Batch, reviews: Reviews) -> None:
        source = self._source
        summaries = self._recorder.record(batch, source.positions, self.tally, source.dropped)
        if len(batch.flows):
            self._heard, reviews.last_intake = time.time(), time.monotonic()
            self._newest.extend(summaries)
            while len(self._newest) > 1 and sum(map(len, self._newest)) > _GLANCED_SUMMARIES:
                self._newest.popleft()
            self._unglanced = True
        self._pulse()

    def _backlog(self) -> bool:
        return len(self._glancer.checkpoints) >= _MOST_CHECKPOINTS

    def _glance(self, reviews: Reviews) -> None:
        if self._unglanced and reviews.slow and time.monotonic() - self._glanced > 1:
            try:
                self._glancer.glance(list(self._newest), self._recorder.clock.horizon)
            except (FlowvaneError, OSError):
                raise
            except Exception as error:
                log.error("A glance at the newest flows failed: %r", error)
            self._glanced, self._unglanced = time.monotonic(), False

    def _pulse(self, stopped: bool = False) -> None:
        """Tell `status` and the console how things stand, and the user what has gone wrong."""
        if not stopped and time.monotonic() - self._pulsed < _PULSE_SECONDS:
            return
        self._pulsed = time.monotonic()
        quiet = time.time() - self._heard
        if (silent := quiet > self._watch.silence_seconds) != self._silent:
            self._silent = silent
            news = f"has sent no flows for {span(quiet)}" if silent else "is sending flows again"
            kind = "source_silent" if silent else "source_resumed"
            notice = outbox.Notice(kind, datetime.now(UTC), f"{self._source.name} {news}.")
            outbox.post(self._state, [notice])
            log.warning(notice.message)
        pulse = {
            "time": time.time(),
            "source": self._source.name,
            "lag": self._source.lag,
            "silent_since": self._heard if silent else None,
            "stopped": stopped,
        }
        self._state.note(pulse=pulse)
        # Each kind of fault is told once as it first occurs; the counts are in `status`.
        faults = {*self.tally.skipped, *self.tally.blanked, *self.tally.problems}
        faults |= self.tally.blind_spots().keys()
        if not faults <= self._warned:
            self._warned |= faults
            for warning in self.tally.warnings():
                log.warning(warning)
