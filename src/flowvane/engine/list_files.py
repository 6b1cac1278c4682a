"""The files behind an allow list or a list of indicators, and whether they have changed."""

import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

Pathish = str | os.PathLike[str]
#: No file, one, or several.
Paths = Pathish | Iterable[Pathish] | None


@dataclass(frozen=True)
class ListFiles:
    """Paths, and how each stood at one moment. Two are equal if no file changed in between."""

    paths: tuple[Path, ...] = ()
    #: The inode, size and times of each file; None for a pipe, or for a file that is missing.
    stamps: tuple[tuple[int, ...] | None, ...] = ()

    @classmethod
    def at(cls, given: Paths) -> Self:
        """Look at the files now. Call it before reading them, so that no edit is missed."""
        several = [given] if isinstance(given, str | os.PathLike) else given or ()
        paths = tuple(dict.fromkeys(Path(each) for each in several if each))
        return cls(paths, tuple(map(_stamp, paths)))

    def again(self) -> Self:
        """Look at the same files now. A list that came through a pipe cannot be read twice."""
        return self.at(self.paths) if self.rereadable else self

    @property
    def rereadable(self) -> bool:
        return None not in self.stamps


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
