"""Logs or a capture on a pipe. Nothing is dropped: a writer that is too fast has to wait."""

import io
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, cast

from flowvane.readers.batches import Batch
from flowvane.readers.compression import MAGIC_BYTES
from flowvane.readers.live.inbox import Inbox
from flowvane.readers.live.live_source import POLL_SECONDS
from flowvane.readers.options import ReadOptions
from flowvane.readers.reader import read_live
from flowvane.readers.source import Source
from flowvane.readers.tally import Tally

_READ_BYTES = 1 << 20


class Pipe:
    """A `LiveSource` over a pipe that nothing has been read from."""

    def __init__(self, name: str, file: IO[bytes], options: ReadOptions) -> None:
        self.name = name
        self.positions: dict[str, Any] = {}
        self.dropped = 0
        self.finished = False
        self._intake = _Intake(cast(io.RawIOBase, cast(io.BufferedReader, file).raw))
        self._tally = Tally()
        self._batches = self._read(options)

    @property
    def lag(self) -> int:
        return self._intake.inbox.size

    def poll(self, tally: Tally) -> Iterator[Batch]:
        deadline = time.monotonic() + POLL_SECONDS
        while not self.finished and time.monotonic() < deadline:
            batch = next(self._batches, None)
            tally += self._tally
            vars(self._tally).update(vars(Tally()))  # the reader keeps hold of this one object
            if batch and (len(batch.flows) or len(batch.events)):
                yield batch

    def close(self, tally: Tally) -> Iterator[Batch]:
        self._stop()
        return self._drain(tally)

    def _stop(self) -> None:
        self._intake.inbox.close()

    def _end(self) -> None:
        self._intake.inbox.close()
        self.finished = True

    def _drain(self, tally: Tally) -> Iterator[Batch]:
        while not self.finished:
            yield from self.poll(tally)

    def _read(self, options: ReadOptions) -> Iterator[Batch | None]:
        while not self._intake.has_begun():  # a Source would wait for its first bytes
            yield None
        yield from read_live(Source(self.name, self._intake, live=True), options, self._tally)
        self._end()


class _Intake(io.BufferedIOBase):
    """Reads ahead on its own thread, so that the writer need not wait while flows are scored."""

    def __init__(self, file: io.RawIOBase) -> None:
        self.inbox: Inbox[bytes] = Inbox()
        self._ahead = b""
        threading.Thread(target=self._pump, args=[file], name="intake", daemon=True).start()

    def has_begun(self) -> bool:
        pieces = self.inbox.take(MAGIC_BYTES)
        self._ahead += b"".join(pieces or [])
        return pieces is None or len(self._ahead) >= MAGIC_BYTES

    def read1(self, size: int = _READ_BYTES, /) -> bytes | None:  # type: ignore[override]
        """None if nothing has come yet."""
        if not self._ahead:
            pieces = self.inbox.take(size)
            if not pieces:
                return b"" if pieces is None else None
            self._ahead = b"".join(pieces)
        data, self._ahead = self._ahead[:size], self._ahead[size:]
        return data

    def _pump(self, file: io.RawIOBase) -> None:
        with suppress(OSError):  # a terminal that hangs up, say, which is an end like any other
            while (data := file.read(_READ_BYTES)) and self.inbox.put(data, len(data), wait=True):
                pass
        self.inbox.close()
