"""The scopes: which summaries belong together, and what is counted over them."""

from typing import Literal, NamedTuple

import polars as pl
from polars import col

from flowvane import addresses, ports
from flowvane.features.keys import digest, key_of
from flowvane.features.summaries import HOUR, IS_CONNECTION, SECOND
from flowvane.schema import Column

FRUITLESS = col("empty") == col("flows")
ANSWERED = col("channel_failed") * 2 < col("channel_flows")
FROM_INSIDE = col("direction").is_in(["outbound", "internal"])
ADMINISTERS = (col("direction") == "internal") & ports.among(ports.ADMIN) & ~FRUITLESS
NETWORK = addresses.network_of(col("dst_ip"), 24, 64)

#: A call to a bare address on a port of no known service, as peers make.
TO_A_PEER = (col("port") >= 1024) & ports.ODD & col("domain").is_null()
#: An hour's upload that is too small to be reported by itself.
SMALL_UPLOAD = (col("sent") >= 1e6) & (col("sent") >= 4 * col("received")) & col("sized")

#: The path of a summary's first request, and that request's query string.
PATH = col("detail").str.extract(r"^\S+ (?:http://[^/]*)?(/[^?]*)")
QUERY = col("detail").str.extract(r"\?(.*)")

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
_TOPIC = col("topic").to_physical()
_PARTY = ("party", "port", "proto", _TOPIC)
_CALLS = ("connection", "request", "lookup")
_OUTBOUND = col("direction").is_in(["outbound", "transit"])
_AROUND_MIDNIGHT = (col("hour") + 3) % 24 < 6
_NIGHT = (col("hour") + 3) // 24
_UNRANKED = col("standing").is_in(["obscure", "dynamic"])
_MISSING = _UNRANKED & (2 * col("failed") >= col("flows"))
_RANDOM = _UNRANKED & col("gibberish")
_UPWARDS = col("src_ip") < col("dst_ip")
_ENTERS = IS_CONNECTION & ports.among(ports.ADMIN) & ~FRUITLESS
_CARRIES_A_MESSAGE = (col("notable") > 0) | (QUERY.str.len_bytes() >= 30)
#: Many unrelated sites have these: a front page, and a BitTorrent tracker's two addresses.
_COMMON_PATH = PATH.str.contains(r"^/(index\.\w+)?$|/(announce|scrape)(\.php)?$")
_UNWELCOME = (2 * col("failed") > col("flows")) | ~col("agent").str.starts_with(
    "Mozilla/"
).fill_null(False)

