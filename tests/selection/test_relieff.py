import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from flowvane.algorithms.correlation import correlations
from flowvane.selection import ForestImportance, RecursiveElimination, ReliefF


def by_the_book(X, y, k, nominal=()):
    """Kononenko's formula, with Weka's rule for missing values, one row at a time."""
    scaled = (X - np.nanmin(X, axis=0)) / np.fmax(
        np.nanmax(X, axis=0) - np.nanmin(X, axis=0), 1e-300
    )
    weights = np.zeros(X.shape[1])
    for at, row in enumerate(scaled):
        known = np.where(np.isnan(row), scaled, row)
        diffs = np.abs(scaled - row)
        diffs = np.where(np.isnan(diffs), np.nan_to_num(np.maximum(known, 1 - known), nan=1), diffs)
        for j in nominal:
            n_values = len(set(X[~np.isnan(X[:, j]), j]))
            diffs[:, j] = np.where(
                np.isnan(X[:, j] + X[at, j]), 1 - 1 / n_values, X[:, j] != X[at, j]
            )
        order = np.argsort(diffs.sum(axis=1))
        for label in set(y):
            nearest = order[(y[order] == label) & (order != at)][:k]
            share = -1 if label == y[at] else np.mean(y == label) / np.mean(y != y[at])
            weights += share * diffs[nearest].mean(axis=0) if len(nearest) else 0
    return weights / len(y)


def sample(seed, n_rows, n_features, n_classes):
    rng = np.random.default_rng(seed)
    y = np.r_[0, 1, rng.integers(0, n_classes, n_rows - 2)]
    X = rng.normal(size=(n_rows, n_features)) ** 3
    X[:, 0] += 2 * y
    return X, y


@given(
    st.integers(0, 99),
    st.integers(2, 500),
    st.integers(1, 9),
    st.integers(2, 5),
    st.integers(1, 12),
)
def test_weights_equal_the_formula(seed, n_rows, n_features, n_classes, k):
    X, y = sample(seed, n_rows, n_features, n_classes)
    np.testing.assert_allclose(
        ReliefF(k).fit(X, y).feature_importances_, by_the_book(X, y, k), atol=1e-12
    )


@pytest.mark.parametrize("missing", [0, 0.1])
def test_nominal_and_missing_values(missing):
    X, y = sample(0, 700, 8, 3)
    rng = np.random.default_rng(1)
    X[:, 1], X[:, 2] = (y + rng.integers(0, 2, 700)) * 0.1, rng.integers(0, 30, 700)
    X[:, :5][rng.random((700, 5)) < missing] = np.nan
    weights = ReliefF(5, nominal=[1, 2]).fit(X, y).feature_importances_
    np.testing.assert_allclose(weights, by_the_book(X, y, 5, nominal=[1, 2]), atol=1e-12)


def test_repeated_rows_count_as_often_as_they_occur():
    X, y = sample(0, 200, 4, 3)
    copies = np.random.default_rng(0).geometric(0.3, 200)
    X, y = X.repeat(copies, axis=0), y.repeat(copies)
    np.testing.assert_allclose(
        ReliefF(6).fit(X, y).feature_importances_, by_the_book(X, y, 6), atol=1e-12
    )


def test_neighbours_closer_than_single_precision_can_tell():
    X, y = sample(0, 300, 3, 2)
    X = np.r_[0.5 + X * 1e-10, np.eye(3)]
    y = np.r_[y, 0, 1, 0]
    np.testing.assert_allclose(
        ReliefF(3).fit(X, y).feature_importances_, by_the_book(X, y, 3), atol=1e-15
    )


def test_a_sample_of_rows_comes_close():
    X, y = sample(0, 3000, 5, 2)
    exact = ReliefF().fit(X, y).feature_importances_
    rough = ReliefF(n_samples=600, random_state=0).fit(X, y).feature_importances_
    assert 0 < np.abs(rough - exact).max() < 0.2 * exact.max()


def test_logarithms_rescue_a_feature_with_an_outlier():
    X, y = sample(0, 600, 4, 2)
    X[:, 0] = np.where(y, 5000, 50)
    X[0, 0] = 1e12
    assert ReliefF().fit(X, y).feature_importances_[0] < 0.01
    assert ReliefF(log_scale=True).fit(X, y).feature_importances_[0] > 0.1


def test_of_correlated_features_the_heaviest_stays():
    X, y = sample(0, 600, 4, 2)
    X[:, 0] = y + np.random.default_rng(0).normal(0, 0.05, 600)
    X[:, 3] = -y
    assert ReliefF(10, 2).fit(X, y).selected_.tolist() == [3, 0]
    pruned = ReliefF(10, 2, max_correlation=0.9).fit(X, y).selected_
    assert pruned[0] == 3 and 0 not in pruned and len(pruned) == 2
    assert 0 in ReliefF(10, 2, max_correlation=0.9, nominal=[3]).fit(X, y).selected_


def test_correlations_equal_numpys():
    X, _ = sample(0, 50, 4, 2)
    r = correlations(np.column_stack([X, np.full(50, 0.1)]))
    np.testing.assert_allclose(r[:4, :4], np.corrcoef(X.T))
    assert not r[4].any()


@pytest.mark.parametrize("kind", [ReliefF, ForestImportance, RecursiveElimination])
def test_selectors_find_an_interaction_in_a_pipeline(kind):
    X = np.random.default_rng(0).random((800, 6))
    y = (X[:, 1] > 0.5) ^ (X[:, 4] > 0.5)
    selector = kind(n_features_to_select=2, random_state=0)
    assert make_pipeline(selector, DecisionTreeClassifier()).fit(X, y).n_features_in_ == 6
    assert selector.get_support(indices=True).tolist() == [1, 4]
