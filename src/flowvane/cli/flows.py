"""`flowvane flows`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from flowvane.cli import options as shared
from flowvane.cli.config import ReadingConfig
from flowvane.cli.terminal import progress, say


def flows(
    inputs: shared.InputsOrState = None,
    state: shared.StateOrInputs = None,
    host: shared.Host = None,
    peer: shared.Peer = None,
    port: shared.Port = None,
    output: shared.TableOutput = None,
    format_: Annotated[
        str | None,
        Option("--format", metavar="csv|jsonl|parquet", help="By default from FILE, or else csv."),
    ] = None,
    home: shared.Home = None,
    cluster: shared.Cluster = None,
    since: shared.Since = None,
    until: shared.Until = None,
    timezone: shared.Timezone = "UTC",
    column: shared.Column = None,
    config: ReadingConfig = None,
) -> None:
    """Write the flows of logs, captures or a state folder as one table, or only some of them."""
    from flowvane.api.flows import Reading, convert
    from flowvane.hunting.choice import Choice
    from flowvane.readers import ReadOptions

    choice = Choice.parse(host, peer, port)
    options = ReadOptions.parse(since, until, timezone, columns=column)
    reading = Reading(inputs or None, state, choice, options, home or (), cluster)
    with progress() as moved:
        convert(reading, None if output == Path("-") else output, format_, moved)
    say(*reading.lines)
