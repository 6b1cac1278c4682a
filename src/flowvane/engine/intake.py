"""From inputs to summaries in their context."""

from functools import partial
from typing import NamedTuple

from flowvane.engine.parts import Progress, read_parts
from flowvane.engine.survey import Survey, scatter, shards_for, survey
from flowvane.features import topics
from flowvane.features.home import Home
from flowvane.features.summaries import identify, summarise
from flowvane.readers import Batch, Part, ReadOptions, Tally
from flowvane.workers import Piece, Workers, Yields


class Intake(NamedTuple):
    survey: Survey
    tally: Tally
    #: If asked for, each flow's `ts`, summary `key` and any `label`, in input order.
    flows: list[Piece]


def take_in(
    parts: list[Part],
    options: ReadOptions,
    home: Home | None,
    workers: Workers,
    progress: Progress | None = None,
    index: bool = False,
) -> Intake:
    shards = shards_for(sum(part.expected_flows for part in parts))
    read = read_parts(parts, options, partial(_summarise, shards, index), workers, progress)
    (tally := read.tally).require_flows()
    surveyed = survey(read.pieces, shards, home, workers)
    return Intake(surveyed, tally, read.in_order("index"))


def summarise_batch(batch: Batch, shards: int) -> Yields:
    if len(batch.flows):
        yield from scatter(summarise(batch.flows), shards)
    if len(batch.events):
        yield from scatter(topics.summarise(batch.events), shards)


def _summarise(shards: int, index: bool, place: int, batch: Batch) -> Yields:
    yield from summarise_batch(batch, shards)
    if index:
        yield ("index", place), batch.flows.select(identify(batch.flows)["key"], "ts", "^label$")
