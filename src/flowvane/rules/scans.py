"""Many attempts that achieve nothing: scans, sweeps and the Internet's background."""

from dataclasses import replace

import polars as pl
from polars import col

from flowvane import ports
from flowvane.features.scopes import ANSWERED, FRUITLESS
from flowvane.protocols import UDP
from flowvane.rules.base import (
    INBOUND,
    INTERNAL,
    SOURCE,
    UNICAST,
    Rule,
    Sign,
)
from flowvane.rules.reputation import FILE_SHARING
from flowvane.rules.thresholds import threshold

_PORTS = threshold("scan_ports", 15, "Ports tried in vain on one host in a day that make a scan")
_INSIDE_HOSTS = threshold("sweep_inside_hosts", 12, "Inside hosts tried in vain that make a sweep")
_OUTSIDE_HOSTS = threshold("sweep_outside_hosts", 25, "The same for outside hosts")


def _mostly_fruitless(fruitless: str, channels: str, at_least: int | pl.Expr) -> pl.Expr:
    return (col(fruitless) >= at_least) & (col(fruitless) >= 0.6 * col(channels))


# What a scan found open belongs to it; what the host uses every day does not.
_PART_OF_IT = FRUITLESS | ((col("received") > 0) & (col("channel_hours") == 1))
_TRACEROUTE = (col("proto") == UDP) & col("port").is_between(
    ports.TRACEROUTE[0], ports.TRACEROUTE[-1]
)
# A call tries every address and port at which the other side might be.
_CALLING = (col("proto") == UDP) & (col("port") >= 10_000) & ports.ODD
_MANY_PORTS = (
    (_mostly_fruitless("pair_fruitless", "pair_channels", _PORTS) & _PART_OF_IT)
    | (
        (col("night_ports").fill_null(0) >= _PORTS)
        & (col("pair_fruitless") >= 0.6 * col("pair_channels"))
    )
    | (~col("sized") & (col("pair_channels") >= 100) & (col("flows") < 1000))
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
# Most of a swarm's peers are gone, but some answer. A scan of one of these ports finds none.
_SHARES_FILES = FILE_SHARING & (col("sweep_fruitless") < 0.98 * col("sweep_channels").clip(100))
_MANY_HOSTS = (
    (_mostly_fruitless("sweep_fruitless", "sweep_channels", _SWEEP_SIZE) & _PART_OF_IT)
    | (
        (col("night_hosts").fill_null(0) >= _SWEEP_SIZE)
        & (col("sweep_fruitless") >= 0.6 * col("sweep_channels"))
    )
    # A few ports on each of a few hosts, too few of either to count alone.
    | (
        _mostly_fruitless(
            "source_fruitless", "source_channels", pl.when(INTERNAL).then(40).otherwise(100)
        )
        & FRUITLESS
        & ~ports.among(ports.WEB)
        & ~ports.ROUTINE
        & ~_CALLING
        & (
            (col("pair_channels") >= 3)
            | ((col("sweep_channels") >= 3) & (INTERNAL | INBOUND | ~ports.ODD))
        )
    )
    # Hosts that are up answer a ping.
    | (
        ports.IS_ICMP
        & INTERNAL
        & (col("sweep_channels") >= 50)
        & (col("received") > 0)
        & (col("channel_hours") == 1)
    )
) & ~(_TRACEROUTE | _SHARES_FILES)

_INSIDE_TARGETS = Sign(10, INTERNAL, "The scanner and its targets are both inside the network.")

PORT_SCAN = Rule(
    kind="port_scan",
    family="scan",
    subject=SOURCE,
    signature=SOURCE,
    when=_MANY_PORTS & UNICAST & ~INBOUND,
    base=54,
    summary="{who} scanned {port_count} on {whom}",
    observation="{source} tried {pair_channels:#port} on {destination} in one day, "
    "{pair_fruitless:n} of them in vain.",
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
    observation="{source} tried {sweep_channels:#host} on {service} in one day, "
    "{sweep_fruitless:n} of them in vain.",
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
