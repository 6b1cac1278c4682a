"""Delivering announcements at least once, on threads of their own so detection never waits."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from flowvane.errors import FlowvaneError
from flowvane.outputs.sinks import Sink
from flowvane.outputs.webhook import Postponed, Refused
from flowvane.store import State, outbox

log = logging.getLogger("flowvane")

_TICK = 0.1
_LONGEST_WAIT = 60
#: How long all the destinations together may hold up a watcher that has been told to stop.
_FAREWELL_SECONDS = 1.5


@contextmanager
def forwarding(
    folder: Path, sinks: Sequence[Sink], stop: threading.Event | None = None
) -> Iterator[None]:
    """Forward while inside. What cannot be sent on leaving waits in the folder for the next run.

    Given `stop`, leaving waits for slow destinations until it is set. Otherwise it waits briefly.
    """
    with State(folder) as state:
        outbox.subscribe(state, [sink.name for sink in sinks])
    leaving, left = threading.Event(), threading.Event()
    couriers = [_Courier(folder, sink, leaving, left) for sink in sinks]
    for courier in couriers:
        courier.start()
    try:
        yield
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


class _Courier(threading.Thread):
    """Serves one destination. It makes one last round once `leaving` is set."""

    def __init__(
        self, folder: Path, sink: Sink, leaving: threading.Event, left: threading.Event
    ) -> None:
        super().__init__(daemon=True)
        self._folder, self._sink, self._leaving, self._left = folder, sink, leaving, left

    def run(self) -> None:
        pause, not_before = _TICK, 0.0
        with State(self._folder) as state:
            while True:
                last_round = self._leaving.wait(max(pause, not_before - time.monotonic()))
                if last_round and time.monotonic() < not_before:
                    return
                try:
                    self._send_all(state)
                    pause = _TICK
                except (OSError, FlowvaneError) as error:
                    if pause == _TICK:
                        name = self._sink.name
                        log.warning("Cannot forward to %s, and will keep trying: %s", name, error)
                    pause = min(2 * pause, _LONGEST_WAIT)
                    if isinstance(error, Postponed):
                        not_before = time.monotonic() + error.seconds
                if last_round:
                    return

    def _send_all(self, state: State) -> None:
        name = self._sink.name
        while waiting := outbox.waiting(state, name):
            for number, announcement in waiting:
                if self._left.is_set():
                    return
                try:
                    self._sink.send(announcement)
                except Refused as error:
                    refusal = outbox.set_aside(state, name, number, announcement, str(error))
                    log.warning("Set aside %s, which %s refused: %s", refusal.subject, name, error)
                else:
                    outbox.delivered(state, name, number)
