"""One set of checks over every public estimator."""

import copy
import inspect
import pickle
import re

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

from flowvane import Detector, models, selection
from flowvane.drift import HDDMA, HDDMW

PUBLIC = [getattr(package, name) for package in (models, selection) for name in package.__all__]
ESTIMATORS = [each for each in PUBLIC if isinstance(each, type) and issubclass(each, BaseEstimator)]
#: Smaller than the defaults, to keep the checks quick.
SMALL = {"n_estimators": 3, "n_features_to_select": 2, "n_clusters": 3, "random_state": 0}

each_estimator = pytest.mark.parametrize("kind", ESTIMATORS, ids=lambda kind: kind.__name__)


def small(kind):
    estimator = kind()
    return estimator.set_params(**{k: v for k, v in SMALL.items() if k in estimator.get_params()})


@pytest.fixture(scope="module")
def rows():
    """Three classes, a column of codes, a heavy tail and a constant."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 600)
    columns = [y * 4 + rng.normal(size=600), rng.integers(0, 4, 600), rng.pareto(1, 600), y * 0]
    return np.column_stack(columns), np.array(["dos", "normal", "probe"])[y]


def result(estimator, X):
    """Whatever this kind of estimator gives."""
    for method in ("predict_proba", "memberships", "transform"):
        if hasattr(estimator, method):
            return getattr(estimator, method)(X)
    return estimator.sample_indices_


def test_every_documented_estimator_is_covered():
    names = {kind.__name__ for kind in ESTIMATORS}
    assert names >= {"DTEL", "FuzzyCMeans", "HoeffdingTree", "IB2", "PNN", "ReliefF"}


@each_estimator
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks(kind):
    check_estimator(small(kind))


@each_estimator
def test_no_rows_are_refused(kind, rows):
    with pytest.raises(ValueError, match="0 sample"):
        small(kind).fit(rows[0][:0], rows[1][:0])


@each_estimator
def test_a_seed_gives_one_result_whatever_was_fitted_before(kind, rows):
    X, y = rows
    used = small(kind).fit(X[:100, :2], y[:100])
    assert np.array_equal(result(used.fit(X, y), X), result(clone(used).fit(X, y), X))


@each_estimator
def test_a_copy_gives_the_same_result(kind, rows):
    fitted = small(kind).fit(*rows)
    for twin in (copy.deepcopy(fitted), pickle.loads(pickle.dumps(fitted))):
        assert np.array_equal(result(twin, rows[0]), result(fitted, rows[0]))


@each_estimator
def test_missing_values_work_or_are_refused(kind, rows):
    X, y = rows[0].copy(), rows[1]
    X[::7, :3] = X[:, 3] = np.nan
    estimator = small(kind)
    if get_tags(estimator).input_tags.allow_nan:
        assert np.isfinite(result(estimator.fit(X, y), np.nan_to_num(X))).all()
    else:
        with pytest.raises(ValueError, match="NaN"):
            estimator.fit(X, y)


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if hasattr(kind, "predict")])
def test_batch_size_and_unseen_codes(kind, rows):
    estimator = small(kind)
    if "nominal" in estimator.get_params():
        estimator.set_params(nominal=[1])
    X = rows[0][:60].copy()
    X[::2, 1] = 1000
    whole = result(estimator.fit(*rows), X)
    assert np.isfinite(whole).all()
    for size in (1, 7):
        pieces = [result(estimator, X[at : at + size]) for at in range(0, len(X), size)]
        np.testing.assert_allclose(np.concatenate(pieces), whole, atol=1e-9)


@pytest.mark.parametrize("kind", [*ESTIMATORS, HDDMA, HDDMW, Detector], ids=lambda k: k.__name__)
def test_a_docstring_lists_the_parameters_in_order(kind):
    section = inspect.getdoc(kind).partition("Parameters\n----------\n")[2].split("\n\n")[0]
    assert re.findall(r"^(\w+) : ", section, re.M) == list(inspect.signature(kind).parameters)
