"""The follower, which decides which files have something new and in what order to read them."""

from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from flowvane.errors import FlowvaneError
from flowvane.readers.batches import Batch
from flowvane.readers.follow.identity import identify, latest_time
from flowvane.readers.follow.listing import Listing, age
from flowvane.readers.follow.positions import Positions
from flowvane.readers.follow.resumer import Resumer
from flowvane.readers.formats import Format, OtherLog
from flowvane.readers.inputs import Input, Inputs, paths_of, walk
from flowvane.readers.logs import Log
from flowvane.readers.memory import Memory
from flowvane.readers.options import ReadOptions
from flowvane.readers.reader import reporting
from flowvane.readers.tally import Tally


class Quiet(IntEnum):
    """For how many seconds nobody has written a file. It is read again on reaching each stage."""

    GROWING = 0
    SETTLED = 3  # a capture is metered, and what cannot be read is reported
    FINISHED = 300  # a last line without its end counts, if it is a whole record


#: A poll is put off while files come and go, but no more than this many times in a row.
_MOST_PUT_OFF = 25


class _Peek(NamedTuple):
    #: When a file's flows are from, or else when it was written.
    seconds: float
    key: str | None


class Follower:
    """Each `poll` yields what is new, and `positions` is always exactly what has been yielded.

    With `final`, every file is taken to be finished. Nothing in the folder `state` is opened:
    closing a file would release the locks that SQLite holds on it in this process.
    """

    def __init__(
        self,
        inputs: Inputs,
        positions: dict[str, Any] | None,
        options: ReadOptions,
        final: bool = False,
        state: Path | None = None,
    ) -> None:
        paths = paths_of(inputs)
        self._paths, self._options, self._final = paths, options, final
        self._listing = Listing(paths, state)
        if state and any(Path(path).resolve() == state.resolve() for path in paths):
            raise FlowvaneError(f"{state} holds the input; give --state a folder of its own")
        if options.until is not None:
            raise FlowvaneError(
                "--until cannot be used with --state: later runs would miss what it leaves out"
            )
        if (final or not positions) and any(file.is_stream for file in walk(paths)):
            raise FlowvaneError("a pipe has no position to go on from; name a file or a folder")
        self._positions = Positions.load(positions)
        self._memory = Memory()
        self._put_off = 0
        #: Each file that was read to its end, with the size and the stage that it had then.
        self._read: dict[Input, Quiet] = {}
        #: By inode, the key of each file and the bytes of it that have been yielded.
        self._keys: dict[object, str] = {}
        self._reached: dict[object, int] = {}

    @property
    def positions(self) -> dict[str, Any]:
        """Plain JSON values, to be saved together with what was made of the batches."""
        return self._positions.save()

    @property
    def lag(self) -> int:
        """Bytes on disk that are waiting to be read."""
        waiting = (file for file in self._listing.files() if file not in self._read)
        reached = ((file.size, self._reached.get(file.inode, 0)) for file in waiting)
        return sum(size - done if size >= done else size for size, done in reached)

    @property
    def gone(self) -> list[str]:
        """The followed paths that do not exist now. Rotation may take a file away for a moment."""
        return [path for path in self._paths if not Path(path).exists()]

    def poll(self, tally: Tally) -> Iterator[Batch]:
        """Batches of about the set size. One without flows may still move the positions."""
        listed = self._listing.files()
        before, last = self._read, Quiet.FINISHED
        stages = {file: last if before.get(file) is last else self._stage(file) for file in listed}
        due = [file for file, stage in stages.items() if before.get(file, -1) < stage]
        peeks = {file: self._peek(file) for file in due}
        if due and self._is_rotating(listed):
            return
        is_first = self._note_earlier_copies(listed)
        resumer = Resumer(self._listing, self._positions, self._options, tally, self._memory)
        waiting = sorted(due, key=lambda file: peeks[file].seconds)
        for place, file in enumerate(waiting):
            if not self._final and peeks[file].key and peeks[file].key != self._peek(file).key:
                # It was rotated after the listing. To keep rows in order, it and the later files
                # wait for the next poll, which finds it under its new name.
                for unread in waiting[place:]:
                    del stages[unread]
                break
            earlier = self._positions.earlier.get(listed[file] or "", [])
            # A growing file may be only half written, so its faults are not reported yet.
            faults = (
                tally if stages[file] > Quiet.GROWING and (file.size or self._final) else Tally()
            )
            with reporting(file.path, faults), suppress(FileNotFoundError):
                for batch in self._read_new(file, stages[file], earlier, resumer):
                    self._reached[file.inode] = resumer.reached
                    yield batch
            self._reached[file.inode] = file.size
        if resumer.has_moved or is_first:
            yield resumer.hand_over()
        self._read = stages
        if due:
            self._forget_all_but({file.inode for file in listed})
        self._listing.release(self._read)

    def close(self) -> None:
        self._listing.close()

    def __del__(self) -> None:
        self.close()

    def _stage(self, file: Input) -> Quiet:
        quiet = Quiet.FINISHED if self._final else age(file)
        if quiet >= Quiet.FINISHED:
            return Quiet.FINISHED
        return Quiet.SETTLED if quiet >= Quiet.SETTLED else Quiet.GROWING

    def _read_new(
        self, file: Input, stage: Quiet, earlier: list[str], resumer: Resumer
    ) -> Iterator[Batch]:
        source = self._listing.open(file)
        kind, key = identify(source, self._positions, self._options.columns)
        if isinstance(kind, OtherLog) and file.inode not in self._reached:
            resumer.tally.opened(source.name, kind.kind)
        if key is None or key in earlier:
            return
        self._keys[file.inode] = key
        if isinstance(kind, Log):
            finished = stage is Quiet.FINISHED or (source.compressed and stage is Quiet.SETTLED)
            yield from resumer.read_log(file, source, kind, key, finished)
        elif isinstance(kind, Format) and stage > Quiet.GROWING:
            yield from resumer.read_binary(file, source, kind, key)

    def _peek(self, file: Input) -> _Peek:
        with suppress(FlowvaneError, OSError):
            source = self._listing.open(file)
            kind, key = identify(source, self._positions, self._options.columns)
            seconds = latest_time(source, kind) if isinstance(kind, Log) else None
            return _Peek(seconds or file.modified_ns / 1e9, key)
        return _Peek(file.modified_ns / 1e9, None)

    def _is_rotating(self, listed: dict[Input, str | None]) -> bool:
        """Whether files came or went since `listed`, so that one might be read out of turn."""
        if self._final or self._put_off >= _MOST_PUT_OFF:
            self._put_off = 0
            return False
        before, after = (
            {(f.path, f.inode) for f in each} for each in (listed, self._listing.files())
        )
        self._put_off = self._put_off + 1 if before != after else 0
        return before != after

    def _note_earlier_copies(self, listed: dict[Input, str | None]) -> bool:
        """Note the rotated copies that lie beside a named file when following it begins.

        They are never read. Gives whether any named file was new.
        """
        new = [path for path in self._listing.named_files() if path not in self._positions.earlier]
        self._positions.earlier |= {path: [] for path in new}
        for file, path in listed.items():
            if path and path in new:
                with suppress(FlowvaneError, OSError):
                    source = self._listing.open(file)
                    key = identify(source, self._positions, self._options.columns).key
                    if key and key not in self._positions.files:
                        self._positions.earlier[path].append(key)
        return bool(new)

    def _forget_all_but(self, inodes: set[Any]) -> None:
        self._keys = {inode: key for inode, key in self._keys.items() if inode in inodes}
        self._reached = {inode: n for inode, n in self._reached.items() if inode in inodes}
        self._positions.forget_absent(set(self._keys.values()))
