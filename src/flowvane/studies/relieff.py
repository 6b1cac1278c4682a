"""Does ReliefF rank features as the paper says, and do 20 of them classify as well as all?"""

import statistics
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from flowvane.api.detector import Detector
from flowvane.evaluation.metrics import Curves, percent
from flowvane.outputs import figures
from flowvane.outputs.page import Picture
from flowvane.readers.tables import Table
from flowvane.selection import choose_features
from flowvane.studies import relieff_paper as paper
from flowvane.studies.classifiers import KNN, SVM, TREE, stock_classifiers
from flowvane.studies.relieff_weights import weighting
from flowvane.studies.results import Claim, Part, Row
from flowvane.studies.sources import NSL_TEST, NSL_TRAIN, UNSW_TEST, UNSW_TRAIN, File
from flowvane.studies.splits import DETECTOR, Split, Trial, pooled

PAPER = "Liu, Zhou and Ye (2023), An intrusion detection model based on improved ReliefF algorithm"
NEEDED, OPTIONAL = (NSL_TRAIN, NSL_TEST), (UNSW_TRAIN, UNSW_TEST)

_MOST_ROWS = {KNN: 30_000, SVM: 8_000}
_POOLED, _OFFICIAL = "pooled split", "official split"


class Setting(NamedTuple):
    classifier: str
    selected: bool
    protocol: str


def run(tables: Mapping[File, Table], seed: int) -> Iterator[Part]:
    yield from weighting(Split.of(*(tables[file] for file in NEEDED)))
    for dataset, files in {"NSL-KDD": NEEDED, "UNSW-NB15": OPTIONAL}.items():
        if present := [tables[file] for file in files if file in tables]:
            splits = {_POOLED: next(Split.folds(pooled(*present), 4, seed))}
            if len(present) == 2:
                splits[_OFFICIAL] = Split.of(*present)
            trials = dict(_trials(splits, seed))
            yield _classifiers(dataset, trials, sum(map(len, present)))
            yield _rivals(dataset, trials)


def _trials(splits: Mapping[str, Split], seed: int) -> Iterator[tuple[Setting, Trial]]:
    for protocol, split in splits.items():
        kept = choose_features(f"m-relieff:{paper.KEPT}", split.X, split.y > 0, split.nominal, seed)
        ready, shuffled = (
            split.scaled().binary(),
            np.random.default_rng(seed).permutation(len(split.y)),
        )
        for name, model in stock_classifiers(seed).items():
            rows = ready.with_rows(shuffled[: _MOST_ROWS.get(name)])
            yield Setting(name, False, protocol), rows.trial(model)
            yield Setting(name, True, protocol), rows.with_columns(kept).trial(model)
        yield Setting(DETECTOR, False, protocol), split.trial_of_detector(Detector(seed=seed))


def _classifiers(dataset: str, trials: Mapping[Setting, Trial], n_rows: int) -> Part:
    rows: list[Row] = []
    for name, selected in dict.fromkeys(setting[:2] for setting in trials):
        labels = {"classifier": name, "features": str(paper.KEPT) if selected else "all"}
        if quoted := paper.CLASSIFIERS.get((dataset, name, selected)):
            rates = _shares(paper.RATES, quoted[:-1])
            rows.append({**labels, "source": "paper", **rates, "seconds": quoted[-1]})
        rows += [
            {
                **labels,
                "source": setting.protocol,
                **trial.rates(*paper.RATES),
                "seconds": trial.seconds,
            }
            for setting, trial in trials.items()
            if setting[:2] == (name, selected)
        ]
    return Part(
        f"classifiers_{dataset.lower()}",
        f"Table 6: classifiers on {dataset}",
        "The paper's class shares show that it split pooled rows at random; here a quarter of "
        f"{n_rows:,} rows is held out. Features are chosen on the training side. k-NN trains on "
        f"at most {_MOST_ROWS[KNN]:,} rows and the SVM on {_MOST_ROWS[SVM]:,}; the forest has 50 "
        "trees. Seconds are for training and testing.",
        rows,
        [_roc_curves(trials, protocol) for protocol in dict.fromkeys(s.protocol for s in trials)],
        list(_claims(dataset, trials)),
    )


def _claims(dataset: str, trials: Mapping[Setting, Trial]) -> Iterator[Claim]:
    accuracy = {setting: trial.rates()["accuracy"] for setting, trial in trials.items()}
    quoted = paper.CLASSIFIERS[dataset, TREE, True][0] / 100
    for protocol in (_POOLED, _OFFICIAL):
        if (ours := accuracy.get(Setting(TREE, True, protocol))) is not None:
            claim = f"{dataset}, {protocol}: accuracy of a tree on 20 features"
            yield Claim(claim, percent(quoted), percent(ours), ours >= quoted)
    pairs = [
        (s, s._replace(selected=False)) for s in trials if s.selected and s.protocol == _POOLED
    ]
    better = sum(accuracy[few] > accuracy[every] for few, every in pairs)
    theirs = sum(
        paper.CLASSIFIERS[dataset, *few[:2]] > paper.CLASSIFIERS[dataset, *every[:2]]
        for few, every in pairs
    )
    claim = f"{dataset}: selection makes classifiers more accurate"
    yield Claim(claim, f"{theirs} of 5", f"{better} of 5", 2 * better > len(pairs))
    gain = statistics.geometric_mean(
        trials[every].seconds / trials[few].seconds for few, every in pairs
    )
    yield Claim(f"{dataset}: selection makes them faster", "yes", f"{gain:.1f} times", gain > 1)


def _roc_curves(trials: Mapping[Setting, Trial], protocol: str) -> Picture:
    series = {}
    for (name, selected, where), trial in trials.items():
        if where == protocol and (selected or name == DETECTOR):
            curves = Curves.trace(trial.actual, trial.scores)
            series["Default" if name == DETECTOR else name] = (
                curves.false_alarm_rates,
                curves.detection_rates,
            )
    caption = f"ROC curves with 20 features, {protocol}"
    return figures.lines(series, "False-alarm rate", "Detection rate", caption)


def _rivals(dataset: str, trials: Mapping[Setting, Trial]) -> Part:
    keys = ("accuracy", "detection_rate", "false_alarm_rate")
    rows = [
        {"method": name, "source": "quoted", **_shares(keys, quoted)}
        for name, quoted in paper.RIVALS[dataset].items()
    ]
    for name, shown, selected in (
        (TREE, "Our tree, 20 features", True),
        (DETECTOR, DETECTOR, False),
    ):
        rows += [
            {"method": shown, "source": setting.protocol, **trial.rates()}
            for setting, trial in trials.items()
            if setting[:2] == (name, selected)
        ]
    method = "The rivals are quoted from the paper, which does not say how they split the rows."
    return Part(f"rivals_{dataset.lower()}", f"Table 7: rivals on {dataset}", method, rows)


def _shares(keys: tuple[str, ...], percents: tuple[float | None, ...]) -> Row:
    return {key: value and round(value / 100, 4) for key, value in zip(keys, percents, strict=True)}
