"""From files or a frame to a `Table`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from flowvane.errors import FlowvaneError
from flowvane.readers.inputs import Inputs, paths_of, walk
from flowvane.readers.options import ReadOptions
from flowvane.readers.source import open_source
from flowvane.readers.tables import leaks
from flowvane.readers.tables.annotations import LABELS, label_column, labels_of, times_of
from flowvane.readers.tables.columns import Types, settled
from flowvane.readers.tables.datasets import KDD99, NSL_KDD, Dataset, recognise
from flowvane.readers.tables.headers import column_name
from flowvane.readers.tables.kind import are_paths
from flowvane.readers.tables.sheets import Sheet, read_sheet, sheet_of
from flowvane.readers.tables.table import Table
from flowvane.readers.tally import Tally

Schema = Mapping[str, pl.DataType | type[pl.DataType]]


def read_table(
    inputs: Inputs | pl.DataFrame | Any,
    *,
    label: str | None = None,
    options: ReadOptions | None = None,
    schema: Schema | None = None,
) -> Table:
    """Read feature tables: files, folders, or a Polars or pandas frame.

    Args:
        label: The label column, if it does not have one of the usual names.
        options: The period to keep, and the zone of times written without one.
        schema: The features that a model was trained on. Exactly these are returned, whatever else
            the input holds. Without it they are all columns but labels and leaks.

    >>> table = read_table(pl.DataFrame({"ID": [7, 8], "Bytes": [40, 9000], "Label": [0, 1]}))
    >>> table.features.columns, table.names.to_list(), table.dropped
    (['bytes'], ['normal', 'attack'], {'id': 'identifier'})
    """
    options, tally = options or ReadOptions(), Tally()
    types: Types = dict.fromkeys([*LABELS, column_name(label or "label")], pl.String())
    types |= pl.Schema(schema or {})
    sheets = _read_sheets(inputs, types, tally)
    tables = []
    for sheet in sheets:
        with _naming(sheet.name):
            sheet = sheet._replace(frame=settled(sheet.frame, types))
            tables.append(_table(sheet, label, options, schema, tally))
    table = _in_period(_concatenated(tables, [sheet.name for sheet in sheets]), options)
    table = _without_leaks(table) if schema is None else _readable(table, tally)
    skipped = {reason: fault.times for (_, reason), fault in tally.skipped.items()}
    return replace(table, skipped=skipped, warnings=tuple(tally.warnings()))


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except FlowvaneError as error:
        raise FlowvaneError(f"{name}: {error}") from None


def _read_sheets(inputs: Any, types: Types, tally: Tally) -> list[Sheet]:
    if not are_paths(inputs):
        frame = inputs if isinstance(inputs, pl.DataFrame) else _from_pandas(inputs)
        with _naming("the frame"):
            return [sheet_of(frame, "the frame", types, tally)]
    named, sheets = paths_of(inputs), []
    for found in walk(named):
        try:
            with open_source(found.path) as source:
                sheets.append(read_sheet(source, types, tally))
        except (FlowvaneError, OSError) as error:
            tally.problem(found.path, getattr(error, "strerror", None) or str(error))
            if found.path in named:  # a stray file in a folder does not stop the others
                raise FlowvaneError(*tally.warnings()) from None
    if not sheets:
        causes = tally.warnings() or ["There are no files in the input."]
        raise FlowvaneError("no rows were read", *causes)
    return _alike(sheets, named, tally)


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, because Polars' own conversion needs PyArrow for text."""
    return pl.DataFrame(
        pl.Series(str(name), values.to_numpy(float, na_value=np.nan), nan_to_null=True)
        if values.dtype.kind in "iuf"
        else pl.Series(str(name), values.astype("string").to_numpy(object, na_value=None).tolist())
        for name, values in frame.items()
    )


def _alike(sheets: list[Sheet], named: list[str], tally: Tally) -> list[Sheet]:
    """Without the files of a folder that are plainly something else, such as its notes."""
    usual = set(max(sheets, key=lambda sheet: sheet.frame.height * sheet.frame.width).frame.columns)
    kept = []
    for sheet in sheets:
        if sheet.name in named or 2 * len(usual & set(sheet.frame.columns)) >= len(usual):
            kept.append(sheet)
        else:
            tally.problem(sheet.name, "not read: its columns are not those of the other files")
    return kept


