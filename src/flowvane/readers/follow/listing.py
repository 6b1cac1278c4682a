"""The files to follow, including those that rotation has moved away while they were open."""

import os
import re
import time
from collections.abc import Container
from io import BufferedReader, FileIO
from pathlib import Path

import numpy as np

from flowvane.readers.follow.folders import Folders
from flowvane.readers.inputs import Input
from flowvane.readers.source import CHUNK_BYTES, Source

_MAX_HELD = 64
# A writer that has not been told of a rotation goes on with the old file for a while.
_LINGER_SECONDS = 120


class Listing:
    """Lists and opens files. It keeps the latest open, so that their last rows outlast a move."""

    def __init__(self, paths: list[str], without: Path | None = None) -> None:
        self._present = Folders(paths, without)
        #: By inode, the path and the open file of those lately read.
        self._held: dict[object, tuple[str, FileIO]] = {}
        self._moved: dict[object, Input] = {}

    def files(self) -> dict[Input, str | None]:
        """Each file, with the path of the named file that it seems a rotated copy of, if any."""
        listed = self._present.files()
        inodes = {file.inode for file in listed}
        self._moved = {
            inode: _as_it_is(path, opened)
            for inode, (path, opened) in self._held.items()
            if inode not in inodes
        }
        return listed | dict.fromkeys(self._moved.values())

    def named_files(self) -> list[str]:
        return self._present.named_files()

    def open(self, file: Input) -> Source:
        """Open the listed file, even if it has been renamed. This spoils any earlier source."""
        _, opened = self._held.pop(file.inode, None) or (None, _open_same(file))
        self._held[file.inode] = file.path, opened
        if len(self._held) > _MAX_HELD + len(self._moved):
            oldest = next(inode for inode in self._held if inode not in self._moved)
            self._held.pop(oldest)[1].close()
        opened.seek(0)
        source = Source(file.path, BufferedReader(FileIO(opened.fileno(), closefd=False)))
        _skip_hole(source)
        return source

    def release(self, read: Container[Input]) -> None:
        """Close the files that have moved away, have been read and are no longer written."""
        for inode, file in list(self._moved.items()):
            if file in read and age(file) > _LINGER_SECONDS:
                self._held.pop(inode)[1].close()
                del self._moved[inode]

    def close(self) -> None:
        while self._held:
            self._held.popitem()[1][1].close()


def age(file: Input) -> float:
    """Seconds since a file was last written."""
    return time.time() - file.modified_ns / 1e9


def family(path: str) -> str:
    """What the rotated copies of a log have in common: `conn` for `conn.10:00-11:00.log.gz`."""
    return re.split(r"\.|[-_]\d", Path(path).name)[0]


def _as_it_is(path: str, opened: FileIO) -> Input:
    return Input.of(path, os.fstat(opened.fileno()))


def _open_same(file: Input) -> FileIO:
    opened = FileIO(file.path)
    if _as_it_is(file.path, opened).inode != file.inode:
        opened.close()
        raise FileNotFoundError(file.path)  # it was rotated; the next listing will find it
    return opened


def _skip_hole(source: Source) -> None:
    """Skip the zeros that are left when a file is truncated and its writer keeps its offset."""
    while source.peek(1) == b"\0":
        filled = np.frombuffer(source.peek(CHUNK_BYTES), np.uint8) != 0
        source.read(int(filled.argmax()) if filled.any() else len(filled))
