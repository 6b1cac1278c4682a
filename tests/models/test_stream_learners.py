import numpy as np
import pytest
from sklearn.naive_bayes import MultinomialNB
from sklearn.tree import DecisionTreeClassifier

from flowvane.algorithms.cart import Cart, as_rows
from flowvane.algorithms.naive_bayes import NaiveBayes
from flowvane.algorithms.network import Network
from flowvane.models import (
    DTEL,
    HoeffdingTree,
    IncrementalEnsemble,
    RandomWeightNetwork,
    TransferNetwork,
)


def halves(n_rows, seed, flipped=False):
    X = np.random.default_rng(seed).random((n_rows, 4))
    return X, ((X[:, 0] + X[:, 1] > 1) ^ flipped).astype(int)


@pytest.mark.parametrize("kind", [HoeffdingTree, IncrementalEnsemble, TransferNetwork, DTEL])
def test_a_class_may_turn_up_later(kind):
    rng = np.random.default_rng(0)
    names, y = np.array(["normal", "probe", "botnet"]), rng.integers(0, 3, 6000)
    X = np.eye(3)[y] * 5 + rng.random((6000, 3))
    model = kind().partial_fit(X[y < 2][:500], names[y[y < 2][:500]]).partial_fit(X, names[y])
    assert model.classes_.tolist() == ["botnet", "normal", "probe"]
    assert model.score(X, names[y]) > 0.95


def test_network_gradients_match_finite_differences():
    X, y = halves(20, 0)
    network = Network.start([4, 5, 3, 2], rate=0.01, seed=0)

    def loss():
        return -np.log(network.probabilities(X)[np.arange(20), y]).mean()

    for layer, gradient in zip(network.layers, network.gradients(X, y), strict=True):
        for place in np.ndindex(gradient.shape):
            before = loss()
            layer[0][place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[place], abs=1e-4)


def test_naive_bayes_equals_scikit_learns():
    X, y = halves(200, 0)
    bayes = NaiveBayes.start(4, 2)
    bayes.learn(X[:50], y[:50])
    bayes.learn(X[50:], y[50:])
    np.testing.assert_allclose(bayes.probabilities(X), MultinomialNB().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_the_ensemble_starts_again_on_a_drift_and_only_then(voting):
    model = IncrementalEnsemble(20, 500, voting, random_state=0).fit(*halves(6000, 0))
    assert model.n_drifts_ == 0
    model.partial_fit(*halves(500, 1, flipped=True))
    assert model.n_drifts_ == 1
    assert model.score(*halves(500, 2, flipped=True)) > 0.9


def test_the_transfer_network_has_the_papers_layers():
    network = TransferNetwork(12).fit(*halves(50, 0)).learner_.network
    assert network.sizes == [4, 12, 8, 2]
    with pytest.raises(ValueError, match="hidden layer"):
        TransferNetwork(4).fit(*halves(50, 0))


def test_fine_tuning_starts_from_what_was_learnt():
    few, test = halves(4, 1), halves(1000, 2)
    tuned = TransferNetwork(random_state=0).fit(*halves(3000, 0))
    steps = tuned.learner_.network.steps
    assert tuned.partial_fit(*few).learner_.network.steps == steps + tuned.rounds
    assert tuned.score(*test) > 0.9 > TransferNetwork(random_state=0).fit(*few).score(*test)


def test_a_stored_tree_predicts_as_scikit_learns():
    (X, y), test = halves(500, 0), as_rows(halves(500, 1)[0])
    theirs = DecisionTreeClassifier(min_samples_leaf=3, random_state=0).fit(X, y)
    ours = Cart.grow(as_rows(X), y, 2, 3, seed=0)
    assert np.array_equal(ours.probabilities(test), theirs.predict_proba(test))


def test_adapting_keeps_old_splits_and_fits_the_new_rows():
    (X, y), new = halves(300, 0), as_rows(halves(300, 1)[0])
    old = Cart.grow(as_rows(X), y, 2, 1, seed=0)
    shares, labels = old.shares.copy(), (new[:, 2] > 0.5).astype(int)
    adapted = old.adapted(new, labels, 1, seed=0)
    splits = np.flatnonzero(old.links[:, 1] >= 0)
    assert np.array_equal(adapted.links[splits], old.links[splits])
    assert np.array_equal(adapted.probabilities(new).argmax(axis=1), labels)
    assert np.array_equal(old.shares, shares)


def test_dtel_keeps_the_odd_tree_out_of_a_full_archive():
    rng = np.random.default_rng(0)
    model = DTEL(chunk_size=200, max_trees=3, random_state=0)
    for chunk in range(9):
        X, y = halves(200, chunk, flipped=chunk == 0)
        model.partial_fit(X, y ^ (rng.random(200) < 0.05))
    X, y = halves(500, 99)
    scores = [np.mean(t.probabilities(as_rows(X)).argmax(1) == y) for t in model.learner_.archive]
    assert len(scores) == 3
    assert min(scores) < 0.3
    assert model.score(X, y) > 0.85


def test_dtel_follows_a_reversal_within_one_chunk():
    model = DTEL(chunk_size=300, random_state=0).fit(*halves(1500, 0))
    assert model.partial_fit(*halves(300, 1, True)).score(*halves(500, 2, True)) > 0.9


def test_dtel_remembers_a_class_that_recent_chunks_lack():
    X, y = halves(2000, 0)
    X[:10, 3], y[:10] = 50, 2
    assert DTEL(chunk_size=200).fit(X, y).predict(X[:10]).tolist() == [2] * 10


def test_the_random_weight_network_solves_least_squares():
    X, y = halves(9000, 0)
    model = RandomWeightNetwork(10, alpha=1e-9, random_state=0).fit(X, y)
    logs = np.log1p(X)
    inputs = (logs - logs.min(axis=0)) / np.ptp(logs, axis=0)
    hidden = 1 / (1 + np.exp(-(inputs @ model.hidden_weights_ + model.hidden_biases_)))
    outputs = hidden @ (np.linalg.pinv(hidden) @ np.eye(2)[y])
    np.testing.assert_allclose(model.memberships(X), outputs.clip(0, 1), atol=1e-4)
