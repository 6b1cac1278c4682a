"""`scan --state`: take in what is new since the last run, review it, and stop."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import polars as pl
from polars import col

from flowvane.engine.parts import Progress
from flowvane.engine.review import HOURS
from flowvane.engine.settings import Pathish, Settings
from flowvane.errors import FlowvaneError
from flowvane.features.summaries import HOUR
from flowvane.incidents.incident import Incident
from flowvane.outputs.sinks import Sink
from flowvane.readers import Follower, ReadOptions, Tally
from flowvane.store import State, history, incidents, segments, troubles
from flowvane.text import span
from flowvane.watch import casework
from flowvane.watch.clock import KEEP_DAYS
from flowvane.watch.couriers import forwarding
from flowvane.watch.recorder import Recorder
from flowvane.watch.reviewer import Reviewer
from flowvane.workers import Workers

SILENCE_MINUTES = 12 * 60


class CaughtUp(NamedTuple):
    #: Every incident in the retained days, and the ids of those not reported before.
    incidents: list[Incident]
    fresh: set[str]
    tally: Tally
    home: str
    hours: pl.DataFrame
    #: The microsecond at which the traffic's present hour began.
    latest: int
    #: Why some or all of the traffic is not being judged.
    blind: list[str]
    #: What could not be forwarded. It is filled in when the run has ended.
    unsent: list[str]


@contextmanager
def catch_up(
    inputs: Pathish | Iterable[Pathish],
    folder: Pathish,
    options: ReadOptions,
    settings: Settings,
    silence_minutes: float,
    workers: Workers,
    progress: Progress | None,
    sinks: Sequence[Sink] = (),
) -> Iterator[CaughtUp]:
    """The fresh incidents count as reported only if the caller leaves without an error.

    They are then forwarded. Without `sinks`, they wait for the destinations of the last run.
    """
    tally, began = Tally(), time.time()
    with State(folder, create=True) as state, state.sole_intake(), ExitStack() as stack:
        unsent = []
        if sinks:
            unsent = stack.enter_context(forwarding(state.folder, sinks, threading.Event()))
        follower = Follower(
            inputs, state.fact("positions"), options, final=True, state=state.folder
        )
        recorder = Recorder(state, state.fact("keep_days", KEEP_DAYS), by_time=False)
        horizon, done = recorder.clock.horizon, 0
        for batch in follower.poll(tally):
            recorder.record(batch, follower.positions, tally)
            done += batch.consumed
            if progress:
                progress(done, done + follower.lag, tally.flows)
        _require_input(state, recorder, tally)
        recorder.finish(follower.positions)
        if tally.flows and recorder.late == tally.flows:
            raise FlowvaneError(
                f"all {tally.flows:,} new flows are older than the days that {folder} keeps, or "
                "dated in the future; scan them without --state"
            )
        troubles.clear(state, "source_gone", "The input is there.")
        troubles.clear(state, "list_unreadable", "The lists can be read again.")
        _review(state, settings, workers)
        segments.drop_older_flows(state)
        _check_silence(state, began, 60 * silence_minutes)
        due = casework.news(state)
        hours = pl.DataFrame(history.hours_with_times(state), HOURS, orient="row")
        # A loss that is over, such as a damaged block, counts only for the run that met it.
        blind = [
            each.message
            for each in troubles.current(state)
            if not each.until or each.noted >= began
        ]
        yield CaughtUp(
            incidents.current(state, since=horizon * 3600),
            {each.id for each in due},
            tally,
            state.fact("home", ""),
            hours.filter(col("hour") >= horizon),
            max(recorder.clock.now, 0) * HOUR,
            blind,
            unsent,
        )
        casework.announce(state, due)


def _require_input(state: State, recorder: Recorder, tally: Tally) -> None:
    """Nothing new is no error on a rerun, unless something new could not be read."""
    known = state.fact("unreadable_files", [])
    unknown = tally.problems.keys() - known
    is_rerun = recorder.counts["flows"] + recorder.counts["events"] > 0
    if is_rerun and unknown:
        recorder.note_problems(tally, known)
    if not is_rerun or tally.skipped or unknown:
        tally.require_flows()
    state.note(unreadable_files=list(tally.problems))


def _review(state: State, settings: Settings, workers: Workers) -> None:
    try:
        Reviewer(state, settings, workers).finish()
    except (FlowvaneError, OSError, KeyboardInterrupt):
        raise
    except BaseException as error:
        troubles.review_failed(state, error)
        raise
    troubles.clear(state, "review_failed", "The traffic is being judged again.")


def _check_silence(state: State, began: float, seconds: float) -> None:
    heard = state.fact("heard", began)
    if heard < began and (quiet := time.time() - heard) >= seconds:
        message = f"No new flow has been read for {span(quiet)}. Check the sensor."
        troubles.report(state, "source_silent", message)
    else:
        troubles.clear(state, "source_silent", "Flows have been read recently enough.")
