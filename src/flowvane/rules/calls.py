"""Staying in touch with an endpoint: beacons, callbacks and long sessions."""

import polars as pl
from polars import col

from flowvane import ports
from flowvane.features.hosts import LOOKUPS_SEEN
from flowvane.features.summaries import HOUR
from flowvane.rules import reputation
from flowvane.rules.base import (
    HISTORY,
    INBOUND,
    INTERNAL,
    LASTED,
    LONE_SERVER,
    ODD_PORT,
    OUTBOUND,
    OUTBREAK,
    POPULAR,
    RARELY_USED,
    UNICAST,
    WIDELY_USED,
    Sign,
    absent_for,
)
from flowvane.rules.channels import (
    CARRIES_DATA,
    KEPT_ALIVE,
    LIKE_SIZES,
    NO_SCAN,
    ODD_TCP_PORT,
    OVER_TCP,
    POOL,
    PROBES,
    REGULAR,
    SESSION,
    STEADY,
    STREAM,
    USUAL_SERVER,
    on_channel,
)
from flowvane.rules.thresholds import threshold

# A recursive resolver asks many servers, and asks again each time an answer expires.
_RESOLVES = col("sweep_channels") >= 8
_AS_USUAL = ports.ROUTINE & (col("channel_sent") <= 1500 * col("channel_flows"))
_HOUSEKEEPING = (
    _AS_USUAL
    & (~ports.among(ports.DNS) | USUAL_SERVER | _RESOLVES)
    & ~(OVER_TCP & OUTBOUND & ~POPULAR & ~_RESOLVES)
)

_ALWAYS_THERE = ~absent_for(HISTORY)
_LOGIN = ports.among(ports.LOGIN, ports.ACCOUNTS) | col("login")

BEACON = on_channel(
    kind="beacon",
    when=REGULAR
    & CARRIES_DATA
    & ~KEPT_ALIVE
    & ~_HOUSEKEEPING
    & UNICAST
    & (OUTBOUND | (STEADY & ~_LOGIN & ~(INBOUND & ports.ROUTINE))),
    base=26,
    summary="{who} checked in with {whom} on {what} about every {period:span}",
    observation="{source} made {check_ins:n} answered check-ins over {channel_lasted:span}; "
    "{regularity:share} of the gaps were near {period:span}.",
    signs=(
        LIKE_SIZES,
        Sign(
            6,
            (col("check_ins") >= 100) & (col("regularity") >= 0.9),
            "It hardly ever missed a beat.",
        ),
        Sign(
            5,
            OUTBOUND & (col("check_ins") >= 1000) & (col("channel_hours") >= 12),
            "It went on through {channel_hours:#hour}, day and night.",
        ),
        Sign(
            8,
            OUTBOUND
            & ~STEADY
            & (col("period") <= 150)
            & (col("check_ins") >= 100)
            & (col("regularity") >= 0.9),
            "Updaters seldom call this often.",
        ),
        Sign(
            5,
            OUTBOUND & (HISTORY >= 4 * HOUR) & (col("period") < 600),
            "It began after {history:span} without it.",
        ),
        ODD_PORT,
        RARELY_USED,
        OUTBREAK,
        WIDELY_USED,
        *reputation.SIGNS,
        reputation.RARE_SOFTWARE,
        POOL,
        PROBES,
        Sign(
            -12,
            (col("fleet_channels") - col("client_channels") >= 6)
            & (col("pool_channels") < 3)
            & ~reputation.SHADY
            & _ALWAYS_THERE,
            "Less worrying: {fleet_channels:n} channels here share this timer and request.",
        ),
        Sign(
            -5,
            (col("period") >= 600) & (col("check_ins") < 48),
            "Less worrying: so far it has the slow pace of an update check.",
        ),
        Sign(
            -10, INBOUND & (LASTED < 3600), "Less worrying: it was brief, like a crawler's visit."
        ),
        Sign(-22, INTERNAL & ~LONE_SERVER, "Less worrying: both ends are inside the network."),
        Sign(0, LONE_SERVER, "{destination} is inside the network, but serves little else."),
        Sign(
            -12,
            ports.among(ports.STANDING, ports.ACCOUNTS, ports.LOGIN),
            "Less worrying: clients of {service} poll by design.",
        ),
    ),
    compare=("regularity", "attempts"),
    paced=True,
    technique="T1071",
    stage="control",
)

_FAILED_SHARE = col("channel_failed") / col("channel_flows")
# A sensor may log each repeat of a failed try as a flow, but it logs an answered try once.
_ANSWERED_FLOWS = col("channel_flows") - col("channel_failed")
_FAILED_TRIES = (
    pl.when(OVER_TCP & (col("channel_attempts") > _ANSWERED_FLOWS))
    .then(1 - _ANSWERED_FLOWS / col("channel_attempts"))
    .otherwise(_FAILED_SHARE)
)
_OFFLINE = (col("sweep_fruitless") >= 8) & ports.among(ports.WEB)

