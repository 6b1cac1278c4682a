"""The whole flows that went to a domain.

A flow has no name, but its summary has, and keeps the millisecond and the source port of each of
its flows. With the summary's key, those make a *mark* by which the flow is found again.
"""

from collections.abc import Iterator
from functools import partial

import polars as pl
from polars import col

from flowvane.engine import survey
from flowvane.engine.intake import summarise_batch
from flowvane.engine.parts import Progress, read_parts
from flowvane.features.home import Home
from flowvane.features.keys import digest
from flowvane.features.start_words import plain
from flowvane.features.summaries import HOUR, IS_CONNECTION, identify
from flowvane.hunting.choice import Choice
from flowvane.readers import Batch, Part, ReadOptions, Tally
from flowvane.workers import Piece, Workers, Yields, load

#: All that `marks_of` needs.
MARKED_BY = ("topic", "src_ip", "dst_ip", "port", "proto", "hour", "domain", "name", "starts")


def keys_of(rows: pl.DataFrame) -> pl.Series:
    """The key that `identify` gives to the flows of each row's hosts, port, protocol and hour."""
    channel = digest("channel", *rows[["src_ip", "dst_ip", "port", "proto"]])
    return digest("key", channel, rows["hour"])


def marks_of(named: pl.DataFrame, choice: Choice) -> pl.Series:
    """The marks of the chosen flows among some named summaries."""
    chosen = named.filter(IS_CONNECTION, choice.of_source_and_port(), choice.reaches_peer())
    starts = chosen[["starts"]].hstack([keys_of(chosen)]).explode("starts", empty_as_null=False)
    return starts.select(
        mark=col("key") ^ (plain(col("starts")) // 256).cast(pl.UInt64)
    ).to_series()


def is_marked(marks: pl.Series) -> pl.Expr:
    """For flows that have the `key` of their summary. See `start_words`."""
    start = col("ts").dt.epoch("us") % HOUR // 1000 * (1 << 16) + col("src_port").fill_null(0)
    return (col("key") ^ start.cast(pl.UInt64)).is_in(marks.implode())


def by_domain(
    parts: list[Part],
    options: ReadOptions,
    choice: Choice,
    home: Home | None,
    workers: Workers,
    progress: Progress | None,
) -> tuple[Iterator[pl.DataFrame], Tally]:
    """A name may be logged long after its flow, so all the input is read before a flow is given."""
    shards = survey.shards_for(sum(part.expected_flows for part in parts))
    read = read_parts(parts, options, partial(_digest, shards, choice), workers, progress)
    named = survey.named(read.pieces, shards, home, workers)
    marked = is_marked(
        load(workers.run(_mark, ((each, choice) for each in named))["marks"])["mark"]
    )
    flows = (piece() for piece in read.in_order("flows"))
    chosen = (each.hstack([identify(each)["key"]]).filter(marked).drop("key") for each in flows)
    return chosen, read.tally


def _digest(shards: int, choice: Choice, place: int, batch: Batch) -> Yields:
    yield from summarise_batch(batch, shards)
    yield ("flows", place), choice.among(batch.flows)


def _mark(named: list[Piece], choice: Choice) -> Yields:
    yield "marks", marks_of(load(named), choice).to_frame()
