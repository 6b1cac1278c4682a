"""`flowvane allow`, and the analyst's name that it shares with `flowvane verdict`."""

import getpass
from datetime import UTC, datetime
from typing import Annotated

from typer import Argument, Option

from flowvane.cli import options as shared
from flowvane.cli.terminal import say
from flowvane.errors import FlowvaneError
from flowvane.text import moment, printable

Analyst = Annotated[
    str | None, Option(metavar="NAME", help="The name for the log; by default, your login name.")
]


def author(analyst: str | None) -> str:
    from flowvane.store import decisions

    return getpass.getuser() if analyst is None else decisions.analyst(analyst)


def allow(
    state: shared.State,
    domain: Annotated[
        str | None, Argument(metavar="[DOMAIN]", help="Always allow it and its subdomains.")
    ] = None,
    remove: Annotated[bool, Option("--remove", help="Stop allowing the domain.")] = False,
    analyst: Analyst = None,
) -> None:
    """List the domains that a state folder always allows, or add or remove one."""
    from flowvane.store import State, allowed

    if remove and domain is None:
        raise FlowvaneError("--remove needs a domain")
    with State(state) as opened:
        if domain is not None:
            if remove:
                allowed.remove(opened, domain)
            else:
                allowed.add(opened, domain, author(analyst))
            say("The next review applies this to the retained days too.")
        listed = allowed.listed(opened)
    for each in listed:
        when = moment(datetime.fromtimestamp(each.time, UTC))
        print(printable(f"{each.domain}  # {each.author}, {when} UTC"))
    if not listed:
        say("This state folder allows no domain.")
