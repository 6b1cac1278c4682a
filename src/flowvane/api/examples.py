"""What a user hands to a detector, as a `Table`: feature tables, flow logs, frames or arrays."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from flowvane.detector.model import Model
from flowvane.errors import FlowvaneError
from flowvane.readers.options import ReadOptions
from flowvane.readers.tables import Table, is_table, read_table
from flowvane.readers.tables.reader import Schema

_log = logging.getLogger(__name__)


def training_table(
    data: Any,
    y: Any,
    label: str | None,
    options: ReadOptions | None,
    schema: Schema | None = None,
    home: Sequence[str] = (),
) -> Table:
    """Every column that can serve as a feature, or else exactly those of `schema`."""
    if is_array(data):
        array = as_array(data)
        data = _frame(array, [f"x{at}" for at in range(array.shape[1])])
        # No column of an array is dropped as a leak: later arrays must have the same width.
        schema = schema or {column.name: _type_of(column) for column in data}
    if y is not None:
        data, label = _with_labels(data, y), "label"
    if not isinstance(data, Table):
        if is_table(data, options):
            return _noted(read_table(data, label=label, options=options, schema=schema))
        from flowvane.engine.flow_features import flow_table

        labelled = replace(options or ReadOptions(), label=label or True)
        data = _noted(flow_table(data, labelled, home))
    if schema is None or data.features.schema == schema:
        return data
    return replace(data, features=read_table(data.features, schema=schema).features)


def table_for(
    model: Model, data: Any, y: Any, label: str | None, options: ReadOptions | None
) -> Table:
    """The model's own features, and labels if there are any. Input of another kind is refused."""
    if is_array(data):
        data = _named(model, as_array(data))
    elif isinstance(data, Table):
        model.require_kind(data.kind)
    elif is_paths(data):
        model.require_kind("table" if is_table(data, options) else "flows")
    table = training_table(
        data, y, label or model.recipe.label, options, model.encoding.schema, model.recipe.home
    )
    model.require_meter(table)
    return table


def places(n_rows: int, gaps: tuple[int, ...]) -> np.ndarray[Any, Any]:
    """Where each row that was read stands in the input, among the malformed ones."""
    return np.delete(np.arange(n_rows + len(gaps)), np.array(gaps, int))


def with_gaps(predictions: pl.DataFrame, gaps: tuple[int, ...]) -> pl.DataFrame:
    """Put a row of nulls for each malformed line, so that later predictions stay beside their rows.

    >>> with_gaps(pl.DataFrame({"attack": [1, 0]}), (1,))["attack"].to_list()
    [1, None, 0]
    """
    if not gaps:
        return predictions
    order = np.argsort(np.r_[places(len(predictions), gaps), gaps])
    return pl.concat([predictions, predictions.clear(len(gaps))])[order]


def is_array(data: Any) -> bool:
    return not (isinstance(data, Table) or hasattr(data, "columns") or is_paths(data))


def as_array(data: Any) -> np.ndarray[Any, Any]:
    """Rows of values; a single row may come on its own."""
    array = np.atleast_2d(data if isinstance(data, np.ndarray) else np.array(data, object))
    if array.ndim != 2:
        raise FlowvaneError(f"expected rows of features, not an array of shape {array.shape}")
    return array


def is_paths(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return all(isinstance(item, str | PathLike) for item in data)
    return isinstance(data, str | PathLike)


def _named(model: Model, array: np.ndarray[Any, Any]) -> pl.DataFrame:
    names = model.summary.columns
    if array.shape[1] != len(names):
        raise FlowvaneError(
            f"the model was trained on {len(names)} features, and these rows have {array.shape[1]}"
        )
    if array.dtype.kind in "biuf" and any(model.encoding.cardinalities):
        raise FlowvaneError("some of the model's features are text, which these rows do not hold")
    return _frame(array, names)


def _frame(array: np.ndarray[Any, Any], names: list[str]) -> pl.DataFrame:
    return pl.DataFrame(map(_series, names, array.T))


def _series(name: str, values: Any) -> pl.Series:
    array = np.asarray(values)
    return pl.Series(name, array.tolist() if array.dtype == object else array, strict=False)


def _type_of(column: pl.Series) -> pl.DataType:
    numbers = column.cast(pl.Float64, strict=False)
    return pl.Float64() if numbers.null_count() == column.null_count() else pl.String()


def _with_labels(frame: Any, y: Any) -> Any:
    if y is None:
        return frame
    if not hasattr(frame, "columns"):
        raise FlowvaneError(
            "labels go with a frame or an array; for files, name a column as label="
        )
    labels = _series("label", np.ravel(y))
    if len(labels) != len(frame):
        raise FlowvaneError(f"there are {len(frame):,} rows and {len(labels):,} labels")
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(labels)
    return frame.assign(label=labels.to_list())


def _noted(table: Table) -> Table:
    for warning in table.warnings:
        _log.warning(warning)
    return table
