"""The files and the state folder that `flowvane demo` makes."""

from pathlib import Path

import polars as pl

from flowvane.api.scan import scan
from flowvane.engine.flow_features import flow_table
from flowvane.errors import FlowvaneError
from flowvane.readers import ReadOptions
from flowvane.synthetic.office import Office
from flowvane.synthetic.zeek import write_rotated

_NOTE = "SYNTHETIC.txt"
_TABLE_ROWS = 20_000


def write_demo(folder: Path, office: Office) -> Path:
    """Write Zeek logs and two labelled tables drawn from them. Returns the logs' folder."""
    if folder.exists() and any(folder.iterdir()) and not (folder / _NOTE).exists():
        raise FlowvaneError(f"{folder} already holds other files; name another with --output")
    logs = folder / "logs"
    logs.mkdir(parents=True, exist_ok=True)
    (folder / _NOTE).write_text("Everything here was made up by `flowvane demo`.\n")
    write_rotated(logs, office)

    # The first day has no attacks.
    table = flow_table(sorted(logs.iterdir())[-2:], ReadOptions(label=True))
    rows = table.features.with_columns(pl.all().round(3), label=table.names)
    rows = rows.gather_every(max(len(rows) // _TABLE_ROWS, 1))
    for offset, name in enumerate(("train.csv", "test.csv")):
        rows.gather_every(2, offset).write_csv(folder / name)
    return logs


def fill_state(logs: Path, state: Path) -> None:
    """As if a nightly job had scanned each day."""
    for day in sorted(logs.iterdir()):
        scan(day, state=state)
