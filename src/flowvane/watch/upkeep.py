"""Settling a checkpoint, merging the ledger, and forgetting old days.

A slow job works out a `Change` without writing, so that it can run beside the drafts and be
abandoned at any moment.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from polars import col

from flowvane.engine.settings import Settings
from flowvane.features.home import Home
from flowvane.features.summaries import HOUR
from flowvane.hunting.lookout import Lookout
from flowvane.incidents.findings import ROUTE, Findings, Knowledge
from flowvane.incidents.incident import Severity
from flowvane.store import State, findings, history, lanes, ledger, segments, shelves
from flowvane.store.findings import Bundle
from flowvane.store.history import BASELINE
from flowvane.store.ledger import Ledger
from flowvane.store.segments import EVERYONE, Owners, Segment
from flowvane.watch import appraisal, baselines, memory
from flowvane.watch.clock import DAWN, Checkpoint
from flowvane.watch.drift import watch_for_drift
from flowvane.watch.memory import Memory
from flowvane.watch.recall import Recall, hosts_after_a_day
from flowvane.workers import Workers

#: Stores a job's result. It is called inside a transaction.
Change = Callable[[State], None]

#: About this many summaries are judged again at once.
_SHARE_ROWS = 120_000
#: One job judges at most this many single hosts again.
MOST_HOSTS = 100


@dataclass(frozen=True)
class Upkeep:
    folder: Path
    settings: Settings
    stored: Ledger
    workers: Workers

    def past(self, state: State, now: int) -> Recall:
        """What was known at the last checkpoint."""
        remembered = Memory(self.folder, self.stored, state.fact("horizon", DAWN), now)
        home = state.fact("settled_home")
        return Recall(remembered, segments.hosts(state), home and Home.from_record(home))

    def settle(self, checkpoint: Checkpoint) -> Change:
        """Judge the pending rows up to a checkpoint for good, and add them to the ledger."""
        with State(self.folder) as state:
            pending = _pending(state, checkpoint)
            past, samples = self.past(state, checkpoint.now), samples_of(state)
            known = baselines.knowledge_of(state, self.settings.knowledge)
            past.home, rows = None, sum(each.size for each in pending)
            judged = appraisal.of_new_rows(
                pending, rows, past, known, self.settings.home, self.workers, samples
            )
            assert judged.ordinary is not None and judged.channels is not None
            past.home, learnt = judged.home, judged.known
            sample = appraisal.merged_sample([*samples, judged.ordinary], past.memory.horizon)
            version = None
            if checkpoint.daily:
                assert past.known_hosts is not None
                lookout = Lookout.fit(judged.channels, past.known_hosts, known.lookout)
                version = baselines.learn(state, sample, learnt, "Routine refit", True, lookout)
            # The first hours were judged with little to compare them with.
            anew = bool(version and BASELINE in version.named and not known.baseline and samples)
            found = (
                list(self._all_again(state, past, learnt))
                if anew
                else [self._completed(state, judged.findings, past, learnt)]
            )
        bundles = [Bundle.of(each) for each in found if len(each.rows)]
        last_hour = max([checkpoint.now, *(each.last_hour for each in pending)])
        runs = list(past.memory.runs(last_hour))
        packed = list(shelves.packed(pl.concat(past.named))) if past.named else []
        packed += [sheaf.packed(lanes.SETTLED) for sheaf in judged.sheaves]
        ordinary = pl.concat([*samples, judged.ordinary], how="diagonal_relaxed")
        known_hosts, channels = past.known_hosts, judged.channels

        def change(state: State) -> None:
            segments.remove(state, [each.id for each in pending])
            if anew:
                findings.remove(state, EVERYONE)
            for bundle in bundles:
                findings.add(state, bundle)
            for run in runs:
                ledger.add(state, run)
            for segment in packed:
                segments.add(state, segment)
            lanes.discard_draft(state)
            segments.replace_only(state, segments.SAMPLE, sample)
            segments.replace_only(state, segments.CHANNEL_SAMPLE, channels)
            if known_hosts is not None:
                segments.replace_only(state, segments.HOSTS, known_hosts)
            history.drop_unsettled_hours(state)
            history.add_hours(state, judged.hours.iter_rows(), settled=True)
            watch_for_drift(state, ordinary, known.baseline, checkpoint.now)
            if version:
                history.add_version(state, version)
            if checkpoint.daily:
                state.note(unmerged=memory.runs_to_merge(state))
            state.note(
                checkpoints=state.fact("checkpoints")[1:],
                settled=checkpoint,
                settled_home=judged.home.as_record(),
                home=judged.home.source,
            )

        return change

    def merge_runs(self) -> Change:
        """One step of the daily merging of the ledger."""
        with State(self.folder) as state:
            waiting = set(state.fact("unmerged"))
            merge = memory.next_merge(state, self.stored, waiting)

        def change(state: State) -> None:
            ledger.replace(state, merge)
            state.note(unmerged=sorted(waiting.difference(merge.sources)))

        return change

    def _completed(self, state: State, found: Findings, past: Recall, known: Knowledge) -> Findings:
        """With the rows before this checkpoint's, for what has just become worth listing.

        A scan is counted by the day, so it may have begun on other channels.
        """
        if not (settled := state.fact("settled")):
            return found
        day_ends = (Checkpoint(*settled).now // 24 + 1) * 24 * HOUR
        pairs = appraisal.beginnings(
            found, listed_pairs(state, found), col("channel_first") < day_ends
        )
        return appraisal.with_beginnings(found, pairs.head(MOST_HOSTS), past, known, self.workers)

    def _all_again(self, state: State, past: Recall, known: Knowledge) -> Iterator[Findings]:
        for owners in shares_of(shelves.rows_held(state) + sum(map(len, past.named))):
            if again := appraisal.of_hosts([owners], past, known, self.workers):
                yield again.findings


def samples_of(state: State) -> list[pl.DataFrame]:
    """The sample of the settled rows, if there is one."""
    return [] if (sample := segments.read_only(state, segments.SAMPLE)) is None else [sample]


def listed_pairs(state: State, found: Findings) -> list[tuple[int, int]]:
    """The routes and owners among these findings whose settled ones are worth listing."""
    routes = found.witnesses.filter(appraisal.TELLING).select(ROUTE).to_series().unique()
    standings = findings.standings(state, routes).items()
    return [pair for pair, standing in standings if standing.score >= Severity.MEDIUM.floor]


def evict(state: State, settled: Checkpoint) -> None:
    """Forget what is older than the retained days."""
    horizon = settled.horizon
    findings.evict(state, horizon)
    shelves.evict(state, horizon)
    lanes.evict(state, horizon)
    segments.evict(state, segments.FLOWS, horizon)
    memory.evict(state, horizon, settled.now)
    if (known := segments.hosts(state)) is not None:
        segments.replace_only(state, segments.HOSTS, hosts_after_a_day(known, horizon, settled.now))
    state.note(horizon=horizon)


def _pending(state: State, checkpoint: Checkpoint) -> list[Segment]:
    """Events go by their time, since their files may be read after those of their flows."""
    events = segments.listed(state, segments.PENDING_EVENTS)
    return [
        *segments.listed(state, segments.PENDING_FLOWS, through=checkpoint.through),
        *(each for each in events if each.low <= checkpoint.second),
    ]


def shares_of(rows: int) -> list[Owners]:
    """Even shares of all owners, each small enough to judge at once."""
    count = 1 << max(math.ceil(math.log2(max(rows, 1) / _SHARE_ROWS)), 0)
    width = (EVERYONE[1] + 1) // count
    return [(low, low + width - 1) for low in range(0, EVERYONE[1], width)]
