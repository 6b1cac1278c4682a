"""From a table to a model. Everything is fitted on the training rows alone."""

import logging
from collections.abc import Iterable
from importlib.metadata import version

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.algorithms.blocks import Floats
from flowvane.detector.encoding import Encoding
from flowvane.detector.fingerprints import digest, fingerprints
from flowvane.detector.memory import Memory
from flowvane.detector.methods import method_named
from flowvane.detector.methods.base import Classes, Method, Task
from flowvane.detector.model import MOST_HOSTS, Model, Recipe, Summary, class_names, classes_of
from flowvane.detector.tail import threshold
from flowvane.errors import FlowvaneError
from flowvane.readers.tables.table import NORMAL, Table
from flowvane.text import count

_log = logging.getLogger(__name__)

Rows = NDArray[np.intp]

FEWEST_NORMAL_ROWS = 4
MOST_CATEGORIES = 100
#: Past this many, overlap with a test set is estimated from the lowest fingerprints.
MOST_FINGERPRINTS = 150_000
_FOLDS = 5
_ENOUGH_HELD_BACK, _MOST_HELD_BACK = 1500, 20_000
_SMALL_TABLE = 50_000
#: A row that occurs more often than this is never held back from training.
_COMMON = 3
_LIBRARIES = ("flowvane", "lightgbm", "numba", "numpy", "polars", "scikit-learn")


def check(recipe: Recipe) -> None:
    """Refuse a bad choice before any input is read."""
    method_named(recipe.method)
    if not 0 < recipe.false_alarm_rate < 1:
        raise FlowvaneError(
            f"the false-alarm rate must be above 0 and below 1, not {recipe.false_alarm_rate:g}; "
            "1% is 0.01"
        )


def train(table: Table, recipe: Recipe) -> Model:
    """Rows whose label is undecided are left out. Without any labels, all rows count as normal."""
    check(recipe)
    offered, names, categories = _labelled(table)
    features = _without(offered, recipe.ignore, table)
    counts = _counts(categories)
    _require_enough(counts, recipe)
    y = classes_of(categories, class_names(counts))
    encoding = Encoding.fit(features, categories == NORMAL)
    X = encoding.apply(features)
    rng = np.random.default_rng(recipe.seed)
    hashes = fingerprints(X)
    (fitted, held_back), *other_splits = _splits(hashes, y, rng)
    data_sha256 = digest(hashes, names)
    if recipe.features:
        chosen = _chosen_features(recipe, X[fitted], y[fitted], encoding)
        encoding, X = encoding.select(chosen), X[:, chosen]
        hashes = fingerprints(X)

    task = Task(encoding.cardinalities, len(class_names(counts)), recipe.seed)
    method, fitted = _fit(recipe, task, X, y, fitted)
    normal_scores = np.concatenate(
        [method.scores(X[held_back])]
        + [_fit(recipe, task, X, y, rest)[0].scores(X[fold]) for rest, fold in other_splits]
    )
    kinds = names.rank("dense").to_numpy().astype(np.int64)
    summary = Summary(
        input_kind=table.kind,
        dataset=table.dataset,
        meter=table.meter,
        columns=offered.columns,
        dropped={**table.dropped, **dict.fromkeys(recipe.ignore, "ignored")},
        categories=counts,
        attacks=_counts(names.filter(categories != NORMAL)),
        rows_fitted=len(fitted),
        rows_held_back=len(normal_scores),
        data_sha256=data_sha256,
        versions=versions(),
    )
    return Model(
        recipe,
        summary,
        encoding,
        method,
        _threshold(normal_scores, recipe.false_alarm_rate),
        Memory.sample(X[fitted], y[fitted], kinds[fitted], X[held_back], rng),
        np.unique(hashes)[:MOST_FINGERPRINTS],
        np.array(() if table.hosts is None else table.hosts[:MOST_HOSTS], np.uint64),
    )


def versions(libraries: Iterable[str] = _LIBRARIES) -> dict[str, str]:
    return {name: version(name) for name in libraries}


def _labelled(table: Table) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    if table.names is None or table.categories is None:
        _log.warning("There are no labels, so every row is taken to be normal; see --label.")
        normal = pl.repeat(NORMAL, len(table), eager=True)
        return table.features, normal, normal
    decided = table.categories.is_not_null()
    if undecided := table.categories.null_count():
        _log.warning(f"Left out of training: {count(undecided, 'row')} without a label.")
    return (
        table.features.filter(decided),
        table.names.filter(decided),
        table.categories.filter(decided),
    )