CALLBACK = on_channel(
    kind="callback",
    when=(pl.when(col("check_ins") >= 100).then(0.3).otherwise(0.6) <= _FAILED_SHARE)
    & (col("channel_attempts") >= 5)
    & (col("check_ins") >= 5)
    & (LASTED >= 120)
    & (OVER_TCP | ports.ODD)
    & ~(ports.ROUTINE & USUAL_SERVER)
    & (OUTBOUND | (INTERNAL & OVER_TCP & (col("check_ins") >= 20)))
    & NO_SCAN,
    base=28,
    summary="{who} kept calling {whom} on {what}, failing {failed_share:share} of the time",
    observation="{source} tried {channel_attempts:#time} over {channel_lasted:span}.",
    signs=(
        Sign(
            4 * col("check_ins").log(3).clip(0, 5),
            OVER_TCP & (col("check_ins") >= 15),
            "Ordinary programs give up long before that.",
        ),
        Sign(6, col("regularity") >= 0.7, "It retries about every {period:span}."),
        Sign(
            18,
            ~ports.among(ports.STANDING) & (col("channel_longest") >= HOUR) & OVER_TCP,
            "When it did get through, it stayed connected for {session:span}.",
        ),
        ODD_PORT._replace(when=ODD_PORT.when & (OVER_TCP | REGULAR)),
        RARELY_USED._replace(points=4),
        OUTBREAK._replace(points=OUTBREAK.points - 4),
        WIDELY_USED._replace(points=-14),
        *reputation.SIGNS,
        Sign(
            -14,
            reputation.PROVEN & col("domain").is_not_null() & ~reputation.DYNAMIC,
            "Less worrying: the name resolves, and a device retries its vendor for ever.",
        ),
        PROBES,
        Sign(-16, _OFFLINE, "Less worrying: the host could not reach many other sites either."),
        Sign(-24, col("port") == 25, "Less worrying: mail servers retry for days by design."),
        Sign(-34, INTERNAL, "Less worrying: inside a network this is most often a stale setting."),
    ),
    facts={"failed_share": _FAILED_TRIES, "session": SESSION},
    compare=("failed_share", "attempts"),
    technique="T1071",
    stage="control",
)

#: A channel that works, but keeps no rhythm.
RECONNECTING = on_channel(
    kind="callback",
    when=OUTBOUND
    & OVER_TCP
    & ports.ODD
    & CARRIES_DATA
    & ~KEPT_ALIVE
    & ~REGULAR
    & (col("check_ins") >= 50)
    & (LASTED >= 3600)
    & (col("channel_sent") + col("channel_received") < 20_000 * col("channel_flows")),
    base=20,
    summary="{who} kept reconnecting to {whom} on {what}",
    observation="{source} opened {channel_attempts:#small session} over {channel_lasted:span}.",
    signs=(
        ODD_PORT,
        LIKE_SIZES._replace(points=6),
        RARELY_USED,
        OUTBREAK,
        WIDELY_USED,
        *reputation.SIGNS,
    ),
    compare=("attempts",),
    technique="T1071",
    stage="control",
)

_LONG = threshold("session_hours", 2, "Hours connected to the outside that make a long session")
_LIKE_A_SHELL = ODD_TCP_PORT.when & (col("channel_sent") + col("channel_received") < 50e6)

LONG_SESSION = on_channel(
    kind="long_session",
    when=(pl.when(_LIKE_A_SHELL).then(45 * 60).otherwise(_LONG * 3600) <= SESSION)
    & (OUTBOUND | (INBOUND & (SESSION >= 8 * 3600)))
    & CARRIES_DATA
    & ~ports.ROUTINE
    & ~reputation.INVENTED,
    base=20,
    summary="{who} stayed connected to {whom} on {what} for {session:span}",
    observation="In that time {source} sent {channel_sent:size} "
    "and received {channel_received:size}.",
    signs=(
        Sign(6, SESSION >= 8 * 3600, "That is longer than a working day."),
        Sign(6, SESSION >= 24 * 3600, "It did not end overnight."),
        Sign(
            14,
            (col("channel_longest") >= 8 * HOUR) & (col("channel_sent") >= 500_000),
            "It carried more than the keep-alives of an idle connection.",
        ),
        ODD_TCP_PORT._replace(points=20),
        RARELY_USED,
        OUTBREAK,
        WIDELY_USED,
        *reputation.SIGNS,
        Sign(
            -8,
            reputation.UNDER_WAY & LOOKUPS_SEEN & col("domain").is_null() & ports.among(ports.WEB),
            "Less worrying: it has no name only because it was open before the log began.",
        ),
        STREAM,
        Sign(-12, ports.among(ports.STANDING), "Less worrying: {service} stays open by design."),
    ),
    facts={"session": SESSION},
    compare=("longest",),
    technique="T1572",
    stage="control",
)
