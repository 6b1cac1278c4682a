"""Whatever a format yields, brought to the flow and event schemas and gathered into batches."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from flowvane import addresses
from flowvane.protocols import ICMP, ICMP6
from flowvane.readers import blind_spots
from flowvane.readers.events.spelling import tidy
from flowvane.readers.memory import Memory
from flowvane.readers.options import ReadOptions
from flowvane.readers.originators import OPENED_BY_STATE, orient
from flowvane.readers.records import HINTS, Records
from flowvane.readers.tally import Tally
from flowvane.schema import EVENT, FLOW


class Batch(NamedTuple):
    flows: pl.DataFrame  # `schema.FLOW`, and `label` if that was asked for
    events: pl.DataFrame  # `schema.EVENT`
    consumed: int  # bytes of input since the batch before, as they lie on disk


class Batcher:
    def __init__(self, options: ReadOptions, tally: Tally, memory: Memory | None = None) -> None:
        self.consumed = 0
        self._options, self._tally, self._memory = options, tally, memory or Memory()
        label = {"label": pl.String()} if options.label else {}
        self._flows = _Queue(pl.Schema({**FLOW, **HINTS, **label}))
        self._events = _Queue(EVENT)

    def __len__(self) -> int:
        return len(self._flows) + len(self._events)

    def add(self, records: Records) -> None:
        if len(records.flows):
            flows = self._in_period(records.flows)
            self._tally.outside += len(records.flows) - len(flows)
            conformed = _conform(flows, self._flows.schema)
            if "opened" not in flows:
                conformed = conformed.with_columns(opened=OPENED_BY_STATE)
            self._flows.add(conformed)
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
        batch = Batch(self._mended(self._flows.take(most)), self._events.take(most), self.consumed)
        self.consumed = 0
        self._tally.flows += len(batch.flows)
        self._tally.events += len(batch.events)
        return batch

    def _mended(self, flows: pl.DataFrame) -> pl.DataFrame:
        if len(flows):
            flows = blind_spots.mark(orient(_with_icmp6(flows)), self._memory, self._tally)
        return flows.drop(HINTS)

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
