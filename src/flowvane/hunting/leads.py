"""Leads: one row for each channel, with its score. They merge, so any summaries can be added."""

import ipaddress
from dataclasses import dataclass
from typing import Self

import polars as pl
from polars import col

from flowvane import addresses, protocols
from flowvane.errors import FlowvaneError
from flowvane.features.keys import Groups, digest
from flowvane.features.summaries import IS_CONNECTION
from flowvane.hunting import cues
from flowvane.hunting.model import ChannelModel
from flowvane.schema import TIME

#: The look-ups of a domain that the host visits are no channel, unless they ask for so many names.
_MANY_NAMES = 10

_IS_LEAD = cues.IS_RANKED & ~(
    (col("topic") == "lookup") & cues.VISITED & (col("variety") < _MANY_NAMES)
)
_WHO = ["src_ip", "party", "port", "proto"]
_COUNTS = {"flows": "flows", "sent": "bytes_sent", "received": "bytes_received"}

#: What `--sort` takes. Each puts its greatest value first, but for those that are not amounts.
DESCENDING = ("score", "flows", "bytes_sent", "bytes_received", "first_seen", "last_seen")
SORTS = (*DESCENDING, "period", "source", "domain", "port")

#: The rows of `flowvane hunt`. `counted` says whether `flows` are connections, or the `events` of a
#: channel that has none, such as a domain's look-ups.
NONE = pl.DataFrame(
    schema={
        "source": pl.String,
        "domain": pl.String,
        "addresses": pl.List(pl.String),
        "port": pl.UInt16,
        "proto": pl.String,
        "score": pl.Float64,
        "reasons": pl.List(pl.String),
        **dict.fromkeys(_COUNTS.values(), pl.Int64),
        "period": pl.Float64,
        "first_seen": TIME,
        "last_seen": TIME,
        "incident": pl.String,
        "counted": pl.String,
    }
)


@dataclass(frozen=True)
class Choice:
    """Which channels are wanted. A domain covers its subdomains."""

    host: addresses.Network | None = None
    network: addresses.Network | None = None
    domain: str | None = None
    port: int | None = None

    @classmethod
    def parse(cls, host: str | None, peer: str | None, port: int | None) -> Self:
        if host is not None and not _network(host):
            raise FlowvaneError(f"--host takes an address or a network, not {host!r}")
        if port is not None and not 0 <= port <= 65_535:
            raise FlowvaneError(f"--port must be from 0 to 65535, not {port}")
        network = _network(peer) if peer else None
        domain = peer.strip().strip("*.").lower() if peer and not network else None
        if domain is not None and not (domain[-1:].isalpha() and set(domain).isdisjoint("/: ")):
            raise FlowvaneError(f"--peer takes an address, a network or a domain, not {peer!r}")
        return cls(_network(host) if host else None, network, domain, port)

    def of_summaries(self) -> pl.Expr:
        wanted = [pl.lit(True)]
        if self.host:
            wanted.append(addresses.within(col("src_ip"), [self.host]))
        if self.port is not None:
            wanted.append(col("port") == self.port)
        return pl.all_horizontal(wanted)

    def reaches_peer(self) -> pl.Expr:
        """Whether a summary is with the peer. One such summary brings in its whole channel."""
        if self.network:
            return addresses.within(col("dst_ip"), [self.network])
        if self.domain:
            names = (("." + col(n)).str.ends_with(f".{self.domain}") for n in ("domain", "name"))
            return pl.any_horizontal(names).fill_null(False)
        return pl.lit(True)


def of_summaries(rows: pl.DataFrame, model: ChannelModel, choice: Choice) -> pl.DataFrame:
    """The leads of summaries that have their context, and the `route` of any listed finding."""
    rows = rows.filter(_IS_LEAD, choice.of_summaries())
    levels = cues.levels(rows)
    own = rows.select(
        *_WHO,
        *("domain", "dst_ip", "first", "last", "period", "route"),
        *(col(name).cast(pl.Int64) * IS_CONNECTION for name in _COUNTS),
        events=col("flows").cast(pl.Int64) * ~IS_CONNECTION,
        wanted=choice.reaches_peer(),
        score=pl.Series(model.oddity(cues.matrix(levels), rows)),
    )
    lead = digest("lead", *own[_WHO])
    return merge(own.hstack([lead, digest("lane", lead, own["dst_ip"]), *levels]), "lane")


def merge(rows: pl.DataFrame, by: str) -> pl.DataFrame:
    """One row for each `lead`, or each `lane`: one of its addresses. The oddest part speaks."""
    groups = Groups(rows[by])
    oddest = groups.argmin(-(1000 * rows["score"]).cast(pl.Int64), ties=rows["first"])
    return rows[oddest].with_columns(
        *(groups.sum(rows[name]) for name in (*_COUNTS, "events")),
        groups.min(rows["first"]),
        groups.max(rows["last"]),
        groups.max(rows["wanted"]) > 0,
        rows["route"][groups.argmin(rows["route"].is_null(), ties=-rows["last"])],
    )


def whole(lanes: pl.DataFrame, sort: str, most: int | None) -> tuple[pl.DataFrame, int]:
    """The first `most` wanted channels among all the lanes of some, and how many there are."""
    channels = merge(lanes, "lead").filter("wanted").drop("lane", "dst_ip", "wanted")
    channels = channels.with_columns(
        flows=pl.when(col("flows") > 0).then("flows").otherwise("events"),
        events=col("flows") == 0,
        period=pl.when(col("period") > 0).then("period"),
    ).rename(_COUNTS | {"src_ip": "source", "first": "first_seen", "last": "last_seen"})
    first = ordered(channels, sort, most)
    theirs = lanes.join(first.select("lead"), on="lead", how="semi").sort("dst_ip")
    spelt = theirs.select("lead", addresses=addresses.to_text(theirs["dst_ip"]))
    listed = spelt.group_by("lead").agg(col("addresses").unique(maintain_order=True))
    return first.join(listed, on="lead", maintain_order="left"), len(channels)


def ordered(channels: pl.DataFrame, sort: str, most: int | None) -> pl.DataFrame:
    falling = [sort in DESCENDING, True, True, False]
    by = [col(sort).alias("by"), "score", "flows", "lead"]
    ranked = channels.lazy().sort(by, descending=falling, nulls_last=True)
    return (ranked if most is None else ranked.head(most)).collect()


def readable(channels: pl.DataFrame, model: ChannelModel) -> pl.DataFrame:
    """The rows of `flowvane hunt`, for channels that have their `incident`."""
    return channels.select(
        addresses.to_text(channels["source"]),
        *("domain", "addresses", "port"),
        protocols.names(col("proto")),
        col("score").cast(pl.Float64).round(1),
        model.reasons(cues.matrix(channels), channels),
        *_COUNTS.values(),
        col("period").cast(pl.Float64).round(1),
        col("first_seen", "last_seen").cast(TIME),
        "incident",
        counted=pl.when("events").then(pl.lit("events")).otherwise(pl.lit("flows")),
    )


def _network(text: str) -> addresses.Network | None:
    try:
        return ipaddress.ip_network(text.strip(), strict=False)
    except ValueError:
        return None
