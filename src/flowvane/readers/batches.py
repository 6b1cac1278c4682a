"""Whatever a format yields, brought to the flow and event schemas and gathered into batches."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from flowvane import addresses
from flowvane.protocols import ICMP, ICMP6
from flowvane.readers.options import ReadOptions
from flowvane.readers.records import NO_NAMES, Records
from flowvane.readers.tally import Tally
from flowvane.schema import EVENT, FLOW, LONGEST_TEXT

# A port follows a name, an IPv4 address or a bracket. A bare IPv6 address has several colons.
_HOST_AND_PORT = r"^(?:\[([^\]]*)\]|([^:]*)):\d*$|^\[([^\]]*)\]$"


class Batch(NamedTuple):
    flows: pl.DataFrame  # `schema.FLOW`, and `label` if that was asked for
    events: pl.DataFrame  # `schema.EVENT`
    names: pl.DataFrame  # `schema.NAME`
    consumed: int  # bytes of input since the batch before, as they lie on disk


class Batcher:
    def __init__(self, options: ReadOptions, tally: Tally) -> None:
        self.consumed = 0
        self._options, self._tally = options, tally
        self._flows = _Queue(pl.Schema({**FLOW, "label": pl.String()}) if options.label else FLOW)
        self._events = _Queue(EVENT)
        self._names: list[pl.DataFrame] = []

    def __len__(self) -> int:
        return len(self._flows) + len(self._events) + sum(map(len, self._names))

    def add(self, records: Records) -> None:
        if len(records.flows):
            flows = self._in_period(_conform(records.flows, self._flows.schema))
            self._tally.outside += len(records.flows) - len(flows)
            self._flows.add(_with_icmp6(flows))
        if len(records.events) and self._options.events:
            events = self._in_period(records.events)
            self._tally.events_outside += len(records.events) - len(events)
            self._events.add(_conform(_tidy_text(events), EVENT))
        if len(records.names):
            self._names.append(records.names)

    def full(self) -> Iterator[Batch]:
        """The batches that have reached their size."""
        while len(self) >= self._options.batch_size:
            yield self.take(self._options.batch_size)

    def take(self, most: int | None = None) -> Batch:
        """A batch of up to `most` flows and as many events. It may be empty."""
        names = pl.concat(self._names).unique(maintain_order=True) if self._names else NO_NAMES
        batch = Batch(self._flows.take(most), self._events.take(most), names, self.consumed)
        self._names, self.consumed = [], 0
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


def _tidy_text(events: pl.DataFrame) -> pl.DataFrame:
    """Spell host names one way, and cut every text to `LONGEST_TEXT`."""
    if "name" in events:
        events = events.with_columns(_host_names(events["name"].cast(pl.String)))
    texts = (column for column in events if column.dtype == pl.String)
    return events.with_columns(text.str.head(LONGEST_TEXT) for text in texts if _is_long(text))


def _is_long(texts: pl.Series) -> bool:
    return (texts.str.len_bytes() > LONGEST_TEXT).any()


def _host_names(names: pl.Series) -> pl.Series:
    """An overlong name keeps its end, which is the part that tells its domain."""
    if names.str.contains_any([":", "["]).any():
        names = names.str.replace(_HOST_AND_PORT, "${1}${2}${3}")
    names = names.str.to_lowercase().str.strip_chars_end(".")
    if _is_long(names):
        names = names.str.tail(LONGEST_TEXT)
    empty = (names == "").fill_null(False)
    return names.set(empty, None) if empty.any() else names
