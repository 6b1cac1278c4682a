"""`flowvane hunt`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from flowvane.cli import options as shared
from flowvane.cli.config import ReadingConfig
from flowvane.cli.scan import Output, check_targets
from flowvane.cli.terminal import progress, say
from flowvane.files import replacing
from flowvane.outputs.formats import format_of


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"


def hunt(
    inputs: shared.InputsOrState = None,
    state: shared.StateOrInputs = None,
    home: shared.Home = None,
    host: shared.Host = None,
    peer: shared.Peer = None,
    port: shared.Port = None,
    sort: Annotated[
        str, Option(metavar="COLUMN", help="Such as flows, bytes_sent, first_seen or source.")
    ] = "score",
    all: Annotated[bool, Option("--all", help="List every channel, not the first 50.")] = False,
    format: Annotated[
        Format | None,
        Option(case_sensitive=False, help="By default from the name of FILE, or else a table."),
    ] = None,
    output: Output = None,
    cluster: shared.Cluster = None,
    since: shared.Since = None,
    until: shared.Until = None,
    timezone: shared.Timezone = "UTC",
    column: shared.Column = None,
    config: ReadingConfig = None,
) -> None:
    """Rank every channel by the learned model alone, the most suspicious first."""
    from flowvane.api.hunt import search
    from flowvane.engine.settings import Settings
    from flowvane.hunting.choice import Choice
    from flowvane.outputs.channels import write
    from flowvane.readers import ReadOptions

    check_targets([output], [*(inputs or ())], state)
    choice = Choice.parse(host, peer, port)
    options = ReadOptions.parse(since, until, timezone, columns=column)
    with progress() as moved:
        found = search(
            inputs, state, Settings.parse(home), choice, sort, all, options, cluster, moved
        )
    if output in (None, Path("-")):
        write(found.channels, format or "table", sys.stdout.buffer)
        sys.stdout.flush()
    else:
        with replacing(output) as stream:
            write(found.channels, format or format_of(output), stream)
    say(*found.lines())
