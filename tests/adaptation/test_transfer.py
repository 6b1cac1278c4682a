"""Refitting a model of normal by transfer."""

import numpy as np
import pytest

from flowvane.adaptation.anchor import Anchor
from flowvane.adaptation.transfer import Lessons
from flowvane.detector.normal import NormalModel


def rows(middle, count, seed):
    return (middle * np.random.default_rng(seed).lognormal(0, 0.2, (count, 3))).astype(np.float32)


@pytest.fixture(scope="module")
def anchor():
    model = NormalModel.fit(rows(np.array([10, 1000, 50]), 1000, 0), n_centres=8)
    return Anchor(model, 12)


CHANGE, THEFT = np.array([10, 90_000, 50]), np.array([10, 1000, 10**7])


def test_a_change_is_learnt_and_nothing_is_forgotten_or_slipped_in(anchor):
    X = np.r_[rows(CHANGE, 200, 1), rows(THEFT, 40, 2)]
    sources = np.r_[np.arange(200) % 10, np.zeros(40)].astype(np.uint64)
    taught = Lessons.none(3).learn(anchor, X, sources, cause=7).added_to(anchor)
    assert anchor.finds_novel(rows(CHANGE, 100, 3)).all()
    assert taught.finds_novel(rows(CHANGE, 100, 3)).mean() <= 0.05
    assert taught.finds_novel(rows(THEFT, 100, 4)).all()
    assert taught.finds_novel(rows(CHANGE * [1, 30, 1], 100, 4)).all(), "nor is the next step"
    anything = np.exp(np.random.default_rng(5).uniform(0, 12, (500, 3)))
    assert (taught.model.novelty(anything) <= anchor.model.novelty(anything) + 1e-3).all()


def test_two_sources_teach_nothing(anchor):
    sources = (np.arange(200) % 2).astype(np.uint64)
    assert not len(Lessons.none(3).learn(anchor, rows(CHANGE, 200, 1), sources, 7).causes)


def test_a_lesson_is_learnt_once_and_can_be_taken_back(anchor):
    X, sources = rows(CHANGE, 200, 1), np.arange(200, dtype=np.uint64)
    once = Lessons.none(3).learn(anchor, X, sources, 2**63 + 1)
    known = ~once.added_to(anchor).finds_novel(X)
    assert known.mean() >= 0.95 and once.learn(anchor, X[known], sources[known], 8) is once
    stored = Lessons.from_arrays(once.to_arrays(), 3)
    assert not stored.only([2**63 + 1]).added_to(anchor).finds_novel(X[known]).any()
    assert stored.only([2**63]).added_to(anchor).finds_novel(X).mean() >= 0.95
