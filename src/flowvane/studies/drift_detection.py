"""The drift paper's first algorithm: a Hoeffding tree whose errors HDDM watches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flowvane.algorithms.learner import Codes, Matrix
from flowvane.api.detector import Detector
from flowvane.drift import HDDMA, HDDMW, drifting_rows, restart_on_drift, score_detections, sine1
from flowvane.evaluation.replay import replay
from flowvane.models import HoeffdingTree
from flowvane.outputs import figures
from flowvane.outputs.page import Picture
from flowvane.studies.results import Claim, Part, Row
from flowvane.studies.splits import DETECTOR, Split, headline_rates, pooled

_POINTS = [20_000, 40_000, 60_000, 80_000]
_SINE, _AS_IS, _ABRUPT = "SINE1", "KDDTrain+ as it is", "Abrupt"
_JOINED = "KDDTrain+, then KDDTest+"
_WINDOW = 250


class Stream(NamedTuple):
    name: str
    X: Matrix
    y: Codes
    points: list[int]


def detection(split: Split, columns: np.ndarray, seed: int) -> Part:
    rows, pictures = {}, []
    for stream in _streams(split.scaled().with_columns(columns), seed):
        for name, detector in {"HDDM_A": HDDMA(), "HDDM_W": HDDMW()}.items():
            predicted, drifts = restart_on_drift(HoeffdingTree, detector, stream.X, stream.y)
            rows[stream.name, name] = {
                "stream": stream.name,
                "detector": name,
                **score_detections(drifts, stream.points)._asdict(),
                "accuracy": headline_rates(stream.y, predicted)["accuracy"],
            }
            if name == "HDDM_A" and stream.name in (_SINE, _AS_IS, _ABRUPT):
                pictures.append(_error_plot(stream, predicted, drifts))
    found = {name: rows[name, "HDDM_A"]["true_alarms"] for name in (_SINE, _AS_IS)}
    return Part(
        "detection",
        "A Hoeffding tree under HDDM",
        "The tree predicts each row, learns it, and starts again on a drift. An alarm is true "
        "within 250 rows of a known point. The paper's points, every 20,000 rows, are those of the "
        "synthetic SINE1 stream; NSL-KDD is shuffled and has none. The last three streams are "
        "built from its rows: half normal, and half of one attack class after another. A gradual "
        "change takes 10,000 rows, so its alarms may be real and still too late to count. The "
        "default detector has 1% of the labels, and a stream that starts with held-out rows.",
        [*rows.values(), _default_detector(split, seed)],
        pictures,
        [
            Claim(f"HDDM finds the four drifts in {name}", "4", str(n), n == 4)
            for name, n in found.items()
        ],
    )


def _default_detector(split: Split, seed: int) -> Row:
    fold = next(Split.folds(split.train, 10, seed))
    stream = pooled(fold.test, split.test)
    predictions = replay(Detector(seed=seed).fit(fold.train), stream, seed=seed).verdicts
    attacks = np.concatenate([fold.y_test, split.y_test])
    return {
        "stream": _JOINED,
        "detector": DETECTOR,
        **score_detections(predictions["drift"].cast(bool).arg_true(), [len(fold.test)])._asdict(),
        "accuracy": headline_rates(attacks, predictions["attack"].to_numpy())["accuracy"],
    }


def _streams(split: Split, seed: int) -> Iterator[Stream]:
    yield Stream(_SINE, *sine1(points=_POINTS, seed=seed), _POINTS)
    X, y = np.concatenate([split.X, split.X_test]), np.concatenate([split.y, split.y_test])
    attacks, n_train = np.sign(y), len(split.y)
    yield Stream(_AS_IS, split.X, attacks[:n_train], _POINTS)
    yield Stream(_JOINED, X, attacks, [n_train])
    rng, length = np.random.default_rng(seed), min(_POINTS[0], n_train)
    concepts = [
        np.concatenate([rng.choice(np.flatnonzero(y == code), length // 2) for code in (0, attack)])
        for attack in np.unique(y)[1:]
    ]
    for kind in ("abrupt", "gradual", "recurring"):
        rows, points = drifting_rows(concepts, length, kind, seed)
        yield Stream(kind.capitalize(), X[rows], attacks[rows], points)


def _error_plot(stream: Stream, predicted: Codes, drifts: list[int]) -> Picture:
    errors = (predicted != stream.y)[: len(predicted) // _WINDOW * _WINDOW]
    rates = errors.reshape(-1, _WINDOW).mean(axis=1)
    series = {"errors": (_WINDOW * np.arange(1, len(rates) + 1), rates)}
    caption = f"{stream.name}: the tree's errors, with HDDM_A's drifts dotted"
    return figures.lines(series, "Rows", "Error rate", caption, marks=drifts)
