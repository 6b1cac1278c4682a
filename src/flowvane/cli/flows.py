"""`flowvane flows`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from flowvane.cli.options import Cluster, Inputs, Since, TableOutput, Timezone, Until
from flowvane.cli.terminal import progress, say


def flows(
    inputs: Inputs,
    output: TableOutput = None,
    format_: Annotated[
        str | None,
        Option("--format", metavar="csv|jsonl|parquet", help="By default from FILE, or else csv."),
    ] = None,
    cluster: Cluster = None,
    since: Since = None,
    until: Until = None,
    timezone: Timezone = "UTC",
) -> None:
    """Convert logs and captures of any format into one table of two-way flows."""
    from flowvane.api.flows import convert
    from flowvane.readers import ReadOptions

    options = ReadOptions.parse(since, until, timezone)
    with progress() as moved:
        tally = convert(
            inputs, None if output == Path("-") else output, format_, options, moved, cluster
        )
    say(*tally.lines())
