"""A scan's incidents as one HTML file that opens offline and needs no script."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version

import polars as pl

from flowvane.files import replacing
from flowvane.incidents.incident import Incident
from flowvane.outputs.views import environment
from flowvane.store.history import Hour

#: How many incidents, the worst first, get a full view. The rest get a line each.
MOST = 50
_MOST_NAMED = 3


def write(
    path: str | os.PathLike[str],
    incidents: list[Incident],
    flows: dict[str, pl.DataFrame],
    hours: list[Hour],
    summary_lines: list[str],
    reminders: Sequence[str] = (),
    inputs: Sequence[str] = (),
) -> None:
    """`flows` holds some flows, in `schema.FLOW`, for the ids of the first `MOST` incidents."""
    template = environment(linked=False).get_template("scan_report.html")
    html = template.render(
        incidents=incidents,
        most=MOST,
        flows=flows,
        hours=hours,
        summary_lines=summary_lines,
        reminders=reminders,
        inputs=_named(inputs),
        made=datetime.now(UTC),
        version=version("flowvane"),
    )
    with replacing(path) as stream:
        stream.write(html.encode(errors="backslashreplace"))


def _named(inputs: Sequence[str]) -> str:
    names = ["standard input" if each == "-" else each for each in inputs[:_MOST_NAMED]]
    others = len(inputs) - len(names)
    return ", ".join(names) + (f" and {others:,} more" if others else "")
