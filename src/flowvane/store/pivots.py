"""Questions to the index of channels: which channels, in what order, and who is at their ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowvane import addresses, protocols
from flowvane.features.keys import Ints
from flowvane.features.summaries import SECOND, time_of
from flowvane.hunting import leads
from flowvane.hunting.choice import Choice
from flowvane.store import lanes
from flowvane.store.channel_index import ChannelIndex, Columns

Mask = NDArray[np.bool_]
_LEAST, _MOST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
#: Once a page lies among this few more channels than it shows, they are simply sorted.
_FEW = 200
#: Each key that breaks a tie is less than this.
_TIE_RANGE = 1 << 40
_AMOUNTS = ("flows", "events", "sent", "received")
_SUMS = {"bytes_sent": "sent", "bytes_received": "received"}


@dataclass(frozen=True)
class Lanes:
    """Some lanes of the index."""

    index: ChannelIndex
    #: The places of those in each sheaf.
    rows: Sequence[Ints | slice]

    @classmethod
    def of(cls, index: ChannelIndex, choice: Choice) -> Self:
        """Those that have the host, the port and the peer themselves."""
        found = cls(index, [slice(None)] * len(index.sheaves))
        if choice.host:
            found = found._having(addresses.within(pl.first(), [choice.host]), "src_ip")
        if choice.network:
            found = found._having(addresses.within(pl.first(), [choice.network]), "dst_ip")
        if choice.domain:
            found = found._having(choice.covers(pl.first()), "domain", "name")
        if choice.port is not None:
            found = found._where(lambda column: column("port") == choice.port)
        return found

    def of_channels(self, numbers: Ints) -> Self:
        return self._among("channel", numbers)

    def with_flows(self) -> Self:
        """Without the lanes that have only events, such as a domain's look-ups."""
        return self._where(lambda column: column("flows") > 0)

    def span(self) -> tuple[datetime, datetime] | None:
        """When the first began and the last ended."""
        first, last = self.column("first"), self.column("last")
        return (time_of(int(first.min())), time_of(int(last.max()))) if len(first) else None

    def lasting_until(self, microsecond: int) -> Self:
        return self._where(lambda column: column("last") >= microsecond)

    def sharing(self, name: str, others: "Lanes") -> Self:
        """Those whose value in a column of `CODED` is one that the others have."""
        return self._among(name, others.column(name))

    @cached_property
    def channels(self) -> Ints:
        """The numbers of the channels that they belong to."""
        present = np.zeros(len(self.index.leads), bool)
        for column in self._columns():
            present[column("channel")] = True
        return np.flatnonzero(present)

    def firsts(self, by: str) -> pl.DataFrame:
        """The `number` and `value` of each `src_ip`, `dst_ip`, `domain` or `name` among them, and
        when it was `first` seen.
        """
        first = self.total("first", np.minimum, by)
        numbers = np.flatnonzero(first != _MOST)
        value = self.index.values[by].gather(numbers)
        found = pl.DataFrame({"number": numbers, "value": value, "first": first[numbers]})
        return found.drop_nulls()

    def ends(self, by: str, firsts: pl.DataFrame) -> pl.DataFrame:
        """Some rows of `firsts` with their amounts, their `last` time and their `services`."""
        own = self._among(by, firsts["number"].to_numpy())
        names = (by, "port", "proto", "last", *_AMOUNTS)
        rows = pl.DataFrame({name: own.column(name).astype(np.int64) for name in names})
        service = pl.struct("port", protocols.names(col("proto").cast(pl.UInt8)))
        totals = rows.group_by(number=by).agg(
            col(_AMOUNTS).sum(), col("last").max(), services=service.unique().sort()
        )
        return firsts.join(totals, on="number", maintain_order="left")

    def total(self, name: str, merge: np.ufunc, by: str = "channel") -> Ints:
        """One column merged for each number of another."""
        totals = np.full(
            self._count(by), {"add": 0, "minimum": _MOST, "maximum": _LEAST}[merge.__name__]
        )
        for column in self._columns():
            merge.at(totals, column(by).astype(np.intp), column(name).astype(np.int64, copy=False))
        return totals

    def column(self, name: str) -> NDArray[Any]:
        return np.concatenate([np.empty(0, np.uint8), *(each(name) for each in self._columns())])

    def frame(self) -> pl.DataFrame:
        """As `leads.whole` takes them."""
        numbers = {name: self.column(name).astype(np.int64) for name in (*lanes.NUMBERS, "last")}
        values = (v.gather(self.column(name)).alias(name) for name, v in self.index.values.items())
        return pl.DataFrame(numbers).with_columns(
            *values,
            col("port").cast(pl.UInt16),
            col("proto").cast(pl.UInt8),
            lead=self.index.leads[self.column("channel")],
            wanted=True,
        )

    def _count(self, name: str) -> int:
        """How many numbers a column has given out."""
        return len(self.index.leads if name == "channel" else self.index.values[name])

    def _among(self, name: str, numbers: NDArray[Any]) -> Self:
        wanted = np.zeros(self._count(name), bool)
        wanted[numbers] = True
        return self._where(lambda column: wanted.take(column(name)))

    def _having(self, test: pl.Expr, *names: str) -> Self:
        """Those where any of these columns has a value that passes the test."""
        passes = {
            name: self.index.values[name].to_frame().select(test).to_series().to_numpy()
            for name in names
        }
        return self._where(
            lambda column: np.logical_or.reduce([passes[n].take(column(n)) for n in names])
        )

    def _where(self, test: Callable[["_Column"], Mask]) -> Self:
        passed = (np.flatnonzero(test(column)) for column in self._columns())
        pairs = zip(self.rows, passed, strict=True)
        return replace(
            self, rows=[new if isinstance(old, slice) else old[new] for old, new in pairs]
        )

    def _columns(self) -> list["_Column"]:
        return [_Column(*each) for each in zip(self.index.sheaves, self.rows, strict=True)]


