"""Training and test rows as the papers prepare them, and one trial of a model on them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.algorithms.learner import Codes, Matrix
from flowvane.algorithms.unit_scaling import UnitScaling
from flowvane.api.detector import Detector
from flowvane.detector.model import class_names, classes_of
from flowvane.evaluation.metrics import Outcomes
from flowvane.readers.tables import Table
from flowvane.selection import RandomSampler
from flowvane.studies.results import Row

DETECTOR = "Flowvane's default"


class Trial(NamedTuple):
    """What a model made of the test rows. Class 0 is normal."""

    actual: Codes
    predicted: Codes
    scores: NDArray[np.floating]
    training_seconds: float
    seconds: float

    def rates(self, *names: str) -> Row:
        return headline_rates(self.actual, self.predicted, *names)


@dataclass(frozen=True)
class Split:
    """Text is numbered alphabetically, as a label encoder does. All is fitted on `train` alone."""

    train: Table
    test: Table
    classes: list[str]
    X: Matrix
    y: Codes
    X_test: Matrix
    y_test: Codes

    @classmethod
    def of(cls, train: Table, test: Table) -> Self:
        classes = class_names(dict(categories(train).value_counts().iter_rows()))
        X, X_test = (_numbered(table.features, train.features) for table in (train, test))
        y, y_test = (classes_of(categories(table), classes) for table in (train, test))
        return cls(train, test, classes, X, y, X_test, y_test)

    @classmethod
    def folds(cls, table: Table, n_folds: int, seed: int) -> Iterator[Self]:
        """Random folds, as the papers draw them: copies of a row may fall on both sides."""
        fold = np.random.default_rng(seed).permutation(len(table)) % n_folds
        for held in range(n_folds):
            yield cls.of(
                *(table.take(np.flatnonzero(side)) for side in (fold != held, fold == held))
            )

    @property
    def names(self) -> list[str]:
        return self.train.features.columns

    @property
    def nominal(self) -> NDArray[np.bool_]:
        return np.array([dtype == pl.String for dtype in self.train.features.dtypes])

    def scaled(self) -> Self:
        scaling = UnitScaling.fit(self.X)
        return replace(self, X=scaling.apply(self.X), X_test=scaling.apply(self.X_test))

    def binary(self) -> Self:
        return replace(self, y=np.sign(self.y), y_test=np.sign(self.y_test))

    def with_columns(self, columns: NDArray[np.intp]) -> Self:
        return replace(self, X=self.X[:, columns], X_test=self.X_test[:, columns])

    def with_rows(self, rows: NDArray[np.intp]) -> Self:
        """With only these rows of `X` to train on."""
        return replace(self, X=self.X[rows], y=self.y[rows])

    def trial(self, model: Any) -> Trial:
        """Train and test a scikit-learn classifier."""
        began = time.perf_counter()
        model.fit(self.X, self.y)
        trained = time.perf_counter()
        if hasattr(model, "predict_proba"):
            shares = model.predict_proba(self.X_test)
            predicted, scores = model.classes_[shares.argmax(axis=1)], 1 - shares[:, 0]
        else:  # a support vector machine, of two classes
            scores = model.decision_function(self.X_test)
            predicted = (scores > 0).astype(np.intp)
        return Trial(self.y_test, predicted, scores, trained - began, time.perf_counter() - began)

    def trial_of_detector(self, detector: Detector) -> Trial:
        """Train and test a `Detector`, which prepares the tables in its own way."""
        began = time.perf_counter()
        detector.fit(self.train)
        trained = time.perf_counter()
        predictions = detector.score(self.test)
        seconds = time.perf_counter() - began
        actual, predicted = (
            classes_of(column, self.classes)
            for column in (categories(self.test), predictions["category"])
        )
        return Trial(actual, predicted, predictions["score"].to_numpy(), trained - began, seconds)


def headline_rates(actual: NDArray[Any], predicted: NDArray[Any], *more: str) -> Row:
    """Of attack against normal: accuracy, detection and false-alarm rate, and any `more`."""
    rates = Outcomes.count(actual, predicted).rates()
    return {name: rates[name] for name in ("accuracy", "detection_rate", "false_alarm_rate", *more)}


def categories(table: Table) -> pl.Series:
    assert table.categories is not None, "`sources.find` takes labelled files only"
    return table.categories


def sampled(table: Table, n_rows: int | None, seed: int) -> Table:
    """About `n_rows` random rows, in their order, with a few of even the rarest category."""
    if n_rows is None or n_rows >= len(table):
        return table
    codes = categories(table).rank("dense").to_numpy()
    sampler = RandomSampler(n_rows / len(table), seed).fit(codes[:, None], codes)
    return table.take(sampler.sample_indices_)


def pooled(*tables: Table) -> Table:
    return replace(
        tables[0],
        features=pl.concat(table.features for table in tables),
        names=pl.concat(table.names for table in tables if table.names is not None),
        categories=pl.concat(map(categories, tables)),
    )


def _numbered(features: pl.DataFrame, training: pl.DataFrame) -> Matrix:
    """A value that training lacks gets the next number, and a missing number is 0."""
    columns = []
    for known in training:
        column = features[known.name]
        if known.dtype == pl.String:
            values = known.drop_nulls().unique().sort()
            column = column.replace_strict(values, range(len(values)), default=len(values))
        columns.append(column.cast(pl.Float64).fill_null(0))
    return pl.DataFrame(columns).to_numpy(order="c")
