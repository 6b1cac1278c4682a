"""Does transfer learning beat incremental learning on NSL-KDD, prepared as the paper does it?"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from flowvane.algorithms.correlation import heaviest_first
from flowvane.api.detector import Detector
from flowvane.evaluation.metrics import percent
from flowvane.evaluation.replay import replay
from flowvane.models import DTEL, HoeffdingTree, IncrementalEnsemble, TransferNetwork
from flowvane.outputs import figures
from flowvane.readers.tables import Table
from flowvane.selection import BalancedSampler, ForestImportance, RecursiveElimination
from flowvane.studies.drift_detection import detection
from flowvane.studies.results import Claim, Part, Row
from flowvane.studies.sources import NSL_TEST, NSL_TRAIN, File
from flowvane.studies.splits import DETECTOR, Split, Trial, headline_rates, sampled

PAPER = "Anomaly Intrusion Detection based on Concept Drift (Global Journals, 2020)"
NEEDED, OPTIONAL = (NSL_TRAIN, NSL_TEST), ()

_INCREMENTAL, _TRANSFER, _SCRATCH = (
    "Incremental ensemble",
    "Transfer network",
    "Untrained network",
)
_QUOTED = {_INCREMENTAL: 0.79, _TRANSFER: 0.88}
_QUOTED_CROSS_VALIDATION = 0.8804
_KEPT, _FOLDS, _FOLD_ROWS, _CHUNK = 10, 5, 50_000, 500


def run(tables: Mapping[File, Table], seed: int) -> Iterator[Part]:
    split = Split.of(*(tables[file] for file in NEEDED))
    balanced = _balanced(split, seed)
    forest = ForestImportance(_KEPT, random_state=seed).fit(balanced.X, balanced.y)
    yield _classes(split, balanced)
    yield _features(balanced, forest, seed)
    yield detection(split, forest.selected_, seed)
    ready, learners = balanced.with_columns(forest.selected_), _learners(seed)
    official = {name: ready.trial(model) for name, model in learners.items()}
    official[DETECTOR] = split.trial_of_detector(detector := Detector(seed=seed))
    yield _accuracies(official, _cross_validated(split.train, seed))
    yield _adapting(ready, learners, detector, seed)


def _learners(seed: int) -> dict[str, Any]:
    return {
        "Hoeffding tree": HoeffdingTree(),
        _INCREMENTAL: IncrementalEnsemble(random_state=seed),
        _TRANSFER: TransferNetwork(random_state=seed),
        "DTEL": DTEL(random_state=seed),
    }


def _balanced(split: Split, seed: int) -> Split:
    rows = BalancedSampler(seed).fit(split.X, split.y).sample_indices_
    return split.scaled().with_rows(np.random.default_rng(seed).permutation(rows))


def _classes(split: Split, balanced: Split) -> Part:
    names = split.classes[:-1]
    sides = {"train": split.y, "balanced": balanced.y, "test": split.y_test}
    counts = {side: np.bincount(y, minlength=len(names))[: len(names)] for side, y in sides.items()}
    shares = {side: counts[side] / len(sides[side]) for side in ("train", "test")}
    train, test = (1 - share[0] for share in shares.values())
    ours = f"{percent(test)} against {percent(train)}"
    return Part(
        "classes",
        "Preparation",
        "Attack names are mapped to five classes, text is numbered, numbers are scaled to a range "
        "after a logarithm, and the training rows are resampled to equally many of each class.",
        [
            {"class": name} | {side: int(n[at]) for side, n in counts.items()}
            for at, name in enumerate(names)
        ],
        [figures.bars(names, shares, "Share of rows", "Class distribution")],
        [Claim("The test set has a larger share of attacks", "larger", ours, test > train)],
    )


def _features(split: Split, forest: ForestImportance, seed: int) -> Part:
    survivors = RecursiveElimination(_KEPT, random_state=seed).fit(split.X, split.y).get_support()
    weights = forest.feature_importances_
    shown = heaviest_first(weights)[: 2 * _KEPT]
    bars = [split.names[j] for j in shown], {"importance": weights[shown]}
    return Part(
        "features",
        "Ten features",
        "The ten that a random forest finds most important are used below. The last column says "
        "whether recursive elimination keeps them too.",
        [
            {
                "feature": split.names[j],
                "importance": float(weights[j]),
                "survives": "yes" if survivors[j] else "no",
            }
            for j in forest.selected_
        ],
        [figures.bars(*bars, "Importance", "The forest's top 20")],
    )


def _cross_validated(table: Table, seed: int) -> dict[str, list[float]]:
    accuracies: dict[str, list[float]] = {}
    for fold in Split.folds(sampled(table, _FOLD_ROWS, seed), _FOLDS, seed):
        balanced = _balanced(fold, seed)
        forest = ForestImportance(_KEPT, random_state=seed).fit(balanced.X, balanced.y)
        ready = balanced.with_columns(forest.selected_)
        trials = {name: ready.trial(model) for name, model in _learners(seed).items()}
        trials[DETECTOR] = fold.trial_of_detector(Detector(seed=seed))
        for name, trial in trials.items():
            accuracies.setdefault(name, []).append(trial.rates()["accuracy"])
    return accuracies


def _accuracies(official: Mapping[str, Trial], folds: Mapping[str, list[float]]) -> Part:
    rows = {
        name: {
            "learner": name,
            "paper_accuracy": _QUOTED.get(name),
            "folds_accuracy": float(np.mean(folds[name])),
            "folds_spread": float(np.std(folds[name])),
            **trial.rates(),
            "five_class_accuracy": float(np.mean(trial.predicted == trial.actual)),
        }
        for name, trial in official.items()
    }
    claims = [
        Claim(f"{name}: accuracy on KDDTest+", percent(quoted), percent(ours), ours >= quoted)
        for name, quoted in _QUOTED.items()
        for ours in [rows[name]["accuracy"]]
    ]
    score, quoted = rows[_TRANSFER]["folds_accuracy"], _QUOTED_CROSS_VALIDATION
    claims.append(
        Claim(f"{_TRANSFER}: cross-validation", percent(quoted), percent(score), score >= quoted)
    )
    claims.append(_transfer_beats(_INCREMENTAL, rows, "without new labels", "88% against 79%"))
    return Part(
        "learners",
        "Incremental against transfer learning",
        "Attack against normal. The paper's 88% equals its cross-validation score, so "
        f"{_FOLDS} folds of up to {_FOLD_ROWS:,} training rows, each prepared afresh, stand beside "
        "the official split, which gives the last four columns. Spread is the folds' deviation.",
        list(rows.values()),
        claims=claims,
    )


def _adapting(split: Split, learners: Mapping[str, Any], detector: Detector, seed: int) -> Part:
    X, y = split.X_test, split.y_test
    # With no model to start from, the first chunk can only be guessed; it is called normal.
    models = {**learners, _SCRATCH: TransferNetwork(random_state=seed)}
    predictions = {name: _predict_then_learn(model, X, y) for name, model in models.items()}
    for budget in (0.01, 1):
        replayed = replay(detector, split.test, label_budget=budget, seed=seed)
        predictions[f"{DETECTOR}, {budget:.0%} of labels"] = replayed.verdicts["attack"].to_numpy()
    rows = {
        name: {"learner": name, **headline_rates(y, flagged)}
        for name, flagged in predictions.items()
    }
    curves = {
        name.replace(DETECTOR, "Default").removesuffix(" of labels"): _so_far(
            (flagged > 0) == (y > 0)
        )
        for name, flagged in predictions.items()
    }
    return Part(
        "adapting",
        "Adapting to KDDTest+",
        f"The trained learners go through KDDTest+, predicting each {_CHUNK} rows before they see "
        "their labels. The same network, untrained, shows what is transferred. The default "
        "detector is replayed in smaller batches, and chooses which labels it sees.",
        list(rows.values()),
        [figures.lines(curves, "Rows", "Accuracy so far", "Accuracy while adapting", wide=True)],
        [
            _transfer_beats(_INCREMENTAL, rows, "with new labels", "88% against 79%"),
            _transfer_beats(_SCRATCH, rows, "with new labels", "not tested"),
        ],
    )


def _so_far(right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ends = np.arange(100, len(right) + 1, 50)
    return ends, right.cumsum()[ends - 1] / ends


def _predict_then_learn(model: Any, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    predicted = np.zeros_like(y)
    for start in range(0, len(y), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        if hasattr(model, "classes_"):
            predicted[chunk] = model.predict(X[chunk])
        model.partial_fit(X[chunk], y[chunk])
    return predicted


def _transfer_beats(rival: str, rows: Mapping[str, Row], when: str, paper: str) -> Claim:
    ours, theirs = rows[_TRANSFER]["accuracy"], rows[rival]["accuracy"]
    claim = f"Transfer beats the {rival.lower()}, {when}"
    return Claim(claim, paper, f"{percent(ours)} against {percent(theirs)}", ours > theirs)