@dataclass(frozen=True)
class _Column:
    """Gives any column of some lanes of one sheaf."""

    sheaf: Columns
    rows: Ints | slice

    def __call__(self, name: str) -> NDArray[Any]:
        if name == "last":
            return self("first").astype(np.int64) + self("lasted")
        if name == "oddness":
            return leads.oddness(self("score").astype(np.int64), self("period"))
        return self.sheaf[name][self.rows]


@dataclass(frozen=True)
class Channels:
    """Some channels, with all their lanes."""

    lanes: Lanes
    numbers: Ints

    @classmethod
    def of(cls, index: ChannelIndex, choice: Choice) -> Self:
        found = Lanes.of(index, choice)
        return cls.around(found) if choice.network or choice.domain else cls(found, found.channels)

    @classmethod
    def around(cls, some: Lanes) -> Self:
        """One lane brings in its whole channel."""
        return cls(Lanes.of(some.index, Choice()).of_channels(some.channels), some.channels)

    def __len__(self) -> int:
        return len(self.numbers)

    def begun_since(self, time: datetime) -> Self:
        return self._only(self._total("first", np.minimum) >= round(time.timestamp() * SECOND))

    def page(self, sort: str, skip: int, most: int | None) -> pl.DataFrame:
        """Those from the place `skip` up to the place `most`, as `leads.whole` gives them."""
        found, most = self, len(self) if most is None else min(most, len(self))
        # Only the channels that tie with the page are worth the next key.
        places = np.zeros(len(found), np.int64)
        for key in dict.fromkeys([sort, "score", "flows", "lead"]):
            if len(found) <= most - skip + _FEW:
                break
            order = places * _TIE_RANGE + found._key(key)
            upper = np.partition(order, most - 1)[:most]
            low, high = np.partition(upper, skip)[skip], upper[-1]
            before = int(np.count_nonzero(upper < low))
            kept = (order >= low) & (order <= high)
            found, skip, most = found._only(kept), skip - before, most - before
            places = np.searchsorted(np.unique(upper[upper >= low]), order[kept])
        channels = leads.whole(found.lanes.frame(), sort, most)[0][skip:]
        listed = col("reasons").str.split(lanes.BETWEEN_REASONS)
        return channels.with_columns(listed.list.filter(pl.element() != ""))

    def _only(self, kept: Mask) -> Self:
        numbers = self.numbers[kept]
        return replace(self, lanes=self.lanes.of_channels(numbers), numbers=numbers)

    def _total(self, name: str, merge: np.ufunc) -> Ints:
        return self.lanes.total(name, merge)[self.numbers]

    def _key(self, sort: str) -> Ints:
        """For each channel, a number that rises as `leads.ordered` goes down the list."""
        match sort:
            case "score":
                return -self._total("score", np.maximum)
            case "flows":
                flows = self._total("flows", np.add)
                return -np.where(flows > 0, flows, self._total("events", np.add))
            case "first_seen":
                return -self._total("first", np.minimum)
            case "last_seen":
                return -self._total("last", np.maximum)
            case "period":
                period = leads.period_in(self._total("oddness", np.maximum))
                return np.where(period > 0, period, _MOST)
            case "port":
                return self._total("port", np.maximum)
            case "source" | "domain":
                name = "src_ip" if sort == "source" else sort
                ranks = self.lanes.index.values[name].rank("dense").cast(pl.Int64).fill_null(_MOST)
                return ranks.to_numpy()[self._total(name, np.maximum)]
            case "lead":
                return (self.lanes.index.leads[self.numbers] // (2**64 // _TIE_RANGE)).view(
                    np.int64
                )
        return -self._total(_SUMS[sort], np.add)
