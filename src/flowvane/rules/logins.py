"""Getting into machines: guessing passwords, and moving from one inside host to others."""

from dataclasses import replace

import polars as pl
from polars import col

from flowvane import ports
from flowvane.features.scopes import ADMINISTERS, FRUITLESS
from flowvane.features.summaries import HOUR, SECOND
from flowvane.protocols import TCP
from flowvane.rules.base import (
    HISTORY,
    INBOUND,
    INTERNAL,
    LASTED,
    NEW_SERVICE,
    OUTBOUND,
    POPULAR,
    SOURCE,
    UNICAST,
    WIDELY_USED,
    Rule,
    Sign,
)
from flowvane.rules.thresholds import threshold

# RDP and FTP may be wrapped in TLS. On other login ports, TLS or HTTP is something else.
_SOMETHING_ELSE = col("speaks").is_in(["tls", "http"]) & ~col("port").is_in([21, 3389])
_TYPED_LOGIN = (ports.among(ports.LOGIN) & ~_SOMETHING_ELSE) | col("login")
_TRIES = threshold(
    "guessing_sessions", 12, "Short sessions with a login service that may be guesses"
)
_SERVED = col("channel_flows") - col("channel_empty")
# Sessions that got in are far larger, so go by the commonest size, or leave out the largest.
_BYTES_PER_TRY = (
    pl.when((col("steadiness") >= 0.8) & (col("channel_attempts") >= 50))
    .then(3 * col("request_size"))
    .otherwise(
        (col("channel_sent") + col("channel_received") - col("channel_largest"))
        / (col("channel_flows") - 1).clip(1)
    )
)
_PER_HOUR = col("channel_attempts") / col("channel_hours")
_SHORT_SESSIONS = (col("proto") == TCP) & (_SERVED >= _TRIES) & (_BYTES_PER_TRY < 20_000) & UNICAST

# Mail clients and programs log in all day, so on their ports only a burst of like sessions counts.
_BURST = (
    (_PER_HOUR >= 100)
    & (col("channel_hours") <= 6)
    & (col("steadiness") >= 0.9)
    & (~POPULAR.fill_null(False) | (_PER_HOUR >= 500))
)
_HURRIED = pl.when(col("steadiness") >= 0.8).then(12).otherwise(40) <= _PER_HOUR
_GUESSING = _SHORT_SESSIONS & (
    (_TYPED_LOGIN & (_HURRIED | INBOUND))
    | ((ports.among(ports.ACCOUNTS) | col("port").is_in([88, 389])) & _BURST)
)
_GOT_IN = (
    _HURRIED & (col("channel_largest") >= 100_000) & (col("channel_largest") >= 20 * _BYTES_PER_TRY)
)
_SUCCESS = Sign(
    22,
    _GOT_IN,
    "One session moved {channel_largest:size}, far more than the rest: a guess may have worked.",
)

GUESSING = Rule(
    kind="password_guessing",
    family="guessing",
    subject=SOURCE,
    signature=("src_ip", "dst_ip", "port"),
    when=_GUESSING & (~INBOUND | _GOT_IN),
    base=44,
    summary="{who} made {total_flows:n} short login attempts on {whom}, {what}",
    observation="{source} opened {channel_attempts:#session} with {destination} "
    "in {channel_lasted:span}, each too small to be real work.",
    signs=(
        Sign(12, _TYPED_LOGIN & ~INBOUND, "An inside host is doing the guessing."),
        Sign(
            6,
            col("steadiness") >= 0.8,
            "{steadiness:share} sent about the same {request_size:size}.",
        ),
        _SUCCESS,
        WIDELY_USED._replace(when=POPULAR & OUTBOUND),
        Sign(
            -32,
            ~INBOUND
            & (col("channel_hours") >= 6)
            & (col("regularity") >= 0.8)
            & (col("period") >= 55),
            "Less worrying: one every {period:span} for hours looks like a scheduled job.",
        ),
    ),
    compare=("attempts", "sent_per_flow"),
    technique="T1110",
    stage="spread",
)

#: A botnet's members each make too few guesses to be noticed.
_SHARED_OUT = (
    _TYPED_LOGIN
    & ~FRUITLESS
    & (col("largest") < 20_000)
    & (col("service_flows") - col("service_failed") >= 300)
)

OUTSIDE_GUESSING = replace(
    GUESSING,
    family="outside guessing",
    subject=("port",),
    signature=("dst_ip", "port"),
    when=(_GUESSING | _SHARED_OUT) & INBOUND & ~_GOT_IN,
    base=34,
    signs=(
        Sign(
            6 + col("channel_attempts").clip(1).log10(),
            ((col("channel_attempts") >= 20) & (_PER_HOUR >= 12)) | _SHARED_OUT,
            "The service answers anyone outside, so only its passwords protect it.",
        ),
    ),
)

_NEW_HOSTS = threshold("spread_hosts", 5, "First-time logins to inside hosts in a day")
_HAS_HISTORY = HISTORY >= HOUR
_FIRST_DAY = col("first") - col("channel_first") < 86_400 * SECOND

SPREAD = Rule(
    kind="internal_spread",
    family="spread",
    subject=SOURCE,
    signature=("src_ip", "port"),
    when=ADMINISTERS
    & _FIRST_DAY
    & ~POPULAR
    & (
        (_HAS_HISTORY & (col("spread_channels") >= _NEW_HOSTS))
        | (col("spread_channels") >= _NEW_HOSTS + 3)
    ),
    base=42,
    summary="{who} connected to {whom} on {what} for the first time",
    observation="{source} reached {spread_channels:#new inside host} on {service} in one day.",
    signs=(
        Sign(14, _HAS_HISTORY, "It had been active for {history:span} without doing so."),
        Sign(
            8,
            (col("client_channels") == 1) | NEW_SERVICE,
            "No other host used {service} on {destination} before.",
        ),
        Sign(6, col("spread_channels") >= 20, "That is more than a person would visit by hand."),
        Sign(
            -32,
            ~_HAS_HISTORY
            & (LASTED >= 1800)
            & (col("channel_hours") >= 2)
            & (20 * col("sweep_fruitless") < col("sweep_channels")),
            "Less worrying: it finds every host and comes back to it, as a patch server does.",
        ),
    ),
    compare=("hosts_tried",),
    technique="T1021",
    stage="spread",
)

#: A few guesses on each of very many servers, as an infected host makes.
SPRAYING = replace(
    GUESSING,
    signature=("src_ip", "port"),
    when=_TYPED_LOGIN
    & ~INTERNAL
    & ~INBOUND
    & ~FRUITLESS
    & (col("sweep_channels") >= 50)
    & (col("largest") < 20_000),
    base=56,
    observation="{source} opened short sessions with {sweep_channels:#host} on {service} in a day.",
    signs=(),
    compare=("hosts_tried", "sent_per_flow"),
    technique="T1110.003",
)
