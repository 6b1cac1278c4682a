"""`flowvane watch`, and the commands that look after its state folder."""

import json
import os
import signal
import threading
from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from flowvane.cli import options as shared
from flowvane.cli.cases import Analyst, author
from flowvane.cli.config import Config, thresholds
from flowvane.cli.forward import ConsoleUrl, Forward, TestForward, try_targets
from flowvane.cli.scan import Id
from flowvane.cli.terminal import BLIND, say
from flowvane.outputs.formats import FORMATS
from flowvane.text import printable

_STREAMED = [name for name, format in FORMATS.items() if format.lines]
Format = StrEnum("Format", _STREAMED)  # type: ignore[misc]


class Listing(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"


class Answer(StrEnum):
    BENIGN = "benign"
    ATTACK = "attack"
    UNDO = "undo"


def watch(
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="A growing log or folder; - for standard input; iface:NAME; udp:PORT (NetFlow).",
        ),
    ],
    state: shared.State,
    home: shared.Home = None,
    model: shared.FlowModel = None,
    allow: shared.Allow = None,
    indicators: shared.Indicators = None,
    forward: Forward = None,
    console_url: ConsoleUrl = None,
    test_forward: TestForward = False,
    format: Annotated[
        Format, Option(case_sensitive=False, help="How to write incidents; 'table' forwards jsonl.")
    ] = Format["table"],
    filter: Annotated[
        str | None, Option(metavar="EXPRESSION", help="A capture filter, for an interface.")
    ] = None,
    keep_days: Annotated[int, Option(min=1, max=90, help="Days of context to keep.")] = 7,
    questions: Annotated[int, Option(min=0, help="Questions to ask each day.")] = 5,
    silence: Annotated[
        float, Option(min=0.01, metavar="MINUTES", help="Alert after this long without flows.")
    ] = 15,
    config: Config = None,
    since: shared.Since = None,
    until: shared.Until = None,
    timezone: shared.Timezone = "UTC",
    column: shared.Column = None,
) -> None:
    """Keep watching a source, reporting incidents as they appear."""
    from flowvane.watch.heap import limit_pools

    limit_pools()
    if test_forward:
        try_targets(forward, format, console_url)
    stop, reload = threading.Event(), threading.Event()
    meanings: dict[int, threading.Event] = {
        signal.SIGINT: stop,
        signal.SIGTERM: stop,
        signal.SIGHUP: reload,
    }
    before = {
        each: signal.signal(each, lambda number, _: meanings[number].set()) for each in meanings
    }
    try:
        from flowvane.engine.settings import Settings
        from flowvane.outputs import sinks
        from flowvane.readers import ReadOptions
        from flowvane.watch.service import BATCH_SIZE, Watch

        destinations = sinks.sinks(forward or (), format, console_url)
        tally, failed, abandoned = Watch(
            source,
            state,
            ReadOptions.parse(since, until, timezone, batch_size=BATCH_SIZE, columns=column),
            Settings.parse(home, model, allow, indicators, thresholds(config)),
            (sinks.standard_output(format), *destinations),
            capture_filter=filter,
            keep_days=keep_days,
            questions=questions,
            silence_seconds=60 * silence,
            reload=reload,
        ).run(stop)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    ended = not stop.is_set()
    if ended:
        tally.require_flows()
    say(*tally.lines())
    if ended and tally.problems:  # as when tcpdump dies; a supervisor should start us again
        raise typer.Exit(2)
    if abandoned:
        # Python would wait for that thread. All that counts is in the state folder already.
        os._exit(BLIND * failed)
    if failed:
        raise typer.Exit(BLIND)


def verdict(
    id: Id,
    answer: Annotated[Answer, Argument(metavar="benign|attack|undo", case_sensitive=False)],
    state: shared.State,
    analyst: Analyst = None,
) -> None:
    """Say what an incident is. Benign quiets that conduct; attack raises look-alikes."""
    from flowvane.incidents.effects import describe
    from flowvane.incidents.verdicts import Label
    from flowvane.store import State, triage

    with State(state) as opened:
        if answer == Answer.UNDO:
            changed = triage.undo(opened, id, author(analyst))
        else:
            label: Label = "benign" if answer == Answer.BENIGN else "attack"
            changed = triage.give(opened, id, label, author(analyst))
    for incident in changed:
        standing = f"marked {incident.verdict}" if incident.verdict else incident.severity
        print(printable(f"{incident.id}  now {standing}: {incident.summary}"))
    say(*describe(changed, answer))


def status(state: shared.State, as_json: shared.Json = False) -> None:
    """Show flows, lag, drops, drift and open questions."""
    from flowvane.outputs.status import lines
    from flowvane.store import State
    from flowvane.store.status import status as status_of

    with State(state) as opened:
        print(
            json.dumps(status_of(opened), indent=2)
            if as_json
            else "\n".join(map(printable, lines(opened)))
        )


def questions(
    state: shared.State,
    format: Annotated[
        Listing, Option(case_sensitive=False, help="How to write the questions.")
    ] = Listing.TABLE,
) -> None:
    """List the questions that are waiting, and why each is asked. `verdict` answers them."""
    from flowvane.outputs.questions import as_dict, lines, why_none
    from flowvane.store import State
    from flowvane.store.questions import agenda

    with State(state) as opened:
        waiting = agenda(opened)
    if format == Listing.TABLE:
        print("\n".join(map(printable, lines(waiting))))
    elif waiting.questions:
        print("\n".join(json.dumps(as_dict(each)) for each in waiting.questions))
    else:
        say(why_none(waiting))


def models(
    state: shared.State,
    use: Annotated[
        int | None,
        Option(metavar="VERSION", help="Roll back to this version; the newest resumes learning."),
    ] = None,
) -> None:
    """List a state folder's model versions, or roll back to one."""
    from flowvane.outputs.status import version_lines
    from flowvane.store import State, history

    with State(state) as opened:
        if use is not None:
            history.roll_back(opened, use)
        print("\n".join(version_lines(opened)))
