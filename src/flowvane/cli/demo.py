"""`flowvane demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from flowvane.cli import options as shared
from flowvane.cli.scan import scan
from flowvane.cli.terminal import say


def demo(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="Where to put the logs and the report.")
    ] = Path("flowvane-demo"),
    state: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also fill this state folder, to try the console on."),
    ] = None,
    flows: Annotated[int, Option(min=1000, help="About how many flows to make.")] = 120_000,
    hosts: Annotated[int, Option(min=1, max=60_000, help="How many desks the office has.")] = 40,
    seed: shared.Seed = 0,
) -> None:
    """Make up three days of office traffic with a few attacks, and scan it."""
    from flowvane.api.demo import fill_state, write_demo
    from flowvane.synthetic.office import Office

    say(f"This traffic is SYNTHETIC: a made-up office with {hosts:,} desks and a few attacks.")
    logs = write_demo(output, Office(hosts=hosts, flows=flows, seed=seed))
    scan([str(logs)], report=output / "report.html")
    say(f"The logs are in {logs}, and the report is {output / 'report.html'}.")
    if state:
        fill_state(logs, state)
        say(f"Now try: flowvane console --state {state}")
