"""NetFlow and IPFIX over UDP. Under overload, datagrams are dropped and counted."""

import logging
import select
import socket
import struct
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from flowvane.errors import FlowvaneError
from flowvane.readers.batches import Batch, Batcher
from flowvane.readers.live.inbox import Inbox
from flowvane.readers.live.live_source import POLL_SECONDS
from flowvane.readers.memory import Memory
from flowvane.readers.netflow import Exports
from flowvane.readers.options import ReadOptions
from flowvane.readers.records import Records
from flowvane.readers.tally import Tally

_LARGEST_DATAGRAM = 65_535
#: What a queued datagram costs in memory, beyond its bytes.
_OVERHEAD = 300
_TAKE_BYTES = 1 << 18
#: Linux grants as much of this as net.core.rmem_max allows; other systems refuse what is too much.
_SOCKET_BUFFERS = (1 << 22, 1 << 26)
_SO_MEMINFO = 55
_MEMINFO = struct.Struct("32xI")  # the ninth number counts drops
_WAKE_SECONDS = 0.1

log = logging.getLogger("flowvane")


class Listener:
    """A `LiveSource`. With port 0, the system picks one, and `address` tells it."""

    def __init__(self, host: str, port: int, options: ReadOptions) -> None:
        self._socket = _bind(host, port)
        self.address: tuple[str, int] = self._socket.getsockname()[:2]
        self.name = f"udp://{f'[{host}]' if ':' in host else host}:{self.address[1]}"
        self.positions: dict[str, Any] = {}
        self.finished = False
        self._options, self._memory = options, Memory()
        self._exports = Exports(self.name, live=True)
        self._inbox: Inbox[tuple[bytes, tuple[str, int]]] = Inbox()
        self._refused = self._kernel_drops = 0
        self._told_of_waiting = False
        self._stop_at = float("inf")
        self._thread = threading.Thread(target=self._receive, name="intake", daemon=True)
        self._thread.start()

    @property
    def lag(self) -> int:
        return self._inbox.size

    @property
    def dropped(self) -> int:
        return self._refused + self._kernel_drops

    def poll(self, tally: Tally) -> Iterator[Batch]:
        tally.opened(self.name, is_stream=True)
        deadline = time.monotonic() + POLL_SECONDS
        while time.monotonic() < deadline and self._collect():
            pass
        self._count_kernel_drops()
        if self._exports.collector.waiting and not self._told_of_waiting:
            self._told_of_waiting = True
            log.info("%s: some records wait for their exporter to send its templates.", self.name)
        yield from self._batches([self._exports.take(tally)], tally)

    def close(self, tally: Tally) -> Iterator[Batch]:
        self._stop_at = time.monotonic() + POLL_SECONDS
        self._thread.join()
        self._count_kernel_drops()
        self._socket.close()
        return self._drain(tally)

    def _drain(self, tally: Tally) -> Iterator[Batch]:
        while self._inbox.size:
            yield from self.poll(tally)
        yield from self._batches(self._exports.finish(tally), tally)
        self.finished = True

    def _collect(self) -> bool:
        """Hand the collector some datagrams. False once there will be no more."""
        datagrams = self._inbox.take(_TAKE_BYTES)
        for datagram, sender in datagrams or []:
            self._exports.collector.add(datagram, *sender[:2])
        return datagrams is not None

    def _batches(self, frames: Iterable[pl.DataFrame], tally: Tally) -> Iterator[Batch]:
        batcher = Batcher(self._options, tally, self._memory)
        for flows in filter(len, frames):
            batcher.add(Records(flows.with_columns(file=pl.lit(self.name))))
        while len(batcher):
            yield batcher.take(self._options.batch_size)

    def _receive(self) -> None:
        # After `close`, there is a moment more to empty the socket's buffer.
        while time.monotonic() < self._stop_at:
            try:
                datagram = self._socket.recvfrom(_LARGEST_DATAGRAM)
            except OSError:  # nothing has come
                select.select([self._socket], [], [], _WAKE_SECONDS)
                continue
            if not self._inbox.put(datagram, len(datagram[0]) + _OVERHEAD, wait=False):
                self._refused += 1
        self._inbox.close()

    def _count_kernel_drops(self) -> None:
        if sys.platform == "linux":
            with suppress(OSError, struct.error):  # an old kernel, or a closed socket
                counts = self._socket.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, _MEMINFO.size)
                (self._kernel_drops,) = _MEMINFO.unpack(counts)


def _bind(host: str, port: int) -> socket.socket:
    listening = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    try:
        listening.bind((host, port))
    except OSError as error:
        listening.close()
        raise FlowvaneError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    for size in _SOCKET_BUFFERS:
        with suppress(OSError):
            listening.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, size)
    listening.setblocking(False)
    return listening
