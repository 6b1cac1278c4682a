"""`flowvane.scan`: from inputs to a ranked list of incidents."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self, overload

import polars as pl

from flowvane.engine.intake import take_in
from flowvane.engine.list_files import Paths
from flowvane.engine.parts import Progress
from flowvane.engine.review import Review, review
from flowvane.engine.settings import Pathish, Settings
from flowvane.errors import FlowvaneError
from flowvane.features.summaries import time_of
from flowvane.incidents.incident import Incident, Severity
from flowvane.readers import ReadOptions, Tally, plan
from flowvane.readers.options import Moment
from flowvane.text import count, moment, span
from flowvane.workers import workers_at

if TYPE_CHECKING:
    from flowvane.api.detector import Detector


@dataclass(frozen=True)
class Scan(Sequence[Incident]):
    """The listed incidents, worst first, and an account of the scan."""

    incidents: list[Incident]
    #: How many were left out, by why: `low` severity, or `dismissed` by an analyst.
    unlisted: Counter[str]
    tally: Tally
    #: The monitored networks, and how they were known.
    home: str
    #: For each `hour` since 1970: `flows`, `behaviours`, and how many of those were `novel`.
    hours: pl.DataFrame

    @classmethod
    def of(cls, found: list[Incident], all: bool, tally: Tally, reviewed: Review | None) -> Self:
        reasons = [None if all else incident.unlisted for incident in found]
        return cls(
            [incident for incident, reason in zip(found, reasons, strict=True) if not reason],
            Counter(filter(None, reasons)),
            tally,
            reviewed.home.source if reviewed else "",
            reviewed.hours if reviewed else pl.DataFrame(),
        )

    @overload
    def __getitem__(self, index: int) -> Incident: ...
    @overload
    def __getitem__(self, index: slice) -> list[Incident]: ...
    def __getitem__(self, index: Any) -> Any:
        return self.incidents[index]

    def __len__(self) -> int:
        return len(self.incidents)

    @property
    def period(self) -> tuple[datetime, datetime]:
        return time_of(self.hours["first"].min()), time_of(self.hours["last"].max())  # type: ignore[arg-type]

    def reaches(self, severity: Severity) -> bool:
        """Whether any incident that has not been dismissed is this severe, listed or not."""
        if severity == Severity.LOW and self.unlisted["low"]:
            return True
        return any(each.score >= severity.floor and each.verdict != "benign" for each in self)

    def lines(self) -> list[str]:
        """A summary for people."""
        lines = self.tally.lines()
        if len(self.hours):
            first, last = self.period
            lasted = span((last - first).total_seconds())
            lines.append(f"Time span: {moment(first)} to {moment(last)} UTC ({lasted}).")
            lines.append(f"Home networks: {self.home}.")
        severities = Counter(incident.severity for incident in self)
        split = ", ".join(f"{severities[s]:,} {s}" for s in reversed(Severity) if severities[s])
        found = f"{count(len(self), 'incident')}: {split}." if split else "No incidents to list."
        if self.unlisted:
            left = " and ".join(f"{n:,} {why}" for why, n in sorted(self.unlisted.items()))
            found += f" Not listed: {left} (--all lists them)."
        return [*lines, found]


def scan(
    inputs: Pathish | Iterable[Pathish],
    *,
    home: str | Iterable[str] | None = None,
    model: "Pathish | Detector | None" = None,
    allow: Paths = None,
    indicators: Paths = None,
    thresholds: Mapping[str, float] | None = None,
    all: bool = False,
    since: Moment = None,
    until: Moment = None,
    timezone: str = "UTC",
    state: Pathish | None = None,
    new: bool = False,
    cluster: str | None = None,
    batch_size: int = ReadOptions.batch_size,
    progress: Progress | None = None,
) -> Scan:
    """Find the incidents in flow logs or captures. The arguments are those of `flowvane scan`."""
    options = ReadOptions.parse(since, until, timezone, batch_size=batch_size)
    settings = Settings.parse(home, model, allow, indicators, thresholds)
    if new and state is None:
        raise FlowvaneError("--new needs --state, which remembers what has been reported")
    if cluster and state is not None:
        raise FlowvaneError(
            "--state cannot be used with --cluster: a state folder is one machine's"
        )
    with workers_at(cluster) as workers:
        if state is not None:
            from flowvane.watch.catch_up import catch_up

            found, fresh, tally, reviewed = catch_up(
                inputs, state, options, settings, workers, progress
            )
            return Scan.of(
                [each for each in found if each.id in fresh or not new], all, tally, reviewed
            )
        taken = take_in(plan(inputs), options, settings.home, workers, progress)
        reviewed = review(taken.survey, settings.knowledge, workers)
    return Scan.of(reviewed.incidents, all, taken.tally, reviewed)
