"""A detector's predictions as a file, and a model's training in words."""

import sys
from pathlib import Path

import polars as pl

from flowvane.detector.model import Model
from flowvane.files import replacing
from flowvane.outputs.spreadsheet import as_text
from flowvane.text import count


def write_predictions(predictions: pl.DataFrame, path: Path | None) -> None:
    """CSV, unless the name ends in .jsonl or .parquet. Without a path, to standard output."""
    if path is None or path == Path("-"):
        sys.stdout.write(as_text(predictions).write_csv(float_precision=6))
        return
    with replacing(path) as stream:
        match path.suffix.lower():
            case ".parquet":
                predictions.write_parquet(stream)
            case ".jsonl":
                predictions.write_ndjson(stream)
            case _:
                as_text(predictions).write_csv(stream, float_precision=6)


def describe_training(model: Model) -> list[str]:
    summary, recipe = model.summary, model.recipe
    source = summary.dataset or ("flow logs" if summary.input_kind == "flows" else "a table")
    shares = ", ".join(f"{name} {rows:,}" for name, rows in summary.categories.items())
    lines = [f"Read {count(sum(summary.categories.values()), 'row')} of {source}: {shares}."]
    lines += [f"Dropped the column {name}: {reason}." for name, reason in summary.dropped.items()]
    if recipe.features:
        lines.append(f"Selected {', '.join(model.encoding.names)}.")
    what = recipe.method if summary.attacks else "the model of normal alone"
    size = f"{count(summary.rows_fitted, 'row')} of {count(len(model.encoding.names), 'feature')}"
    lines.append(
        f"Trained {what} on {size}. The threshold, {model.threshold:.3g}, allows "
        f"{100 * recipe.false_alarm_rate:g}% false alarms on "
        f"{count(summary.rows_held_back, 'held-back normal row')}."
    )
    return lines
