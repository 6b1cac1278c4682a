"""Running a dialect over blocks of cells, whatever kind of file they came from."""

import polars as pl

from flowvane.readers import measures
from flowvane.readers.dialects.dialect import Dialect
from flowvane.readers.frame_cells import FrameCells
from flowvane.readers.memory import Memory
from flowvane.readers.options import ReadOptions
from flowvane.readers.pairs import Pairer, has_both_directions
from flowvane.readers.records import Records
from flowvane.readers.rows import Places, Rows, Sheet
from flowvane.readers.tally import Tally
from flowvane.readers.text.cells import Cells
from flowvane.readers.text.times import TimeParser


class Interpreter:
    """Turns cells into records. One-way flows are held until they are paired, or `flush`."""

    def __init__(
        self, options: ReadOptions, tally: Tally, live: bool = False, memory: Memory | None = None
    ) -> None:
        self._options, self._tally = options, tally
        self._pairer = Pairer(live)
        self._memory = memory or Memory()
        self._file, self._clock = "", TimeParser(options.timezone)
        self._is_one_way = False

    def read(
        self,
        dialect: Dialect,
        cells: Cells | FrameCells,
        places: Places,
        sheet: Sheet | None = None,
    ) -> Records:
        """A dialect that has events needs the `sheet` that the cells came from."""
        if places.files[0] != self._file:  # each file may write its times in its own way
            self._file, self._clock = places.files[0], TimeParser(self._options.timezone)
            self._is_one_way = False
        rows = Rows(cells, places, self._clock, self._tally, sheet, self._memory)
        is_flow, events = dialect.is_flow(rows), pl.DataFrame()
        if not is_flow.all():
            if dialect.events and self._options.events:
                events = dialect.events(rows.only(~is_flow))
            else:
                self._tally.other_records += len(rows) - int(is_flow.sum())
            rows = rows.only(is_flow)
        flows = dialect.flows(rows) if len(rows) else pl.DataFrame()
        if dialect.one_way is None and not self._is_one_way:
            self._is_one_way = has_both_directions(flows)
        is_one_way = self._is_one_way if dialect.one_way is None else dialect.one_way
        flows = measures.account(flows, is_one_way, dialect, sheet, self._tally)
        return Records(self._pairer.add(flows) if is_one_way else flows, events)

    def wait(self) -> Records:
        """Take note that a live source had nothing new."""
        return Records(self._pairer.add(pl.DataFrame()))

    def flush(self) -> Records:
        return Records(self._pairer.flush())
