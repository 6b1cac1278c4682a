"""Running a review's steps on Ray, which schedules them, moves their data and retries them.

Every piece is the output of a task, never `ray.put`, so Ray can compute it again from its lineage
when the node that held it dies.
"""

import ipaddress
import logging
import os
import socket
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import polars as pl

from flowvane.errors import FlowvaneError
from flowvane.workers._steps import MEMORY, PROGRESS, Pieces, Yields

_CONNECT_SECONDS = 5


@contextmanager
def connect(address: str) -> Iterator["RayWorkers"]:
    """Workers at `HOST:PORT`, on this machine's cluster (`auto`), or on a new one (`local`)."""
    host = address if address in ("local", "auto") else _require_listener(address)
    # Ray would swap a loopback address for this machine's outer one, where nothing may listen.
    here = host == "local" or (host != "auto" and ipaddress.ip_address(host).is_loopback)
    with kept_to_this_machine() if here else nullcontext():
        import ray

        ours = not ray.is_initialized()
        if ours:
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise FlowvaneError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield RayWorkers()
    finally:
        if ours:
            ray.shutdown()


@contextmanager
def kept_to_this_machine() -> Iterator[None]:
    """Ray nodes started inside listen on loopback alone, and contact nobody."""
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    # The second variable is read on import, which the caller may have done already. And even with
    # the dashboard and usage reports off, Ray starts the dashboard's process, which asks the
    # clouds' metadata services where it is running. No option prevents that.
    with (
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


class RayWorkers:
    def run(
        self,
        step: Callable[..., Yields],
        tasks: Iterable[tuple[Any, ...]],
        progress: Callable[[Any], None] | None = None,
    ) -> Pieces:
        import ray

        remote = ray.remote(num_cpus=1, max_retries=-1)(_perform)
        running = [_submit(remote, step, task) for task in tasks]
        pieces: Pieces = defaultdict(list)
        try:
            while running:
                ready: Any = ray.wait(running, fetch_local=False)[0][0]
                if (label := next(ready, None)) is None:
                    running.remove(ready)
                    continue
                topics, reports = ray.get(label)
                for topic in topics:
                    pieces[topic].append(_Remote(next(ready)))
                if progress:
                    for report in reports:
                        progress(report)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            raise FlowvaneError(f"the Ray cluster failed: {error}") from None
        return pieces


@dataclass(frozen=True)
class _Remote:
    """A piece in the cluster's object store."""

    reference: Any

    def __call__(self) -> Any:
        import ray

        return _decode(ray.get(self.reference))


@dataclass(frozen=True)
class _Argument:
    """Stands for a piece inside a task that is on its way to a worker."""

    number: int


def _submit(remote: Any, step: Callable[..., Yields], task: tuple[Any, ...]) -> Any:
    """Ray waits for, fetches and rebuilds only the references that are direct arguments."""
    references = []

    def lift(piece: _Remote) -> _Argument:
        references.append(piece.reference)
        return _Argument(len(references) - 1)

    return remote.remote(step, Path.cwd(), _replace(task, _Remote, lift), *references)


def _perform(
    step: Callable[..., Yields], folder: Path, task: tuple[Any, ...], *values: Any
) -> Iterator[Any]:
    """A bundle's topics, which the driver fetches, then its values, which stay where they are."""
    if folder.is_dir():
        os.chdir(folder)  # inputs are named as the user gave them
    arguments = _replace(task, _Argument, lambda each: partial(_decode, values[each.number]))
    for bundle in _bundles(step(*arguments)):
        reports = bundle.pop(PROGRESS, [])
        encoded = [(topic, each) for topic, values in bundle.items() for each in _encode(values)]
        yield [topic for topic, _ in encoded], reports
        yield from (each for _, each in encoded)


def _bundles(yielded: Yields) -> Iterator[dict[Hashable, list[Any]]]:
    """Ray's cost is mostly by the object, so a topic's frames travel together."""
    bundle, size = defaultdict(list), 0.0
    for topic, value in yielded:
        bundle[topic].append(value)
        size += value.estimated_size() if isinstance(value, pl.DataFrame) else 0
        if size > MEMORY:
            yield bundle
            bundle, size = defaultdict(list), 0
    yield bundle


def _encode(values: list[Any]) -> list[bytes | list[Any]]:
    if isinstance(values[0], pl.DataFrame):
        return [pl.concat(values, rechunk=True).write_ipc(None).getvalue()]
    return [[value] for value in values]


def _decode(value: bytes | list[Any]) -> Any:
    return pl.read_ipc(value) if isinstance(value, bytes) else value[0]


def _replace(value: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """Change everything of one kind inside nested lists and tuples."""
    if isinstance(value, kind):
        return change(value)
    if not isinstance(value, list | tuple):
        return value
    items = (_replace(item, kind, change) for item in value)
    return getattr(type(value), "_make", type(value))(items)


def _require_listener(address: str) -> str:
    """The IP address that answers there. Ray itself would keep trying for minutes."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal()) or "://" in host:
        raise FlowvaneError(f"--cluster {address}: write the head node's HOST:PORT, auto or local")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS) as head:
            # The head speaks gRPC, so its answer to HTTP/2's greeting is a SETTINGS frame.
            head.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            if head.recv(4, socket.MSG_WAITALL)[3:] != b"\x04":
                raise OSError("something else is listening there")
            return head.getpeername()[0]
    except (OSError, OverflowError) as error:
        raise FlowvaneError(f"cannot reach a Ray cluster at {address}: {error}") from None
