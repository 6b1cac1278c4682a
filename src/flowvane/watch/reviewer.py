"""Deciding what a state folder needs next, for a watcher and for a nightly run alike."""

import time
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import polars as pl

from flowvane.engine.settings import Settings
from flowvane.features import summaries
from flowvane.incidents.findings import rules_fingerprint
from flowvane.store import State, allowed, findings, history, segments, verdicts
from flowvane.store.ledger import Ledger
from flowvane.store.segments import Packed
from flowvane.watch import baselines, casework, indexing, second_looks, upkeep
from flowvane.watch.clock import DAWN, ENOUGH_PENDING, Checkpoint, Clock
from flowvane.watch.draft import URGENT, Draft
from flowvane.watch.upkeep import Change, Upkeep
from flowvane.workers import Workers

#: Work that can wait takes about this share of the time.
_SPARE_SHARE = 0.01
#: While checkpoints wait, telling what they have found takes about this share.
_BEHIND_SHARE = 0.05
#: A draft of up to this many rows is made whole again whenever there is time. A larger one, up to
#: `ENOUGH_PENDING` flows with their events, only once an hour.
_FEW_ROWS = 20_000
#: Bounds the memory of one telling, and how long it can hold up the next draft.
_LINES_AT_ONCE = 2500
#: A trickle of traffic leaves many small segments, which are joined once there are this many.
_SMALL_SEGMENT, _TOO_MANY_SMALL = 20_000, 32


class Job(NamedTuple):
    run: Callable[[], Change]
    #: Whether it may be spread over time. Other jobs hold up what follows them.
    can_wait: bool = False


def waiting_checkpoints(state: State) -> list[Checkpoint]:
    return [Checkpoint(*each) for each in state.fact("checkpoints", [])]


def hours_behind(state: State) -> int:
    """The hours that the waiting checkpoints span. Each counts as an hour at least."""
    waiting = waiting_checkpoints(state)
    return max(waiting[-1].now - waiting[0].now, len(waiting)) if waiting else 0


