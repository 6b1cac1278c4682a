"""What `flowvane select` does: rank a table's features, choose its rows, and write what is left."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from flowvane.detector.encoding import Encoding
from flowvane.detector.model import class_names, classes_of
from flowvane.errors import FlowvaneError
from flowvane.files import replacing
from flowvane.outputs.page import Grid, Section
from flowvane.outputs.spreadsheet import as_text
from flowvane.readers.tables import NORMAL, Table
from flowvane.selection import choose_rows, fitted_selector

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


@dataclass(frozen=True)
class Selection:
    reduced: Table
    #: For each feature, its `name`, `weight` and whether it is `kept`. Empty unless ranked.
    features: list[dict[str, Any]]
    #: For each category, its `name`, `rows` and how many are `kept`. Empty unless rows were chosen.
    categories: list[dict[str, Any]]

    def sections(self) -> list[Section]:
        ranking = [
            [each["name"], f"{each['weight']:.4f}", "yes" if each["kept"] else ""]
            for each in self.features
        ]
        counts = [[c["name"], f"{c['rows']:,}", f"{c['kept']:,}"] for c in self.categories]
        grids = (
            Grid(["Feature", "Weight", "Kept"], ranking),
            Grid(["Category", "Rows", "Kept"], counts),
        )
        return [Section("", [grid for grid in grids if grid.rows])]


def select(table: Table, features: str | None, rows: str | None, seed: int = 0) -> Selection:
    """Features first and then rows, as in training. Rows whose label is undecided are left out."""
    if table.categories is None or not table.categories.count():
        raise FlowvaneError("selection needs labelled rows; name the label column with --label")
    categories = table.categories.drop_nulls()
    table = table.take(table.categories.is_not_null().arg_true().to_numpy())
    classes = class_names(dict(categories.value_counts().iter_rows()))
    encoding = Encoding.fit(table.features, categories == NORMAL)
    X, y = encoding.apply(table.features), classes_of(categories, classes)
    nominal = np.array(encoding.cardinalities) > 0
    ranking, counts = [], []
    if features:
        selector = fitted_selector(features, X, y, nominal, seed)
        weights, kept = selector.feature_importances_, selector.get_support()
        ranking = [
            {"name": encoding.names[j], "weight": float(weights[j]), "kept": bool(kept[j])}
            for j in np.argsort(-weights, kind="stable")
        ]
        table = replace(table, features=table.features[:, kept.tolist()])
        X, nominal = X[:, kept], nominal[kept]
    if rows:
        chosen = choose_rows(rows, X, y, seed, nominal)
        counts = [
            {"name": classes[c], "rows": int(np.sum(y == c)), "kept": int(np.sum(y[chosen] == c))}
            for c in np.unique(y)
        ]
        table = table.take(chosen)
    return Selection(table, ranking, counts)


def check_output(path: Path) -> None:
    if path.suffix.lower() not in (*_SEPARATORS, ".parquet"):
        raise FlowvaneError(f"{path}: end --output in .csv, .tsv or .parquet")


def write_table(table: Table, path: Path) -> None:
    """Under column names by which `read_table` finds the times and the labels again."""
    extras = {"time": table.times, "label": table.names, "attack_category": table.categories}
    frame = table.features.with_columns(
        column.alias(name) for name, column in extras.items() if column is not None
    )
    with replacing(path) as stream:
        if separator := _SEPARATORS.get(path.suffix.lower()):
            as_text(frame).write_csv(stream, separator=separator, datetime_format="%FT%T%.6fZ")
        else:
            frame.write_parquet(stream)
