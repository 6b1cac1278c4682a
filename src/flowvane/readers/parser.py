"""Stretches of text into flows and events."""

from collections.abc import Iterator

import numpy as np

from flowvane.errors import FlowvaneError
from flowvane.readers.dialects import recognition
from flowvane.readers.interpreter import Interpreter
from flowvane.readers.logs import Log, Stretch, sheet_of, split
from flowvane.readers.measures import note_unmatched
from flowvane.readers.memory import Memory
from flowvane.readers.options import ReadOptions
from flowvane.readers.records import Records
from flowvane.readers.rows import Places
from flowvane.readers.source import CHUNK_BYTES
from flowvane.readers.tally import Tally
from flowvane.readers.text.json_records import JsonRecords


class Parser:
    """Gathers small stretches that are written alike, so that many files cost one round of work."""

    def __init__(
        self,
        options: ReadOptions,
        tally: Tally,
        live: bool = False,
        memory: Memory | None = None,
        unit: str = "line",
    ) -> None:
        self._options, self._tally, self._live = options, tally, live
        self._unit = unit
        self._run: list[Stretch] = []
        self._size = 0
        self._interpreter = Interpreter(options, tally, live, memory)

    def add(self, stretch: Stretch) -> Iterator[Records]:
        if self._run and not self._continues(stretch):
            yield from self._parse()
        self._run.append(stretch)
        self._size += len(stretch.data)
        if self._live or self._size >= CHUNK_BYTES * 3 // 4:
            yield from self._parse()

    def flush(self) -> Iterator[Records]:
        if self._run:
            yield from self._parse()
        yield self._interpreter.flush()

    def _continues(self, stretch: Stretch) -> bool:
        last = self._run[-1]
        log = stretch.log
        if log != last.log or _wanted(log, self._options) != _wanted(last.log, self._options):
            return False
        # People's tables may differ in how they write dates, and a last line may lack its end.
        alike = stretch.file == last.file or bool(log.dialect and log.dialect.uniform)
        return alike and (last.data.endswith(b"\n") or not last.data)

    def _parse(self) -> Iterator[Records]:
        run, self._run, self._size = self._run, [], 0
        log, data = run[0].log, b"".join(stretch.data for stretch in run)
        if not log.dialect or not data:
            self._tally.other_records += len(split(log, data)) if data else 0
            yield self._interpreter.wait()
            return
        note_unmatched(run[0].file, log.layout.names, log.dialect, self._options, self._tally)
        cells, places = split(log, data, self._options.label), _places(run, self._unit)
        try:
            records = self._interpreter.read(log.dialect, cells, places, sheet_of(log, data))
        except FlowvaneError as error:
            self._tally.skip(str(error), places.describe(0), len(cells))
        else:
            yield records


def _wanted(log: Log, options: ReadOptions) -> dict[str, str] | None:
    if log.dialect and isinstance(log.records, JsonRecords):
        return recognition.by_key(log.dialect.columns, log.layout.names, options.label)
    return None


def _places(run: list[Stretch], unit: str) -> Places:
    sizes = [stretch.end.line - stretch.line for stretch in run]
    return Places(
        [stretch.file for stretch in run],
        np.cumsum([0, *sizes[:-1]]),
        np.array([stretch.line for stretch in run]),
        unit,
    )
