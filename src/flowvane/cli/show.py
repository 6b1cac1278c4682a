"""`flowvane show`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flowvane.cli import options as shared
from flowvane.cli.config import Config, thresholds
from flowvane.cli.scan import Id, check_targets, write
from flowvane.cli.terminal import progress, say
from flowvane.errors import FlowvaneError
from flowvane.files import replacing


def show(
    id: Id,
    inputs: Annotated[list[str] | None, Argument(metavar="INPUT", help="What was scanned.")] = None,
    state: Annotated[Path | None, Option(metavar="DIR", help="Or the state folder.")] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Its flows: .csv, .json, .jsonl, .parquet."),
    ] = None,
    ticket: Annotated[
        Path | None, Option(metavar="FILE", help="A ticket with its story and notes: .md, .html.")
    ] = None,
    iocs: Annotated[
        Path | None, Option(metavar="FILE", help="Its addresses and names: .csv, .json, .jsonl.")
    ] = None,
    home: shared.Home = None,
    model: shared.FlowModel = None,
    allow: shared.Allow = None,
    indicators: shared.Indicators = None,
    config: Config = None,
    since: shared.Since = None,
    until: shared.Until = None,
    timezone: shared.Timezone = "UTC",
    column: shared.Column = None,
) -> None:
    """Print one incident and its flows, or export them."""
    from flowvane.api.show import show as find
    from flowvane.outputs.flows import writer_for
    from flowvane.outputs.incidents import flow_lines

    read = [*(inputs or ()), model, *(allow or ()), *(indicators or ())]
    check_targets([output, ticket, iocs], read, state)
    write_flows = writer_for(output)
    _require_ending("--ticket", ticket, ".md", ".html")
    _require_ending("--iocs", iocs, ".csv", ".json", ".jsonl")
    with progress() as advance:
        found = find(
            id, inputs, state=state, home=home, model=model, allow=allow, indicators=indicators,
            thresholds=thresholds(config), since=since, until=until, timezone=timezone,
            columns=column,
            progress=advance,
        )  # fmt: skip
    if output:
        with replacing(output) as stream:
            write_flows([found.flows], stream)
    if iocs:
        with replacing(iocs) as stream:
            writer_for(iocs)([found.indicators], stream)
    if ticket:
        with replacing(ticket) as stream:
            stream.write(
                (found.markdown() if ticket.suffix.lower() == ".md" else found.html()).encode()
            )
    write([found.incident], None, None)
    if not (output or ticket or iocs):
        print(f"\n{flow_lines(found.raw_flows)}")
    if found.caveat:
        say(found.caveat)


def _require_ending(option: str, path: Path | None, *endings: str) -> None:
    if path and path.suffix.lower() not in endings:
        raise FlowvaneError(f"{option} {path}: the name must end in {' or '.join(endings)}")
