"""Building the index of channels where it is missing: after an upgrade, a kill, or damage.

A watcher does it as a job. Without a watcher, whoever reads the index does it.
"""

import logging
from pathlib import Path

from flowvane.engine.settings import Settings
from flowvane.engine.survey import Shard
from flowvane.errors import FlowvaneError
from flowvane.features.home import Home
from flowvane.hunting.model import ChannelModel
from flowvane.incidents import findings
from flowvane.incidents.findings import Knowledge
from flowvane.store import State, lanes, segments, shelves
from flowvane.store.channel_index import index_of
from flowvane.store.ledger import Ledger
from flowvane.watch import appraisal, baselines, sheaves
from flowvane.watch.clock import DAWN, MOST_PENDING, Checkpoint, Clock
from flowvane.watch.upkeep import Change, Upkeep, samples_of, shares_of
from flowvane.workers import LocalWorkers, Yields, load

log = logging.getLogger("flowvane")

#: A reader judges the pending flows all at once, so it leaves more than these to a watcher.
_LARGEST_BACKLOG = 4 * MOST_PENDING


def begin_if_missing(state: State) -> None:
    if not lanes.is_begun(state):
        with state.transaction():
            if not lanes.is_begun(state):
                rows = shelves.rows_held(state)
                lanes.begin(state, shares_of(rows) if rows else [])


def next_share(upkeep: Upkeep) -> Change:
    """Index the settled rows of one share of the hosts."""
    with State(upkeep.folder) as state:
        standing, made = _standing(state), []
        shares, settled = state.fact("unindexed"), state.fact("settled")
        past = upkeep.past(state, Checkpoint(*settled).now if settled else DAWN)
        known = baselines.knowledge_of(state, upkeep.settings.knowledge)
        known = baselines.provisional(state, known, samples_of(state))
        sample = segments.read_only(state, segments.CHANNEL_SAMPLE)
    workers = upkeep.workers
    surveyed = appraisal.surveyed_again([tuple(each) for each in shares[:1]], past, workers)
    if surveyed and (model := appraisal.ranking_model(known, sample, surveyed, workers)):
        parts = workers.run(_parts, ((shard, known, model) for shard in surveyed.shards))
        made = [each.packed(lanes.SETTLED) for each in sheaves.gathered(parts, surveyed.hosts())]

    def change(state: State) -> None:
        if _standing(state) == standing:
            for packed in made:
                segments.add(state, packed)
            state.note(unindexed=shares[1:])

    return change


def complete(folder: Path) -> None:
    """Index all that the folder holds, unless a watcher is there to do it."""
    with State(folder) as state:
        with state.snapshot():
            index_of(state)  # which finds any damage
        is_whole = lanes.is_begun(state) and not state.fact("unindexed")
        if (is_whole and not lanes.pending_outside(state)) or _has_writer(state):
            return
        upkeep = Upkeep(state.folder, Settings(), Ledger(), LocalWorkers())
        begin_if_missing(state)
        if state.fact("unindexed"):
            log.info("Indexing the channels of %s. That is done once.", folder)
        while state.fact("unindexed"):
            _apply(state, next_share(upkeep))
        backlog = sum(each.size for each in segments.listed(state, segments.PENDING_FLOWS))
        if lanes.pending_outside(state) and backlog <= _LARGEST_BACKLOG:
            _apply(state, _all_pending(state, upkeep))


def _has_writer(state: State) -> bool:
    """The right to write is held for no longer than a watcher that starts will wait for it."""
    try:
        with state.sole_intake():
            return False
    except FlowvaneError:
        return True


def _apply(state: State, change: Change) -> None:
    with state.transaction():
        change(state)


def _all_pending(state: State, upkeep: Upkeep) -> Change:
    with state.snapshot():
        standing, through = _standing(state), segments.newest(state)
        drafted, pending = state.fact("indexed_through"), segments.pending(state)
    past = upkeep.past(state, Clock(**state.fact("clock", {})).now)
    if home := state.fact("drafted_home"):
        past.home = past.home or Home.from_record(home)
    known, rows = baselines.knowledge_of(state, Knowledge()), sum(each.size for each in pending)
    judged = appraisal.of_new_rows(
        pending, rows, past, known, None, upkeep.workers, samples_of(state)
    )

    def change(state: State) -> None:
        if (_standing(state), state.fact("indexed_through")) == (standing, drafted):
            lanes.discard_draft(state)
            lanes.extend_draft(state, judged.sheaves, through)
            state.note(drafted_home=judged.home.as_record())

    return change


def _standing(state: State) -> list[object]:
    """If any of these has changed, another process has done the work or made it stale."""
    return [state.fact(name) for name in ("indexings", "unindexed", "settled")]


def _parts(shard: Shard, known: Knowledge, model: ChannelModel) -> Yields:
    assessed = findings.assess(shard.in_context(load(shard.profiles)), known)
    yield from sheaves.parts(assessed, findings.judge(assessed, known), model)
