"""Choosing where a review's steps run."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from flowvane.errors import FlowvaneError
from flowvane.workers._steps import Workers
from flowvane.workers._threads import LocalWorkers


@contextmanager
def workers_at(address: str | None) -> Iterator[Workers]:
    """This machine's threads; or a Ray cluster's workers, `local` starting one here."""
    if address is None:
        yield LocalWorkers()
        return
    if find_spec("ray") is None:
        raise FlowvaneError("--cluster needs Ray: pip install 'flowvane[cluster]'")
    from flowvane.workers._ray import connect

    with connect(address) as workers:
        yield workers
