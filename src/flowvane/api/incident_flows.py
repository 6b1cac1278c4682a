"""Finding one incident, and its flows."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import polars as pl

from flowvane.api.scan import Scan
from flowvane.engine.intake import take_in
from flowvane.engine.parts import Progress
from flowvane.engine.review import review
from flowvane.engine.settings import Settings
from flowvane.errors import FlowvaneError
from flowvane.features.summaries import identify
from flowvane.incidents.evidence import owned_flows
from flowvane.incidents.incident import Incident
from flowvane.readers import ReadOptions, Tally, plan, read_batches
from flowvane.readers.inputs import STDIN, walk
from flowvane.store import State, evidence
from flowvane.store import incidents as stored
from flowvane.store.history import Hour
from flowvane.workers import LocalWorkers


def from_inputs(
    id: str, inputs: list[str], options: ReadOptions, settings: Settings, progress: Progress | None
) -> tuple[Incident, pl.DataFrame]:
    """Scan again, keeping every detail, for the incident with this id or alias, and its flows."""
    workers, id = LocalWorkers(), id.strip().lower()
    with rereadable(inputs) as sources:
        taken = take_in(plan(sources), options, settings.home, workers, progress)
        found = review(taken.survey, settings.knowledge, workers, detail=None)
        for incident in found.incidents:
            if id == incident.id or id in incident.aliases:
                return incident, _reread(sources, options, [incident], None)[incident.id]
    raise FlowvaneError(
        f"there is no incident {id} in this input; give the same input and options as to `scan`"
    )


def from_state(id: str, folder: Path) -> tuple[Incident, pl.DataFrame]:
    with State(folder) as state:
        incident = stored.get(state, id)
        return incident, evidence.flows_of(state, incident.id)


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
        flows = _reread(inputs, options, shown, evidence.KEPT)
    hours = (
        [Hour(*row) for row in found.hours.select(Hour._fields).iter_rows()]
        if len(found.hours)
        else []
    )
    scan_report.write(path, list(found), flows, hours, found.account(), found.reminders(), names)


def _reread(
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