#: Whether the destination itself opened an administrative connection to the source that day.
REVERSED = (pl.when(_UPWARDS).then("entries_down").otherwise("entries_up") > 0).fill_null(False)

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
        topics=_CALLS,
    ),
    Scope(
        "newcomer",
        (*_PARTY, _FIRST_DAY),
        (Measure("newcomer_channels", _ONE, "Hosts that began to poll it on the same day"),),
        over=col("regularity") >= 0.5,
        counts="opens_channel",
        topics=_CALLS,
    ),
    # Large services answer on many neighbouring addresses, each with few clients of its own.
    Scope(
        "neighbour",
        (NETWORK, "port", "proto", _TOPIC),
        (Measure("neighbour_channels", _ONE, "Channels to this port in the destination's subnet"),),
        over=col("direction") == "outbound",
        counts="opens_channel",
        topics=("connection", "request"),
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
    # A scan that straddles midnight is cut in two by the scopes that go by the day.
    Scope(
        "night pair",
        ("src_ip", "dst_ip", _NIGHT),
        (Measure("night_ports", _ONE, "New ports tried in vain on this host around midnight"),),
        over=_AROUND_MIDNIGHT & FRUITLESS & FROM_INSIDE,
        counts="opens_channel",
    ),
    Scope(
        "night sweep",
        ("src_ip", "port", "proto", _NIGHT),
        (Measure("night_hosts", _ONE, "New hosts tried in vain on this port around midnight"),),
        over=_AROUND_MIDNIGHT & FRUITLESS & FROM_INSIDE,
        counts="opens_channel",
    ),
    Scope(
        "peer",
        ("src_ip", _DAY),
        (
            Measure("peer_channels", _ONE, "Bare addresses called on odd ports today"),
            Measure("peer_sharing", ports.among(ports.SHARING), "Those on file-sharing ports"),
            Measure("peer_answering", ~FRUITLESS, "Those that answered with data"),
        ),
        over=_OUTBOUND & TO_A_PEER,
        counts="opens_day",
    ),
    Scope(
        "scatter",
        ("src_ip", _DAY),
        (
            Measure("scatter_parties", col("opens_day"), "Parties that got a small upload today"),
            Measure("scatter_megabytes", col("sent") // 1_000_000, "What they got in all"),
        ),
        over=_OUTBOUND
        & SMALL_UPLOAD
        & (col("sent") < LARGE_UPLOAD)
        & ~col("standing").is_in(["popular", "known"]),
    ),
    Scope(
        "agent",
        (key_of(col("agent")),),
        (Measure("agent_channels", _ONE, "Channels out with this user agent or TLS fingerprint"),),
        over=_OUTBOUND & col("agent").is_not_null(),
        counts="opens_channel",
        topics=("connection", "request", "executable"),
    ),
    Scope(
        "visit",
        ("src_ip", "reached"),
        (
            Measure(
                "visit_channels",
                IS_CONNECTION & (col("port") != 53),
                "The host's connections into this domain",
            ),
        ),
        over=(col("reached") != 0) & (col("standing") != "popular"),
        counts="opens_channel",
        topics=("connection", "lookup"),
    ),
    Scope(
        "hour's names",
        ("src_ip", "hour"),
        (
            Measure("hour_domains", _ONE, "Domains short of popular looked up in this hour"),
            Measure("hour_missing", _MISSING, "The obscure ones that do not exist"),
            Measure("hour_random", _RANDOM, "The obscure ones that read like random letters"),
            Measure("hour_generated", _MISSING & _RANDOM, "Those that are both"),
        ),
        topics=("lookup",),
    ),
    Scope(
        "day's names",
        ("src_ip", _DAY),
        (
            Measure("day_random", _RANDOM, "Obscure domains of random letters looked up today"),
            Measure("day_generated", _MISSING & _RANDOM, "Those that do not exist"),
            Measure("day_missing", _MISSING, "Obscure domains of any sort that do not exist"),
        ),
        over=_UNRANKED,
        counts="opens_day",
        topics=("lookup",),
    ),
    Scope(
        "claim",
        ("src_ip", _DAY),
        (
            Measure("claim_domains", _ONE, "Obscure TLS names used today without a look-up"),
            Measure("claim_random", col("gibberish"), "Those that read like random letters"),
        ),
        over=(col("standing") == "obscure")
        & (col("speaks") == "tls")
        & ~col("looked_up")
        & ~col("proxied"),
        counts="opens_day",
    ),
    Scope(
        "census",
        ("src_ip", _DAY),
        (Measure("census_hosts", _ONE, "Hosts asked today to list shares, sessions or accounts"),),
        counts="opens_day",
        topics=("enumeration",),
    ),
    Scope(
        "path",
        ("src_ip", key_of(PATH), _DAY),
        (
            Measure("path_domains", _ONE, "Obscure domains sent a message at this path today"),
            Measure("path_unwelcome", _UNWELCOME, "Those with errors, or no browser's user agent"),
        ),
        over=_OUTBOUND & _UNRANKED & _CARRIES_A_MESSAGE & ~_COMMON_PATH,
        counts="opens_day",
        topics=("request",),
    ),
    # Two inside hosts, whichever of them called.
    Scope(
        "couple",
        (
            pl.when(_UPWARDS).then("src_ip").otherwise("dst_ip"),
            pl.when(_UPWARDS).then("dst_ip").otherwise("src_ip"),
            _DAY,
        ),
        (
            Measure("entries_up", _ENTERS & _UPWARDS, "Admin channels from the lower address"),
            Measure("entries_down", _ENTERS & ~_UPWARDS, "Those from the higher address"),
        ),
        over=(col("direction") == "internal") & ~FRUITLESS & (_ENTERS | ports.ODD | ~IS_CONNECTION),
        counts="opens_day",
        topics=("connection", "coercion"),
    ),
)
COLUMNS = tuple(
    Column(measure.name, pl.Int64(), measure.meaning)
    for scope in SCOPES
    for measure in scope.measures
)


def inside_host(summaries: pl.DataFrame) -> pl.Expr:
    """The digest of each summary's source, or null where that is outside."""
    return pl.when(FROM_INSIDE).then(digest("host", summaries["src_ip"]))
