"""Bytes, packets and duration: using what a source has of them, and reporting what it lacks."""

import polars as pl

from flowvane.readers.dialects import generic, recognition
from flowvane.readers.dialects.dialect import Dialect
from flowvane.readers.options import ReadOptions
from flowvane.readers.rows import DURATIONS, Sheet
from flowvane.readers.tally import Tally

_UNITS = "bytes", "packets"
#: The flow's column for each measure, and the words in a dialect's columns that give it.
_MEASURES = {
    "bytes": ("src_bytes", ("bytes", "payload")),
    "packets": ("src_packets", ("packets",)),
    "duration": ("duration", (*DURATIONS, "end")),
}
#: A firewall's first records may all be openings, which have no counts yet.
_ENOUGH_RECORDS = 10_000


def account(
    flows: pl.DataFrame, is_one_way: bool, dialect: Dialect, sheet: Sheet | None, tally: Tally
) -> pl.DataFrame:
    """The flows with their totals used up. Each measure that they lack is noted in the tally."""
    if not len(flows):
        return flows
    totals = [unit for unit in _UNITS if f"total_{unit}" in flows]
    sides = [side for unit in totals for side in _sides(flows, unit, is_one_way)]
    shared = flows.with_columns(sides) if sides else flows
    for measure, (column, _) in _MEASURES.items():
        known = shared[column].count() if column in shared else 0
        if known < len(flows) and sheet and _is_lacking(measure, known, dialect, sheet):
            has_total = measure in totals and flows[f"total_{measure}"].count() > 0
            what = f"{measure} by direction" if has_total else measure
            tally.lack(what, flows["file"][0], len(flows) - known)
    return shared.drop(f"total_{unit}" for unit in totals) if totals else shared


class Unseen:
    """The measures that no record of a stream has had so far, where no header lists them."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._columns = {measure: column for measure, (column, _) in _MEASURES.items()}
        self._unreported = 0

    def add(self, records: pl.DataFrame, tally: Tally) -> None:
        self._columns = {m: name for m, name in self._columns.items() if not records[name].count()}
        self._unreported += len(records)
        if self._unreported >= _ENOUGH_RECORDS:
            self.report(tally)

    def report(self, tally: Tally) -> None:
        if self._unreported:
            for measure in self._columns:
                tally.lack(measure, self._name, self._unreported)
        self._unreported = 0


def note_unmatched(
    file: str, names: tuple[str, ...], dialect: Dialect, options: ReadOptions, tally: Tally
) -> None:
    """Report a table that lacks a column which the user named. A tool's log needs no such names."""
    if dialect.flows is generic.TWO_WAY.flows and (
        cause := recognition.unmatched(names, options.columns)
    ):
        tally.problem(file, cause)


def _sides(flows: pl.DataFrame, unit: str, is_one_way: bool) -> list[pl.Expr]:
    """A one-way total is what the source sent. A two-way total gives one side from the other."""
    total = pl.col(f"total_{unit}")
    sent, received = (
        pl.col(name) if name in flows else pl.lit(None, pl.Int64)
        for name in (f"src_{unit}", f"dst_{unit}")
    )

    def rest(side: pl.Expr) -> pl.Expr:
        return pl.when(total >= side).then(total - side)

    if is_one_way:
        return [pl.coalesce(sent, total).alias(f"src_{unit}")]
    return [
        pl.coalesce(sent, rest(received)).alias(f"src_{unit}"),
        pl.coalesce(received, rest(sent)).alias(f"dst_{unit}"),
    ]


def _is_lacking(measure: str, known: int, dialect: Dialect, sheet: Sheet) -> bool:
    """A tool may leave a column empty where it has nothing to say. A person's table may not."""
    if not dialect.uniform:
        return not known
    if sheet.is_open:  # Zeek's JSON has no key for the duration of a single packet
        return not known and measure != "duration"
    words = _MEASURES[measure][1]
    names = (spellings for column, spellings in dialect.columns.items() if column.endswith(words))
    return sheet.names.isdisjoint(" ".join(names).split())
