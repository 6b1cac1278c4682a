"""Is fuzzy c-means with a probabilistic neural network better than either alone, on KDD99?"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Self

import numpy as np

from flowvane.algorithms.learner import Codes, Matrix
from flowvane.api.detector import Detector
from flowvane.detector.scaling import Scaling
from flowvane.evaluation.metrics import confusion_matrix, percent
from flowvane.models import PNN, FuzzyCMeans
from flowvane.outputs import figures
from flowvane.readers.tables import Table
from flowvane.selection import choose_features
from flowvane.studies.results import Claim, Part
from flowvane.studies.sources import KDD_TEST, KDD_TRAIN, File
from flowvane.studies.splits import DETECTOR, Split, Trial, categories, sampled

PAPER = "A paper that proposes fuzzy c-means with a probabilistic neural network for KDD99"
NEEDED, OPTIONAL = (KDD_TRAIN, KDD_TEST), ()

_FCM, _PNN, _BOTH = "FCM alone", "Full PNN", "FCM-PNN"
_CENTRES, _KEPT = 200, 20
_SIGMAS = (0.1, 0.2, 0.4, 0.8, 1.6)
_VALIDATION_ROWS = 30_000


class LabelledClusters:
    """Clusters found without the labels. Each then stands for the classes of its rows."""

    def __init__(self, seed: int) -> None:
        self.clusters = FuzzyCMeans(_CENTRES, max_iter=30, random_state=seed)

    def fit(self, X: Matrix, y: Codes) -> Self:
        self.classes_ = np.arange(y.max() + 1)
        counts = np.zeros((_CENTRES, len(self.classes_)))
        np.add.at(counts, (self.clusters.fit(X).labels_, y), 1)
        self.shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return self

    def predict_proba(self, X: Matrix) -> Matrix:
        return self.shares[self.clusters.predict(X)]


def run(tables: Mapping[File, Table], seed: int) -> Iterator[Part]:
    published = [tables[file] for file in NEEDED]
    (train, _), (test, copies) = map(_distinct, published)
    split = Split.of(train, test)
    sigma = _best_sigma(train, seed)
    kept = choose_features(f"m-relieff:{_KEPT}", split.X, split.y, split.nominal, seed)
    models = {_FCM: LabelledClusters(seed), _PNN: PNN(sigma), _BOTH: _fcm_pnn(sigma, seed)}
    ready = _scaled(split)
    trials = {
        (name, features): columns.trial(model)
        for name, model in models.items()
        for features, columns in {"all": ready, str(_KEPT): ready.with_columns(kept)}.items()
    }
    whole = replace(split, train=published[0])
    trials[DETECTOR, "all"] = whole.trial_of_detector(Detector(seed=seed))
    trials = {
        key: trial._replace(actual=trial.actual[copies], predicted=trial.predicted[copies])
        for key, trial in trials.items()
    }
    yield Part(
        "methods",
        "KDD Cup 1999: the 10% file against the corrected test file",
        f"The paper's methods train on the {len(train):,} distinct rows, and all {len(copies):,} "
        f"test rows count. FCM alone has {_CENTRES} clusters; FCM-PNN has up to {_CENTRES} centres "
        f"for each class as its pattern units, and the full PNN every row. Sigma, {sigma}, was "
        f"chosen on held-out training rows, and the {_KEPT} features by improved ReliefF. The "
        "paper gives no figures and never defines its 'failure analysis rate'. It shortens it to "
        "FAR and wants it low, so we read it as the false-alarm rate, and give the miss rate too.",
        [
            {
                "method": name,
                "features": features,
                **trial.rates("miss_rate"),
                "seconds": trial.seconds,
            }
            for (name, features), trial in trials.items()
        ],
        claims=list(_claims(trials)),
    )
    for name in (_BOTH, DETECTOR):
        yield _confusion(name, trials[name, "all"], split.classes)


def _distinct(table: Table) -> tuple[Table, Codes]:
    """The distinct rows, and which of them each row is. Most of KDD99 is repeats."""
    records = table.features.with_columns(categories(table)).to_struct()
    firsts = records.is_first_distinct().arg_true()
    hashes = records.hash()
    copies = hashes.replace_strict(hashes.gather(firsts), np.arange(len(firsts)))
    return table.take(firsts.to_numpy()), copies.to_numpy()


def _scaled(split: Split) -> Split:
    scaling = Scaling.fit(split.X)
    X, X_test = (scaling.apply(rows).astype(np.float64) for rows in (split.X, split.X_test))
    return replace(split, X=X, X_test=X_test)


def _fcm_pnn(sigma: float, seed: int) -> PNN:
    return PNN(sigma, n_centers=_CENTRES, random_state=seed)


def _best_sigma(train: Table, seed: int) -> float:
    split = _scaled(next(Split.folds(sampled(train, _VALIDATION_ROWS, seed), 3, seed)))
    return max(_SIGMAS, key=lambda sigma: split.trial(_fcm_pnn(sigma, seed)).rates()["accuracy"])


def _claims(trials: Mapping[tuple[str, str], Trial]) -> Iterator[Claim]:
    both, full = trials[_BOTH, "all"], trials[_PNN, "all"]
    comparisons = [
        (f"FCM-PNN is more accurate than {_FCM}", "accuracy", trials[_FCM, "all"], 1),
        ("FCM-PNN is more accurate than a full PNN", "accuracy", full, 1),
        (
            f"FCM-PNN raises fewer false alarms than {_FCM}",
            "false_alarm_rate",
            trials[_FCM, "all"],
            -1,
        ),
        ("FCM-PNN raises fewer false alarms than a full PNN", "false_alarm_rate", full, -1),
    ]
    for claim, key, rival, sign in comparisons:
        ours, theirs = both.rates()[key], rival.rates()[key]
        shown = f"{percent(ours)} against {percent(theirs)}"
        yield Claim(claim, "no figure", shown, sign * (ours - theirs) > 0)
    speed_up = full.seconds / both.seconds
    yield Claim(
        "FCM-PNN is faster than a full PNN", "no figure", f"{speed_up:.0f} times", speed_up > 1
    )
    few, every = (trials[_BOTH, kept].rates()["accuracy"] for kept in (str(_KEPT), "all"))
    shown = f"{percent(few)} against {percent(every)}"
    yield Claim("Feature reduction costs under a point", "no figure", shown, few > every - 0.01)


def _confusion(name: str, trial: Trial, classes: list[str]) -> Part:
    cells = confusion_matrix(trial.actual, trial.predicted, len(classes))[:-1]  # none is unknown
    return Part(
        "confusion_" + ("default" if name == DETECTOR else "fcm_pnn"),
        f"Confusion matrix: {name}",
        "Each row is a true class, and each column a prediction.",
        [
            {"actual": actual, **dict(zip(classes, counts, strict=True))}
            for actual, counts in zip(classes[:-1], cells.tolist(), strict=True)
        ],
        [figures.confusion(cells, classes[:-1], classes)],
    )
