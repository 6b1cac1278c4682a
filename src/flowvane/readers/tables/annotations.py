"""Finding the columns that say what a row was, and when."""

from collections.abc import Collection

import polars as pl

from flowvane.errors import FlowvaneError
from flowvane.readers.tables.datasets import UNSW_NB15, Dataset
from flowvane.readers.tables.headers import column_name
from flowvane.readers.tables.labels import read_labels
from flowvane.readers.tables.leaks import marks_attacks
from flowvane.readers.tables.table import ATTACK, NORMAL
from flowvane.readers.text.times import TimeParser, from_epoch, with_half_of_day

_CATEGORIES = ("attack_cat", "attack_category", "category")
_DETAILS = ("attack_name", "attack_type", "attack", "detailed_label", *_CATEGORIES, "type")
#: What a label column is usually called, the surest first.
LABELS = (
    "label", "labels", "class", "is_attack", "is_malicious", "malicious", "attack", "attack_type",
    "attack_name", "attack_cat", "attack_category", "target", "anomaly", "is_anomaly", "is_benign",
    "is_normal",
)  # fmt: skip


def label_column(frame: pl.DataFrame, asked: str | None, features: Collection[str]) -> str | None:
    """The column that was asked for, by name or number, or else the one that looks like a label."""
    if asked is not None:
        spellings = (column_name(asked), f"column_{asked}")
        return next((name for name in spellings if name in frame.columns), None)
    others = [name for name in frame.columns if name not in features]
    if usual := next((name for name in LABELS if name in others), None):
        return usual
    last = frame[:, -1]
    named_normal = last.dtype == pl.String and last.str.contains(r"(?i)^(normal|benign)\.?$").any()
    return last.name if last.name in others and named_normal else None


def labels_of(
    frame: pl.DataFrame, column: str, dataset: Dataset | None, refine: bool
) -> tuple[pl.Series, pl.Series]:
    """Names and categories. With `refine`, other columns may tell which attack a bare 1 was."""
    categorise = dataset.categorise if dataset else str
    labels = frame[column]
    if dataset is UNSW_NB15 and column == "attack_cat":  # its raw files leave normal rows blank
        labels = labels.fill_null(NORMAL)
    names, categories = read_labels(labels, categorise)
    if not refine:
        return names, categories
    if names.is_in([NORMAL, ATTACK]).all() and (
        detail := _describing(frame, _DETAILS, names, column)
    ):
        details, kinds = read_labels(frame[detail], categorise)
        names, categories = _refined(names, details), _refined(categories, kinds)
    if category := _describing(frame, _CATEGORIES, names, column):
        categories = _refined(categories, read_labels(frame[category], categorise)[1])
    return names, categories


def _describing(
    frame: pl.DataFrame, candidates: tuple[str, ...], names: pl.Series, label: str
) -> str | None:
    """The first candidate that names kinds of attack. A `type` or `category` has to prove it."""
    texts = (name for name in candidates if name != label and frame.schema.get(name) == pl.String)
    return next((n for n in texts if "attack" in n or marks_attacks(frame[n], names)), None)


def _refined(coarse: pl.Series, fine: pl.Series) -> pl.Series:
    return fine.zip_with(((coarse != NORMAL) & (fine != NORMAL)).fill_null(False), coarse)


def times_of(column: pl.Series, dataset: Dataset | None, timezone: str) -> pl.Series:
    if column.dtype == pl.Float64:
        if column.is_between(30_000, 60_000).all():
            raise FlowvaneError("it may count seconds or a spreadsheet's days; save it as dates")
        return from_epoch(column.to_numpy()).alias("time")
    is_cic = dataset is not None and dataset.meter.startswith("cicflowmeter")
    if is_cic:
        column = with_half_of_day(column)
    times = TimeParser(timezone, day_first=is_cic or None).parse(column)
    if times.count() == 0:
        raise FlowvaneError(f"{column.drop_nulls().first()!r} is not a time")
    return times.alias("time")
