"""The options for forwarding that `scan` and `watch` share."""

from typing import Annotated, NoReturn

import typer
from typer import Option

from flowvane.cli.terminal import say
from flowvane.errors import FlowvaneError

Forward = Annotated[
    list[str] | None,
    Option(
        metavar="TARGET",
        help="Also send incidents to a file, syslog, a webhook, Splunk, a chat or a mailbox. "
        "env:NAME reads the URL from a variable, and high=TARGET sets a floor. May be repeated.",
    ),
]
ConsoleUrl = Annotated[
    str | None, Option(metavar="URL", help="Where readers reach the console, for links in alerts.")
]
TestForward = Annotated[
    bool, Option("--test-forward", help="Send one test message to each target, and do no more.")
]


def try_targets(targets: list[str] | None, format: str, console_url: str | None) -> NoReturn:
    """Send each target a test message, and exit with 2 unless all of them took it."""
    from flowvane.outputs.sinks import sinks
    from flowvane.watch.couriers import send_test

    if not targets:
        raise FlowvaneError("--test-forward needs a target; give one with --forward")
    status = 0
    for sink in sinks(targets, format, console_url):
        try:
            send_test(sink)
        except OSError as error:
            say(f"Cannot forward to {sink.name}: {error}.")
            status = 2
        else:
            say(f"Sent a test message to {sink.name}, which gets {sink.floor} incidents and worse.")
    raise typer.Exit(status)
