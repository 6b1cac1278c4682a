"""Addresses and domains known to be bad."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import polars as pl

from flowvane.incidents.lists._domains import Domains
from flowvane.incidents.lists._feed import read_feed
from flowvane.incidents.lists._ranges import Ranges


@dataclass(frozen=True)
class Indicators:
    """The entries of one or more feeds."""

    _ranges: Ranges = field(default_factory=Ranges)
    _domains: Domains = field(default_factory=Domains)
    #: A sentence for each kind of line that a feed holds and that will not match.
    warnings: tuple[str, ...] = ()

    @classmethod
    def read(cls, *paths: Path) -> Self:
        """Read every file into one list."""
        if not (feeds := [read_feed(path) for path in paths]):
            return cls()
        domains = Domains.of(pl.concat(feed.domains for feed in feeds))
        warnings = tuple(warning for feed in feeds for warning in feed.warnings)
        return cls(Ranges.of(pl.concat(feed.ranges for feed in feeds)), domains, warnings)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the entries, which ignores their order, their files and any comments."""
        parts = (self._ranges.as_bytes(), self._domains.as_bytes())
        return hashlib.sha256(b"\0".join(parts)).hexdigest()

    def match(self, summaries: pl.DataFrame) -> pl.Expr:
        """The listed address in each summary, if there is one."""
        src, dst = (self._ranges.hold(summaries[end]) for end in ("src_ip", "dst_ip"))
        return pl.when(dst).then("dst_ip").when(src).then("src_ip")

    def match_domain(self, summaries: pl.DataFrame) -> pl.Series:
        """The listed domain that each summary's `name` lies under, if there is one.

        Behind a forged name, `domain` is what the host really looked up, so that counts too.
        """
        by_name, by_domain = (self._domains.find(summaries[each]) for each in ("name", "domain"))
        return by_name.fill_null(by_domain)
