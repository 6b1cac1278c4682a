"""`flowvane.show`: one incident, with all that a ticket needs."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from flowvane.api.incident_flows import reread, rereadable
from flowvane.engine.intake import take_in
from flowvane.engine.list_files import Paths
from flowvane.engine.parts import Progress
from flowvane.engine.review import review
from flowvane.engine.settings import Pathish, Settings
from flowvane.errors import FlowvaneError
from flowvane.outputs.ticket import Ticket
from flowvane.readers import ReadOptions, plan
from flowvane.readers.options import Moment, NamedColumns
from flowvane.store import incidents
from flowvane.store.listings import snapshot
from flowvane.workers import LocalWorkers

if TYPE_CHECKING:
    from flowvane.api.detector import Detector


def show(
    id: str,
    inputs: Pathish | Iterable[Pathish] | None = None,
    *,
    state: Pathish | None = None,
    home: str | Iterable[str] | None = None,
    model: "Pathish | Detector | None" = None,
    allow: Paths = None,
    indicators: Paths = None,
    thresholds: Mapping[str, float] | None = None,
    since: Moment = None,
    until: Moment = None,
    timezone: str = "UTC",
    columns: NamedColumns = None,
    progress: Progress | None = None,
) -> Ticket:
    """The incident with this id or alias, from a state folder or by scanning the inputs again."""
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs or ())
    if bool(paths) == (state is not None):
        raise FlowvaneError("give either the input that was scanned or --state")
    if state is not None:
        with snapshot(state) as opened:
            return Ticket.of(opened, incidents.get(opened, id))

    options = ReadOptions.parse(since, until, timezone, columns=columns)
    settings = Settings.parse(home, model, allow, indicators, thresholds)
    workers, id = LocalWorkers(), id.strip().lower()
    with rereadable([os.fspath(each) for each in paths]) as sources:
        taken = take_in(plan(sources), options, settings.home, workers, progress)
        found = review(taken.survey, settings.knowledge, workers, detail=None).incidents
        by_id = {each.id: each for each in found}
        for incident in found:
            if id == incident.id or id in incident.aliases:
                story = [by_id[step] for step in incident.story if step in by_id]
                flows = reread(sources, options, [incident], None)[incident.id]
                return Ticket(incident, flows, story)
    raise FlowvaneError(
        f"there is no incident {id} in this input; give the same input and options as to `scan`"
    )
