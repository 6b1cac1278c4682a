"""The small table of what each inside host is: since when it has been seen, and in what roles."""

from typing import Literal, NamedTuple

import polars as pl
from polars import col

from flowvane.features.keys import digest, locate
from flowvane.features.scopes import FROM_INSIDE, FRUITLESS, LARGE_UPLOAD
from flowvane.features.summaries import IS_CONNECTION
from flowvane.schema import Column


class Trait(NamedTuple):
    """One column of the table: the sum or an extreme of a value over the host's summaries."""

    column: Column
    merge: Literal["sum", "min", "max"]
    value: pl.Expr
    #: The end of a summary at which the host is.
    end: Literal["src_ip", "dst_ip"] = "src_ip"


_OPENS = col("opens_channel") & IS_CONNECTION
_OUTBOUND = col("direction") == "outbound"
_SERVED = _OPENS & (col("direction") == "internal") & ~FRUITLESS
_REPLICATED = (col("topic") == "replication") & (col("direction") == "internal")
_DIRECTLY_NAMED = _OPENS & _OUTBOUND & col("domain").is_not_null() & ~col("proxied")

TRAITS = (
    Trait(
        Column("host_first", pl.Int64(), "When the host first called anyone"),
        "min",
        pl.when(FROM_INSIDE).then("first"),
    ),
    Trait(
        Column("host_sent", pl.Int64(), "Bytes that it sent out, apart from large uploads"),
        "sum",
        col("channel_sent") * (_OPENS & _OUTBOUND & (col("channel_sent") < LARGE_UPLOAD)),
    ),
    Trait(
        Column("host_outside", pl.Int64(), "Its channels to the outside that carried data"),
        "sum",
        _OPENS & _OUTBOUND & ~FRUITLESS,
    ),
    Trait(
        Column("host_inside", pl.Int64(), "Its channels to the inside that carried data"),
        "sum",
        _SERVED,
    ),
    Trait(
        Column("host_named", pl.Int64(), "Its channels to the outside that have a domain"),
        "sum",
        _DIRECTLY_NAMED,
    ),
    Trait(
        Column("host_looked_up", pl.Int64(), "Those of them whose address it had looked up"),
        "sum",
        _DIRECTLY_NAMED & col("looked_up"),
    ),
    Trait(
        Column("host_mirrored", pl.Int64(), "When it last asked a site for its public address"),
        "max",
        pl.when(_OPENS & (col("standing") == "mirror")).then("channel_last"),
    ),
    Trait(
        Column("host_parsed", pl.Boolean(), "Whether the sensor recognises its TLS or HTTP"),
        "max",
        _OPENS & col("speaks").is_in(["http", "tls"]),
    ),
    Trait(
        Column("host_name", pl.String(), "The name that it gave in DHCP"),
        "max",
        pl.when(col("topic") == "lease").then("detail"),
    ),
    Trait(
        Column("host_clients", pl.Int64(), "Channels from inside that it served"),
        "sum",
        _SERVED,
        end="dst_ip",
    ),
    Trait(
        Column("host_served_first", pl.Int64(), "When it first served one"),
        "min",
        pl.when(_SERVED).then("first"),
        end="dst_ip",
    ),
    Trait(
        Column("host_controls", pl.Boolean(), "Whether it is a domain controller"),
        "max",
        (_SERVED & col("port").is_in([88, 3268])) | _REPLICATED,
        end="dst_ip",
    ),
    Trait(
        Column("host_resolves", pl.Boolean(), "Whether it answers DNS for inside hosts"),
        "max",
        _SERVED & (col("port") == 53),
        end="dst_ip",
    ),
)
#: The traits that a summary also gets for its destination.
_OF_PEER = {
    "peer_controls": "host_controls",
    "peer_clients": "host_clients",
    "peer_served_first": "host_served_first",
}

COLUMNS = (
    *(trait.column for trait in TRAITS),
    Column("peer_controls", pl.Boolean(), "Whether the destination is a domain controller"),
    Column("peer_clients", pl.Int64(), "Channels from inside that the destination served"),
    Column("peer_served_first", pl.Int64(), "When it first served one"),
    Column("usual_first", pl.Int64(), "When a quarter of the inside hosts had been seen"),
    Column("inside_hosts", pl.Int64(), "Inside hosts that have called anyone"),
)
HOSTS = pl.Schema({"host": pl.UInt128(), **{t.column.name: t.column.dtype for t in TRAITS}})

#: The sensor sees this host's look-ups, so an address without one really had none.
LOOKUPS_SEEN = (col("host_looked_up") >= 3) & (2 * col("host_looked_up") >= col("host_named"))


def tally(profiles: pl.DataFrame) -> pl.DataFrame:
    """What some profiles add to the table. Only the first summary of each channel counts."""
    opening = profiles.lazy().filter("opens_channel")
    ends = {
        "src_ip": opening.filter(FROM_INSIDE | (col("topic") == "lease")),
        "dst_ip": opening.filter(_SERVED | _REPLICATED),
    }
    shares = (
        rows.select(
            col(end).alias("host"),
            *(t.value.cast(t.column.dtype).alias(t.column.name) for t in TRAITS if t.end == end),
        )
        for end, rows in ends.items()
    )
    return merge(pl.concat(shares, how="diagonal").collect(engine="in-memory"))


def merge(shares: pl.DataFrame) -> pl.DataFrame:
    return shares.group_by("host").agg(getattr(col(t.column.name), t.merge)() for t in TRAITS)


def completed(merged: pl.DataFrame) -> pl.DataFrame:
    """The table with `usual_first`, which is the same in every row."""
    return merged.with_columns(usual_first=col("host_first").quantile(0.25, "lower").cast(pl.Int64))


def attach(profiles: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """Add the traits of each summary's source, which are null for an outside one.

    Only now is it known whether the sensor sees a host's look-ups. If it does, a name that the
    host claimed for an address that it never looked up is forged too.
    """
    keys = digest("host", table["host"])
    source, peer = (locate(digest("host", profiles[end]), keys) for end in ("src_ip", "dst_ip"))
    peers = [table[trait].gather(peer).alias(n) for n, trait in _OF_PEER.items()]
    unproven = col("domain").is_not_null() & ~col("looked_up") & ~col("proxied") & LOOKUPS_SEEN
    return profiles.hstack(
        [*(trait.gather(source) for trait in table.drop("host", "usual_first")), *peers]
    ).with_columns(
        col("forged") | unproven.fill_null(False),
        col("host_controls", "host_resolves", "peer_controls").fill_null(False),
        col("host_clients", "peer_clients").fill_null(0),
        usual_first=pl.lit(table["usual_first"].max(), pl.Int64),
        inside_hosts=pl.lit(table["host_first"].count(), pl.Int64),
    )
