"""Whatever a format yields, brought to the flow and event schemas and gathered into batches."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from flowvane import addresses
from flowvane.protocols import ICMP, ICMP6
from flowvane.readers.events.spelling import tidy
from flowvane.readers.options import ReadOptions
from flowvane.readers.records import Records
from flowvane.readers.tally import Tally
from flowvane.schema import EVENT, FLOW, NAME


class Batch(NamedTuple):
    flows: pl.DataFrame  # `schema.FLOW`, and `label` if that was asked for
    events: pl.DataFrame  # `schema.EVENT`
    consumed: int  # bytes of input since the batch before, as they lie on disk

    @property
    def names(self) -> pl.DataFrame:
        """`schema.NAME`."""
        return _names(self.events)


class Batcher:
    def __init__(self, options: ReadOptions, tally: Tally) -> None:
        self.consumed = 0
        self._options, self._tally = options, tally
        self._flows = _Queue(pl.Schema({**FLOW, "label": pl.String()}) if options.label else FLOW)
        self._events = _Queue(EVENT)

    def __len__(self) -> int:
        return len(self._flows) + len(self._events)

    def add(self, records: Records) -> None:
        if len(records.flows):
            flows = self._in_period(_conform(records.flows, self._flows.schema))
            self._tally.outside += len(records.flows) - len(flows)
            self._flows.add(_with_icmp6(flows))
        if len(records.events) and self._options.events:
            events = self._in_period(records.events)
            self._tally.events_outside += len(records.events) - len(events)
            self._events.add(_conform(tidy(events), EVENT))

    def full(self) -> Iterator[Batch]:
        """The batches that have reached their size."""
        while len(self) >= self._options.batch_size:
            yield self.take(self._options.batch_size)

    def take(self, most: int | None = None) -> Batch:
        """A batch of up to `most` flows and as many events. It may be empty."""
        batch = Batch(self._flows.take(most), self._events.take(most), self.consumed)
        self.consumed = 0
        self._tally.flows += len(batch.flows)
        self._tally.events += len(batch.events)
        return batch

    def _in_period(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not self._options.since and not self._options.until:
            return rows
        return rows.filter(self._options.in_period(pl.col("ts")))


class _Queue:
    """Rows of one schema that wait for a batch."""

    def __init__(self, schema: pl.Schema) -> None:
        self.schema = schema
        self._empty = pl.DataFrame(schema=schema)
        self._frames: list[pl.DataFrame] = []

    def __len__(self) -> int:
        return sum(map(len, self._frames))

    def add(self, rows: pl.DataFrame) -> None:
        self._frames.append(rows)

    def take(self, most: int | None) -> pl.DataFrame:
        if not self._frames:
            return self._empty.clone()
        rows = pl.concat(self._frames)
        taken = rows[:most].rechunk()
        self._frames = [rows[len(taken) :]] if len(taken) < len(rows) else []
        return taken


def _conform(rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    present = {column.name: column for column in rows}
    return pl.DataFrame(
        present[name].cast(dtype)
        if name in present
        else pl.Series(name, dtype=dtype).clear(len(rows))
        for name, dtype in schema.items()
    )


def _with_icmp6(flows: pl.DataFrame) -> pl.DataFrame:
    """Zeek and others call the protocol `icmp` over both IP versions."""
    if not (flows["proto"] == ICMP).any():
        return flows
    over_ipv6 = (pl.col("proto") == ICMP) & ~addresses.is_ipv4(pl.col("src_ip"))
    return flows.with_columns(proto=pl.when(over_ipv6).then(ICMP6).otherwise("proto"))


def _names(events: pl.DataFrame) -> pl.DataFrame:
    if not len(events):
        return pl.DataFrame(schema=NAME)
    origin = pl.col("kind").cast(pl.String).replace("answer", "dns").cast(NAME["origin"])
    return (
        events.filter(pl.col("kind").is_in(["tls", "http", "answer", "alert"]))
        .select(
            "src_ip",
            "dst_ip",
            origin=origin,
            text=pl.when(pl.col("kind") == "alert").then("action").otherwise("name"),
        )
        .drop_nulls()
        .unique(maintain_order=True)
    )
