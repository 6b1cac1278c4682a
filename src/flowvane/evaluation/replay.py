"""`flowvane.replay`: labelled rows as a stream, of which the policy may ask about a few.

Flow logs without a model are handed on to `flow_replay`.
"""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import polars as pl

from flowvane.adaptation.policies import Policy
from flowvane.adaptation.questions import Asker, RandomAsker
from flowvane.api.detector import Detector
from flowvane.api.examples import is_paths, table_for, training_table, with_gaps
from flowvane.detector.model import classes_of, tabulate
from flowvane.errors import FlowvaneError
from flowvane.evaluation import replay_loop, replay_page, timeline
from flowvane.evaluation.contenders import Contender
from flowvane.evaluation.evaluation import overlap_with_training, provenance, warnings_for
from flowvane.evaluation.measures import beside_truth, measure, outcomes_of, require_labels
from flowvane.outputs.page import write_page
from flowvane.readers.options import ReadOptions
from flowvane.readers.tables import Table

if TYPE_CHECKING:
    from flowvane.evaluation.flow_replay import FlowReplay
    from flowvane.readers.inputs import Inputs

_NO_TIMES = "The rows have no times, so they are replayed in input order, which may mean nothing."


@dataclass(frozen=True)
class Replay:
    #: What `flowvane replay --json` prints.
    figures: dict[str, Any]
    #: The model's prediction for each input row, in input order:
    #: `score`, `attack`, `category`, `asked` and `drift`.
    verdicts: pl.DataFrame

    def write_report(self, path: str | os.PathLike[str]) -> None:
        sections = replay_page.sections(self.figures)
        sections.insert(1, replay_page.pictures(self.figures))
        write_page(path, "Replay", replay_page.headline(self.figures), sections)


@overload
def replay(logs: "Inputs", /, **settings: Any) -> "FlowReplay": ...
@overload
def replay(model: Detector | Any, data: Any, y: Any = None, **settings: Any) -> Replay: ...
def replay(*inputs: Any, **settings: Any) -> "Replay | FlowReplay":
    """Judge labelled traffic in time order, and learn from the few labels that are asked for.

    `replay(logs)` takes flow logs through the live engine; `flow_replay.replay_flows` lists its
    settings. `replay(model, data)` runs rows past a model; `replay_rows` lists its settings.
    """
    if len(inputs) == 1 and "data" not in settings and is_paths(inputs[0]):
        from flowvane.evaluation.flow_replay import replay_flows

        return replay_flows(*inputs, **settings)
    return replay_rows(*inputs, **settings)


def replay_rows(
    model: Detector | Any,
    data: Any,
    y: Any = None,
    *,
    label_budget: float = 0.01,
    label_delay: int = 0,
    controls: bool = False,
    confirm_drift: bool = False,
    seed: int = 0,
    train: Any = None,
    label: str | None = None,
    options: ReadOptions | None = None,
) -> Replay:
    """Judge each row before learning from it, in time order. `model` itself is not changed.

    Parameters
    ----------
    model : Detector or classifier
        A trained `Detector`, or a classifier with `partial_fit` or river's `learn_one`.
    data : object
        Labelled rows, given as for `Detector.fit`.
    label_budget : float, default=0.01
        The share of the rows so far whose labels may be asked for.
    label_delay : int, default=0
        The number of rows that pass before an answer comes.
    controls : bool, default=False
        Also run the model frozen, with random labels, retrained, and with all labels.
    confirm_drift : bool, default=False
        Declare a drift only when the next chunk of rows bears it out.
    train : object, default=None
        Labelled rows, or `(X, y)`, that a classifier learns first; rows are then scaled.
    """
    if not 0 <= label_budget <= 1:
        raise FlowvaneError(
            f"the label budget must be from 0 to 1, not {label_budget:g}; 1% is 0.01"
        )
    if label_delay < 0:
        raise FlowvaneError("the label delay cannot be negative")
    contender, table = _entered(model, data, y, train, label, options)
    order = _time_order(table)
    course = _Course(contender, table.take(order), label_delay, confirm_drift, seed)
    run = course.run(label_budget, chosen=True)
    rows = course.tabulate(run)
    overlap = overlap_with_training(model.model, course.X) if isinstance(model, Detector) else 0
    figures = {
        **measure(rows.drop_nulls("true_category"), table.meter),
        "label_budget": label_budget,
        "label_delay": label_delay,
        "labels": int(run.asked.sum()),
        "drifts": timeline.describe_drifts(run.drifts, rows, course.table, contender.encoding),
        "windows": timeline.windows(rows),
        "controls": course.controls(label_budget) if controls else {},
        "warnings": [_NO_TIMES] * (table.times is None) + warnings_for(rows, overlap),
        "seed": seed,
        **provenance(course.table, course.X),
        **contender.about,
    }
    predictions = rows.select("score", "attack", "category", "asked", "drift")
    return Replay(figures, with_gaps(predictions[np.argsort(order)], table.gaps))


