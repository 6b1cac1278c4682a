"""Judging settled rows again: those that a verdict is about, or all of them in a *sweep*.

Seen again, a row may have lost the history that made it stand out. So a verdict or a list replaces
only the findings that it bears on, and only a change of settings or models replaces them all.
"""

from collections.abc import Collection

import polars as pl
from polars import col

from flowvane.incidents.findings import ALLOWED, ROUTE, Findings, Knowledge
from flowvane.store import State, drifts, findings, history, segments, shelves, verdicts
from flowvane.store.findings import Bundle, Pair, Standing
from flowvane.store.segments import Owners
from flowvane.watch import appraisal, baselines
from flowvane.watch.clock import DAWN, Checkpoint
from flowvane.watch.recall import Recall
from flowvane.watch.upkeep import MOST_HOSTS, Change, Upkeep, samples_of, shares_of


def learn_from_verdicts(upkeep: Upkeep, drafted: pl.DataFrame | None) -> Change:
    """Judge again what the latest verdicts are about, and teach them to the models."""
    with State(upkeep.folder) as state:
        revision, latest = verdicts.revision(state), verdicts.latest_time(state)
        judged = verdicts.findings_judged_since(state, state.fact("verdicts_learnt_at", 0))
        hosts = sorted({owner for _, owner in judged})
        owners = [(host, host) for host in hosts[:MOST_HOSTS]]
        past, known, samples = _as_settled(state, upkeep)
        again = appraisal.of_hosts(owners, past, known, upkeep.workers, sampling=True)
        replaced: set[Pair] = set()
        if again:
            now, before = _standings(state, again.findings)
            replaced = {p for p in now if p[1] in hosts and (p in judged or p not in before)}
            samples += [] if again.ordinary is None else [again.ordinary]
        samples += [] if drafted is None else [drafted]
        sample = appraisal.merged_sample(samples, past.memory.horizon) if samples else None
        version = baselines.learn(state, sample, known, "Verdicts changed", may_freeze=False)
    bundle = again and _bundle(again.findings, replaced)

    def change(state: State) -> None:
        findings.remove_pairs(state, replaced)
        if bundle:
            findings.add(state, bundle)
        if hosts[MOST_HOSTS:]:
            begin_sweep(state, replacing=False)
        if again and sample is not None:
            segments.replace_only(state, segments.SAMPLE, sample)
        if version:
            history.add_version(state, version)
        state.note(verdicts_learnt=revision, verdicts_learnt_at=latest)

    return change


def begin_sweep(state: State, replacing: bool) -> None:
    """Queue every host to be judged again. A sweep under way goes on from where it is."""
    rows, waiting = shelves.rows_held(state), state.fact("sweep", [])
    reached = waiting[0][0] if waiting else 0
    state.note(
        sweep=sorted(shares_of(rows) if rows else [], key=lambda share: share[1] < reached),
        sweep_replaces=replacing or bool(waiting and state.fact("sweep_replaces")),
        sweeps=state.fact("sweeps", 0) + 1,
    )


def sweep(upkeep: Upkeep, owners: Owners) -> Change:
    """Judge one share of the hosts again."""
    with State(upkeep.folder) as state:
        past, known, _ = _as_settled(state, upkeep)
        begun, replacing = state.fact("sweeps"), state.fact("sweep_replaces")
        again = appraisal.of_hosts([owners], past, known, upkeep.workers)
        now, before = _standings(state, again.findings) if again else ({}, {})
        # What an accepted drift raised stays only if the refitted baseline still finds it.
        raised = [route for drift in drifts.accepted(state) for route in drift.routes]
        quieted = set(findings.standings(state, drifts.signed(raised)))
    changed = {pair for pair in now if replacing or _has_changed(now[pair], before.get(pair))}
    changed |= quieted
    bundle = again and _bundle(again.findings, changed)

    def change(state: State) -> None:
        if replacing:
            findings.remove(state, owners)
        else:  # an owner that hosts share is replaced with the first share that it spans
            findings.remove_pairs(state, [p for p in changed if owners[0] <= p[1] <= owners[1]])
        if bundle:
            findings.add(state, bundle)
        if state.fact("sweeps") == begun:
            state.note(sweep=state.fact("sweep")[1:])
        if not state.fact("sweep"):
            upkeep.stored.forget()

    return change


def _as_settled(state: State, upkeep: Upkeep) -> tuple[Recall, Knowledge, list[pl.DataFrame]]:
    settled, samples = state.fact("settled"), samples_of(state)
    known = baselines.knowledge_of(state, upkeep.settings.knowledge)
    past = upkeep.past(state, Checkpoint(*settled).now if settled else DAWN)
    return past, baselines.provisional(state, known, samples), samples


def _standings(state: State, found: Findings) -> tuple[dict[Pair, Standing], dict[Pair, Standing]]:
    """How the pairs among these findings stand now, and how the stored ones did."""
    pairs = found.rows.group_by(ROUTE, "owner").agg(
        col("score").max(), (col("cover") == ALLOWED).any()
    )
    now = {(route, owner): Standing(*rest) for route, owner, *rest in pairs.iter_rows()}
    return now, findings.standings(state, {route for route, _ in now})


def _has_changed(now: Standing, before: Standing | None) -> bool:
    return before is None or now.allowed or before.allowed or now.score > before.score


def _bundle(found: Findings, pairs: Collection[Pair]) -> Bundle | None:
    wanted = findings.pairs_frame(pairs)
    kept = Findings(*(part.join(wanted, on=["route", "owner"], how="semi") for part in found))
    return Bundle.of(kept) if len(kept.rows) else None
