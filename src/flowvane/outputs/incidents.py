"""A list of incidents as a terminal table or as CSV, and one incident's flows as lines."""

import io
import sys
from collections.abc import Sequence

import polars as pl
from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from flowvane.features.summaries import evidence_ids
from flowvane.incidents.groups import grouped
from flowvane.incidents.incident import Incident, Severity
from flowvane.outputs.flows import readable
from flowvane.outputs.spreadsheet import as_text
from flowvane.text import count, moment, printable

_COLOURS = {
    Severity.CRITICAL: "bold white on red",
    Severity.HIGH: "bold red",
    Severity.MEDIUM: "bold yellow",
    Severity.LOW: "dim",
}
_CSV_COLUMNS = (
    "id", "kind", "severity", "score", "first_seen", "last_seen", "flows", "sources",
    "destinations", "ports", "summary", "reasons", "evidence", "direction", "technique",
    "bytes_sent", "bytes_received", "verdict",
)  # fmt: skip
_FLOW_COLUMNS = (
    "ts", "src_ip", "src_port", "dst_ip", "dst_port", "proto", "state", "duration", "src_bytes",
    "dst_bytes", "uid",
)  # fmt: skip
_PIPED_WIDTH = 120
_IDS_SHOWN = 3


def flow_lines(flows: pl.DataFrame) -> str:
    """Flows in aligned columns, one to a line, for `grep` and `less`."""
    shown = readable(flows).with_columns(
        pl.col("ts").dt.to_string("%Y-%m-%d %H:%M:%S%.3f"),
        pl.col("duration").round(3),
        uid=flows.select(evidence_ids(flows)).to_series(),
    )
    cells = shown.select(pl.col(_FLOW_COLUMNS).cast(pl.String).fill_null("-"))
    titled = pl.concat([pl.DataFrame({name: name for name in _FLOW_COLUMNS}), cells])
    padded = (
        pl.col(name).str.pad_end(pl.col(name).str.len_chars().max()) for name in _FLOW_COLUMNS
    )
    lines = titled.select(pl.concat_str(padded, separator="  ").str.strip_chars_end()).to_series()
    return "\n".join(map(printable, lines))


def table(incidents: Sequence[Incident], terminal: bool) -> str:
    """A numbered table. Like incidents share a row, and only a terminal gets colour."""
    if not incidents:
        return ""
    grid = Table(box=box.HORIZONTALS, show_lines=True, show_edge=False, pad_edge=False)
    grid.add_column("#", justify="right", no_wrap=True)
    grid.add_column("Severity", no_wrap=True)
    grid.add_column("Incident", overflow="fold")
    places = {incident.id: str(place) for place, incident in enumerate(incidents, start=1)}
    for incident, *alike in grouped(incidents):
        name = f"{len(alike) + 1:,} alike" if alike else incident.id
        severity = Text.assemble(
            (incident.severity.value, _COLOURS[incident.severity]),
            f" {int(incident.score)}\n",
            (name, "cyan"),
            f"\n{incident.title}",
            (f"\nmarked {incident.verdict}" if incident.verdict else "", "italic"),
        )
        account = _one_line_each([incident, *alike]) if alike else _account(incident)
        grid.add_row(places[incident.id], severity, account)
    console = Console(
        file=sys.stdout if terminal else io.StringIO(), width=None if terminal else _PIPED_WIDTH
    )
    with console.capture() as captured:
        console.print(grid)
    return "".join(line.rstrip() + "\n" for line in captured.get().splitlines())


def _one_line_each(incidents: list[Incident]) -> Group:
    return Group(
        *(Text.assemble((each.id, "cyan"), "  ", printable(each.summary)) for each in incidents)
    )


def _account(incident: Incident) -> Group:
    period = f"{moment(incident.first_seen)} to {moment(incident.last_seen)} UTC"
    technique = f", ATT&CK {incident.technique}" if incident.technique else ""
    return Group(
        Text(printable(incident.summary), "bold"),
        Text(f"{period}, {count(incident.flows, 'flow')}{technique}", "dim"),
        Text(printable(" ".join(incident.reasons))),
        Text(printable(f"Flow ids: {' '.join(incident.evidence[:_IDS_SHOWN])}"), "dim"),
    )


def csv(incidents: Sequence[Incident]) -> str:
    """The main fields of each incident, with lists joined by spaces."""
    records = map(Incident.as_dict, incidents)
    rows = [[_cell(record[name]) for name in _CSV_COLUMNS] for record in records]
    return as_text(
        pl.DataFrame(rows, _CSV_COLUMNS, orient="row", infer_schema_length=None)
    ).write_csv()


def _cell(value: object) -> object:
    if isinstance(value, list):
        value = " ".join(map(str, value))
    return printable(value) if isinstance(value, str) else value
