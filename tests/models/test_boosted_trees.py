import lightgbm
import numpy as np
import pytest

from flowvane.algorithms.boosted_trees import BoostedTrees


@pytest.mark.parametrize("n_classes", [2, 4])
def test_margins_are_lightgbms(n_classes):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(10_000, 6)) * [1, 1, 1e9, 1e-6, 1, 1]).astype(np.float32)
    X[:, 4] = X[:, 4].round()
    X[rng.random(len(X)) < 0.2, 0] = np.nan
    signal = np.nan_to_num(X[:, 0], nan=3) + X[:, 1] * X[:, 4] + X[:, 2] / 1e9 + X[:, 3] * 1e6
    y = np.abs(signal + rng.normal(size=len(X))).astype(int) % n_classes
    settings = {"objective": "multiclass", "num_class": n_classes} if n_classes > 2 else {}
    booster = lightgbm.train(
        {"objective": "binary", "num_leaves": 32, "verbosity": -1, "num_threads": 1, **settings},
        lightgbm.Dataset(X, y),
        30,
    )
    trees = BoostedTrees.from_lightgbm(booster)
    X[rng.random(X.shape) < 0.1] = np.nan  # also where training had none
    on_a_threshold = np.arange(len(trees.features))
    X[on_a_threshold, trees.features] = trees.thresholds
    X[np.abs(X) < 1e-30] = 0  # LightGBM reads its own threshold of 1e-35 as zero
    expected = booster.predict(X, raw_score=True, num_threads=1).reshape(len(X), -1)
    np.testing.assert_allclose(trees.margins(X), expected, atol=1e-9)
    assert (trees.margins(X[-1:]) == trees.margins(X)[-1]).all()


def test_rows_too_few_to_split_give_a_constant():
    trees = BoostedTrees.fit(
        np.ones((4, 2), np.float32), [0, 1, 1, 1], None, {"objective": "binary"}
    )
    assert trees.margins([[5, 5]]).item() == pytest.approx(np.log(3))
