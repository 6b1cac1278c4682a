"""The scopes: which summaries belong together, and what is counted over them."""

from typing import Literal, NamedTuple

import polars as pl
from polars import col

from flowvane import addresses, ports
from flowvane.features.summaries import HOUR, SECOND
from flowvane.schema import Column

FRUITLESS = col("empty") == col("flows")
ANSWERED = col("channel_failed") * 2 < col("channel_flows")
FROM_INSIDE = col("direction").is_in(["outbound", "internal"])
ADMINISTERS = (col("direction") == "internal") & ports.among(ports.ADMIN) & ~FRUITLESS
NETWORK = addresses.network_of(col("dst_ip"), 24, 64)

#: The bytes from which what one channel sent out is no longer everyday traffic.
LARGE_UPLOAD = 20e6


class Measure(NamedTuple):
    name: str
    #: What one summary adds. It must fit 32 bits without a sign.
    value: pl.Expr
    meaning: str
    #: A `min` is taken over every summary in the scope, whichever the scope `counts`.
    merge: Literal["sum", "min"] = "sum"


class Scope(NamedTuple):
    name: str
    by: tuple[str | pl.Expr, ...]
    #: At most four sums and one least value.
    measures: tuple[Measure, ...]
    #: The summaries that it applies to, among those of its topics.
    over: pl.Expr | None = None
    #: Which of those it counts: all of them, each channel once a day, or each channel once.
    counts: Literal["opens_day", "opens_channel"] | None = None
    topics: tuple[str, ...] = ("connection",)


_ONE = pl.lit(1)
_POLLS = (col("regularity") >= 0.5) & ANSWERED
_DAY = col("hour") // 24
_FIRST_DAY = col("channel_first") // (24 * HOUR)
_FIRST_MINUTE = (col("channel_first") // (60 * SECOND)).clip(0)
_SERVICE = ("dst_ip", "port", "proto")
_PARTY = ("party", "port", "proto")

SCOPES = (
    Scope(
        "source",
        ("src_ip", "hour"),
        (
            Measure("source_channels", _ONE, "Services that the source called in this hour"),
            Measure("source_fruitless", FRUITLESS, "Those at which it achieved nothing"),
            Measure("source_flows", col("flows"), "The source's flows in this hour"),
            Measure("source_failed", col("failed"), "Those that failed"),
        ),
    ),
    Scope(
        "target",
        ("dst_ip", "hour"),
        (
            Measure("target_channels", _ONE, "Channels to the destination in this hour"),
            Measure("target_flows", col("flows"), "Flows to the destination in this hour"),
            Measure("target_failed", col("failed"), "Those that failed"),
        ),
    ),
    Scope(
        "service",
        (*_SERVICE, "hour"),
        (
            Measure("service_channels", _ONE, "Callers of this address and port in this hour"),
            Measure("service_flows", col("flows"), "Their flows"),
            Measure("service_failed", col("failed"), "Those that failed"),
        ),
    ),
    # Counted over a day, so that a slow scan adds up: one host's ports, and one port's hosts.
    Scope(
        "pair",
        ("src_ip", "dst_ip", _DAY),
        (
            Measure("pair_channels", _ONE, "Ports that the source tried on this host today"),
            Measure("pair_fruitless", FRUITLESS, "Those at which it achieved nothing"),
        ),
        counts="opens_day",
    ),
    Scope(
        "sweep",
        ("src_ip", "port", "proto", _DAY),
        (
            Measure("sweep_channels", _ONE, "Parties that the source tried on this port today"),
            Measure("sweep_fruitless", FRUITLESS, "Those at which it achieved nothing"),
        ),
        counts="opens_day",
    ),
    Scope(
        "client",
        _PARTY,
        (
            Measure("client_channels", _ONE, "Inside hosts that ever used this party and port"),
            Measure("client_began", _FIRST_MINUTE, "The minute when the first of them did", "min"),
        ),
        over=col("direction") != "inbound",
        counts="opens_channel",
    ),
    Scope(
        "newcomer",
        (*_PARTY, _FIRST_DAY),
        (Measure("newcomer_channels", _ONE, "Hosts that began to poll it on the same day"),),
        over=col("regularity") >= 0.5,
        counts="opens_channel",
    ),
    # Large services answer on many neighbouring addresses, each with few clients of its own.
    Scope(
        "neighbour",
        (NETWORK, "port", "proto"),
        (Measure("neighbour_channels", _ONE, "Channels to this port in the destination's subnet"),),
        over=col("direction") == "outbound",
        counts="opens_channel",
    ),
    # Sources that fail to reach one service, or rush at it, from the same minute on.
    Scope(
        "burst",
        (*_SERVICE, col("first") // (60 * SECOND)),
        (
            Measure("burst_channels", _ONE, "Sources that began to fail or rush in this minute"),
            Measure("burst_fruitless", FRUITLESS, "Those that achieved nothing"),
            Measure("burst_flows", col("flows"), "Their flows"),
            Measure("burst_failed", col("failed"), "Those that failed"),
        ),
        over=FRUITLESS | ((col("flows") >= 20) & (col("last") - col("first") <= 600 * SECOND)),
    ),
    Scope(
        "spread",
        ("src_ip", "port", _FIRST_DAY),
        (Measure("spread_channels", _ONE, "Machines first logged in to on the same day"),),
        over=ADMINISTERS,
        counts="opens_channel",
    ),
    Scope(
        "pool",
        ("src_ip", "port", col("period").log(2).round(), col("request_size").log1p().round()),
        (Measure("pool_channels", _ONE, "Parties that the host polls at this pace and size"),),
        over=_POLLS,
        counts="opens_channel",
    ),
    # The same timer and request on any host, as software that is installed everywhere has.
    Scope(
        "fleet",
        ("port", (24 * col("period").log(2)).round(), (4 * col("request_size").log1p()).round()),
        (Measure("fleet_channels", _ONE, "Channels of any host with this timer and request"),),
        over=_POLLS,
        counts="opens_channel",
    ),
)
COLUMNS = tuple(
    Column(measure.name, pl.Int64(), measure.meaning)
    for scope in SCOPES
    for measure in scope.measures
)
