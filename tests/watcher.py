"""Running `watch` on a thread, and asking its state folder how it goes."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from flowvane.engine.settings import Settings
from flowvane.outputs.sinks import Sink
from flowvane.readers import ReadOptions
from flowvane.store import State
from flowvane.store.status import status
from flowvane.watch import service


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def ask(folder, function, *arguments):
    with State(folder, create=True) as state:
        return function(state, *arguments)


def settled(folder, flows):
    now = ask(folder, status)
    return now["flows"] >= flows and not now["unreviewed_flows"]


@contextmanager
def watched(source, folder, *sinks, batch_size=250_000, settings=None, **options):
    heard, stop = [], threading.Event()
    sinks = (Sink("test", heard.append), *sinks)
    watch = service.Watch(
        str(source),
        folder,
        ReadOptions(batch_size=batch_size),
        settings or Settings(),
        sinks,
        gathering_seconds=0,
        farewell_seconds=60,
        **options,
    )
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(watch.run, stop)
        try:
            yield heard
        finally:
            stop.set()
            running.result()
