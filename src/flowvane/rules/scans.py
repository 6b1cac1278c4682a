"""Many attempts that achieve nothing: scans, sweeps, floods and the Internet's background."""

from dataclasses import replace

import polars as pl
from polars import col

from flowvane import ports, protocols
from flowvane.features.scopes import ANSWERED, FRUITLESS
from flowvane.features.summaries import SECOND
from flowvane.protocols import UDP
from flowvane.rules.base import (
    INBOUND,
    INTERNAL,
    SOURCE,
    UNICAST,
    Rule,
    Sign,
)
from flowvane.rules.thresholds import threshold

_PORTS = threshold("scan_ports", 15, "Ports tried in vain on one host in a day that make a scan")
_INSIDE_HOSTS = threshold("sweep_inside_hosts", 12, "Inside hosts tried in vain that make a sweep")
_OUTSIDE_HOSTS = threshold("sweep_outside_hosts", 25, "The same for outside hosts")
_FLOOD = threshold("flood_connections", 500, "Failed connections in an hour that make a flood")


def _mostly_fruitless(fruitless: str, channels: str, at_least: int | pl.Expr) -> pl.Expr:
    return (col(fruitless) >= at_least) & (col(fruitless) >= 0.6 * col(channels))


# What a scan found open belongs to it; what the host uses every day does not.
_PART_OF_IT = FRUITLESS | ((col("received") > 0) & (col("channel_hours") == 1))
_TRACEROUTE = (col("proto") == UDP) & col("port").is_between(
    ports.TRACEROUTE[0], ports.TRACEROUTE[-1]
)
_MANY_PORTS = (
    (_mostly_fruitless("pair_fruitless", "pair_channels", _PORTS) & _PART_OF_IT)
    | (~col("sized") & (col("pair_channels") >= 100))
) & ~(_TRACEROUTE & (col("pair_channels") <= 101))

# Browsers and clocks call many servers, and lose them all at once when the line is down.
_SWEEP_SIZE = (
    pl.when(col("port") == 7680)  # Windows asks every neighbour for its updates
    .then(None)
    .when(ports.among(ports.HOUSEKEEPING) | (ports.among(ports.WEB, ports.DNS) & ~INTERNAL))
    .then(100)
    .when(INTERNAL)
    .then(_INSIDE_HOSTS)
    .otherwise(_OUTSIDE_HOSTS)
)
_MANY_HOSTS = (
    (_mostly_fruitless("sweep_fruitless", "sweep_channels", _SWEEP_SIZE) & _PART_OF_IT)
    # A few ports on each of a few hosts, too few of either to count alone.
    | (
        _mostly_fruitless(
            "source_fruitless", "source_channels", pl.when(INTERNAL).then(40).otherwise(100)
        )
        & FRUITLESS
        & ~ports.among(ports.WEB)
        & ~ports.ROUTINE
    )
    # Hosts that are up answer a ping.
    | (
        ports.IS_ICMP
        & INTERNAL
        & (col("sweep_channels") >= 50)
        & (col("received") > 0)
        & (col("channel_hours") == 1)
    )
) & ~_TRACEROUTE

_INSIDE_TARGETS = Sign(10, INTERNAL, "The scanner and its targets are both inside the network.")

PORT_SCAN = Rule(
    kind="port_scan",
    family="scan",
    subject=SOURCE,
    signature=SOURCE,
    when=_MANY_PORTS & UNICAST & ~INBOUND,
    base=54,
    summary="{who} scanned {port_count} on {whom}",
    observation="{source} tried {pair_channels:#port} on {destination} in one day, mostly in vain.",
    signs=(
        _INSIDE_TARGETS,
        Sign(8, col("pair_fruitless") >= 200, "That is far more ports than any program needs."),
    ),
    compare=("ports_tried", "source_failed_share"),
    technique="T1046",
    stage="discovery",
)

HOST_SWEEP = Rule(
    kind="host_sweep",
    family="scan",
    subject=SOURCE,
    signature=("src_ip", "port", "proto"),
    when=_MANY_HOSTS & ~_MANY_PORTS & UNICAST & ~INBOUND,
    base=44,
    summary="{who} scanned {whom} on {what}",
    observation="{source} tried {sweep_channels:#host} on {service} in one day.",
    signs=(
        _INSIDE_TARGETS,
        Sign(8, col("sweep_fruitless") >= 200, "That is far more hosts than any program needs."),
        Sign(
            12,
            ports.among(ports.ADMIN, ports.ACCOUNTS),
            "Worms and intruders look for {service} to get into the next machine.",
        ),
        Sign(
            -40,
            (col("channel_hours") >= 6) & (col("regularity") >= 0.8) & ANSWERED,
            "Less worrying: the hosts answer a check every {period:span}, as from a monitor.",
        ),
    ),
    compare=("hosts_tried", "source_failed_share"),
    technique="T1046",
    stage="discovery",
)


def _from_outside(scan: Rule, when: pl.Expr, fruitless: pl.Expr) -> Rule:
    """Anything on the Internet is scanned all day, so all outside scanners share one incident."""
    thorough = fruitless >= 100
    return replace(
        scan,
        family="outside scan",
        subject=(),
        when=when & INBOUND,
        base=32,
        signs=(
            Sign(
                8 + fruitless.log10(),
                thorough,
                "That is a deliberate survey, beyond the usual stray probes.",
            ),
        ),
        technique="T1595",
    )


OUTSIDE_PORT_SCAN = _from_outside(PORT_SCAN, _MANY_PORTS, col("pair_fruitless"))
OUTSIDE_SWEEP = _from_outside(HOST_SWEEP, _MANY_HOSTS & ~_MANY_PORTS, col("sweep_fruitless"))

PROBES = Rule(
    kind="internet_probes",
    family="probes",
    subject=(),
    signature=(),
    when=INBOUND & FRUITLESS,
    base=15,
    summary="{who} probed {port_count} on {whom} and got nowhere",
    observation="{total_flows:#connection} from outside failed or carried no data, "
    "as happens to anything that faces the Internet.",
    compare=("failed_share",),
    technique="T1595",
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
    & (ports.IS_ICMP | (col("sized") & (col("received") == 0) & ~INTERNAL))
    & ((col("proto") != protocols.TCP) | (col("empty") + col("midstream") > 0))
)

FLOOD = Rule(
    kind="flood",
    family="flood",
    subject=("dst_ip",),
    signature=("dst_ip", "port", "proto"),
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
        Sign(14, col("direction") == "outbound", "An inside host is attacking someone else."),
        Sign(
            -16,
            INTERNAL & ~_IN_VAIN & ~_ONE_STREAM,
            "Less worrying: both ends are inside and the connections were served.",
        ),
    ),
    compare=("service_flows", "service_failed_share"),
    technique="T1498",
)
