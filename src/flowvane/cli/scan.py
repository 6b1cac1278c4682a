"""`flowvane scan` and `incidents`."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from flowvane.cli import options as shared
from flowvane.cli.config import Config, thresholds
from flowvane.cli.forward import ConsoleUrl, Forward, TestForward, try_targets
from flowvane.cli.terminal import BLIND, progress, say
from flowvane.errors import FlowvaneError
from flowvane.files import replacing
from flowvane.incidents.incident import Incident, Severity
from flowvane.outputs.formats import FORMATS, format_of, render

Format = StrEnum("Format", list(FORMATS))  # type: ignore[misc]

All = Annotated[bool, Option("--all", help="List low-severity and dismissed incidents too.")]
Formatted = Annotated[
    Format | None,
    Option(case_sensitive=False, help="By default from the name of FILE, or else a table."),
]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
]
Id = Annotated[str, Argument(metavar="ID", help="An incident's id, as listed.")]


def scan(
    inputs: shared.Inputs,
    home: shared.Home = None,
    model: shared.FlowModel = None,
    all: All = False,
    format: Formatted = None,
    output: Output = None,
    allow: shared.Allow = None,
    indicators: shared.Indicators = None,
    fail_on: Annotated[
        Severity | None,
        Option(case_sensitive=False, help="Exit with 1 if an incident is at least this severe."),
    ] = None,
    report: shared.Report = None,
    state: Annotated[
        Path | None,
        Option(metavar="DIR", help="Remember rows, baseline and verdicts here between runs."),
    ] = None,
    new: Annotated[
        bool, Option("--new", help="With --state: list only what no earlier run reported.")
    ] = False,
    silence: Annotated[
        float | None,
        Option(
            min=0,
            metavar="MINUTES",
            help="Exit with 3 after this long without a new flow. With --state, 720 by default.",
        ),
    ] = None,
    forward: Forward = None,
    console_url: ConsoleUrl = None,
    test_forward: TestForward = False,
    cluster: shared.Cluster = None,
    config: Config = None,
    since: shared.Since = None,
    until: shared.Until = None,
    timezone: shared.Timezone = "UTC",
    column: shared.Column = None,
) -> None:
    """Find the incidents in flow logs or captures, worst first."""
    from flowvane.api import incident_flows
    from flowvane.api.scan import Scan
    from flowvane.api.scan import scan as scan_inputs
    from flowvane.readers import ReadOptions

    if test_forward:
        try_targets(forward, format or "jsonl", console_url)
    check_targets([output, report], [*inputs, model, *(allow or ()), *(indicators or ())], state)
    with ExitStack() as inputs_kept, ExitStack() as showing_progress:
        names = inputs
        if report and not state:
            inputs = inputs_kept.enter_context(incident_flows.rereadable(inputs))

        def deliver(found: Scan) -> None:
            showing_progress.close()
            write(found, format, output)
            if report:
                options = ReadOptions.parse(since, until, timezone, columns=column)
                incident_flows.write_report(report, found, inputs, options, state, names)

        found = scan_inputs(
            inputs, home=home, model=model, allow=allow, indicators=indicators, all=all,
            since=since, until=until, timezone=timezone, state=state, new=new, silence=silence,
            columns=column,
            forward=forward, forward_format=format or "jsonl", console_url=console_url,
            cluster=cluster, thresholds=thresholds(config), deliver=deliver,
            progress=showing_progress.enter_context(progress()),
        )  # fmt: skip
    say(*found.lines())
    if fail_on and found.reaches(fail_on):
        raise typer.Exit(1)
    if found.blind:
        raise typer.Exit(BLIND)
    if found.unsent:
        raise typer.Exit(2)


def incidents(
    state: shared.State, all: All = False, format: Formatted = None, output: Output = None
) -> None:
    """List the incidents in a state folder, worst first."""
    from flowvane.store import State
    from flowvane.store.incidents import current

    check_targets([output], [], state)
    with State(state) as opened:
        write([each for each in current(opened) if all or not each.unlisted], format, output)


def check_targets(
    targets: list[Path | None], inputs: list[str | Path | None], state: Path | None
) -> None:
    """No result may take the place of an input, of the state, or of another result."""
    from flowvane.outputs.targets import check_target
    from flowvane.store.database import database_of

    if state and database_of(state).exists():
        inputs = [*inputs, database_of(state)]
    named = [each.resolve() for each in targets if each]
    if len(set(named)) < len(named):
        raise FlowvaneError("two of the results name the same file")
    for target in targets:
        check_target(target, filter(None, inputs))


def write(found: Sequence[Incident], format: Format | None, output: Path | None) -> None:
    output = None if output == Path("-") else output
    text = render(
        found, format or format_of(output), terminal=output is None and sys.stdout.isatty()
    )
    if output is None:
        sys.stdout.write(text)
        sys.stdout.flush()
    else:
        with replacing(output) as stream:
            stream.write(text.encode())
