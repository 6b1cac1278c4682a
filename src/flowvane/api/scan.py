"""`flowvane.scan`: from inputs to a ranked list of incidents."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, Self, overload

import polars as pl

from flowvane.engine.intake import take_in
from flowvane.engine.list_files import Paths
from flowvane.engine.parts import Progress
from flowvane.engine.review import review
from flowvane.engine.settings import Pathish, Settings
from flowvane.errors import FlowvaneError
from flowvane.features.summaries import time_of
from flowvane.incidents.episodes import QUIET_DAYS
from flowvane.incidents.incident import Incident, Severity
from flowvane.readers import ReadOptions, Tally, plan
from flowvane.readers.options import Moment, NamedColumns
from flowvane.text import count, moment, span
from flowvane.workers import workers_at

if TYPE_CHECKING:
    from flowvane.api.detector import Detector
    from flowvane.outputs.sinks import Sink
    from flowvane.watch.nightly import CaughtUp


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
    #: Why some or all of the traffic is not being judged. Empty if all is well.
    blind: list[str] = field(default_factory=list)
    #: With `new`: the incidents that earlier runs reported, and that have not ended.
    still_active: list[Incident] | None = None
    #: With `forward`: a sentence for each destination that did not get all that was meant for it.
    unsent: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, found: list[Incident], all: bool, tally: Tally, home: str, hours: pl.DataFrame
    ) -> Self:
        reasons = [None if all else incident.unlisted for incident in found]
        listed = [incident for incident, reason in zip(found, reasons, strict=True) if not reason]
        return cls(listed, Counter(filter(None, reasons)), tally, home, hours)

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
        return [*self.account(" (--all lists them)"), *self.reminders()]

    def account(self, hint: str = "") -> list[str]:
        """What was read, and then how much was found. `hint` follows what was not listed."""
        lines = self.tally.lines()
        if len(self.hours):
            first, last = self.period
            lasted = span((last - first).total_seconds())
            lines.append(f"Time span: {moment(first)} to {moment(last)} UTC ({lasted}).")
            lines.append(f"Home networks: {self.home}.")
        severities = Counter(incident.severity for incident in self)
        split = ", ".join(f"{severities[s]:,} {s}" for s in reversed(Severity) if severities[s])
        noun = "incident" if self.still_active is None else "new incident"
        found = f"{count(len(self), noun)}: {split}." if split else f"No {noun}s to list."
        if self.unlisted:
            left = " and ".join(f"{n:,} {why}" for why, n in sorted(self.unlisted.items()))
            found += f" Not listed: {left}{hint}."
        return [*lines, found]

    def reminders(self) -> list[str]:
        """Why a short list is no all-clear."""
        lines = [f"Warning: {cause}" for cause in (*self.blind, *self.unsent)]
        if active := self.still_active:
            verb = "is" if len(active) == 1 else "are"
            lines.insert(
                0,
                f"{count(len(active), 'earlier incident')} {verb} still active, the worst of "
                f"{active[0].severity} severity (`flowvane incidents` lists them).",
            )
        elif active is not None:
            lines.insert(0, "No earlier incident is still active.")
        return lines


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
    columns: NamedColumns = None,
    state: Pathish | None = None,
    new: bool = False,
    silence: float | None = None,
    forward: str | Iterable[str] | None = None,
    forward_format: str = "jsonl",
    console_url: str | None = None,
    cluster: str | None = None,
    batch_size: int = ReadOptions.batch_size,
    progress: Progress | None = None,
    deliver: Callable[[Scan], None] = lambda found: None,
) -> Scan:
    """Find the incidents in flow logs or captures. The arguments are those of `flowvane scan`.

    `deliver` is called with the result. If it raises, no incident counts as reported.
    """
    options = ReadOptions.parse(since, until, timezone, batch_size=batch_size, columns=columns)
    settings = Settings.parse(home, model, allow, indicators, thresholds)
    if new and state is None:
        raise FlowvaneError("--new needs --state, which remembers what has been reported")
    if cluster and state is not None:
        raise FlowvaneError(
            "--state cannot be used with --cluster: a state folder is one machine's"
        )
    destinations = []
    if forward:
        from flowvane.outputs.sinks import sinks

        targets = [forward] if isinstance(forward, str) else forward
        destinations = sinks(targets, forward_format, console_url, stateful=state is not None)
    with workers_at(cluster) as workers:
        if state is not None:
            from flowvane.watch.nightly import SILENCE_MINUTES, catch_up

            minutes = SILENCE_MINUTES if silence is None else silence
            with catch_up(
                inputs, state, options, settings, minutes, workers, progress, destinations
            ) as caught:
                deliver(found := _of_state(caught, all, new))
            return replace(found, unsent=caught.unsent)
        taken = take_in(plan(inputs), options, settings.home, workers, progress)
        incidents, ours, hours, *_ = review(taken.survey, settings.knowledge, workers)
    found = Scan.of(incidents, all, taken.tally, ours.source, hours)
    if silence is not None and len(hours):
        quiet = (datetime.now(UTC) - found.period[1]).total_seconds()
        if quiet >= 60 * silence:
            found = replace(
                found, blind=[f"The latest flow is {span(quiet)} old. Check the sensor."]
            )
    deliver(found)
    return replace(found, unsent=_forward(found, destinations)) if destinations else found


def _forward(found: Scan, destinations: Sequence["Sink"]) -> list[str]:
    from flowvane.store.outbox import Notice
    from flowvane.watch.couriers import forward_once

    notices = [Notice("source_silent", datetime.now(UTC), cause) for cause in found.blind]
    return forward_once([*notices, *(each for each in found if not each.unlisted)], destinations)


def _of_state(caught: "CaughtUp", all: bool, new: bool) -> Scan:
    listed = [each for each in caught.incidents if each.id in caught.fresh or not new]
    found = replace(
        Scan.of(listed, all, caught.tally, caught.home, caught.hours), blind=caught.blind
    )
    if not new:
        return found
    earlier = [
        each for each in caught.incidents if each.id not in caught.fresh and not each.unlisted
    ]
    ended = time_of(caught.latest) - timedelta(days=QUIET_DAYS)
    return replace(found, still_active=[each for each in earlier if each.last_seen >= ended])
