"""Every figure of an evaluation, from predictions that stand beside the truth."""

from collections.abc import Collection
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.detector.model import UNKNOWN
from flowvane.errors import FlowvaneError
from flowvane.evaluation.metrics import (
    KDD_CATEGORIES,
    KDD_COSTS,
    Curves,
    Outcomes,
    confusion_matrix,
    macro_f1,
)
from flowvane.readers.tables import ATTACK, NORMAL, Table

IS_ATTACK = pl.col("true_category") != NORMAL


def require_labels(table: Table) -> tuple[pl.Series, pl.Series]:
    if table.names is None or table.categories is None or not table.names.count():
        raise FlowvaneError("the input has no labels to measure against; name them with --label")
    return table.names, table.categories


def beside_truth(
    predictions: pl.DataFrame, table: Table, trained_on: Collection[str]
) -> pl.DataFrame:
    """Add each row's `true_name` and `true_category`, and whether training had `seen` its attack.

    `seen` is null if the training rows or these rows do not name their types of attack.
    """
    names, categories = require_labels(table)
    vague = (names == ATTACK) | (ATTACK in trained_on) | (names == NORMAL)
    seen = pl.when(~vague).then(names.is_in(list(trained_on)))
    return predictions.with_columns(true_name=names, true_category=categories, seen=seen)


def outcomes_of(rows: pl.DataFrame) -> Outcomes:
    return Outcomes.count(rows["true_category"] != NORMAL, rows["attack"])


def curves_of(rows: pl.DataFrame) -> Curves | None:
    actual = rows["true_category"] != NORMAL
    return Curves.trace(actual, rows["score"]) if actual.n_unique() == 2 else None


def measure(rows: pl.DataFrame, meter: str | None) -> dict[str, Any]:
    """The figures of labelled rows from `beside_truth`, ready for JSON."""
    outcomes, curves = outcomes_of(rows), curves_of(rows)
    n_attacks = outcomes.detected + outcomes.missed
    attacks = rows.filter(IS_ATTACK)
    return {
        "rows": len(rows),
        **outcomes.rates(),
        "roc_auc": curves and curves.roc_auc,
        "pr_auc": curves and curves.pr_auc,
        "intervals": outcomes.intervals(),
        "outcomes": asdict(outcomes),
        "majority_baseline": max(n_attacks, len(rows) - n_attacks) / len(rows),
        "seen": _found(attacks.filter(pl.col("seen"))),
        "unseen": _found(attacks.filter(~pl.col("seen"))),
        "attacks": {
            name: {"category": group["true_category"][0], "seen": group["seen"][0], **_found(group)}
            for name, group in _largest_first(attacks, "true_name")
        },
        **_by_category(rows, meter),
    }


def _found(attacks: pl.DataFrame) -> dict[str, Any]:
    return {"rows": len(attacks), "detection_rate": attacks["attack"].mean()}


def _largest_first(rows: pl.DataFrame, column: str) -> list[tuple[str, pl.DataFrame]]:
    groups = [(group[column][0], group) for group in rows.partition_by(column)]
    return sorted(groups, key=lambda named: (-len(named[1]), named[0]))


def _by_category(rows: pl.DataFrame, meter: str | None) -> dict[str, Any]:
    groups = dict(_largest_first(rows, "true_category"))
    predicted = set(rows["category"].unique())
    if groups.keys() <= {NORMAL, ATTACK}:  # any category is right for an attack without one
        rows = rows.with_columns(category=pl.Series([NORMAL, ATTACK]).gather(rows["attack"]))
        predicted = {ATTACK}
    labels = list(dict.fromkeys([NORMAL, *groups, *sorted(predicted)]))
    actual, guessed = (
        rows[column].cast(pl.Enum(labels)).to_physical() for column in ("true_category", "category")
    )
    counts = confusion_matrix(actual, guessed, len(labels))
    right = dict(zip(labels, counts.diagonal().tolist(), strict=True))
    return {
        "categories": {
            name: {
                "rows": len(group),
                "flagged": group["attack"].mean(),
                "recall": right[name] / len(group),
            }
            for name, group in groups.items()
        },
        "category_accuracy": sum(right.values()) / len(rows),
        "macro_f1": macro_f1(counts),
        "kdd_cost": _kdd_cost(labels, counts) if meter == "kdd" else None,
        "confusion": {"labels": labels, "counts": counts.tolist()},
    }


def _kdd_cost(labels: list[str], counts: NDArray[np.int64]) -> float | None:
    """The cup had no `unknown`. It costs 2, the most that naming a wrong attack does."""
    names = [*KDD_CATEGORIES, UNKNOWN]
    if not set(labels) <= set(names):
        return None
    at = [names.index(label) for label in labels]
    costs = np.pad(KDD_COSTS, (0, 1), constant_values=2)[np.ix_(at, at)]
    return float((costs * counts).sum() / counts.sum())
