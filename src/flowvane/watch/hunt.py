"""Hunting in a state folder: its settled and its pending rows, read without writing anything."""

from collections import defaultdict

import polars as pl

from flowvane.engine.hunt import Search
from flowvane.engine.settings import Pathish, Settings
from flowvane.engine.survey import Shard
from flowvane.features.home import Home
from flowvane.hunting import leads
from flowvane.hunting.leads import Choice
from flowvane.hunting.model import ChannelModel
from flowvane.incidents import findings
from flowvane.incidents.findings import Knowledge
from flowvane.incidents.incident import Incident
from flowvane.store import State, incidents, segments, shelves
from flowvane.store.ledger import Ledger
from flowvane.watch import appraisal, baselines
from flowvane.watch.clock import Clock
from flowvane.watch.upkeep import Upkeep, samples_of, shares_of
from flowvane.workers import LocalWorkers, Pieces, Yields, load


def of_state(
    folder: Pathish, choice: Choice, sort: str, most: int | None
) -> tuple[pl.DataFrame, int, int]:
    """The rows of `flowvane hunt`, how many there are in all, and how many were learnt from."""
    workers = LocalWorkers()
    with State(folder) as state:
        upkeep = Upkeep(state.folder, Settings(), Ledger(), workers)
        past = upkeep.past(state, Clock(**state.fact("clock", {})).now)
        if home := state.fact("drafted_home"):
            past.home = past.home or Home.from_record(home)
        kinds = (segments.PENDING_FLOWS, segments.PENDING_EVENTS)
        pending = [each for kind in kinds for each in segments.listed(state, kind)]
        known = baselines.knowledge_of(state, Knowledge())
        rows = sum(each.size for each in pending)
        judged = appraisal.of_new_rows(pending, rows, past, known, None, workers, samples_of(state))
        if judged.channels is None or judged.channels.is_empty() or past.known_hosts is None:
            return leads.NONE, 0, 0
        past.home, known = judged.home, judged.known
        model = known.lookout.model if state.fact("anchor") and known.lookout else None
        shares = shares_of(shelves.rows_held(state) + sum(map(len, past.named)))
        search = Search(
            model or ChannelModel.fit(judged.channels, past.known_hosts), choice, len(shares)
        )
        gathered: Pieces = defaultdict(list)
        for owners in shares:
            if surveyed := appraisal.surveyed_again([owners], past, workers):
                tasks = ((shard, known, search) for shard in surveyed.shards)
                for topic, pieces in workers.run(_gather, tasks).items():
                    gathered[topic] += pieces
        ranked = search.rank(gathered, sort, most, lambda routes: _listed(state, routes), workers)
    return *ranked, len(judged.channels)


def _gather(shard: Shard, known: Knowledge, search: Search) -> Yields:
    assessed = findings.assess(shard.in_context(load(shard.profiles)), known)
    yield from search.gather(assessed, findings.judge(assessed, known))


def _listed(state: State, routes: list[int]) -> list[tuple[int, Incident]]:
    stored = [each for each in incidents.of_routes(state, routes) if not each.withdrawn]
    weighed = incidents.weighed(state, (each.incident.id for each in stored))
    return [(s.route, each) for s, each in zip(stored, weighed, strict=True) if not each.unlisted]
