"""The `flowvane` command: thin fronts that import their machinery only when they run."""

import atexit
import gc
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable
from io import TextIOWrapper
from typing import Any, cast

import typer
from typer.core import TyperGroup

from flowvane.cli import (
    backup,
    cases,
    console,
    demo,
    detector,
    flows,
    hunt,
    replay,
    scan,
    select,
    show,
    study,
    watch,
)
from flowvane.cli.config import blaming_the_file
from flowvane.cli.terminal import BLIND, Notices, say
from flowvane.errors import FlowvaneError
from flowvane.files import discard_drafts


class _Commands(TyperGroup):
    def invoke(self, context: Any) -> Any:
        try:
            with blaming_the_file(context):
                return super().invoke(context)
        except BrokenPipeError:
            # Typer would exit with 1, which here means that --fail-on found an incident.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(128 + signal.SIGPIPE) from None


app = typer.Typer(
    cls=_Commands,
    context_settings={"help_option_names": ["--help", "-h"]},
    help="Find intrusions in network flows, and keep finding them as the traffic changes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_SHORT_HELP: dict[Callable[..., None], str] = {
    demo.demo: "Scan made-up office traffic, to see how it works.",
    scan.scan: "Find the incidents in flow logs or captures, worst first.",
    show.show: "Print one incident and its flows, or export them.",
    hunt.hunt: "Rank every channel by the learned model alone.",
    flows.flows: "Convert logs and captures into one table of flows.",
    watch.watch: "Follow a source, reporting incidents as they appear.",
    watch.status: "Show flows, lag, drops, drift and open questions.",
    console.console: "Triage a state folder's incidents in a browser.",
    scan.incidents: "List the incidents in a state folder, worst first.",
    watch.questions: "List the questions that are waiting, and why each is asked.",
    watch.verdict: "Mark an incident as benign or an attack, or undo that.",
    cases.allow: "List, add or remove the domains that a state folder allows.",
    watch.models: "List a state folder's model versions, or roll back to one.",
    backup.backup: "Copy a state folder to one file, also while it is watched.",
    detector.train: "Train a detector on tables or flow logs.",
    detector.score: "Give each row a score, a prediction and a category.",
    detector.evaluate: "Measure a model on labelled rows.",
    replay.replay: "Measure a model as it learns from a stream of rows.",
    select.select: "Rank features, or keep only the best features and rows.",
    study.study: "Reproduce one of the four papers.",
}
for command, short_help in _SHORT_HELP.items():
    app.command(short_help=short_help)(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("flowvane", version("flowvane"))
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", help="Print the version.", callback=_print_version, is_eager=True
    ),
) -> None:
    """Options that come before the command."""


def _terminate(number: int, _: object) -> None:
    """Die of the signal, but leave no half-written file. An exit would wait for every thread."""
    discard_drafts()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def main() -> None:
    # Importing the numerical libraries makes a great many objects that live until the end.
    # Collecting among them, as they are made and again at exit, costs a third of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Results are UTF-8 wherever they go, also under the locale that cron gives.
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors="backslashreplace")
    log = logging.getLogger("flowvane")
    log.handlers, log.level = [Notices()], logging.INFO
    signal.signal(signal.SIGTERM, _terminate)
    try:
        app(prog_name="flowvane")
    except FlowvaneError as error:
        say(f"flowvane: {error.args[0]}", *error.args[1:])
        sys.exit(2)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        say(f"flowvane: {where}{error.strerror or error}")
        sys.exit(2)
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException:  # a panic in Polars is no `Exception`
        # Python would exit with 1, which here means that --fail-on found an incident.
        say(*traceback.format_exc().splitlines(), "flowvane: failed because of a fault of its own")
        sys.exit(BLIND)
