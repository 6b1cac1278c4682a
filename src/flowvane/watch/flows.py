"""Pivots on the whole flows of a state folder, which keeps only the latest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.engine.named_flows import is_marked, marks_of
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
from flowvane.store.segments import EVERYONE, Segment
from flowvane.text import count
from flowvane.watch import hunt
from flowvane.watch.clock import Clock
from flowvane.watch.upkeep import Upkeep
from flowvane.workers import LocalWorkers

#: For more hosts than this, it is quicker to read every shelf.
_FEW_HOSTS = 50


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
            tests.append(is_marked(marks_of(_named(state, choice, since), choice)))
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
        if kept < (taken := counts.get("flows", 0) - counts.get("late", 0)):
            said.append(f"Only the latest {kept:,} of {count(taken, 'flow')} are kept whole.")
            if kept:
                since = summaries.time_of((self.blocks[0].last_hour + 1) * summaries.HOUR)
                said[-1] += f" They are complete from {since:%Y-%m-%d %H:%M} UTC on."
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


def _named(state: State, choice: Choice, since: int) -> pl.DataFrame:
    """The summaries between the hosts and the addresses that the index has for a domain."""
    lanes = Lanes.of(index_of(state), choice)
    hosts, peers = (lanes.ends(end)[end] for end in ("src_ip", "dst_ip"))
    home = state.fact("drafted_home") or state.fact("settled_home")
    if hosts.is_empty() or not home:
        return NAMED.to_frame()
    owners = [EVERYONE]
    if len(hosts) <= _FEW_HOSTS:
        own = shelves.owners_of(hosts.to_frame().with_columns(direction=pl.lit("outbound")))
        owners = [(owner, owner) for owner in own]
    between = col("src_ip").is_in(hosts.implode()) & col("dst_ip").is_in(peers.implode())
    parts = [
        NAMED.to_frame(),
        *(each.filter(between) for each in shelves.read(state, owners, since)),
    ]
    lows = (
        col(f"{each.name}.low").is_in(pl.Series(addresses.to_halves(each)[1]).implode())
        for each in (hosts, peers)
    )
    near = pl.all_horizontal(lows) | (col("topic") == "certificate")
    pending = [each.read(state, only=near) for each in segments.pending(state)]
    if any(map(len, pending)):
        upkeep = Upkeep(state.folder, Settings(), Ledger(), LocalWorkers())
        past = upkeep.past(state, Clock(**state.fact("clock")).now)
        parts.append(past.name(summaries.merge(pl.concat(pending)), Home.from_record(home)))
    return pl.concat(parts)