def _table(
    sheet: Sheet, label: str | None, options: ReadOptions, schema: Schema | None, tally: Tally
) -> Table:
    frame, dataset = sheet.frame, _dataset(sheet.frame)
    column = label_column(frame, label, schema or ())
    if label is not None and column is None and schema is None:
        raise FlowvaneError(f"there is no column {label}; there are {_listed(frame.columns)}")
    names, categories = labels_of(frame, column, dataset, label is None) if column else (None, None)
    others = [name for name in frame.columns if name != column]
    if schema is None:
        reasons = {
            name: (dataset and dataset.extras.get(name)) or leaks.by_name(name) for name in others
        }
        dropped = {name: reason for name, reason in reasons.items() if reason}
    elif missing := [name for name in schema if name not in frame.columns]:
        what = f" (this is {dataset.name})" if dataset else ""
        raise FlowvaneError(f"the model needs columns that are not here{what}: {_listed(missing)}")
    else:
        dropped = {name: "not a feature of the model" for name in others if name not in schema}
    features = frame.select(frame[name] for name in schema or others if name not in dropped)
    return Table(
        features.with_columns(_one_spelling(pl.col(pl.String))),
        names,
        categories,
        _times(sheet, dataset, options, tally),
        dataset=dataset.name if dataset else None,
        meter=dataset.meter if dataset else None,
        dropped=dropped,
        gaps=sheet.gaps,
    )


def _one_spelling(texts: pl.Expr) -> pl.Expr:
    """Apostrophes are ARFF's quotes, and a spreadsheet's mark of text."""
    return texts.str.normalize("NFKC").str.to_lowercase().str.strip_chars("'").str.strip_suffix(".")


def _dataset(frame: pl.DataFrame) -> Dataset | None:
    dataset = recognise(frame.columns)
    dotted = frame.schema.get("label") == pl.String and frame["label"].str.ends_with(".").any()
    return KDD99 if dataset is NSL_KDD and dotted else dataset


def _times(
    sheet: Sheet, dataset: Dataset | None, options: ReadOptions, tally: Tally
) -> pl.Series | None:
    for column in sheet.frame:
        if leaks.START_TIME.fullmatch(column.name) and column.count():
            try:
                return times_of(column, dataset, options.timezone)
            except FlowvaneError as error:  # times are not features, so the rows are still of use
                tally.problem(sheet.name, f"the column {column.name} was not read: {error}")
    return None


def _concatenated(tables: list[Table], files: list[str]) -> Table:
    first = tables[0]
    for table, file in zip(tables, files, strict=True):
        if odd := sorted(set(table.features.columns) ^ set(first.features.columns)):
            raise FlowvaneError(f"{files[0]} and {file} differ in the columns {_listed(odd)}")

    def joined(field: str) -> pl.Series | None:
        parts = [getattr(table, field) for table in tables]
        if (some := next((part for part in parts if part is not None), None)) is None:
            return None
        sized = zip(parts, tables, strict=True)
        return pl.concat(some.clear(len(table)) if part is None else part for part, table in sized)

    starts = accumulate((len(table) + len(table.gaps) for table in tables), initial=0)
    return replace(
        first,
        gaps=tuple(
            start + gap for start, table in zip(starts, tables, strict=False) for gap in table.gaps
        ),
        features=pl.concat((table.features for table in tables), how="diagonal", rechunk=True),
        names=joined("names"),
        categories=joined("categories"),
        times=joined("times"),
        dropped={name: reason for table in tables for name, reason in table.dropped.items()},
    )


def _in_period(table: Table, options: ReadOptions) -> Table:
    if not (options.since or options.until):
        return table
    if table.times is None:
        raise FlowvaneError(
            "--since and --until need times, and the table has none that can be read"
        )
    inside = pl.select(options.in_period(pl.lit(table.times))).to_series().arg_true()
    if inside.is_empty():
        first, last = table.times.min(), table.times.max()
        raise FlowvaneError(
            f"no rows lie between --since and --until; they run from {first!s} to {last!s}"
        )
    return table.take(inside.to_numpy())


def _without_leaks(table: Table) -> Table:
    reasons = {column.name: leaks.by_content(column, table.names) for column in table.features}
    found = {name: reason for name, reason in reasons.items() if reason}
    dropped = {**table.dropped, **found}
    if len(found) == table.features.width:
        causes = _listed([f"{name} ({reason})" for name, reason in dropped.items()])
        raise FlowvaneError(
            f"no column can serve as a feature: {causes or 'there is only a label'}"
        )
    return replace(table, features=table.features.drop(found), dropped=dropped)


def _readable(table: Table, tally: Tally) -> Table:
    for name, fault in tally.blanked.items():
        if name in table.features.columns and fault.times > table.features[name].count():
            raise FlowvaneError(f"{fault.where}: the model needs numbers in {name}, which has text")
    return table


def _listed(names: list[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