class Reviewer:
    """Only one thread may call it. A `Job` that it hands out can run on any."""

    def __init__(self, state: State, settings: Settings, workers: Workers) -> None:
        self._state, self._upkeep = state, Upkeep(state.folder, settings, Ledger(), workers)
        self._settings = settings
        self._allowed: list[str] = []
        self._draft: Draft | None = None
        self._drafted_with: object = None
        self._spare_after = self._behind_after = 0.0
        self._models: object = None
        self._attacks: list[int] = []
        self._drifts: list[int] = []
        if state.fact("rules") != (rules := rules_fingerprint()):
            with state.transaction():
                findings.forget(state)
                state.note(rules=rules, judged_with=None)

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return waiting_checkpoints(self._state)

    def use(self, settings: Settings) -> None:
        """Judge with these settings, and with the domains that the state folder allows."""
        self._settings, known = settings, settings.knowledge
        known = replace(known, allow=known.allow.with_domains(self._allowed))
        self._upkeep = replace(self._upkeep, settings=replace(settings, knowledge=known))

    def finish(self) -> None:
        """Do all that there is to do, on this thread."""
        while True:
            if job := self.next_job():
                self.apply(job.run())
            elif not self.review(thoroughly=True) and not self.next_job():
                return

    def next_job(self, may_settle: bool = True) -> Job | None:
        state = self._state
        self._notice_changes()
        if self._eviction_due():
            return None
        waiting = self.checkpoints
        if verdicts.revision(state) != state.fact("verdicts_learnt", 0):
            draft = self._current_draft()
            if not draft and not waiting:
                return None  # the draft's sample must show the verdicts first
            return Job(
                partial(
                    second_looks.learn_from_verdicts,
                    self._upkeep,
                    draft.ordinary if draft else None,
                )
            )
        if state.fact("unindexed"):  # settling would add the same rows a second time
            return Job(partial(indexing.next_share, self._upkeep))
        if state.fact("unmerged"):
            return Job(self._upkeep.merge_runs)
        if waiting:
            return Job(partial(self._upkeep.settle, waiting[0])) if may_settle else None
        if shares := state.fact("sweep"):
            return Job(
                partial(second_looks.sweep, self._upkeep, tuple(shares[0])),
                can_wait=len(shares) > 1,
            )
        return None

    def apply(self, change: Change) -> None:
        was_merging = self._state.fact("unmerged")
        with self._state.transaction():
            change(self._state)
        if was_merging and not self._state.fact("unmerged"):
            self._give_back_room()

    def review(
        self, thoroughly: bool = False, may_draft: bool = True, is_busy: bool = False
    ) -> bool:
        """Judge the new rows and tell what is urgent; the rest too, if there is time for it.

        While a job `is_busy`, there is no memory to spare. Returns whether there is more to do.
        """
        state, began = self._state, time.monotonic()
        self._notice_changes()
        with state.snapshot():
            newest, clock = segments.newest(state), Clock(**state.fact("clock", {}))
            flows, waiting = state.fact("counts", {}).get("flows", 0), self.checkpoints
        # While rows wait to be settled, a draft that is under way goes on, but none is begun.
        if not may_draft or len(waiting) > bool(self._current_draft()):
            return self._review_the_settled(clock.now)
        spare = thoroughly or (began >= self._spare_after and not is_busy)
        draft, redone = self._drafted(newest, clock.now, spare and not waiting)
        if (self._tell(draft, everything=spare) or redone) and spare:
            self._spare_after = began + (time.monotonic() - began) / _SPARE_SHARE
        more = self._eviction_due() or findings.is_any_stale(state, 0 if thoroughly else URGENT)
        if not more and state.fact("flows_reviewed") != flows:
            state.note(flows_reviewed=flows)
        return more

    def compact(self) -> None:
        """Join small segments under the newest one's id. No job may be running."""
        state = self._state
        if self._draft is None or self.checkpoints:
            return
        for kind in (segments.PENDING_FLOWS, segments.PENDING_EVENTS, segments.FLOWS):
            listed = segments.listed(state, kind, through=self._draft.through)
            small = [each for each in listed if each.size < _SMALL_SEGMENT]
            if kind is segments.PENDING_EVENTS and small:  # which must keep to their hours
                small = [
                    each
                    for each in small
                    if each.last_hour == small[-1].last_hour == each.first_hour
                ]
            if len(small) >= _TOO_MANY_SMALL:
                joined = pl.concat([each.read(state) for each in small], rechunk=True)
                hours = (
                    min(each.first_hour for each in small),
                    max(each.last_hour for each in small),
                )
                joined = joined if kind is segments.FLOWS else summaries.merge(joined)
                packed = Packed.of(kind, joined, hours, sum(each.size for each in small))
                packed = packed._replace(
                    low=min(each.low for each in small), high=max(each.high for each in small)
                )
                with state.transaction():
                    segments.remove(state, [each.id for each in small])
                    segments.add(state, packed, small[-1].id)

    def _review_the_settled(self, now: int) -> bool:
        """Far behind, there is no time for drafts, but what checkpoints find is still told."""
        began = time.monotonic()
        is_due = began >= self._behind_after and findings.is_any_stale(self._state, URGENT)
        if is_due or self._eviction_due():
            self._draft = self._current_draft()
            self._tell(self._draft or Draft(self._state, self._upkeep, 0, now), everything=False)
            self._behind_after = began + (time.monotonic() - began) / _BEHIND_SHARE
        return self._eviction_due()

    def _tell(self, draft: Draft, everything: bool) -> bool:
        """Bring some incidents up to date. Returns whether there were any to do."""
        evicting = self._eviction_due()
        routes = findings.stale(
            self._state, 0 if everything or evicting else URGENT, _LINES_AT_ONCE
        )
        if routes:
            casework.tell(self._state, set(routes), draft)
        elif evicting:
            self._evict()
        return bool(routes)

    def _current_draft(self) -> Draft | None:
        return self._draft if self._drafted_with == self._circumstances() else None

    def _drafted(self, through: int, now: int, spare: bool) -> tuple[Draft, bool]:
        """The draft of the rows up to a segment, and whether it was made anew."""
        # One that fails halfway must not be used again.
        draft, self._draft = self._current_draft(), None
        if draft:
            limit = _FEW_ROWS if draft.hour == now else 2 * ENOUGH_PENDING
            changed = not draft.is_whole or draft.has_news(self._state, through)
            # The first rows are always judged whole, since the baseline is learnt from them.
            first = not draft.knowledge.baseline and draft.rows <= _FEW_ROWS
            if not (changed and (first or (spare and draft.rows <= limit))):
                draft.extend(self._state, through, now)
                self._draft = draft
                return draft, False
        del draft  # which frees its memory for the next
        self._drafted_with = self._circumstances()
        self._draft = Draft(self._state, self._upkeep, through, now)
        return self._draft, True

    def _circumstances(self) -> object:
        """All that a draft depends on besides its rows."""
        state = self._state
        facts = map(state.fact, ("settled", "horizon", "judged_with", "indexings"))
        return *facts, verdicts.revision(state), history.active_version(state)

    def _notice_changes(self) -> None:
        """What has been settled is judged again when a list, a setting or a model changes."""
        state = self._state
        if self._allowed != (domains := [each.domain for each in allowed.listed(state)]):
            self._allowed = domains
            self.use(self._settings)
        indexing.begin_if_missing(state)
        settings, pinned = self._upkeep.settings, state.fact("pinned")
        if self._models != (models := (history.active_version(state), pinned)):
            confirmed = baselines.knowledge_of(state, settings.knowledge).confirmed
            rows = () if confirmed is None else confirmed
            self._models, self._attacks = models, sorted(zlib.crc32(row.tobytes()) for row in rows)
            self._drifts = baselines.drifts_learnt(state)
        lists = [settings.knowledge.allow.fingerprint, settings.knowledge.indicators.fingerprint]
        now = {"settings": [settings.fingerprint, pinned], "attacks": self._attacks, "lists": lists}
        now |= {"drifts": self._drifts} if self._drifts else {}
        if (before := state.fact("judged_with") or {}) != now:
            only_adds = before.get("settings") == now["settings"] and set(before["attacks"]) <= set(
                self._attacks
            )
            with state.transaction():
                second_looks.begin_sweep(state, replacing=not only_adds)
                state.note(judged_with=now)

    def _eviction_due(self) -> bool:
        """Old days go once every incident has been told with them, and before more is settled."""
        settled = self._state.fact("settled")
        return bool(settled) and Checkpoint(*settled).horizon > self._state.fact("horizon", DAWN)

    def _evict(self) -> None:
        settled = Checkpoint(*self._state.fact("settled"))
        with self._state.transaction():
            upkeep.evict(self._state, settled)
            casework.prune(self._state, settled.horizon)
        self._give_back_room()

    def _give_back_room(self) -> None:
        self._state.shrink()
        self._upkeep.stored.forget()
