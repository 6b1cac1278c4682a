"""Delivering announcements at least once, on threads of their own so detection never waits."""

import logging
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from flowvane.errors import FlowvaneError
from flowvane.outputs.sinks import Sink
from flowvane.outputs.webhook import Postponed, Refused
from flowvane.store import State, outbox
from flowvane.store.outbox import Announcement, Notice
from flowvane.text import count

log = logging.getLogger("flowvane")

_TICK = 0.1
_LONGEST_WAIT = 60
#: How long all the destinations together may hold up a watcher that has been told to stop.
_FAREWELL_SECONDS = 1.5
#: A run that ends by itself tries a failing destination again after each of these pauses, or
#: after as long as the destination asks for, if that is no more than `_PATIENCE_SECONDS`.
_LAST_PAUSES = (0.5, 2.0)
_PATIENCE_SECONDS = 30

#: Where people read, this many messages may come at once, and then one for each interval.
_BURST = 5
_INTERVAL_SECONDS = 60
_MOST_IN_DIGEST = 2000

Numbered = list[tuple[int, Announcement]]


@contextmanager
def forwarding(
    folder: Path, sinks: Sequence[Sink], stop: threading.Event | None = None
) -> Iterator[list[str]]:
    """Forward while inside. What cannot be sent on leaving waits in the folder for the next run.

    Given `stop`, leaving waits for slow destinations until it is set. Otherwise it waits briefly.
    After leaving, the list that was yielded has a sentence for each destination that missed some.
    """
    with State(folder) as state:
        names = [sink.name for sink in sinks]
        for name, waiting in outbox.backlog(state).items():
            if name not in names:
                log.warning("%s is no longer a target, and has %d unsent.", name, waiting)
        outbox.subscribe(state, names)
    leaving, left, failures = threading.Event(), threading.Event(), list[str]()
    couriers = [_Courier(folder, sink, leaving, left) for sink in sinks]
    for courier in couriers:
        courier.start()
    try:
        yield failures
        for courier in couriers:
            courier.persistent = stop is not None and not stop.is_set()
        leaving.set()
        for courier in couriers:
            while stop and not stop.is_set() and courier.is_alive():
                courier.join(_TICK)
    finally:
        leaving.set()
        deadline = time.monotonic() + _FAREWELL_SECONDS
        for courier in couriers:
            courier.join(max(deadline - time.monotonic(), 0))
        left.set()
    with State(folder) as state:
        behind = outbox.backlog(state)
    for sink, courier in zip(sinks, couriers, strict=True):
        if missed := behind.get(sink.name, 0) + courier.refused:
            failures.append(
                f"{count(missed, 'announcement')} did not reach {sink.name}: {courier.failure}."
            )


def forward_once(announcements: Sequence[Announcement], sinks: Sequence[Sink]) -> list[str]:
    """Forward for a run that has no state folder. Returns a sentence for each failure."""
    with (
        tempfile.TemporaryDirectory(prefix="flowvane-") as folder,
        State(folder, create=True) as state,
        forwarding(state.folder, sinks, threading.Event()) as failures,
        state.transaction(),
    ):
        outbox.post(state, announcements)
    return failures


def send_test(sink: Sink) -> None:
    """Send one message, whatever the floor, or raise OSError."""
    sink.send(Notice("test", datetime.now(UTC), "This is a test. Flowvane's alerts arrive here."))


class _Allowance:
    """A token bucket: how many messages may be sent now."""

    def __init__(self) -> None:
        self._full_at = 0.0

    @property
    def left(self) -> int:
        return int(_BURST - max(self._full_at - time.monotonic(), 0) / _INTERVAL_SECONDS)

    def spend(self) -> None:
        self._full_at = max(self._full_at, time.monotonic()) + _INTERVAL_SECONDS


class _Courier(threading.Thread):
    """Serves one destination. It makes a last round once `leaving` is set."""

    def __init__(
        self, folder: Path, sink: Sink, leaving: threading.Event, left: threading.Event
    ) -> None:
        super().__init__(daemon=True)
        self._folder, self._sink, self._leaving, self._left = folder, sink, leaving, left
        self._allowance = _Allowance()
        self._pause, self._not_before = _TICK, 0.0
        #: Whether a last round that fails is tried again.
        self.persistent = False
        #: How many announcements it has set aside, and why the latest try failed.
        self.refused, self.failure = 0, "there was no time to send"

    def run(self) -> None:
        with State(self._folder) as state:
            while not self._leaving.wait(max(self._pause, self._postponed())):
                if self._allowance.left > 0:
                    self._round(state)
            for pause in (0, *_LAST_PAUSES) if self.persistent else (0,):
                if self._postponed() > _PATIENCE_SECONDS * self.persistent:
                    return
                if self._left.wait(max(pause, self._postponed())) or self._round(state):
                    return

    def _postponed(self) -> float:
        return self._not_before - time.monotonic()

    def _round(self, state: State) -> bool:
        """Send what waits, and say whether that went well."""
        try:
            self._send_all(state)
        except (OSError, FlowvaneError) as error:
            if self._pause == _TICK:
                log.warning("Cannot forward to %s, and will try again: %s", self._sink.name, error)
            self.failure, self._pause = str(error), min(2 * self._pause, _LONGEST_WAIT)
            if isinstance(error, Postponed):
                self._not_before = time.monotonic() + error.seconds
            return False
        self._pause = _TICK
        return True

    def _send_all(self, state: State) -> None:
        sink = self._sink
        while waiting := outbox.waiting(state, sink.name, _MOST_IN_DIGEST if sink.digest else 100):
            wanted = [(number, each) for number, each in waiting if sink.wants(each)]
            too_many = sink.digest and len(wanted) > max(self._allowance.left, 0)
            for batch in [wanted] if too_many else ([each] for each in wanted):
                if self._left.is_set():
                    return
                self._send(state, batch)
            if wanted[-1:] != waiting[-1:]:
                outbox.delivered(state, sink.name, waiting[-1][0])
            if self._allowance.left <= 0 and not self._leaving.is_set():
                return

    def _send(self, state: State, batch: Numbered) -> None:
        sink = self._sink
        try:
            if sink.digest:
                self._allowance.spend()  # for a failure too, so that a busy service is left alone
                sink.digest([each for _, each in batch])
            else:
                sink.send(batch[0][1])
        except Refused as error:
            self.refused, self.failure = self.refused + len(batch), str(error)
            for number, announcement in batch:
                refusal = outbox.set_aside(state, sink.name, number, announcement, str(error))
            subject = refusal.subject if len(batch) == 1 else count(len(batch), "announcement")
            log.warning("Set aside %s, which %s refused: %s", subject, sink.name, error)
        else:
            outbox.delivered(state, sink.name, batch[-1][0])
