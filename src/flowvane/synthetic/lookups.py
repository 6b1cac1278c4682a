"""The DNS traffic of a made-up campus. Each look-up is a flow of its own to an inside resolver."""

from collections.abc import Iterator
from string import ascii_lowercase
from typing import Any

import numpy as np
import polars as pl
from polars import col

from flowvane import addresses
from flowvane.protocols import UDP
from flowvane.synthetic.draws import Floats, Ints, fixed, gibberish
from flowvane.synthetic.fleet import CONTROLLER, DOMAIN, FILE_SERVERS, RESOLVERS
from flowvane.synthetic.habits import Habits

_INSIDE = pl.DataFrame(
    {
        "name": [f"{name}.{DOMAIN}" for name in ("dc1", "files1", "files2", "files3")],
        "address": [CONTROLLER, *FILE_SERVERS],
    }
)


def needed(habits: Habits, connections: pl.DataFrame) -> pl.DataFrame:
    """The look-up before each connection to a site, unless its host has the answer cached."""
    named = connections.drop_nulls("site").select("ts", "host", "site", "name")
    ttl = habits.internet.ttl[named["site"].to_numpy()]
    first = named.group_by("host", "name", col("ts") // ttl, maintain_order=True).agg(
        col("site").first(), at=col("ts").min()
    )
    hosts, sites, times = (first[name].to_numpy() for name in ("host", "site", "at"))
    return _resolved(habits, hosts, times, sites, first["name"])


def others(habits: Habits, made: pl.DataFrame, n: int) -> Iterator[pl.DataFrame]:
    """About `n` look-ups that no connection follows, beside those already `made`."""
    rng, internet = habits.rng, habits.internet

    def some(share: float) -> tuple[Ints, Floats, int]:
        return *habits.people(size := int(share * n)), size

    # Hosts ask for other records along with an address, and most names have none.
    twins = made[rng.permutation(len(made))[: int(0.55 * n)]]
    types = pl.Series(["AAAA", "HTTPS"]).gather(rng.integers(0, 2, len(twins)))
    yield asked(habits, twins["host"].to_numpy(), twins["ts"].to_numpy(), twins["name"], types)

    # Browsers resolve the links on a page before anybody follows them.
    hosts, times, size = some(0.8 - len(twins) / max(n, 1))
    sites = internet.visited(rng.random(size))
    yield _resolved(habits, hosts, times, sites, internet.names(sites, rng.random(size)))

    hosts, times, size = some(0.08)
    names, found = _INSIDE[rng.integers(0, len(_INSIDE), size)]
    yield asked(habits, hosts, times, names, detail=spelled(found), ttl=1200)

    # Typing mistakes, names with the search suffix added, and the search for a proxy.
    hosts, times, size = some(0.05)
    names = internet.names(internet.visited(rng.random(size)), rng.random(size))
    kind = pl.lit(pl.Series(rng.random(size)))
    wrong = (
        pl.when(kind < 0.08).then(pl.lit(names.str.replace(r"(\w)(\w)(\w\.\w+)$", "$2$1$1$3")))
        .when(kind < 0.6).then(pl.lit(names + f".{DOMAIN}"))
        .otherwise(pl.lit(f"wpad.{DOMAIN}"))
    )  # fmt: skip
    yield asked(habits, hosts, times, pl.select(wrong).to_series(), outcome="NXDOMAIN")

    # A browser asks for three random names, to learn whether the resolver invents answers.
    hosts, times, size = some(0.02 / 3)
    for suffix in ("", f".{DOMAIN}", f".{DOMAIN}"):
        names = gibberish(rng, size, ascii_lowercase, 15).str.head(
            pl.Series(rng.integers(7, 16, size))
        )
        yield asked(habits, hosts, times, names + suffix, outcome="NXDOMAIN")

    # Antivirus software asks its vendor about the hash of a file. A few hosts have another.
    hosts, times, size = some(0.05)
    second = fixed(hosts, 7) < 0.04
    vendors = pl.Series([".avqs.mcafee.com", ".s.sophosxl.net"]).gather(second.astype(int))
    names = gibberish(rng, size, "0123456789abcdef", 32) + vendors
    known = (rng.random(size) < 0.4).astype(int)
    yield asked(
        habits, hosts, times, names, outcome=pl.Series(["NXDOMAIN", "NOERROR"]).gather(known),
        detail=pl.Series([None, "127.0.4.8"]).gather(known),
    )  # fmt: skip


def _resolved(
    habits: Habits, hosts: Ints, times: Floats, sites: Ints, names: pl.Series
) -> pl.DataFrame:
    """Look-ups that are answered just before `times`, with the time to live that is left."""
    ttl = habits.internet.ttl[sites]
    found = spelled(pl.Series(habits.internet.addresses(sites, times)))
    return asked(
        habits, hosts, times - 0.1, names, detail=found, ttl=np.ceil(ttl - times % ttl) + 1
    )


def asked(
    habits: Habits, hosts: Ints, times: Floats, names: pl.Series, types: Any = "A", **reply: Any
) -> pl.DataFrame:
    """Look-ups of some names. `reply` has their `outcome`, `detail` (the answer) and `ttl`."""
    size = 18 + names.str.len_bytes()
    seconds = habits.rng.lognormal(-5, 1, len(times)).clip(max=0.09)
    return habits.flows(
        times, hosts, RESOLVERS[hosts % len(RESOLVERS)], 53, "dns", size,
        size + habits.rng.integers(16, 90, len(times)), seconds, proto=UDP, name=names,
        action=types, **{"outcome": "NOERROR", **reply},
    )  # fmt: skip


def spelled(numbers: pl.Series) -> pl.Series:
    return addresses.to_text(numbers.cast(pl.UInt128))
