"""An evaluation's figures, laid out for the terminal and the report."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from flowvane.evaluation.metrics import Curves, percent
from flowvane.outputs.page import Block, Grid, Section, Text, Tiles
from flowvane.text import count, printable

Figures = dict[str, Any]

_RATES = {
    "accuracy": "Accuracy",
    "detection_rate": "Detection rate",
    "false_alarm_rate": "False-alarm rate",
    "miss_rate": "Miss rate",
    "precision": "Precision",
    "f1": "F1",
}
_CURVE_POINTS = 300
_MOST_DRAWN_CATEGORIES = 16


def headline(figures: Figures) -> str:
    source = f" of {figures['dataset']}" if figures["dataset"] else ""
    folds = f", in {figures['folds']} folds" if figures.get("folds") else ""
    return f"Method {figures['recipe']['method']} on {count(figures['rows'], 'row')}{source}{folds}"


def sections(figures: Figures) -> list[Section]:
    return [
        opening(figures),
        Section("Attack or normal", [_rates(figures)]),
        Section("By category", _categories(figures)),
        attack_types(figures),
    ]


def opening(figures: Figures) -> Section:
    outcomes = figures["outcomes"]
    remarks = {
        "accuracy": f"majority class: {percent(figures['majority_baseline'])}",
        "detection_rate": f"{count(outcomes['missed'], 'attack')} missed",
        "false_alarm_rate": count(outcomes["false_alarms"], "false alarm"),
        "precision": "at this share of attacks",
    }
    tiles = Tiles([(_RATES[key], percent(figures[key]), remark) for key, remark in remarks.items()])
    return Section("", [tiles, *(Text(text, warning=True) for text in figures["warnings"])])


def subject(figures: Figures, model: str | None, inputs: Sequence[str]) -> Section:
    """Which model was measured on which data. The hashes name the rows where no file does."""
    recipe, training = figures["recipe"], figures["training"]
    rows = [
        ["Model", _listed(model, f"method {recipe['method']}", f"seed {recipe['seed']}")],
        ["Evaluated on", _listed(*inputs, _data(figures, figures["rows"]))],
        [
            "Trained on",
            _data(training, training["rows_fitted"] + training["rows_held_back"])
            if training
            else f"The same rows, leaving out each of {figures['folds']} folds in turn",
        ],
    ]
    return Section("", [Grid(["What was measured", ""], rows, 2)])


def _data(about: Figures, rows: int) -> str:
    return _listed(about["dataset"], count(rows, "row"), f"SHA-256 {about['data_sha256'][:12]}")


def _listed(*parts: str | None) -> str:
    return printable(", ".join(filter(None, parts)))


def attack_types(figures: Figures) -> Section:
    totals = [
        [f"All {kind} in training" if kind == "seen" else "All new", "", "", *_found(figures[kind])]
        for kind in ("seen", "unseen")
        if figures[kind]["rows"]
    ]
    seen = {True: "seen", False: "new", None: ""}
    rows = [
        [name, attack["category"], seen[attack["seen"]], *_found(attack)]
        for name, attack in figures["attacks"].items()
    ]
    header = ["Attack", "Category", "Type", "Rows", "Detected"]
    return Section("By attack", [Grid(header, totals + rows, 3) if rows else Text("No attacks.")])


def pictures(figures: Figures, curves: Curves | None) -> Section:
    from flowvane.outputs import figures as draw

    blocks: list[Block] = []
    if curves:
        at = np.unique(np.geomspace(1, len(curves.precisions), _CURVE_POINTS).astype(int) - 1)
        at = np.union1d(at, np.linspace(0, at[-1], _CURVE_POINTS).astype(int))
        alarms, found, precise = (curve[at] for curve in curves)
        roc = f"ROC curve, area {figures['roc_auc']:.3f}; the line marks the threshold"
        pr = f"Precision and recall, area {figures['pr_auc']:.3f}"
        blocks += [
            draw.lines(
                {"": (alarms, found)},
                "False-alarm rate",
                "Detection rate",
                roc,
                marks=[figures["false_alarm_rate"]],
            ),
            draw.lines(
                {"": (found, precise)},
                "Detection rate",
                "Precision",
                pr,
                marks=[figures["detection_rate"]],
            ),
        ]
    sizes = {"Evaluated": {name: each["rows"] for name, each in figures["categories"].items()}}
    if figures["training"]:
        sizes["Trained on"] = figures["training"]["categories"]
    names = list({name: None for each in sizes.values() for name in each})[:_MOST_DRAWN_CATEGORIES]
    shares = {
        which: [100 * each.get(name, 0) / sum(each.values()) for name in names]
        for which, each in sizes.items()
    }
    blocks.append(draw.bars(names, shares, "Share of the rows, %", "Class distribution"))
    labels, counts = figures["confusion"]["labels"], np.array(figures["confusion"]["counts"])
    if len(labels) <= _MOST_DRAWN_CATEGORIES:
        occur = np.flatnonzero(counts.sum(axis=1))
        blocks.append(draw.confusion(counts[occur], [labels[at] for at in occur], labels))
    return Section("Figures", blocks)


def _rates(figures: Figures) -> Grid:
    rows = [
        [name, percent(figures[key]), _interval(figures["intervals"][key])]
        for key, name in _RATES.items()
    ]
    rows += [
        ["ROC AUC", _decimal(figures["roc_auc"]), ""],
        ["PR AUC", _decimal(figures["pr_auc"]), ""],
        ["Accuracy of the majority class", percent(figures["majority_baseline"]), ""],
    ]
    return Grid(["Measure", "Value", "95% Wilson interval"], rows)


def _categories(figures: Figures) -> list[Block]:
    labels = figures["confusion"]["labels"]
    counts = dict(zip(labels, figures["confusion"]["counts"], strict=True))
    called = [at for at in range(len(labels)) if any(row[at] for row in counts.values())]
    recalls = [
        [name, f"{each['rows']:,}", percent(each["flagged"]), percent(each["recall"])]
        for name, each in figures["categories"].items()
    ]
    matrix = [[name, *(f"{counts[name][at]:,}" for at in called)] for name in figures["categories"]]
    cost = "" if figures["kdd_cost"] is None else f", mean KDD Cup cost {figures['kdd_cost']:.4f}"
    accuracy = percent(figures["category_accuracy"])
    return [
        Text(f"Accuracy {accuracy}, macro-F1 {figures['macro_f1']:.3f}{cost}."),
        Grid(["Category", "Rows", "Flagged", "Named rightly"], recalls),
        Grid(["Actual, called:", *(labels[at] for at in called)], matrix),
    ]


def _interval(bounds: tuple[float, float] | None) -> str:
    """Rounded outwards, so that a narrow interval never looks like certainty."""
    if bounds is None:
        return ""
    low, high = math.floor(bounds[0] * 1e4), math.ceil(bounds[1] * 1e4)
    return f"{percent(low / 1e4)} to {percent(high / 1e4)}"


def _found(attacks: Figures) -> list[str]:
    return [f"{attacks['rows']:,}", percent(attacks["detection_rate"])]


def _decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"
