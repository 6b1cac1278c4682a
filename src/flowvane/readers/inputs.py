"""Finding the files behind the names that a user gives."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from flowvane.errors import FlowvaneError

STDIN = "-"

Inputs = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Input(NamedTuple):
    path: str
    size: int = 0
    modified_ns: int = 0
    inode: tuple[int, int] | None = None
    is_stream: bool = False  # standard input or a pipe: it can be read only once

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> Self:
        return cls(path, status.st_size, status.st_mtime_ns, _inode(status))


def paths_of(inputs: Inputs) -> list[str]:
    several = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return [os.fspath(path) for path in several]


def walk(
    inputs: Inputs, without: Path | None = None, folders: dict[str, int] | None = None
) -> list[Input]:
    """Every file once: in the order given, and sorted by name inside a folder.

    Hidden files in a folder are left out, as is the folder `without`. A file or folder that
    cannot be looked into is listed all the same, so that opening it reports the cause.
    `folders` is filled with the time at which each folder that was looked into last changed.
    """
    seen: set[object] = {_inode(without.stat())} if without else set()
    found: list[Input] = []
    for path in dict.fromkeys(paths_of(inputs)):
        if path == STDIN:
            found.append(Input(STDIN, is_stream=True))
        elif not os.path.lexists(path):
            raise FlowvaneError(f"{path}: no such file or folder")
        else:
            found.extend(_visit(path, seen, {} if folders is None else folders, named=True))
    return found


def _inode(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _visit(
    path: str, seen: set[object], folders: dict[str, int], named: bool = False
) -> Iterator[Input]:
    try:
        status = os.stat(path)  # noqa: PTH116  (a Path for each of thousands of files is slow)
        inode = _inode(status)
        if inode in seen:
            return
        seen.add(inode)
        if stat.S_ISDIR(status.st_mode):
            folder, folders[path] = Path(path), status.st_mtime_ns
            for name in sorted(os.listdir(folder)):  # noqa: PTH208
                if not name.startswith("."):
                    yield from _visit(f"{folder}{os.sep}{name}", seen, folders)
        elif stat.S_ISREG(status.st_mode):
            yield Input.of(path, status)
        elif named:
            yield Input(path, is_stream=True)
    except OSError:
        yield Input(path)
