"""One pass of labelled days through the live engine, in a temporary state folder."""

import tempfile
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from flowvane.engine.settings import Settings
from flowvane.evaluation.analyst import Analyst, Manner, Taken
from flowvane.evaluation.labelled_days import LabelledDays
from flowvane.incidents.drifts import Drift
from flowvane.incidents.incident import Incident
from flowvane.readers import Tally
from flowvane.store import State, incidents
from flowvane.store.drifts import listed as stored_drifts
from flowvane.watch.clock import KEEP_DAYS
from flowvane.watch.recorder import Recorder
from flowvane.watch.reviewer import Reviewer
from flowvane.workers import LocalWorkers


class Listing(NamedTuple):
    """The incidents that `scan --state` would list, sorted by what the labels say."""

    false: list[Incident]
    unlabelled: list[Incident]
    #: The worst incident of each attack, by the attack's name.
    attacks: dict[str, Incident]


class Day(NamedTuple):
    day: date
    #: The list once the day's traffic has been judged, and again after the day's answers.
    before: Listing
    after: Listing
    questions: list[Taken]
    drifts: list[Drift]
    #: The flows that the engine left out for their dates.
    late: int


def run(logs: LabelledDays, settings: Settings, manner: Manner) -> Iterator[Day]:
    """Each day is recorded and reviewed as a nightly `scan --state` would, and then triaged."""
    with (
        tempfile.TemporaryDirectory(prefix="flowvane-") as folder,
        State(folder, create=True) as state,
    ):
        reviewer, analyst = Reviewer(state, settings, LocalWorkers()), Analyst(state, logs, manner)
        known_drifts: set[str | None] = set()
        for day in logs.days:
            recorder = Recorder(state, KEEP_DAYS, by_time=False)
            since = recorder.clock.horizon * 3600
            for batch in logs.batches(day):
                recorder.record(batch, None, Tally())
            recorder.finish(None)
            reviewer.finish()
            listed = _listed(state, since)
            questions = analyst.take_questions(day, listed)
            analyst.answer(day)
            reviewer.finish()
            drifts = [each for each in stored_drifts(state) if each.incident not in known_drifts]
            known_drifts.update(each.incident for each in drifts)
            before, after = (_sorted(each, logs) for each in (listed, _listed(state, since)))
            yield Day(day, before, after, questions, drifts, recorder.late)


def _listed(state: State, since: int) -> list[Incident]:
    return [each for each in incidents.current(state, since) if not each.unlisted]


def _sorted(listed: list[Incident], logs: LabelledDays) -> Listing:
    attacks = logs.attacks_in(listed)
    return Listing(
        [each for each in listed if attacks.get(each.id) == set()],
        [each for each in listed if each.id not in attacks],
        {name: each for each in reversed(listed) for name in attacks.get(each.id, ())},
    )
