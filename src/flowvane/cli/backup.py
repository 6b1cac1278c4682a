"""`flowvane backup`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from flowvane.cli import options as shared
from flowvane.cli.terminal import say
from flowvane.text import size


def backup(
    state: shared.State,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")],
) -> None:
    """Copy a state folder to one file. This is safe while `watch` runs."""
    from flowvane.store.backup import back_up

    back_up(state, output)
    say(
        f"Wrote {output} ({size(output.stat().st_size)}).",
        "To restore it, copy it into an empty folder as state.sqlite.",
    )
