"""What lies under the followed paths, found without looking at every old file on every poll."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from flowvane.errors import FlowvaneError
from flowvane.readers.inputs import Input, walk

#: While no folder changes, only this many of the latest written files are looked at.
ACTIVE_FILES = 64
#: Every file is looked at this often all the same.
SWEEP_SECONDS = 3.0
# Some file systems record times to no better than two seconds. A folder that changed as lately as
# that may change again and keep the same time.
_COARSEST_CLOCK_NS = 2 * 10**9


class Folders:
    def __init__(self, paths: list[str], without: Path | None = None) -> None:
        self._paths, self._without = paths, without
        self._active: dict[Input, str | None] = {}
        self._old: dict[Input, str | None] = {}
        #: When each folder last changed, as the last sweep found it.
        self._changed: dict[str, int] = {}
        self._next_sweep = 0.0

    def files(self) -> dict[Input, str | None]:
        """Each file, with the path of the named file that it seems a rotated copy of, if any."""
        if time.monotonic() < self._next_sweep:
            with suppress(OSError):
                active = {_refreshed(file): copied for file, copied in self._active.items()}
                if all(_changed(folder) == when for folder, when in self._changed.items()):
                    return self._old | active
        return self._sweep()

    def named_files(self) -> list[str]:
        return [str(Path(path).absolute()) for path in self._paths if not Path(path).is_dir()]

    def _sweep(self) -> dict[Input, str | None]:
        settled, changed = time.time_ns() - _COARSEST_CLOCK_NS, dict[str, int]()
        found = _walk_present(self._paths, self._without, changed)
        listed: dict[Input, str | None] = dict.fromkeys(found)
        inodes = {file.inode for file in listed}
        for path in self.named_files():
            for copy in _walk_present(_rotated_copies(Path(path), changed)):
                if copy.inode not in inodes:
                    inodes.add(copy.inode)
                    listed[copy] = path
        latest = sorted(listed, key=lambda file: file.modified_ns)[-ACTIVE_FILES:]
        self._old, self._changed = dict(listed), changed
        self._active = {file: self._old.pop(file) for file in latest}
        is_steady = self._old and all(when < settled for when in changed.values())
        self._next_sweep = time.monotonic() + SWEEP_SECONDS if is_steady else 0.0
        return listed


def _changed(folder: str) -> int:
    return Path(folder).stat().st_mtime_ns


def _refreshed(file: Input) -> Input:
    return Input.of(file.path, Path(file.path).stat())


def _walk_present(
    paths: list[str], without: Path | None = None, changed: dict[str, int] | None = None
) -> list[Input]:
    with suppress(FlowvaneError):  # a path was removed after it was found to exist
        return walk([path for path in paths if os.path.lexists(path)], without, changed)
    return []


def _rotated_copies(path: Path, changed: dict[str, int]) -> list[str]:
    stem, suffix = re.escape(path.stem), re.escape(path.suffix)
    rotated = re.compile(rf"{stem}({suffix})?([._-]\d.*|\.(gz|zst|xz|bz2|old|bak|prev|rotated).*)")
    try:
        changed[str(path.parent)] = _changed(str(path.parent))
        return sorted(str(each) for each in path.parent.iterdir() if rotated.fullmatch(each.name))
    except OSError:
        return []
