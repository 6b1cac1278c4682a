"""Flow logs as feature tables, for training and scoring."""

import logging
from collections.abc import Callable, Sequence

import polars as pl

from flowvane.engine.intake import take_in
from flowvane.engine.survey import Shard
from flowvane.features import encoding
from flowvane.features.home import Home
from flowvane.features.keys import Groups, locate
from flowvane.features.scopes import inside_host
from flowvane.features.summaries import IS_CONNECTION
from flowvane.readers import ReadOptions, plan
from flowvane.readers.inputs import Inputs
from flowvane.readers.tables import Table
from flowvane.readers.tables.labels import read_labels
from flowvane.workers import LocalWorkers, Workers, Yields, load

#: Gives one row for each of some summaries, which have their context.
RowWise = Callable[[pl.DataFrame], pl.DataFrame]


class FlowLogs:
    """Flow logs that have been read and summarised."""

    def __init__(
        self, inputs: Inputs, options: ReadOptions, workers: Workers, home: Sequence[str]
    ) -> None:
        ours = Home.parse(home) if home else None
        self.survey, self.tally, index = take_in(plan(inputs), options, ours, workers, index=True)
        for warning in self.tally.warnings():
            logging.getLogger("flowvane").warning(warning)
        self._workers = workers
        #: Each flow's `ts`, its summary's `key`, and its `label` if that was asked for.
        self.flows = load(index)

    def for_each_summary(self, apply: RowWise) -> pl.DataFrame:
        """What a function makes of each summary of connections, with the keys for `by_flow`."""
        tasks = ((shard, apply) for shard in self.survey.shards)
        return load(self._workers.run(_apply, tasks)["rows"])

    def by_flow(self, applied: pl.DataFrame) -> pl.DataFrame:
        """The row of each flow's summary, in input order."""
        # A summary that was divided among several domains is represented by one of its parts.
        applied = applied[Groups(applied["flow_key"]).argmin(applied["key"], ties=applied["key"])]
        places = locate(self.flows["key"], among=applied["flow_key"])
        return applied.drop("key", "flow_key")[places]


def flow_table(
    inputs: Inputs, options: ReadOptions | None = None, home: Sequence[str] = ()
) -> Table:
    """A row for each flow, in input order: the features of its channel in its hour.

    These are the features that `scan --model` scores. `options.label` asks for labels.
    """
    logs = FlowLogs(inputs, options or ReadOptions(), LocalWorkers(), home)
    described, flows = logs.for_each_summary(_with_host), logs.flows
    names = categories = None
    if "label" in flows.columns and flows["label"].null_count() < len(flows):
        names, categories = read_labels(flows["label"])
    return Table(
        logs.by_flow(described.drop("host")),
        names,
        categories,
        times=flows["ts"],
        kind="flows",
        skipped={why: fault.times for (_, why), fault in logs.tally.skipped.items()},
        hosts=described["host"].drop_nulls().unique().sort(),
    )


def features_of(summaries: pl.DataFrame) -> pl.DataFrame:
    return encoding.encode(summaries).cast(pl.Float64)


def _with_host(summaries: pl.DataFrame) -> pl.DataFrame:
    return features_of(summaries).hstack(summaries.select(host=inside_host(summaries)))


def _apply(shard: Shard, apply: RowWise) -> Yields:
    rows = shard.in_context(load(shard.profiles)).filter(IS_CONNECTION)
    yield "rows", apply(rows).hstack(rows[["key", "flow_key"]])
