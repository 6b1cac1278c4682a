"""The one table of formats for incidents. `--format`, file endings and forwarding all read it.

To add a format, write a function here and give it a row in `FORMATS`. The command line imports
this module to print its help, so each function imports what it needs when it runs.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from flowvane.incidents.incident import Incident
from flowvane.text import moment, printable

if TYPE_CHECKING:
    from flowvane.store.outbox import Announcement

Announcements = Sequence["Announcement"]


class Format(NamedTuple):
    """How to write incidents. A format has `lines`, a `document`, or both."""

    #: One line for each incident or notice. `watch` offers only the formats that have this.
    lines: Callable[[Announcements], list[str]] | None = None
    #: A whole list, given whether it goes to a terminal. The default is its `lines`.
    document: Callable[[Sequence[Incident], bool], str] | None = None
    #: The endings of `--output` that choose this format.
    suffixes: tuple[str, ...] = ()
    #: The type that a webhook is told. None marks a format for people, which is not forwarded.
    media_type: str | None = "text/plain; charset=utf-8"
    #: For a format of JSON objects, the keys under which a link to the console is put.
    link: tuple[str, ...] = ()


def _table(incidents: Sequence[Incident], terminal: bool) -> str:
    from flowvane.outputs.incidents import table

    return table(incidents, terminal)


def _headlines(announcements: Announcements) -> list[str]:
    return [
        printable(
            f"{moment(each.first_seen)}  {each.severity:8}  {each.id}  {each.summary}"
            if isinstance(each, Incident)
            else f"{moment(each.time)}  {each.message}"
        )
        for each in announcements
    ]


def _csv(incidents: Sequence[Incident], terminal: bool) -> str:
    from flowvane.outputs.incidents import csv

    return csv(incidents)


def _jsonl(announcements: Announcements) -> list[str]:
    return _as_json(
        each.as_dict()
        if isinstance(each, Incident)
        else {"notice": each.kind, "time": each.time.isoformat(), "summary": each.message}
        for each in announcements
    )


def _eve(announcements: Announcements) -> list[str]:
    from flowvane.outputs.events import eve

    return _as_json(eve(announcements))


def _ecs(announcements: Announcements) -> list[str]:
    from flowvane.outputs.events import ecs

    return _as_json(ecs(announcements))


def _as_json(records: Iterable[object]) -> list[str]:
    return [json.dumps(record) for record in records]


_JSON = "application/json"

FORMATS = {
    "table": Format(_headlines, _table, media_type=None),
    "jsonl": Format(_jsonl, suffixes=(".jsonl", ".json"), media_type=_JSON, link=("url",)),
    "csv": Format(document=_csv, suffixes=(".csv",)),
    "eve": Format(_eve, media_type=_JSON, link=("alert", "url")),
    "ecs": Format(_ecs, media_type=_JSON, link=("event", "url")),
}


def format_of(path: Path | None) -> str:
    """The format that a file's ending asks for, or else the table."""
    suffix = path.suffix.lower() if path else None
    return next((name for name, each in FORMATS.items() if suffix in each.suffixes), "table")


def render(incidents: Sequence[Incident], format: str, terminal: bool = False) -> str:
    """A whole list of incidents in the named format."""
    if document := FORMATS[format].document:
        return document(incidents, terminal)
    return "".join(f"{line}\n" for line in lines(incidents, format))


def lines(announcements: Announcements, format: str) -> list[str]:
    """One line for each incident or notice, without its line end."""
    write = FORMATS[format].lines
    assert write, f"{format} has no one-line form"
    return write(announcements)


def with_link(line: str, format: str, url: str) -> str:
    """An incident's line, with its address in the console if the format has a place for that."""
    if not FORMATS[format].link:
        return line
    *parents, key = FORMATS[format].link
    place = event = json.loads(line)
    for parent in parents:
        place = place[parent]
    place[key] = url
    return json.dumps(event)
