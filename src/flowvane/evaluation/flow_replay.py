"""Labelled flow logs through the live engine, with a simulated analyst and controls."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from flowvane.detector.training import versions
from flowvane.engine.parts import Progress
from flowvane.engine.settings import Settings
from flowvane.errors import FlowvaneError
from flowvane.evaluation import flow_replay_page, live_run
from flowvane.evaluation.analyst import Manner
from flowvane.evaluation.incident_measures import Figures, lost_to_learning, measure
from flowvane.evaluation.labelled_days import LabelledDays
from flowvane.incidents.questions import QUESTIONS_A_DAY
from flowvane.outputs.page import write_page
from flowvane.readers import ReadOptions
from flowvane.readers.inputs import Inputs, walk
from flowvane.readers.tables import is_table
from flowvane.store.controls import Controls
from flowvane.text import count

_LONGEST_DELAY = 365
_ONE_DAY = "The logs cover one day, and answers come at its end, so learning can show little."


@dataclass(frozen=True)
class FlowReplay:
    #: What `flowvane replay --json` prints.
    figures: Figures

    def write_report(self, path: str | os.PathLike[str]) -> None:
        page, figures = flow_replay_page, self.figures
        write_page(path, "Replay", page.headline(figures), page.report(figures))


def replay_flows(
    logs: Inputs,
    *,
    questions: int = QUESTIONS_A_DAY,
    answer_delay: int = 0,
    controls: bool = False,
    seed: int = 0,
    home: str | Iterable[str] | None = None,
    label: str | None = None,
    options: ReadOptions | None = None,
    progress: Progress | None = None,
) -> FlowReplay:
    """Judge each day's flows, and then answer some of the engine's questions from the labels.

    Parameters
    ----------
    logs : path or list of paths
        Labelled flow logs, with any protocol logs that go with them.
    questions : int, default=5
        The questions that are answered each day.
    answer_delay : int, default=0
        The days that pass before an answer comes.
    controls : bool, default=False
        Also run without answers, with random questions, and with every answer.
    seed : int, default=0
        Seeds the random questions.
    home : str or iterable of str, default=None
        Your networks. Without any, they are inferred.
    label : str, default=None
        The label column, if it has an unusual name.
    """
    if questions < 0:
        raise FlowvaneError("the number of questions cannot be negative")
    if not 0 <= answer_delay <= _LONGEST_DELAY:
        raise FlowvaneError(f"the answers' delay must be from 0 to {_LONGEST_DELAY} days")
    if not any(file.is_stream for file in walk(logs)) and is_table(logs, options):
        raise FlowvaneError(
            "the input is not flow logs; to replay a feature table, give a model before it, "
            "which `flowvane train` makes"
        )
    manners = {
        "frozen": Manner(0),
        "random": Manner(questions, answer_delay, Controls(random_questions=True, seed=seed)),
        "all_labels": Manner(None, answer_delay, Controls(seed=seed)),
    }
    settings, options = Settings.parse(home), options or ReadOptions()
    with labelled_days(logs, replace(options, label=label or options.label), progress) as days:
        ours = figures_of(days, settings, Manner(questions, answer_delay, Controls(seed=seed)))
        others = {name: figures_of(days, settings, manners[name]) for name in manners if controls}
    for run in (ours, *others.values()):
        run["lost_to_learning"] = lost_to_learning(run, others["frozen"]) if controls else None
    warnings = [*days.tally.warnings(), *[_ONE_DAY] * (len(days.days) == 1)]
    if ours["late"]:
        warnings.append(f"Left out for their dates: {count(ours['late'], 'flow')}.")
    about = {"flows": days.tally.flows, "questions_a_day": questions, "answer_delay": answer_delay}
    rest = {"controls": others, "warnings": warnings, "seed": seed, "versions": versions()}
    return FlowReplay(about | ours | rest)


@contextmanager
def labelled_days(
    inputs: Inputs, options: ReadOptions, progress: Progress | None = None
) -> Iterator[LabelledDays]:
    with tempfile.TemporaryDirectory(prefix="flowvane-") as folder:
        yield LabelledDays(inputs, options, Path(folder), progress)


def figures_of(logs: LabelledDays, settings: Settings, manner: Manner) -> Figures:
    """The figures of one run."""
    days = list(live_run.run(logs, settings, manner))
    return measure(days, logs.attacks) | {"late": sum(day.late for day in days)}
