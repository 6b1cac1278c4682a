"""Do rows of low fuzziness train a classifier faster, and better than IB2's rows do?"""

import time
from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.axes import Axes

from flowvane.api.detector import Detector
from flowvane.evaluation.metrics import percent
from flowvane.outputs import figures
from flowvane.outputs.page import Picture
from flowvane.readers.tables import Table
from flowvane.selection import FuzzinessSampler, choose_rows
from flowvane.studies.classifiers import SVM, stock_classifiers
from flowvane.studies.results import Claim, Part, Row
from flowvane.studies.sources import NSL_TEST, NSL_TRAIN, File
from flowvane.studies.splits import DETECTOR, Split

PAPER = (
    "Ashfaq, He and Chen (2016), Toward an efficient fuzziness based instance selection "
    "methodology for intrusion detection system"
)
NEEDED, OPTIONAL = (NSL_TRAIN, NSL_TEST), ()

_ALL, _LOW, _OURS = "all", "fuzziness-low", "fuzziness-weighted:0.1"
#: As `--rows` takes them. The controls are as large as the selections that they follow.
_SELECTIONS = (_ALL, _LOW, "fuzziness-mid", "fuzziness-high", "random", _OURS, "random:0.1", "ib2")


def run(tables: Mapping[File, Table], seed: int) -> Iterator[Part]:
    split = Split.of(*(tables[file] for file in NEEDED))
    kept, sizes = {}, []
    for spec in _SELECTIONS:
        began = time.perf_counter()
        everything = np.arange(len(split.y))
        kept[spec] = (
            everything if spec == _ALL else choose_rows(spec, split.X, split.y, seed, split.nominal)
        )
        sizes.append(
            _size(spec, split.train, kept[spec]) | {"seconds": time.perf_counter() - began}
        )
    yield Part(
        "reduction",
        "Rows kept",
        "KDDTrain+, grouped by its five classes. The paper's text gives no cut points, so low, mid "
        "and high are thirds of each class. The weighted draw is ours, and was chosen by holding "
        "attack types out of the training rows. Attack types counts those with a row left.",
        sizes,
        [_histogram(split, seed)],
    )
    yield _classifiers(split, kept, seed)


def _size(spec: str, table: Table, rows: np.ndarray) -> Row:
    names = table.take(rows).names
    assert names is not None
    reduction = 1 - len(rows) / len(table)
    return {
        "selection": spec,
        "rows": len(rows),
        "reduction": reduction,
        "attack_types": names.n_unique() - 1,
    }


def _histogram(split: Split, seed: int) -> Picture:
    sampler = FuzzinessSampler(nominal=split.nominal, random_state=seed).fit(split.X, split.y)

    def draw(axes: Axes) -> None:
        for code in np.unique(split.y):
            own = sampler.fuzziness_[split.y == code]
            axes.hist(own, 40, range=(0, 1), histtype="step", log=True, label=split.classes[code])
        axes.set(xlabel="Fuzziness", ylabel="Rows")
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.legend()

    return figures.picture(draw, "The fuzziness of the training rows, by class", wide=True)


def _classifiers(split: Split, kept: Mapping[str, np.ndarray], seed: int) -> Part:
    ready, models = split.scaled().binary(), stock_classifiers(seed)
    del models[SVM]  # on all rows it would take longer than the rest of the study
    trials = {
        name: {spec: ready.with_rows(rows).trial(model) for spec, rows in kept.items()}
        for name, model in models.items()
    }
    trials[DETECTOR] = {
        spec: split.trial_of_detector(Detector(rows=None if spec == _ALL else spec, seed=seed))
        for spec in kept
    }
    accuracy = {spec: [trials[name][spec].rates()["accuracy"] for name in trials] for spec in kept}
    seconds = {spec: sum(trials[name][spec].training_seconds for name in models) for spec in kept}
    compared = {spec: accuracy[spec] for spec in (_ALL, _LOW, "fuzziness-high", "random", "ib2")}
    speed_up = seconds[_ALL] / seconds[_LOW]
    return Part(
        "classifiers",
        "Accuracy on unseen rows",
        "Trained on the rows kept, and tested on KDDTest+, attack against normal. The default "
        "detector makes each selection itself, so its time includes that.",
        [
            {
                "classifier": name,
                "selection": spec,
                **trial.rates(),
                "training_seconds": trial.training_seconds,
            }
            for name in trials
            for spec, trial in trials[name].items()
        ],
        [
            figures.bars(
                list(trials), compared, "Accuracy", "Accuracy on KDDTest+, by the rows kept"
            )
        ],
        [
            Claim(
                "Low rows train faster than all", "faster", f"{speed_up:.1f} times", speed_up > 1
            ),
            _beats(accuracy, "ib2", "IB2's", "considerably"),
            _beats(accuracy, _ALL, "all rows", "better"),
            _beats(accuracy, "random", "as many random rows", "not tested"),
            _costs_little(accuracy[_OURS][-1], accuracy[_ALL][-1]),
        ],
    )


def _costs_little(tenth: float, whole: float) -> Claim:
    claim = "Our weighted tenth costs the default under a point"
    return Claim(
        claim, "not tested", f"{percent(tenth)} against {percent(whole)}", tenth > whole - 0.01
    )


def _beats(accuracy: Mapping[str, list[float]], rival: str, words: str, paper: str) -> Claim:
    """By the mean of the stock classifiers."""
    low, other = (float(np.mean(accuracy[spec][:-1])) for spec in (_LOW, rival))
    ours = f"{percent(low)} against {percent(other)}"
    wins = sum(np.greater(accuracy[_LOW][:-1], accuracy[rival][:-1]))
    shown = f"{ours}; {wins} of {len(accuracy[_LOW]) - 1} classifiers"
    return Claim(f"Low rows generalise better than {words}", paper, shown, low > other)
