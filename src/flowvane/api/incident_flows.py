"""Finding the flows of incidents again, for a report or a ticket."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import polars as pl

from flowvane.api.scan import Scan
from flowvane.features.summaries import identify
from flowvane.incidents.evidence import owned_flows
from flowvane.incidents.incident import Incident
from flowvane.readers import ReadOptions, Tally, read_batches
from flowvane.readers.inputs import STDIN, walk
from flowvane.store import State, evidence
from flowvane.store.history import Hour


def write_report(
    path: Path,
    found: Scan,
    inputs: list[str],
    options: ReadOptions,
    folder: Path | None,
    names: list[str],
) -> None:
    """`names` are the inputs as the user gave them, before any pipe was copied to a file."""
    from flowvane.outputs import scan_report

    shown = found[: scan_report.MOST]
    if folder:
        with State(folder) as state:
            flows = {each.id: evidence.flows_of(state, each.id) for each in shown}
    else:
        flows = reread(inputs, options, shown, evidence.KEPT)
    hours = (
        [Hour(*row) for row in found.hours.select(Hour._fields).iter_rows()]
        if len(found.hours)
        else []
    )
    scan_report.write(path, list(found), flows, hours, found.account(), found.reminders(), names)


def reread(
    inputs: list[str], options: ReadOptions, incidents: Sequence[Incident], most: int | None
) -> dict[str, pl.DataFrame]:
    keyed = (
        batch.flows.with_columns(identify(batch.flows)["key"])
        for batch in read_batches(inputs, options, Tally())
    )
    return owned_flows(keyed, incidents, most)


@contextmanager
def rereadable(inputs: list[str]) -> Iterator[list[str]]:
    """The inputs, with standard input and pipes copied to temporary files."""
    streams = {each.path for each in walk(inputs) if each.is_stream}
    with tempfile.TemporaryDirectory(prefix="flowvane-") as folder:
        copies = {}
        for number, path in enumerate(each for each in inputs if each in streams):
            copies[path] = Path(folder, f"stream {number + 1}")
            with (
                nullcontext(sys.stdin.buffer) if path == STDIN else Path(path).open("rb") as source,
                copies[path].open("wb") as copy,
            ):
                shutil.copyfileobj(source, copy)
        yield [str(copies.get(each, each)) for each in inputs]
