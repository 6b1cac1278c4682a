"""Domain names: how they are written, and a set of them that covers their subdomains."""

from dataclasses import dataclass, field
from typing import Self

import polars as pl
from polars import col

_LETTER = r"a-z\u00a1-\uffff"
#: Two labels or more in lower case, the last of which starts with a letter.
DOMAIN = rf"(?:[{_LETTER}0-9_-]+\.)+[{_LETTER}][{_LETTER}0-9-]+\.?"


def on_the_wire(domain: str) -> str:
    """Spell a domain as DNS does. Raise ValueError if it cannot be one.

    >>> on_the_wire("bücher.example.")
    'xn--bcher-kva.example'
    """
    return domain.removesuffix(".").encode("idna").decode()


@dataclass(frozen=True)
class Domains:
    """Domains in order, so that a look-up is a binary search for each label of a name."""

    listed: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))

    @classmethod
    def of(cls, domains: pl.Series) -> Self:
        return cls(domains.cast(pl.String).unique().sort().rechunk())

    def __len__(self) -> int:
        return len(self.listed)

    def find(self, names: pl.Series) -> pl.Series:
        """For each name, the widest listed domain that it equals or lies under, or else null.

        >>> names = pl.Series(["a.b.example", "ab.example", None])
        >>> Domains.of(pl.Series(["b.example"])).find(names).to_list()
        ['b.example', None, None]
        """
        if not len(self):
            return pl.repeat(None, len(names), dtype=pl.String, eager=True)
        distinct = names.drop_nulls().unique()
        rest = pl.DataFrame({"name": distinct, "domain": distinct.str.to_lowercase()})
        hits = [rest.clear()]
        while len(rest):
            places = self.listed.search_sorted(rest["domain"]).clip(upper_bound=len(self) - 1)
            hits.append(rest.filter(self.listed.gather(places) == rest["domain"]))
            parent = col("domain").str.splitn(".", 2).struct[1].alias("domain")
            rest = rest.with_columns(parent).drop_nulls()
        found = pl.concat(hits).unique("name", keep="last")
        return names.replace_strict(
            found["name"], found["domain"], default=None, return_dtype=pl.String
        )

    def as_bytes(self) -> bytes:
        return self.listed.str.join(" ").item().encode()
