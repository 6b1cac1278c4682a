"""A trained detector: an encoding, a method and a threshold, with a record of their making."""

import logging
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.algorithms.blocks import Floats, over_spans
from flowvane.detector.encoding import Encoding
from flowvane.detector.memory import Memory
from flowvane.detector.methods.base import Classes, Method, Predictions, Task
from flowvane.errors import FlowvaneError
from flowvane.readers.tables.table import NORMAL, Table

#: The category of a flagged row that is like no attack in training.
UNKNOWN = "unknown"
#: Rows that are encoded and scored together: enough to hide Python's overhead.
_SPAN = 16_384
#: A model keeps the digests of up to this many hosts.
MOST_HOSTS = 4096
INPUT_KINDS = {"table": "a feature table", "flows": "flow logs"}
HOME_IS_FOR_FLOWS = "--home applies to flow logs; a feature table brings its own features"

log = logging.getLogger("flowvane")


@dataclass(frozen=True)
class Recipe:
    """What a user chooses about training. `features` and `rows` name selectors."""

    method: str = "hybrid"
    false_alarm_rate: float = 0.01
    features: str | None = None
    rows: str | None = None
    seed: int = 0
    #: Columns not to use, and the label's column if it has an unusual name.
    ignore: list[str] = field(default_factory=list)
    label: str | None = None
    #: The home networks that the features of flow logs depend on. Without any, they are inferred.
    home: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Summary:
    """What a model was trained on."""

    input_kind: str
    dataset: str | None
    meter: str | None
    #: Every feature on offer, before any selection, and why other columns were not.
    columns: list[str]
    dropped: dict[str, str]
    #: Labelled rows, by category and by the name of the attack.
    categories: dict[str, int]
    attacks: dict[str, int]
    rows_fitted: int
    rows_held_back: int
    data_sha256: str
    versions: dict[str, str]

    @property
    def classes(self) -> list[str]:
        return class_names(self.categories)


def class_names(categories: dict[str, int]) -> list[str]:
    """The name of each class that a method sees, in order."""
    return [NORMAL, *sorted(categories.keys() - {NORMAL, UNKNOWN}), UNKNOWN]


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    summary: Summary
    encoding: Encoding
    method: Method
    #: A row is flagged if its score is higher.
    threshold: float
    memory: Memory
    #: The lowest fingerprints of the training rows, in order.
    fingerprints: NDArray[np.uint64]
    #: The lowest digests of the inside hosts in training, by which it knows its own network. There
    #: are none for a feature table, or in the file of an earlier release.
    hosts: NDArray[np.uint64]

    @property
    def task(self) -> Task:
        return Task(self.encoding.cardinalities, len(self.summary.classes), self.recipe.seed)

    @property
    def about(self) -> dict[str, Any]:
        return {"recipe": asdict(self.recipe), "training": asdict(self.summary)}

    def score(self, rows: pl.DataFrame | NDArray[np.floating]) -> pl.DataFrame:
        """`score`, `attack` and `category` for a frame of features, or for encoded rows."""

        def judge_span(start: int, stop: int) -> Predictions:
            return self.judge(self.encoding.apply(rows[start:stop]))

        spans = over_spans(judge_span, len(rows), _SPAN)
        predictions = Predictions(*map(np.concatenate, zip(*spans, strict=True)))
        return tabulate(predictions, self.summary.classes)

    def judge(self, X: Floats) -> Predictions:
        if not len(X):
            return Predictions(np.empty(0), np.empty(0, np.int64))
        return self.method.judge(np.asfortranarray(X), self.threshold)

    def at_home(self, networks: list[str]) -> "Model":
        """This model for use on these home networks, or without any, on those it was trained on."""
        if not networks:
            if self.recipe.home:
                log.info("Using the model's home networks: %s.", ", ".join(self.recipe.home))
            return self
        if self.summary.input_kind != "flows":
            raise FlowvaneError(HOME_IS_FOR_FLOWS)
        if not self.recipe.home:
            log.warning(
                "The model was trained without --home, so it may have seen other directions; "
                "train it with the same --home."
            )
        return replace(self, recipe=replace(self.recipe, home=networks))

    def require_kind(self, input_kind: str) -> None:
        if input_kind != self.summary.input_kind:
            raise FlowvaneError(
                f"the model was trained on {INPUT_KINDS[self.summary.input_kind]}, "
                f"and cannot score {INPUT_KINDS[input_kind]}; train one on input of this kind"
            )

    def require_meter(self, table: Table) -> None:
        if table.meter and self.summary.meter and table.meter != self.summary.meter:
            raise FlowvaneError(
                f"the model was trained on {self.summary.dataset}, and this is {table.dataset}: "
                "another program measured its columns, so equal names do not mean equal things"
            )


def tabulate(predictions: Predictions, names: list[str]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "score": predictions.scores,
            "attack": (predictions.classes > 0).view(np.int8),
            "category": pl.Series(names).gather(predictions.classes),
        }
    )


def classes_of(categories: pl.Series, names: list[str]) -> Classes:
    """The class of each category: the last if it is not among `names`, and -1 if it is null."""
    codes = categories.replace_strict(names, range(len(names)), default=len(names) - 1)
    return np.where(categories.is_null().to_numpy(), -1, codes.cast(pl.Int64).to_numpy())
