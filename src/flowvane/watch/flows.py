"""Pivots on the whole flows of a state folder, which keeps only the latest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.engine.named_flows import MARKED_BY, is_marked, keys_of, marks_of
from flowvane.engine.settings import Settings
from flowvane.features import summaries
from flowvane.features.home import Home
from flowvane.features.parties import NAMED
from flowvane.hunting.choice import FLOW_PORT, Choice
from flowvane.schema import FLOW
from flowvane.store import State, segments, shelves
from flowvane.store.channel_index import index_of
from flowvane.store.ledger import Ledger
from flowvane.store.pivots import Lanes
from flowvane.store.segments import Segment
from flowvane.watch import hunt
from flowvane.watch.clock import Clock
from flowvane.watch.upkeep import Upkeep
from flowvane.workers import LocalWorkers

_MARKED_BY = pl.Schema({name: NAMED[name] for name in MARKED_BY})


@dataclass(frozen=True)
class KeptFlows:
    """The chosen flows, in the order in which they were read. `state` must be in a snapshot."""

    state: State
    blocks: list[Segment]
    #: A test of the columns as they are stored.
    wanted: pl.Expr
    by_name: bool

    @classmethod
    def of(cls, state: State, choice: Choice) -> Self:
        blocks, tests = segments.listed(state, segments.FLOWS), [pl.lit(True)]
        if choice.host:
            tests.append(_within("src_ip", choice.host))
        if choice.network:
            tests.append(_within("dst_ip", choice.network))
        if choice.port is not None:
            tests.append(FLOW_PORT.eq(choice.port))
        if choice.domain and blocks:
            since = min(each.first_hour for each in blocks)
            tests.append(_to_domain(state, choice, since))
        return cls(state, blocks, pl.all_horizontal(tests), choice.domain is not None)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        yield FLOW.to_frame()
        yield from map(self._read, self.blocks)

    def counts(self) -> list[int]:
        """How many there are in each block. Only the columns that are tested are decoded."""
        stored = [block.data(self.state) for block in self.blocks]
        scans = (
            pl.scan_parquet(data).filter(self.wanted).select(pl.len()) for data in stored if data
        )
        counted = iter(pl.collect_all(scans))
        return [next(counted).item() if data else 0 for data in stored]

    def latest(self, counts: list[int], skip: int, most: int) -> pl.DataFrame:
        """Those from the place `skip` up to the place `most`, the last that was read first."""
        parts, passed = [FLOW.to_frame()], 0
        for block, size in zip(reversed(self.blocks), reversed(counts), strict=True):
            if size and skip < passed + size and passed < most:
                parts.append(self._read(block).reverse()[max(skip - passed, 0) : most - passed])
            passed += size
        return pl.concat(parts)

    def gaps(self) -> list[str]:
        """Which flows of the retained days are missing, in words."""
        kept, counts = sum(each.size for each in self.blocks), self.state.fact("counts", {})
        said = hunt.gaps(self.state, index_of(self.state)) if self.by_name else []
        if segments.RECENT_FLOWS <= kept < counts.get("flows", 0) - counts.get("late", 0):
            since = summaries.time_of((self.blocks[0].last_hour + 1) * summaries.HOUR)
            said.append(
                f"Only the latest {kept:,} flows are kept whole. They are complete from "
                f"{since:%Y-%m-%d %H:%M} UTC on. Earlier ones are kept as channels."
            )
        return said

    def _read(self, block: Segment) -> pl.DataFrame:
        return block.read(self.state, only=self.wanted).drop("key")


def _within(name: str, network: addresses.Network) -> pl.Expr:
    """A network is a range of each half of an address."""
    first, last = (divmod(bound, 1 << 64) for bound in addresses.bounds(network))
    return pl.all_horizontal(
        col(f"{name}.{half}").is_between(pl.lit(low, pl.UInt64), pl.lit(high, pl.UInt64))
        for half, low, high in zip(("high", "low"), first, last, strict=True)
    )


def _to_domain(state: State, choice: Choice, since: int) -> pl.Expr:
    """Mostly a host reaches one domain at an address in an hour, so all those flows are its own.

    Only where the index has other names too must the summaries be read, to tell the flows apart.
    """
    index = index_of(state)
    own = Lanes.of(index, choice)
    near = (
        Lanes.of(index, replace(choice, domain=None)).sharing("dst_ip", own).sharing("src_ip", own)
    )
    first, last = (col(end) // summaries.HOUR for end in ("first", "last"))
    lanes = near.with_flows().lasting_until(since * summaries.HOUR).frame()
    hours = lanes.select(
        *("src_ip", "dst_ip", "port", "proto"),
        hour=pl.int_ranges(first.clip(since), last.clip(upper_bound=first + 24) + 1),
        wanted=choice.reaches_peer(),
    ).explode("hour", empty_as_null=False)
    hours = hours.hstack([keys_of(hours)])
    is_shared = col("key").is_in(hours.filter(~col("wanted"))["key"].implode())
    test = col("key").is_in(hours.filter("wanted", ~is_shared)["key"].implode())
    if len(shared := hours.filter("wanted", is_shared)):
        test |= is_marked(marks_of(_summaries(state, shared), choice))
    return test


def _summaries(state: State, hours: pl.DataFrame) -> pl.DataFrame:
    """The named summaries of some `src_ip`, `dst_ip` and `hour`, and perhaps some others."""
    between = pl.all_horizontal(
        col(f"{end}.low").is_in(pl.Series(addresses.to_halves(hours[end])[1]).unique().implode())
        for end in ("src_ip", "dst_ip")
    )
    times = hours["hour"].unique().to_list()

    def overlaps(segment: Segment) -> bool:
        return any(segment.first_hour <= hour <= segment.last_hour for hour in times)

    settled = filter(overlaps, shelves.holding(state, hours["src_ip"].unique(), _MARKED_BY))
    parts = [_MARKED_BY.to_frame(), *(shelf.read(state, only=between) for shelf in settled)]
    if any(map(overlaps, pending := segments.pending(state))):
        # A name may come from an answer in an earlier hour, so all the pending hours are read.
        rows = pl.concat(each.read(state, only=between) for each in pending)
        home = Home.from_record(state.fact("drafted_home") or state.fact("settled_home"))
        upkeep = Upkeep(state.folder, Settings(), Ledger(), LocalWorkers())
        past = upkeep.past(state, Clock(**state.fact("clock")).now)
        parts.append(past.name(summaries.merge(rows), home)[list(MARKED_BY)])
    return pl.concat(parts)
