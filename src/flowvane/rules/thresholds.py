"""The numbers in rules that a site may set. Each is declared in the file of its rule."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from flowvane.errors import FlowvaneError


class Threshold(NamedTuple):
    default: float
    meaning: str


THRESHOLDS: dict[str, Threshold] = {}


def threshold(name: str, default: float, meaning: str) -> pl.Expr:
    """Declare a threshold. A rule reads it as a column of this name."""
    assert name not in THRESHOLDS, f"{name} is declared twice"
    THRESHOLDS[name] = Threshold(default, meaning)
    return pl.col(name)


def checked(given: Mapping[str, object]) -> dict[str, float]:
    """A site's own values. An unknown name or a senseless value is an error."""
    values = {}
    for name, value in given.items():
        if name not in THRESHOLDS:
            known = ", ".join(sorted(THRESHOLDS))
            raise FlowvaneError(f"unknown threshold {name!r}; known: {known}")
        if isinstance(value, bool) or not isinstance(value, int | float) or not value > 0:
            raise FlowvaneError(f"the threshold {name} must be a number above 0, not {value!r}")
        values[name] = float(value) if value < 1e300 else math.inf
    return values


def as_columns(own: Mapping[str, float]) -> dict[str, pl.Expr]:
    return {
        name: pl.lit(own.get(name, each.default), pl.Float64).alias(name)
        for name, each in THRESHOLDS.items()
    }
