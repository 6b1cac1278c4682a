"""Flow logs as feature tables, for training and scoring."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl

from flowvane.engine.intake import take_in
from flowvane.engine.survey import Shard
from flowvane.features import encoding
from flowvane.features.home import Home
from flowvane.features.keys import Groups, locate
from flowvane.features.summaries import IS_CONNECTION
from flowvane.readers import ReadOptions, Tally, plan
from flowvane.readers.inputs import Inputs
from flowvane.readers.tables import Table
from flowvane.readers.tables.labels import read_labels
from flowvane.workers import LocalWorkers, Workers, Yields, load

RowWise = Callable[[pl.DataFrame], pl.DataFrame]


class PerFlow(NamedTuple):
    rows: pl.DataFrame
    #: Each flow's `ts`, and its `label` if that was asked for.
    flows: pl.DataFrame
    tally: Tally


def flow_table(
    inputs: Inputs, options: ReadOptions | None = None, home: Sequence[str] = ()
) -> Table:
    """A row for each flow, in input order: the features of its channel in its hour.

    These are the features that `scan --model` scores. `options.label` asks for labels.
    """
    features, flows, tally = for_each_flow(
        inputs, options or ReadOptions(), LocalWorkers(), pl.DataFrame, home
    )
    names = categories = None
    if "label" in flows.columns and flows["label"].null_count() < len(flows):
        names, categories = read_labels(flows["label"])
    skipped = {why: fault.times for (_, why), fault in tally.skipped.items()}
    return Table(features, names, categories, times=flows["ts"], kind="flows", skipped=skipped)


def for_each_flow(
    inputs: Inputs, options: ReadOptions, workers: Workers, apply: RowWise, home: Sequence[str]
) -> PerFlow:
    """Apply a function to the features of each summary, and hand the result to its flows."""
    taken = take_in(plan(inputs), options, Home.parse(home) if home else None, workers, index=True)
    for warning in taken.tally.warnings():
        logging.getLogger("flowvane").warning(warning)
    applied = load(workers.run(_apply, ((shard, apply) for shard in taken.survey.shards))["rows"])
    # A summary that was divided among several domains is represented by one of its parts.
    applied = applied[Groups(applied["flow_key"]).argmin(applied["key"], ties=applied["key"])]
    flows = load(taken.flows)
    places = locate(flows["key"], among=applied["flow_key"])
    return PerFlow(applied.drop("key", "flow_key")[places], flows, taken.tally)


def _apply(shard: Shard, apply: RowWise) -> Yields:
    rows = shard.in_context(load(shard.profiles)).filter(IS_CONNECTION)
    yield "rows", apply(encoding.encode(rows).cast(pl.Float64)).hstack(rows[["key", "flow_key"]])
