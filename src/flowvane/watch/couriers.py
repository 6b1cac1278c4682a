"""Delivering announcements at least once, on threads of their own so detection never waits."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from flowvane.errors import FlowvaneError
from flowvane.outputs.sinks import Sink
from flowvane.store import State, outbox

log = logging.getLogger("flowvane")

_TICK = 0.1
_LONGEST_WAIT = 60
_FAREWELL_SECONDS = 5


@contextmanager
def forwarding(folder: Path, sinks: Sequence[Sink]) -> Iterator[None]:
    """Forward while inside. What cannot be sent on leaving waits in the folder for the next run."""
    with State(folder) as state:
        outbox.subscribe(state, [sink.name for sink in sinks])
    leaving = threading.Event()
    couriers = [
        threading.Thread(target=_deliver, args=(folder, sink, leaving), daemon=True)
        for sink in sinks
    ]
    for courier in couriers:
        courier.start()
    try:
        yield
    finally:
        leaving.set()
        for courier in couriers:
            courier.join(_FAREWELL_SECONDS)


def _deliver(folder: Path, sink: Sink, leaving: threading.Event) -> None:
    pause = _TICK
    with State(folder) as state:
        while True:
            last_round = leaving.wait(pause)
            try:
                while waiting := outbox.waiting(state, sink.name):
                    for number, announcement in waiting:
                        sink.send(announcement)
                        outbox.delivered(state, sink.name, number)
                pause = _TICK
            except (OSError, FlowvaneError) as error:
                if pause == _TICK:
                    log.warning("Cannot forward to %s, and will keep trying: %s", sink.name, error)
                pause = min(2 * pause, _LONGEST_WAIT)
            if last_round:
                return
