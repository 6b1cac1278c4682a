"""One opened input: a file or a pipe, decompressed, whose start can be looked at before reading."""

import io
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import cast

from flowvane.readers.compression import MAGIC_BYTES, Decompressed, Read, codec_of
from flowvane.readers.inputs import STDIN

#: A format is recognised from this much of the content.
HEAD_BYTES = 1 << 16
CHUNK_BYTES = 1 << 23

# A live source gathers what arrives for this many seconds.
_PATIENCE = 0.2


class _Counter:
    """Reads a file, and counts its bytes.

    This is kept apart from `Source`, so that a decompressor need not refer back to its source.
    Such a cycle would keep the buffers of every finished file until Python next looked for cycles.
    """

    def __init__(self, read: Read) -> None:
        self._read = read
        self.consumed = 0

    def read(self, size: int) -> bytes | None:
        data = self._read(size)
        self.consumed += len(data or b"")
        return data


class Source:
    """The content of an input.

    A `live` one hands over what has arrived. Its file's `read1` gives None after a short silence.
    """

    def __init__(self, name: str, file: io.BufferedIOBase, live: bool = False) -> None:
        self.name = shown(name)
        self.file = file
        self.live = live
        self._counter = _Counter(file.read1 if live else file.read)
        self._drained = False
        self._decompressed: Decompressed | None = None
        self._ahead = b""
        self._is_new = True
        self.peek(0)

    @property
    def consumed(self) -> int:
        """Bytes taken from the file, before decompression."""
        return self._counter.consumed

    @property
    def compressed(self) -> bool:
        return self._decompressed is not None

    @property
    def damage(self) -> str | None:
        """Why the content ended early, if it did."""
        return self._decompressed.damage if self._decompressed else None

    @property
    def seekable(self) -> bool:
        return not self.compressed and self.file.seekable()

    @property
    def drained(self) -> bool:
        """Whether nothing follows what has been read or peeked at."""
        return self._drained

    def peek(self, size: int = HEAD_BYTES) -> bytes:
        """The next `size` bytes, which stay to be read."""
        if self._is_new:
            self._gather(MAGIC_BYTES)
            if len(self._ahead) < MAGIC_BYTES and not self._drained:
                return b""
            self._is_new = False
            if codec := codec_of(self._ahead):
                self._decompressed = Decompressed(codec, self._ahead, self._counter.read)
                self._ahead, self._drained = b"", False
        self._gather(size)
        return self._ahead[:size]

    def read(self, size: int) -> bytes:
        """The next `size` bytes. Fewer at the end, or if the source is live."""
        data = self.peek(size)
        self._ahead = self._ahead[len(data) :]
        return data

    def chunks(self, size: int = CHUNK_BYTES, limit: int = sys.maxsize) -> Iterator[bytes]:
        """The rest of the content, up to `limit` bytes. A silent live source gives empty chunks."""
        while limit and (self._ahead or not self._drained):
            chunk = self.read(min(size, limit))
            limit -= len(chunk)
            if chunk or self.live:
                yield chunk

    def skip(self, size: int) -> None:
        """Pass over `size` bytes, or all that are left."""
        if self.seekable and size > len(self._ahead):
            self.file.seek(size - len(self._ahead), os.SEEK_CUR)
            self._ahead = b""
        else:
            for _ in self.chunks(limit=size):
                pass

    def _gather(self, size: int) -> None:
        pieces, missing = [self._ahead] if self._ahead else [], size - len(self._ahead)
        deadline = time.monotonic() + _PATIENCE
        read = (self._decompressed or self._counter).read
        while missing > 0 and not self._drained:
            piece = read(missing)
            self._drained = piece == b""
            if piece:
                pieces.append(piece)
                missing -= len(piece)
            if self.live and time.monotonic() >= deadline:
                break
        self._ahead = b"".join(pieces)


def shown(path: str) -> str:
    """What an input is called in messages and in the `file` column."""
    return "standard input" if path == STDIN else os.fsencode(path).decode(errors="replace")


@contextmanager
def open_source(path: str) -> Iterator[Source]:
    """Open a file, or standard input for `-`."""
    if path == STDIN:
        yield _standard_input(cast(io.BufferedIOBase, sys.stdin.buffer))
    else:
        with Path(path).open("rb") as file:
            yield Source(path, file)


@lru_cache(maxsize=1)  # so that what one caller peeked at is still there for the next
def _standard_input(file: io.BufferedIOBase) -> Source:
    return Source(STDIN, file)