def _without(features: pl.DataFrame, ignored: list[str], table: Table) -> pl.DataFrame:
    if strays := [name for name in ignored if name not in {*features.columns, *table.dropped}]:
        raise FlowvaneError(f"there is no column {strays[0]} to ignore")
    if set(features.columns) <= set(ignored):
        raise FlowvaneError("every feature is ignored")
    return features.drop(ignored, strict=False)


def _counts(labels: pl.Series) -> dict[str, int]:
    """Count each value, from the most common down."""
    counted = labels.alias("label").value_counts()
    return dict(counted.sort("count", "label", descending=[True, False]).iter_rows())


def _require_enough(counts: dict[str, int], recipe: Recipe) -> None:
    if counts.get(NORMAL, 0) < FEWEST_NORMAL_ROWS:
        found = ", ".join(f"{name} ({n:,})" for name, n in list(counts.items())[:8]) or "none"
        raise FlowvaneError(
            f"training needs at least {FEWEST_NORMAL_ROWS} normal rows, labelled normal, benign "
            f"or 0; the labels are: {found}"
        )
    if len(counts) > MOST_CATEGORIES:
        raise FlowvaneError(
            f"the labels name {count(len(counts), 'category', 'categories')}, and the limit is "
            f"{MOST_CATEGORIES}; is --label the right column?"
        )
    if len(counts) == 1 and method_named(recipe.method).needs_attacks:
        raise FlowvaneError(
            f"the method {recipe.method} needs rows labelled as attacks, and there are none; "
            "hybrid trains on normal rows alone"
        )


def _splits(
    hashes: NDArray[np.uint64], y: Classes, rng: np.random.Generator
) -> list[tuple[Rows, Rows]]:
    """The rows to fit, and different normal rows to set the threshold on.

    The copies of a held-back row are not fitted either, or it would look better known than a new
    row is. Common rows are the exception: new traffic will repeat those. A small table is split
    several ways, since the threshold would otherwise rest on a handful of rows.
    """
    normal = np.flatnonzero(y == 0)
    _, firsts, group, sizes = np.unique(
        hashes[normal], return_index=True, return_inverse=True, return_counts=True
    )
    folds = rng.permutation(len(firsts)) % max(_FOLDS, len(firsts) // _MOST_HELD_BACK)
    small = len(firsts) < _FOLDS * _ENOUGH_HELD_BACK and len(y) <= _SMALL_TABLE
    splits = []
    for fold in range(min(_FOLDS, len(firsts)) if small else 1):
        fitted = np.ones(len(y), bool)
        fitted[normal[((folds == fold) & (sizes <= _COMMON))[group]]] = False
        splits.append((np.flatnonzero(fitted), normal[firsts[folds == fold]]))
    return splits


def _fit(recipe: Recipe, task: Task, X: Floats, y: Classes, rows: Rows) -> tuple[Method, Rows]:
    """The trained method, and the rows that it was given."""
    if recipe.rows:
        rows = rows[_chosen_rows(recipe, task, X[rows], y[rows])]
    return method_named(recipe.method).fit(np.asfortranarray(X[rows]), y[rows], task), rows


def _threshold(normal_scores: NDArray[np.float64], false_alarm_rate: float) -> float:
    if (finest := 1 / (len(normal_scores) + 1)) > false_alarm_rate:
        rows = count(len(normal_scores), "different normal row")
        _log.warning(
            f"With only {rows} to set the threshold, expect about {finest:.2%} false alarms."
        )
    return threshold(normal_scores, false_alarm_rate)


def _chosen_features(recipe: Recipe, X: Floats, y: Classes, encoding: Encoding) -> list[int]:
    from flowvane.selection import choose_features

    nominal = np.array(encoding.cardinalities) > 0
    return sorted(choose_features(str(recipe.features), X, y, nominal, recipe.seed).tolist())


def _chosen_rows(recipe: Recipe, task: Task, X: Floats, y: Classes) -> Rows:
    from flowvane.selection import choose_rows

    nominal = np.array(task.cardinalities) > 0
    chosen = choose_rows(str(recipe.rows), X, y, recipe.seed, nominal=nominal)
    if y[chosen].all():
        raise FlowvaneError(f"--rows {recipe.rows} leaves no normal rows")
    return chosen
