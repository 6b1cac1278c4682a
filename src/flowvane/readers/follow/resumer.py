"""Reading files on from their marks. The marks move only when the flows are handed over."""

from collections import ChainMap
from collections.abc import Iterator

import polars as pl

from flowvane.readers.batches import Batch, Batcher
from flowvane.readers.follow.identity import lasting_head
from flowvane.readers.follow.listing import Listing
from flowvane.readers.follow.positions import TWIN, Mark, Positions, digest
from flowvane.readers.formats import Format
from flowvane.readers.inputs import Input
from flowvane.readers.logs import Cursor, Log, Stretch, start_of, stretches
from flowvane.readers.memory import Memory
from flowvane.readers.options import ReadOptions
from flowvane.readers.parser import Parser
from flowvane.readers.reader import read_format, report_damage
from flowvane.readers.records import Records
from flowvane.readers.source import CHUNK_BYTES, Source
from flowvane.readers.tally import Tally

_TAIL_BYTES = 64
_BYTES_PER_FLOW = 128


class Resumer:
    def __init__(
        self,
        listing: Listing,
        positions: Positions,
        options: ReadOptions,
        tally: Tally,
        memory: Memory,
    ) -> None:
        self.tally = tally
        #: Bytes on disk read of the current file.
        self.reached = 0
        self._listing, self._positions, self._options = listing, positions, options
        self._parser = Parser(options, tally, memory=memory)
        self._batcher = Batcher(options, tally, memory)
        self._moved: dict[str, Mark] = {}
        self._marks = ChainMap(self._moved, positions.files)

    @property
    def has_moved(self) -> bool:
        return bool(self._moved)

    def hand_over(self) -> Batch:
        for records in self._parser.flush():
            self._batcher.add(records)
        self._positions.files.update(self._moved)
        self._moved.clear()
        return self._batcher.take()

    def read_log(
        self, file: Input, source: Source, log: Log, key: str, finished: bool
    ) -> Iterator[Batch]:
        if not (resumed := self._resume(file, source, log, key)):
            return
        source, key, cursor = resumed
        batch_bytes = self._options.batch_size * _BYTES_PER_FLOW
        last_line = Log.is_whole if finished else lambda log, line: False
        step = min(batch_bytes, CHUNK_BYTES)
        for stretch in stretches(source, log, cursor, takes_last_line=last_line, step=step):
            if stretch.data:
                self._count(source, key)
                self._moved[key] = _mark(stretch, cursor)
                self._batcher.consumed += len(stretch.data)
                cursor = stretch.end
                for records in self._parser.add(stretch):
                    self._batcher.add(records)
            if self._batcher.consumed >= batch_bytes:
                self.reached = source.consumed if source.compressed else cursor.offset
                yield self.hand_over()
        if finished:
            report_damage(source, self.tally, cursor)
        if finished and source.compressed and not source.damage and key in self._marks:
            self._moved[key] = {**self._marks[key], "size": file.size}

    def read_binary(
        self, file: Input, source: Source, format_: Format, key: str
    ) -> Iterator[Batch]:
        """Such a file is read from its start each time, and gives the same rows in the same order.

        Those that begin in the part read before are left out, as are those already taken since.
        """
        self._count(source, key)
        unread: Mark = {"after": 0, "taken": 0, "head_bytes": len(lasting_head(source))}
        mark = self._marks.get(key, unread)
        if mark.get("size") == file.size:
            return
        flows = _Sieve(mark["after"], mark["taken"])
        events = _Sieve(mark.get("events_after", mark["after"]), mark.get("events_taken", 0))
        for records in read_format(source, format_, self._options, self.tally):
            if not len(records.flows) and not len(records.events):
                continue
            self._batcher.add(Records(flows.new(records.flows), events.new(records.events)))
            self._moved[key] = {**mark, **_binary_mark(flows, events), "size": 0}
            if len(self._batcher) >= self._options.batch_size:
                self.reached = source.consumed
                yield self.hand_over()
        report_damage(source, self.tally)
        ends = _binary_mark(_Sieve(flows.last), _Sieve(events.last))
        self._moved[key] = {**mark, **ends, "size": file.size}

    def _count(self, source: Source, key: str) -> None:
        if key not in self._marks:
            self.tally.opened(source.name)

    def _resume(
        self, file: Input, source: Source, log: Log, key: str
    ) -> tuple[Source, str, Cursor] | None:
        """The source at its mark, or nothing if it has nothing new.

        Two files may begin with the same record. The bytes before the mark tell them apart.
        """
        is_short_copy = False
        while mark := self._marks.get(key):
            if source.compressed and mark.get("size") == file.size:
                return None
            source.skip(mark["offset"] - mark["tail_bytes"])
            tail = source.read(mark["tail_bytes"])
            if digest(tail) == mark["tail"]:
                return source, key, Cursor(mark["offset"], mark["line"], mark.get("header", ""))
            is_short_copy |= len(tail) < mark["tail_bytes"]
            source, key = self._listing.open(file), key + TWIN
        if is_short_copy:
            return None
        source.skip(log.layout.offset)
        return source, key, start_of(log)


class _Sieve:
    """Lets through the rows past the position `after`, but for the first `taken` of them."""

    def __init__(self, after: int, taken: int = 0) -> None:
        self.after, self.taken, self.last = after, taken, after
        self._seen = 0

    def new(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not len(rows):
            return rows
        rows = rows.filter(pl.col("position") > self.after)
        new = rows[self.taken - self._seen :]
        self._seen += len(rows)
        self.taken = max(self.taken, self._seen)
        self.last = int(rows["position"].to_numpy().max(initial=self.last))
        return new


def _binary_mark(flows: _Sieve, events: _Sieve) -> Mark:
    return {
        "after": flows.after,
        "taken": flows.taken,
        "events_after": events.after,
        "events_taken": events.taken,
    }


def _mark(stretch: Stretch, before: Cursor) -> Mark:
    offset, line, header = stretch.end
    is_intact = offset - before.offset == len(stretch.data)  # not so after an overlong line
    tail = stretch.data[-_TAIL_BYTES if is_intact else -1 :]
    mark: Mark = {"offset": offset, "line": line, "tail_bytes": len(tail), "tail": digest(tail)}
    return {**mark, "header": header} if header else mark
