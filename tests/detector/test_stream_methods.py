"""The drift paper's learners as training methods."""

import functools

import numpy as np
import pytest

from flowvane import FlowvaneError
from flowvane.detector.methods import method_named
from flowvane.detector.methods.base import Task

TASK = Task(cardinalities=(0, 4, 0), n_classes=4, seed=0)

each_method = pytest.mark.parametrize("name", ["hoeffding", "incremental", "transfer", "dtel"])


def rows(n_rows, seed, n_classes=3):
    rng = np.random.default_rng(seed)
    y = np.sort(rng.integers(0, n_classes, n_rows))
    X = np.column_stack([10.0**y * rng.uniform(1, 3, n_rows), rng.integers(0, 4, n_rows), y * 0])
    X[::50, 1:] = np.nan
    return np.asfortranarray(X, np.float32), y


@functools.cache
def stored(name):
    return method_named(name).fit(*rows(2500, 0), TASK).to_arrays()


def probabilities(method, X):
    return method.learner.probabilities(method.rows(X))


def loaded(name, **changes):
    return method_named(name).from_arrays({**stored(name), **changes}, TASK)


@each_method
def test_a_file_sorted_by_class_is_learnt_whole(name):
    X, y = rows(500, 1)
    assert np.mean(probabilities(loaded(name), X).argmax(axis=1) == y) > 0.97


@each_method
def test_learning_goes_on_alike_after_loading(name):
    trained, resumed = method_named(name).fit(*rows(2500, 0), TASK), loaded(name)
    X, y = rows(400, 1, n_classes=4)
    for method in (trained, resumed):
        for batch in np.tile(np.arange(400).reshape(100, 4).T, (4, 1)):
            method.learn(X[batch], y[batch])
    assert np.array_equal(probabilities(resumed, X), probabilities(trained, X))
    assert np.mean(probabilities(resumed, X[y == 3]).argmax(axis=1) == 3) > 0.5


@each_method
def test_a_missing_or_misshapen_array_is_refused(name):
    for key, array in stored(name).items():
        others = {other: value for other, value in stored(name).items() if other != key}
        for damaged in (
            others,
            {**others, key: array[None]},
            {**others, key: np.zeros(array.shape, "f2")},
        ):
            with pytest.raises(FlowvaneError, match="damaged"):
                method_named(name).from_arrays(damaged, TASK)


@pytest.mark.parametrize(
    ("name", "key", "place", "value"),
    [
        ("hoeffding", "links", (0, 0), 3),
        ("hoeffding", "links", (0, 1), 0),
        ("hoeffding", "links", (0, 1), 2**63 - 1),
        ("hoeffding", "links", (0, 2), 10**6),
        ("hoeffding", "links", (1, 3), 10**6),
        ("hoeffding", "owners", 0, 10**6),
        ("hoeffding", "order", 0, 9),
        ("hoeffding", "size", 0, 10**6),
        ("dtel", "tree0/links", (0, 0), 3),
        ("dtel", "tree0/links", (0, 2), 0),
        ("dtel", "codes", 0, 4),
        ("dtel", "numbers", 0, 0),
        ("incremental", "numbers", 0, 0),
        ("incremental", "codes", 0, -1),
        ("transfer", "numbers", 0, 10**9),
        ("transfer", "network/numbers", 0, 2),
    ],
)
def test_an_index_out_of_range_is_refused(name, key, place, value):
    array = stored(name)[key].copy()
    array[place] = value
    with pytest.raises(FlowvaneError, match="damaged"):
        loaded(name, **{key: array})
