"""Reviewing what a state folder holds, and storing the outcome."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
from polars import col

from flowvane.engine.review import Review, review
from flowvane.engine.settings import Settings
from flowvane.engine.survey import Survey, scatter, shards_for, survey
from flowvane.features.home import Home
from flowvane.incidents.findings import Knowledge
from flowvane.incidents.incident import Incident
from flowvane.store import State, evidence, history, revision, segments, verdicts
from flowvane.watch import baselines
from flowvane.watch.clock import Clock
from flowvane.watch.drift import watch_for_drift
from flowvane.watch.recorder import Checkpoint
from flowvane.workers import LocalWorkers, Piece, Workers, Yields, held

#: What a glance at only the newest traffic can be sure of.
_URGENT = {"port_scan", "host_sweep", "flood", "password_guessing", "indicator"}


class Outcome(NamedTuple):
    review: Review | None
    #: The incidents that reached medium severity, or a higher one than before.
    announced: list[Incident]
    #: Whether new verdicts changed the models, so that another review may find more.
    taught: bool


class _Inputs(NamedTuple):
    segment: int
    verdicts: int
    version: int | None


class Reviewer:
    def __init__(self, state: State, settings: Settings, workers: Workers) -> None:
        self._state, self._settings, self._workers = state, settings, workers
        self._seen: _Inputs | None = None

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return [Checkpoint(*each) for each in self._state.fact("checkpoints", [])]

    @property
    def behind(self) -> bool:
        """Whether anything that a review depends on has changed since the last."""
        return bool(self.checkpoints) or self._seen != self._inputs()

    def step(self) -> Outcome:
        """Review up to the oldest waiting checkpoint, or else up to now."""
        state = self._state
        with state.transaction():
            inputs, waiting = self._inputs(), self.checkpoints
            clock, counts = Clock(**state.fact("clock", {})), state.fact("counts", {})
        present = Checkpoint(inputs.segment, clock.horizon, clock.horizon, clock.now)
        goal = waiting[0] if waiting else present
        known = baselines.knowledge_of(state, self._settings.knowledge)
        reviewed = self._review(goal, known)

        # Learning is slow, so it is done before the transaction that stores its result.
        taught = inputs.verdicts != state.fact("verdicts_learnt", 0)
        version = None
        if reviewed and (waiting or taught):
            reason = "Verdicts changed" if taught else "Routine refit"
            version = baselines.learn(state, reviewed, known, reason, may_freeze=bool(waiting))
        if reviewed:
            watch_for_drift(state, reviewed, frozen=known.baseline is not None, now=goal.now)

        changed, announced = [], []
        with state.transaction():
            if reviewed:
                changed = revision.revise(state, reviewed.incidents, goal.through, goal.horizon)
                history.note_hours(state, reviewed.hours.select(history.Hour._fields).iter_rows())
                announced = revision.announce(state, hold_back_unusual=known.baseline is None)
                state.note(home=reviewed.home.source, verdicts_learnt=inputs.verdicts)
            if version:
                history.add_version(state, version)
            if waiting:
                segments.evict(state, goal.next_horizon)
                revision.pass_checkpoint(state, goal.next_horizon)
                state.note(checkpoints=self.checkpoints[1:])
            if goal.through >= inputs.segment:
                state.note(flows_reviewed=counts.get("flows", 0))
        evidence.gather(state, changed, goal.through)
        segments.compact(state, goal.through)
        self._seen = None if waiting else inputs
        return Outcome(reviewed, announced, taught and version is not None)

    def glance(self, newest: list[pl.DataFrame], horizon: int) -> None:
        """Report what is urgent in a few summaries, for when a whole review takes too long."""
        state, workers = self._state, LocalWorkers()
        known = baselines.knowledge_of(state, self._settings.knowledge)
        surveyed = _survey(
            [held(each) for each in newest], 1, horizon, self._settings.home, workers
        )
        if surveyed:
            found = review(surveyed, known, workers).incidents
            urgent = [each for each in found if each.kind in _URGENT and not each.unlisted]
            with state.transaction():
                revision.add_new(state, urgent, segments.newest(state), horizon)
                revision.announce(state, hold_back_unusual=known.baseline is None)

    def _inputs(self) -> _Inputs:
        state = self._state
        return _Inputs(
            segments.newest(state), verdicts.revision(state), history.active_version(state)
        )

    def _review(self, goal: Checkpoint, known: Knowledge) -> Review | None:
        stored = segments.listed(self._state, segments.SUMMARIES, goal.through)
        shards = shards_for(sum(each.flows for each in stored))
        surveyed = _survey(stored, shards, goal.horizon, self._settings.home, self._workers)
        return surveyed and review(surveyed, known, self._workers)


def _survey(
    pieces: Sequence[Piece], shards: int, horizon: int, home: Home | None, workers: Workers
) -> Survey | None:
    scattered = workers.run(_unpack, [(piece, horizon, shards) for piece in pieces])
    return survey(scattered, shards, home, workers) if scattered else None


def _unpack(piece: Piece, horizon: int, shards: int) -> Yields:
    if len(summaries := piece().filter(col("hour") >= horizon)):
        yield from scatter(summaries, shards)
