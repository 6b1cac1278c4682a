"""Denial of service: by volume, by requests, or by holding connections open."""

from functools import partial

from polars import col

from flowvane import ports
from flowvane.features.scopes import FRUITLESS
from flowvane.features.summaries import SECOND
from flowvane.protocols import TCP
from flowvane.rules.base import INBOUND, INTERNAL, LASTED, UNICAST, Rule, Sign
from flowvane.rules.thresholds import threshold

_FLOOD = threshold("flood_connections", 500, "Failed connections in an hour that make a flood")
_HELD = threshold("held_connections", 100, "Idle connections from one source in an hour")
_REQUESTS = threshold("flood_requests", 3000, "Web requests from one source in an hour")

_floods = partial(
    Rule, kind="flood", family="flood", subject=("dst_ip",), signature=("dst_ip", "port", "proto")
)

_PER_SECOND = col("flows") / col("busy_seconds").clip(1)
_OTHER_HOURS = (col("channel_flows") - col("flows")) / (col("channel_hours") - 1).clip(1)
_IN_VAIN = col("empty") * 2 > col("flows")
_ONE_SOURCE = ~(ports.among(ports.HOUSEKEEPING) & INTERNAL) & (
    (_IN_VAIN & (col("flows") >= _FLOOD) & (_PER_SECOND >= 5))
    | (
        (col("flows") >= 1000)
        & (_PER_SECOND >= 15)
        & (col("flows") >= 10 * _OTHER_HOURS)
        & (INBOUND | ~ports.among(ports.DNS))
    )
)
_MANY_SOURCES = (
    FRUITLESS
    & ~(ports.ROUTINE & INTERNAL)
    & (
        (col("burst_fruitless") >= 300)
        | (col("burst_failed") >= 3000)
        | (col("service_failed") >= 10_000)
    )
    & (col("burst_channels") >= 3)
)
_STAMPEDE = (
    INBOUND & (col("burst_flows") >= 3000) & (2 * col("burst_flows") >= col("service_flows"))
)
# Replies to requests that were forged in the target's name come to any port.
_REFLECTED = (
    INBOUND & (col("target_channels") >= 500) & (col("sent") >= 100_000) & (col("received") == 0)
)
# One flow can be a flood, since a sensor counts all packets between the same ports as one.
_PACKET_RATE = col("packets") / ((col("last") - col("first")) / SECOND).clip(1)
_ONE_STREAM = (
    (col("packets") >= 50_000)
    & (_PACKET_RATE >= 1000)
    & (col("longest") > 0)  # without durations, a day's ping would seem to take a second
    & (ports.IS_ICMP | (col("sized") & (col("received") == 0) & ~INTERNAL))
    & ((col("proto") != TCP) | (col("empty") + col("midstream") > 0))
)

_ATTACKS_OTHERS = Sign(
    14, col("direction") == "outbound", "An inside host is attacking someone else."
)

FLOOD = _floods(
    when=(_ONE_SOURCE | _MANY_SOURCES | _STAMPEDE | (_REFLECTED & col("sized")) | _ONE_STREAM)
    & UNICAST,
    base=46,
    summary="{who} flooded {whom} on {what} with {total_flows:#connection} ({total_sent:size})",
    observation="{service} on {destination} received {service_flows:#connection} in one hour, "
    "and {service_failed:n} failed.",
    signs=(
        Sign(8, _ONE_SOURCE & _IN_VAIN, "{source} opened {flows:n} in {busy_seconds:span}."),
        Sign(14, _MANY_SOURCES, "{burst_channels:n} sources began within one minute."),
        Sign(12, _ONE_STREAM, "{source} sent {packets:#packet} in one stream."),
        _ATTACKS_OTHERS,
        Sign(
            -16,
            INTERNAL & ~_IN_VAIN & ~_ONE_STREAM,
            "Less worrying: both ends are inside and the connections were served.",
        ),
    ),
    compare=("service_flows", "service_failed_share"),
    technique="T1498",
)

#: A proxy or a busy program keeps up its rate, while an attack is an episode.
_SURGE = col("flows") >= 5 * (col("channel_flows") - col("flows")) / (LASTED / 3600).clip(1)
_WEB_SERVER = ports.among(ports.WEB) | (col("speaks") == "http")

#: A browser opens six connections to a server. This opens hundreds, and says next to nothing.
HOLDING = _floods(
    when=_WEB_SERVER
    & (col("notable") >= _HELD)
    & (4 * col("notable") >= col("flows"))
    & (_PER_SECOND >= 3)
    & _SURGE,
    base=48,
    summary="{who} tied up {whom} on {what} with idle connections",
    observation="{source} opened {flows:#connection} in {busy_seconds:span}, and held {notable:n} "
    "open for 20 s or more with next to nothing said.",
    signs=(_ATTACKS_OTHERS,),
    compare=("attempts", "longest"),
    technique="T1499",
)

#: Served requests, too few a second to fill a line but far more than any visitor makes.
HAMMERING = _floods(
    topics=("connection", "request"),
    when=_WEB_SERVER
    & (INBOUND | INTERNAL)
    & (col("flows") >= _REQUESTS)
    & (_PER_SECOND >= 5)
    & _SURGE,
    base=42,
    summary="{who} hammered the web server {whom} on {what}",
    observation="{source} made {flows:n} requests or connections in {busy_seconds:span}.",
    signs=(
        Sign(
            -12,
            INTERNAL & col("sized") & (col("steadiness") < 0.8),
            "Less worrying: both ends are inside, and the requests differ as a busy program's do.",
        ),
    ),
    technique="T1499",
)
