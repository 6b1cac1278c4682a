"""`flowvane.Detector`: train, score, explain, save and load, on whatever holds the rows."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.api.examples import is_paths, places, table_for, training_table, with_gaps
from flowvane.detector import explanation, model_file
from flowvane.detector.model import HOME_IS_FOR_FLOWS, Model, Recipe
from flowvane.detector.training import check, train
from flowvane.errors import FlowvaneError
from flowvane.features.home import Home
from flowvane.readers.options import ReadOptions
from flowvane.readers.tables import is_table
from flowvane.readers.tables.headers import column_name


class Detector:
    """Learns from labelled rows, and also flags attacks that it has never seen.

    Data is the path of a feature table or of flow logs, a list of paths, a Polars or pandas
    frame, or an array.

    Parameters
    ----------
    method : str, default="hybrid"
        `hybrid`, or one of the papers' methods.
    false_alarm_rate : float, default=0.01
        The share of normal rows that may be flagged.
    features : str, default=None
        A feature selector, such as `relieff:20`.
    rows : str, default=None
        A row selector, such as `fuzziness:0.1`.
    seed : int, default=0
        Seeds every random choice.
    ignore : iterable of str, default=()
        Columns not to use.
    home : str or iterable of str, default=None
        For flow logs, your networks. The model keeps them, and uses them when it scores.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = np.r_[rng.normal(10, 1, (900, 2)), rng.normal([20, 10], 1, (100, 2))]
    >>> detector = Detector().fit(X, ["normal"] * 900 + ["flood"] * 100)
    >>> detector.score([[10, 10], [20, 10], [10, 0]])["category"].to_list()
    ['normal', 'flood', 'unknown']
    """

    def __init__(
        self,
        method: str = Recipe.method,
        false_alarm_rate: float = Recipe.false_alarm_rate,
        features: str | None = None,
        rows: str | None = None,
        seed: int = 0,
        ignore: Iterable[str] = (),
        home: str | Iterable[str] | None = None,
    ) -> None:
        ignored = [column_name(name) for name in ([ignore] if isinstance(ignore, str) else ignore)]
        self.recipe = Recipe(
            method,
            float(false_alarm_rate),
            features,
            rows,
            int(seed),
            ignored,
            home=_networks(home),
        )
        check(self.recipe)
        self._model: Model | None = None

    @classmethod
    def of(cls, model: Model) -> Self:
        detector = cls()
        detector.recipe, detector._model = model.recipe, model
        return detector

    @property
    def model(self) -> Model:
        """What training made: its `summary`, `threshold`, `encoding` and `method`."""
        if self._model is None:
            raise FlowvaneError("the detector has not been trained; call fit or load first")
        return self._model

    def fit(
        self,
        data: Any,
        y: Any = None,
        *,
        label: str | None = None,
        options: ReadOptions | None = None,
    ) -> Self:
        """Labels come from `y`, the column `label`, or a column with one of the usual names.

        Without any, every row is taken to be normal.
        """
        table = training_table(data, y, label, options, home=self.recipe.home)
        if self.recipe.home and table.kind != "flows":
            raise FlowvaneError(HOME_IS_FOR_FLOWS)
        self._model = train(table, replace(self.recipe, label=label))
        return self

    def score(
        self,
        data: Any,
        *,
        explain: bool = False,
        as_trained: bool = False,
        options: ReadOptions | None = None,
    ) -> pl.DataFrame:
        """For each row: `score` (higher is worse), `attack` (0 or 1) and `category`.

        `explain` adds `reasons`, a line of text for each flagged row. A malformed line of a table
        keeps its place, as a row of nulls. On the flow logs of another network the threshold is
        recalibrated, or the model is refused, unless it is to be used `as_trained`.
        """
        model = self.model
        if model.summary.input_kind == "flows" and is_paths(data) and not is_table(data, options):
            from flowvane.api.flow_scores import score_flows
            from flowvane.workers import LocalWorkers

            return score_flows(model, data, options, LocalWorkers(), explain, as_trained)
        features, gaps = self._features(data, options)
        return with_gaps(explanation.predictions(model, features, explain), gaps)

    def predict(self, data: Any) -> NDArray[np.int8]:
        """1 for each row that is flagged, and 0 for the others."""
        return self.score(data)["attack"].to_numpy()

    def explain(self, data: Any, top: int = 3) -> pl.DataFrame:
        """The features that raised each row's score most, against the most similar normal row.

        The columns are `row`, `feature`, `observed`, `usual` and `weight`.
        """
        features, gaps = self._features(data, None)
        why = explanation.explain(self.model, self.model.encoding.apply(features), top)
        return why.with_columns(row=places(len(features), gaps)[why["row"]])

    def save(self, path: str | os.PathLike[str]) -> None:
        model_file.save(self.model, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], home: str | Iterable[str] | None = None) -> Self:
        """Open a model file. `home` replaces its home networks, for the logs of another site."""
        return cls.of(model_file.load(path).at_home(_networks(home)))

    def to_bytes(self) -> bytes:
        return model_file.to_bytes(self.model)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls.of(model_file.from_bytes(content))

    def _features(self, data: Any, options: ReadOptions | None) -> tuple[Any, tuple[int, ...]]:
        if options is None and self.model.encoding.takes(data):
            return data, ()
        table = table_for(self.model, data, None, None, options)
        return table.features, table.gaps


def _networks(home: str | Iterable[str] | None) -> list[str]:
    return list(map(str, Home.parse([home] if isinstance(home, str) else home or ()).networks))
