"""Measure what verdicts teach in four synthetic weeks, and print the tables for docs/replaying.md.

    python benchmarks/learning.py [--seeds N...] [--variant NAME]... [--hosts N] [--days N]

Each seed is run frozen, with five chosen questions a day, and with five random ones. A variant is
one more run with chosen questions.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from flowvane.engine.settings import Settings
from flowvane.evaluation.analyst import Manner
from flowvane.evaluation.flow_replay import figures_of, labelled_days
from flowvane.evaluation.incident_measures import Figures, lost_to_learning
from flowvane.hunting import model
from flowvane.hunting.lookout import Lookout
from flowvane.readers import ReadOptions
from flowvane.store.controls import Controls
from flowvane.synthetic import zeek
from flowvane.synthetic.month import Month

QUESTIONS = 5


class Run(NamedTuple):
    title: str
    manner: Manner = Manner(QUESTIONS)
    #: Turns off a part of the engine that has no switch.
    within: Callable[[], AbstractContextManager[object]] = nullcontext


FROZEN, CHOSEN, RANDOM = "Frozen", "Chosen questions", "Random questions"
VARIANTS = {
    "no-drift": Run("Without drift detection", Manner(QUESTIONS, controls=Controls(drift=False))),
    "relieff": Run("With ReliefF", Manner(QUESTIONS, controls=Controls(relieff=True))),
    "no-roles": Run(
        "Without roles", within=lambda: patch.object(model, "DESIGN", model.Design(roles=1))
    ),
    "no-model": Run(
        "Without the model of channels",
        within=lambda: patch.object(Lookout, "fit", return_value=None),
    ),
    "all-labels": Run("Every answer", Manner(None)),
    "late": Run("Answers two days late", Manner(QUESTIONS, delay=2)),
}

#: The figures of each run on each seed, by the run's title.
Results = dict[str, list[Figures]]


def measure(month: Month, runs: list[Run]) -> Iterator[tuple[str, Figures]]:
    with tempfile.TemporaryDirectory(prefix="flowvane-") as folder:
        zeek.write_logs(Path(folder), month)
        with labelled_days(folder, ReadOptions()) as logs:
            for run in runs:
                began = time.process_time()
                with run.within():
                    figures = figures_of(logs, Settings(), run.manner)
                spent = time.process_time() - began
                print(f"Seed {month.seed}, {run.title}: {spent:.0f} CPU-seconds", file=sys.stderr)
                yield run.title, figures


def overview(results: Results) -> Iterator[list[str]]:
    """A cell has one figure for each seed."""
    yield [
        "Run", "Questions", "False in the last week", "Share of frozen", "Of them new",
        "Left waiting", "False, days on the list", "Attacks listed", "Lost to learning",
    ]  # fmt: skip
    frozen = results[FROZEN]
    for title, runs in results.items():
        share = sum(map(_last_week, runs)) / max(sum(map(_last_week, frozen)), 1)
        columns = (
            [run["questions"] for run in runs],
            map(_last_week, runs),
            [f"{share:.0%}"],
            [run["weeks"][-1]["false_new"] for run in runs],
            [run["false_waiting"] for run in runs],
            [sum(day["false"] for day in run["days"]) for run in runs],
            [run["attacks_listed"] for run in runs],
            map(len, map(lost_to_learning, runs, frozen)),
        )
        yield [title, *(", ".join(map(str, column)) for column in columns)]


def attacks(results: Results) -> Iterator[list[str]]:
    """On which of its own days each attack was first listed, from 1."""
    yield ["Attack", *results]
    cells: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for title, runs in results.items():
        for attack in (each for run in runs for each in run["attacks"]):
            cells[attack["name"]][title].append(_first_listed(attack))
    for name, by_run in cells.items():
        yield [f"`{name}`", *(", ".join(by_seed) for by_seed in by_run.values())]


def targets(results: Results) -> Iterator[str]:
    frozen, chosen, random = (
        sum(map(_last_week, results[title])) for title in (FROZEN, CHOSEN, RANDOM)
    )
    lost = [
        name for names in map(lost_to_learning, results[CHOSEN], results[FROZEN]) for name in names
    ]
    outcomes = {
        f"A fifth of frozen or fewer ({chosen} against {frozen})": 5 * chosen <= frozen,
        f"No attack lost to learning ({', '.join(lost) or 'none'})": not lost,
        f"Chosen beats random ({chosen} against {random})": chosen < random,
    }
    return (f"- {target}: {'met' if met else 'missed'}" for target, met in outcomes.items())


def _last_week(run: Figures) -> int:
    return run["weeks"][-1]["false"]


def _first_listed(attack: Figures) -> str:
    if not attack["first_listed"]:
        return "never"
    listed, began = (date.fromisoformat(attack[key]) for key in ("first_listed", "first_day"))
    return str((listed - began).days + 1)


def _markdown(rows: Iterator[list[str]]) -> str:
    header = next(rows)
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], metavar="N")
    parser.add_argument("--variant", action="append", default=[], choices=VARIANTS)
    parser.add_argument("--hosts", type=int, default=Month.hosts, metavar="N")
    parser.add_argument("--days", type=int, default=Month.days, metavar="N")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure")
    given = parser.parse_args(arguments)
    results: Results = defaultdict(list)
    for seed in given.seeds:
        runs = [
            Run(FROZEN, Manner(0)),
            Run(CHOSEN),
            Run(RANDOM, Manner(QUESTIONS, controls=Controls(random_questions=True, seed=seed))),
            *(VARIANTS[name] for name in dict.fromkeys(given.variant)),
        ]
        month = Month(given.hosts, given.days, Month.flows * given.hosts // Month.hosts, seed)
        for title, figures in measure(month, runs):
            results[title].append(figures)
            if given.json:
                given.json.write_text(json.dumps(results), encoding="utf-8")
    tables = map(_markdown, (overview(results), attacks(results)))
    print(*tables, "\n".join(targets(results)), sep="\n\n")


if __name__ == "__main__":
    main()
