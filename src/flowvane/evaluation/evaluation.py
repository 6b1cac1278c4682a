"""`flowvane.evaluate`: a trained detector on labelled rows, or its recipe cross-validated."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from flowvane.algorithms.blocks import Floats
from flowvane.api.detector import Detector
from flowvane.api.examples import table_for, training_table
from flowvane.detector.encoding import Encoding
from flowvane.detector.fingerprints import digest, fingerprints
from flowvane.detector.model import Model, Recipe
from flowvane.detector.training import MOST_FINGERPRINTS, train, versions
from flowvane.errors import FlowvaneError
from flowvane.evaluation import evaluation_page
from flowvane.evaluation.measures import beside_truth, curves_of, measure, require_labels
from flowvane.outputs.page import write_page
from flowvane.readers.options import ReadOptions
from flowvane.readers.tables import Table
from flowvane.text import count


@dataclass(frozen=True)
class Evaluation:
    #: What `flowvane evaluate --json` prints.
    figures: dict[str, Any]
    #: Each labelled row's prediction beside the truth.
    rows: pl.DataFrame

    def write_report(
        self, path: str | os.PathLike[str], model: str | None = None, inputs: Sequence[str] = ()
    ) -> None:
        """`model` and `inputs` are the names by which the report calls them."""
        sections = evaluation_page.sections(self.figures)
        sections.insert(2, evaluation_page.pictures(self.figures, curves_of(self.rows)))
        sections.insert(1, evaluation_page.subject(self.figures, model, inputs))
        write_page(path, "Evaluation", evaluation_page.headline(self.figures), sections)


def evaluate(
    detector: Detector,
    data: Any,
    y: Any = None,
    *,
    label: str | None = None,
    options: ReadOptions | None = None,
) -> Evaluation:
    """Measure a trained detector on labelled data, given as for `Detector.fit`."""
    model = detector.model
    table = table_for(model, data, y, label, options)
    X = model.encoding.apply(table.features)
    rows = beside_truth(model.score(X), table, model.summary.attacks)
    overlap = overlap_with_training(model, X)
    return _evaluation(rows, table, provenance(table, X) | model.about, overlap, folds=None)


def cross_validate(
    detector: Detector,
    data: Any,
    y: Any = None,
    *,
    folds: int = 5,
    label: str | None = None,
    options: ReadOptions | None = None,
) -> Evaluation:
    """Train with the detector's settings on all folds but one, and score that one, in turn.

    The copies of a row are always in one fold, so no row is scored by a model that has seen it.
    """
    recipe = detector.recipe
    table = training_table(data, y, label or recipe.label, options, home=recipe.home)
    require_labels(table)
    features = table.features.drop(recipe.ignore, strict=False)
    X = Encoding.fit(features).apply(features)
    fold_of = _folds(X, folds, recipe)
    parts = []
    for fold in range(folds):
        positions = np.flatnonzero(fold_of == fold)
        model, test = (
            train(table.take(np.flatnonzero(fold_of != fold)), recipe),
            table.take(positions),
        )
        predictions = model.score(test.features).with_columns(position=positions)
        parts.append(beside_truth(predictions, test, model.summary.attacks))
    rows = pl.concat(parts).sort("position").drop("position")
    about = {**provenance(table, X), "recipe": asdict(recipe), "training": None}
    return _evaluation(rows, table, about, overlap=0.0, folds=folds)


def overlap_with_training(model: Model, X: Floats) -> float:
    """The share of these rows that training had too. It is an estimate for a large training set."""
    hashes = fingerprints(X)
    if len(model.fingerprints) >= MOST_FINGERPRINTS:
        hashes = hashes[hashes <= model.fingerprints[-1]]
    return float(np.isin(hashes, model.fingerprints).sum() / max(len(hashes), 1))


def provenance(table: Table, X: Floats) -> dict[str, Any]:
    """What someone needs to repeat a measurement."""
    return {
        "dataset": table.dataset,
        "data_sha256": digest(fingerprints(X), require_labels(table)[0]),
        "versions": versions(),
    }


def warnings_for(rows: pl.DataFrame, overlap: float) -> list[str]:
    warnings = []
    if overlap:
        share = f"{overlap:.1%}" if overlap >= 0.001 else "Under 0.1%"
        warnings.append(
            f"{share} of these rows also occur in the training data, which flatters the figures."
        )
    if undecided := rows["true_category"].null_count():
        warnings.append(f"Left out of the figures: {count(undecided, 'row')} without a label.")
    return warnings


def _folds(X: Floats, n_folds: int, recipe: Recipe) -> np.ndarray[Any, Any]:
    distinct, group = np.unique(fingerprints(X), return_inverse=True)
    if not 2 <= n_folds <= len(distinct):
        raise FlowvaneError(f"--folds must be from 2 to {len(distinct):,}, the distinct rows")
    return np.random.default_rng(recipe.seed).permutation(len(distinct))[group] % n_folds


def _evaluation(
    rows: pl.DataFrame, table: Table, about: dict[str, Any], overlap: float, folds: int | None
) -> Evaluation:
    labelled = rows.drop_nulls("true_category")
    figures = {
        **measure(labelled, table.meter),
        "folds": folds,
        "training_overlap": overlap,
        "warnings": warnings_for(rows, overlap),
        **about,
    }
    return Evaluation(figures, labelled)
