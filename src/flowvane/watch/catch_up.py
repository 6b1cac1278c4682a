"""`scan --state`: take in what is new since the last run, review once, and stop."""

from collections.abc import Iterable
from typing import NamedTuple

from flowvane.engine.parts import Progress
from flowvane.engine.review import Review
from flowvane.engine.settings import Pathish, Settings
from flowvane.errors import FlowvaneError
from flowvane.incidents.incident import Incident
from flowvane.readers import Follower, ReadOptions, Tally
from flowvane.store import State, incidents
from flowvane.watch.clock import KEEP_DAYS
from flowvane.watch.recorder import Recorder
from flowvane.watch.reviewer import Reviewer
from flowvane.workers import Workers


class CaughtUp(NamedTuple):
    #: Every incident in the retained context, and the ids of those not reported before.
    incidents: list[Incident]
    fresh: set[str]
    tally: Tally
    review: Review | None


def catch_up(
    inputs: Pathish | Iterable[Pathish],
    folder: Pathish,
    options: ReadOptions,
    settings: Settings,
    workers: Workers,
    progress: Progress | None,
) -> CaughtUp:
    tally = Tally()
    with State(folder, create=True) as state, state.sole_intake():
        follower = Follower(
            inputs, state.fact("positions"), options, final=True, state=state.folder
        )
        recorder = Recorder(state, state.fact("keep_days", KEEP_DAYS))
        horizon, done = recorder.clock.horizon, 0
        for batch in follower.poll(tally):
            recorder.record(batch, follower.positions, tally, checkpoints=False)
            done += batch.consumed
            if progress:
                progress(done, done + follower.lag, tally.flows)
        _require_input(state, tally, is_rerun=recorder.counts["flows"] > 0)
        recorder.finish(follower.positions)
        if tally.flows and recorder.late == tally.flows:
            raise FlowvaneError(
                f"all {tally.flows:,} new flows are older than the days that {folder} keeps, or "
                "dated in the future; scan them without --state"
            )

        reviewer = Reviewer(state, settings, workers)
        outcome = reviewer.step()
        announced = outcome.announced
        while reviewer.checkpoints or outcome.taught:
            outcome = reviewer.step()
            announced += outcome.announced
        found = incidents.current(state, since=horizon * 3600)
    return CaughtUp(found, {each.id for each in announced}, tally, outcome.review)


def _require_input(state: State, tally: Tally, is_rerun: bool) -> None:
    """Nothing new is no error on a rerun, unless something new could not be read."""
    known = state.fact("unreadable_files", [])
    if not is_rerun or tally.skipped or tally.problems.keys() - known:
        tally.require_flows()
    state.note(unreadable_files=list(tally.problems))
