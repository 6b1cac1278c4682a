"""Addresses, networks and ranges: how they are written, and a set of them to look up in."""

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl
from polars import col

from flowvane import addresses

#: The first and the last address of a range.
Bounds = tuple[int, int]

IPV4 = r"[0-9]+(?:\.[0-9]+){3}"
#: Loose enough to catch a mistyped address, but not a time of day or a MAC address.
IPV6 = r"(?:[0-9a-f:]*::|(?:[0-9a-f]+:){7})[0-9a-f:.]*"
#: Two addresses with a dash or "to" between them. Its groups 1 and 2, or 3 and 4, are the ends.
SPACED_RANGE = "|".join(rf"({each})\s*(?:[-\u2013]|to)\s*({each})" for each in (IPV4, IPV6))

_SCHEMA = {"low": pl.UInt128, "high": pl.UInt128}
_FIRST_IPV4, _LAST_IPV4 = addresses.bounds(ipaddress.ip_network("0.0.0.0/0"))


def parse(word: str) -> list[Bounds]:
    """Read an address, a network or `FIRST-LAST`. Raise ValueError for anything else.

    IPv4 addresses are numbered inside IPv6, so a wider IPv6 range is split to leave them out.
    """
    if "-" in word:
        first, last = map(ipaddress.ip_network, word.split("-", 1))
        low, high = addresses.bounds(first)[0], addresses.bounds(last)[1]
        if low > high or first.version != last.version:
            raise ValueError(f"the range {word!r} does not run from a lower address to a higher")
    else:
        low, high = addresses.bounds(ipaddress.ip_network(word, strict=False))
    if low < _FIRST_IPV4 and high > _LAST_IPV4:
        return [(low, _FIRST_IPV4 - 1), (_LAST_IPV4 + 1, high)]
    return [(low, high)]


def table_of(bounds: Iterable[Bounds]) -> pl.DataFrame:
    """A `low` and a `high` column."""
    return pl.DataFrame(list(bounds), _SCHEMA, orient="row")


@dataclass(frozen=True)
class Ranges:
    """Ranges in order, so that a look-up is a binary search however many there are."""

    #: Each `high` is the highest so far, so the last range that starts at or before an address
    #: decides whether it is held.
    table: pl.DataFrame = field(default_factory=lambda: table_of([]))

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        ordered = table.sort("low").with_columns(col("high").cum_max())
        ordered = ordered.filter(col("low").ne_missing(col("low").shift(-1)))
        return cls(ordered.filter(col("high").ne_missing(col("high").shift())).rechunk())

    def hold(self, numbers: pl.Series) -> pl.Series:
        """Whether each address is in a range. A null is in none."""
        if self.table.is_empty():
            return pl.repeat(False, len(numbers), eager=True)
        after = self.table["low"].search_sorted(numbers, side="right").cast(pl.Int64)
        inside = (after > 0) & (numbers <= self.table["high"].gather((after - 1).clip(0)))
        return inside.fill_null(False)

    def as_bytes(self) -> bytes:
        """The same on any machine, in whatever order the ranges were written."""
        halves = [half for end in self.table for half in addresses.to_halves(end)]
        return np.array(halves, "<u8").tobytes()
