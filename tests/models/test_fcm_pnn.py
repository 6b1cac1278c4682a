import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from sklearn.datasets import make_blobs
from sklearn.utils.estimator_checks import parametrize_with_checks

from flowvane.algorithms.clustering import fuzzy_c_means, memberships
from flowvane.models import PNN, FuzzyCMeans


@parametrize_with_checks([FuzzyCMeans(3), PNN(), PNN(n_centers=5)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("m", [1.2, 2.0, 3.0])
def test_a_round_is_bezdeks_update(m):
    X, _ = make_blobs(9001, n_features=7, centers=4, random_state=0)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(X))
    before, after = (
        fuzzy_c_means(X, 5, np.random.default_rng(0), m=m, max_iter=n, tol=0, weights=weights)
        for n in (1, 2)
    )
    distances = cdist(X, before.centres)
    u = 1 / ((distances[:, :, None] / distances[:, None, :]) ** (2 / (m - 1))).sum(axis=2)
    pulls = u.T**m * weights
    np.testing.assert_allclose(after.centres, pulls @ X / pulls.sum(axis=1)[:, None], atol=1e-4)
    np.testing.assert_allclose(after.masses, weights @ u, rtol=1e-4)
    np.testing.assert_allclose(memberships(X, before.centres, m), u, atol=1e-5)


def test_few_distinct_rows_get_a_centre_each():
    model = FuzzyCMeans(8, random_state=0).fit([[1e9], [1e9], [1e9 + 1]])
    assert sorted(model.cluster_centers_.ravel()) == pytest.approx([1e9, 1e9 + 1], abs=1e-3)
    assert sorted(model.masses_) == pytest.approx([1, 2])


def test_pnn_is_a_sum_of_gaussians():
    X, y = make_blobs(300, n_features=5, centers=3, cluster_std=6, random_state=0)
    rows = np.vstack([X[:50] + 1, X[:5] * 30])
    terms = -cdist(rows, X, "sqeuclidean") / (2 * 3**2)
    logs = np.column_stack([logsumexp(terms[:, y == c], axis=1) for c in range(3)])
    model = PNN(sigma=3).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(rows), softmax(logs, axis=1), atol=1e-4)
    np.testing.assert_allclose(model.score_samples(rows), logsumexp(terms, 1) - np.log(300), 1e-5)