def _entered(
    model: Any, data: Any, y: Any, train: Any, label: str | None, options: ReadOptions | None
) -> tuple[Contender, Table]:
    if isinstance(model, Detector):
        if train is not None:
            raise FlowvaneError("train= is for other libraries' classifiers; fit a Detector first")
        return Contender.of_model(model.model), table_for(model.model, data, y, label, options)
    if train is None:
        table = training_table(data, y, label, options)
        return Contender.of_estimator(model, table, None), table
    rows, labels = train if isinstance(train, tuple) else (train, None)
    training = training_table(rows, labels, label, None)
    table = training_table(data, y, label, options, schema=training.features.schema)
    return Contender.of_estimator(model, table, training), table


def _time_order(table: Table) -> np.ndarray[Any, Any]:
    """Rows of one time keep their order, and a row without a time follows the row before it."""
    if table.times is None:
        return np.arange(len(table))
    times = table.times.to_physical().fill_null(strategy="forward").fill_null(0)
    return np.argsort(times.to_numpy(), kind="stable")


class _Course:
    """One stream of rows, which the replay and each of its controls run over."""

    def __init__(
        self, contender: Contender, table: Table, delay: int, confirm_drift: bool, seed: int
    ) -> None:
        self.table, self.X = table, contender.encoding.apply(table.features)
        self._contender, self._delay, self._confirm, self._seed = (
            contender,
            delay,
            confirm_drift,
            seed,
        )
        self._labels = classes_of(require_labels(table)[1], contender.classes)

    def run(
        self, budget: float, chosen: bool = False, policy: Policy | None = None
    ) -> replay_loop.Run:
        """With the contender's own policy by default, and questions `chosen` or at random."""
        contender, rng = self._contender, np.random.default_rng(self._seed)
        policy = policy or contender.adaptive(rng)
        asker: Asker | RandomAsker = RandomAsker(budget, rng)
        if chosen and 0 < budget < 1:
            asker = Asker(budget, rng, contender.anchor.model.scaling.apply(contender.labelled))
        analyst = replay_loop.Analyst(self._labels, self._delay)
        return replay_loop.run(self.X, analyst, policy, asker, contender.anchor, self._confirm)

    def tabulate(self, run: replay_loop.Run) -> pl.DataFrame:
        drift = np.isin(np.arange(len(self.X)), [drift.row for drift in run.drifts])
        predictions = tabulate(run.predictions, self._contender.classes).with_columns(
            asked=run.asked.view(np.int8), drift=drift.view(np.int8)
        )
        return beside_truth(predictions, self.table, self._contender.attacks)

    def controls(self, budget: float) -> dict[str, Any]:
        contender = self._contender
        runs = {"frozen": self.run(0, policy=contender.frozen()), "random": self.run(budget)}
        if contender.retrained:
            runs["periodic"] = self.run(budget, policy=contender.retrained(len(self.X)))
        runs["all_labels"] = self.run(1)
        return {name: self._summary(run) for name, run in runs.items()}

    def _summary(self, run: replay_loop.Run) -> dict[str, Any]:
        rows = self.tabulate(run)
        return {
            **outcomes_of(rows.drop_nulls("true_category")).rates(),
            "labels": int(run.asked.sum()),
            "windows": timeline.windows(rows),
        }
