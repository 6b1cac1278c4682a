"""The slow jobs of a state folder. Each works out a `Change` without writing, so that it can run
beside the drafts and be abandoned at any moment.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
from polars import col

from flowvane.engine.settings import Settings
from flowvane.features.home import Home
from flowvane.features.summaries import HOUR
from flowvane.incidents.findings import ROUTE, Findings, Knowledge
from flowvane.incidents.incident import Severity
from flowvane.store import State, findings, history, ledger, segments, shelves, verdicts
from flowvane.store.findings import Bundle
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

#: One step of a sweep judges about this many summaries again.
_SWEEP_ROWS = 120_000
#: One job judges at most this many single hosts again.
_MOST_HOSTS = 100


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
        return Recall(
            remembered, segments.read_only(state, segments.HOSTS), home and Home.from_record(home)
        )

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
            assert judged.ordinary is not None
            past.home, learnt = judged.home, replace(known, baseline=judged.baseline)
            sample = appraisal.merged_sample([*samples, judged.ordinary], past.memory.horizon)
            version = None
            if checkpoint.daily:
                version = baselines.learn(state, sample, learnt, "Routine refit", may_freeze=True)
            # The first hours were judged with little to compare them with.
            anew = bool(version and version.baseline and not known.baseline and samples)
            found = (
                list(self._all_again(state, past, learnt))
                if anew
                else [self._completed(state, judged.findings, past, learnt)]
            )
        bundles = [Bundle.of(each) for each in found if len(each.rows)]
        last_hour = max([checkpoint.now, *(each.last_hour for each in pending)])
        runs = list(past.memory.runs(last_hour))
        packed = list(shelves.packed(pl.concat(past.named))) if past.named else []
        ordinary = pl.concat([*samples, judged.ordinary], how="diagonal_relaxed")
        known_hosts = past.known_hosts

        def change(state: State) -> None:
            segments.remove(state, [each.id for each in pending])
            if anew:
                findings.remove(state, [EVERYONE])
            for bundle in bundles:
                findings.add(state, bundle)
            for run in runs:
                ledger.add(state, run)
            for shelf in packed:
                segments.add(state, shelf)
            segments.replace_only(state, segments.SAMPLE, sample)
            if known_hosts is not None:
                segments.replace_only(state, segments.HOSTS, known_hosts)
            history.drop_unsettled_hours(state)
            history.add_hours(state, judged.hours.iter_rows(), settled=True)
            watch_for_drift(state, ordinary, known.baseline, checkpoint.now)
            if version:
                history.add_version(state, version)
            state.note(
                checkpoints=state.fact("checkpoints")[1:],
                settled=checkpoint,
                settled_home=judged.home.as_record(),
                home=judged.home.source,
            )

        return change

    def learn_from_verdicts(self, drafted: pl.DataFrame | None) -> Change:
        """Judge again what the latest verdicts are about, and teach them to the models."""
        with State(self.folder) as state:
            revision, latest = verdicts.revision(state), verdicts.latest_time(state)
            pairs = verdicts.findings_judged_since(state, state.fact("verdicts_learnt_at", 0))
            routes = {route for route, _ in pairs}
            owners = sorted({(owner, owner) for _, owner in pairs})
            past, samples = self._settled_past(state), samples_of(state)
            known = self._knowledge(state, samples)
            again = appraisal.of_hosts(
                owners[:_MOST_HOSTS], past, known, self.workers, sampling=True
            )
            bundle = None
            if again:
                found = _of_hosts(again.findings, owners[:_MOST_HOSTS])
                others = set(findings.scores(state, found.rows.select(ROUTE).to_series().unique()))
                bundle = _bundle(found, skipping={pair for pair in others if pair[0] not in routes})
            samples += [
                each for each in (again.ordinary if again else None, drafted) if each is not None
            ]
            sample = appraisal.merged_sample(samples, past.memory.horizon) if samples else None
            version = baselines.learn(state, sample, known, "Verdicts changed", may_freeze=False)

        def change(state: State) -> None:
            if again:
                findings.remove(state, owners[:_MOST_HOSTS], routes)
            if bundle:
                findings.add(state, bundle)
            if owners[_MOST_HOSTS:]:
                begin_sweep(state)
            if again and sample is not None:
                segments.replace_only(state, segments.SAMPLE, sample)
            if version:
                history.add_version(state, version)
            state.note(verdicts_learnt=revision, verdicts_learnt_at=latest)

        return change

    def sweep(self, owners: Owners) -> Change:
        """Judge one share of the hosts again, after a list, a setting or a model has changed."""
        with State(self.folder) as state:
            past, known = self._settled_past(state), self._knowledge(state, samples_of(state))
            begun = state.fact("sweeps")
        again = appraisal.of_hosts([owners], past, known, self.workers)
        bundle = again and _bundle(again.findings)

        def change(state: State) -> None:
            findings.remove(state, [owners])
            if bundle:
                findings.add(state, bundle)
            if state.fact("sweeps") == begun:
                state.note(sweep=state.fact("sweep")[1:])
            if not state.fact("sweep"):
                self.stored.forget()

        return change

    def _settled_past(self, state: State) -> Recall:
        settled = state.fact("settled")
        return self.past(state, Checkpoint(*settled).now if settled else DAWN)

    def _knowledge(self, state: State, samples: list[pl.DataFrame]) -> Knowledge:
        known = baselines.knowledge_of(state, self.settings.knowledge)
        return baselines.with_baseline(known, samples)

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
        return appraisal.with_beginnings(found, pairs.head(_MOST_HOSTS), past, known, self.workers)

    def _all_again(self, state: State, past: Recall, known: Knowledge) -> Iterator[Findings]:
        for owners in _shares(shelves.rows_held(state) + sum(map(len, past.named))):
            if again := appraisal.of_hosts([owners], past, known, self.workers):
                yield again.findings


def samples_of(state: State) -> list[pl.DataFrame]:
    """The sample of the settled rows, if there is one."""
    return [] if (sample := segments.read_only(state, segments.SAMPLE)) is None else [sample]


def listed_pairs(state: State, found: Findings) -> list[tuple[int, int]]:
    """The routes and owners among these findings whose settled ones are worth listing."""
    routes = found.witnesses.filter(appraisal.TELLING).select(ROUTE).to_series().unique()
    scores = findings.scores(state, routes)
    return [pair for pair, score in scores.items() if score >= Severity.MEDIUM.floor]


def begin_sweep(state: State) -> None:
    """Queue every host to be judged again. A sweep under way goes on from where it is."""
    rows, waiting = shelves.rows_held(state), state.fact("sweep", [])
    shares = _shares(rows) if rows else []
    reached = waiting[0][0] if waiting else 0
    state.note(
        sweep=sorted(shares, key=lambda share: share[1] < reached),
        sweeps=state.fact("sweeps", 0) + 1,
    )


def evict(state: State, settled: Checkpoint) -> None:
    """Forget what is older than the retained days."""
    horizon = settled.horizon
    findings.evict(state, horizon)
    shelves.evict(state, horizon)
    segments.evict(state, segments.FLOWS, horizon)
    memory.evict(state, horizon, settled.now)
    if (known := segments.read_only(state, segments.HOSTS)) is not None:
        segments.replace_only(state, segments.HOSTS, hosts_after_a_day(known, horizon, settled.now))
    state.note(horizon=horizon)


def _pending(state: State, checkpoint: Checkpoint) -> list[Segment]:
    """Events go by their time, since their files may be read after those of their flows."""
    events = segments.listed(state, segments.PENDING_EVENTS)
    return [
        *segments.listed(state, segments.PENDING_FLOWS, through=checkpoint.through),
        *(each for each in events if each.low <= checkpoint.second),
    ]


def _shares(rows: int) -> list[Owners]:
    count = 1 << max(math.ceil(math.log2(max(rows, 1) / _SWEEP_ROWS)), 0)
    width = (EVERYONE[1] + 1) // count
    return [(low, low + width - 1) for low in range(0, EVERYONE[1], width)]


def _of_hosts(found: Findings, owners: list[Owners]) -> Findings:
    return Findings(*(part.filter(shelves.among(col("owner"), owners)) for part in found))


def _bundle(found: Findings, skipping: Iterable[tuple[int, int]] = ()) -> Bundle | None:
    pairs = findings.pairs_frame(skipping)
    kept = Findings(*(part.join(pairs, on=["route", "owner"], how="anti") for part in found))
    return Bundle.of(kept) if len(kept.rows) else None
