"""Channels too short to show a rhythm, where the name, certificate, client and port add up."""

import polars as pl
from polars import col

from flowvane.features.summaries import SECOND
from flowvane.rules import reputation
from flowvane.rules.base import ODD_PORT, OUTBOUND, OUTBREAK, WIDELY_USED, Sign
from flowvane.rules.channels import CARRIES_DATA, NO_SCAN, OVER_TCP, REGULAR, STEADY, on_channel

_LEAST = 30
_REPEATS = (col("check_ins") >= 6) & (col("regularity") >= 0.8) & STEADY
#: Too few check-ins for a beacon, but on the dot, and to a party that nobody vouches for.
_PUNCTUAL = (
    _REPEATS
    & ~REGULAR
    & CARRIES_DATA
    & (col("cadence") >= 0.9)
    & col("period").is_between(10, 600)
    & (reputation.OBSCURE | reputation.SHADY)
)
#: Orders are short and their results are long, which is the reverse of a client and its server.
_ANSWERS_ORDERS = (
    ODD_PORT.when
    & col("sized")
    & CARRIES_DATA
    & (col("channel_received") > 0)
    & (col("channel_sent") >= 2 * col("channel_received"))
    & (
        col("channel_sent")
        >= pl.when(col("channel_longest") >= 60 * SECOND).then(5000).otherwise(100_000)
    )
)
_MAILS_OUT = (
    col("port").is_in([21, 25, 465, 587])
    & col("host_mirrored")
    & reputation.OBSCURE
    & (col("channel_flows") < 50)
)
_MANY_PEERS = Sign(
    -16,
    (col("peer_channels") >= 10) & ~reputation.FILE_SHARING & ~reputation.SHADY & ~_REPEATS,
    "Less worrying: the host called {peer_channels:#peer}, as calls and games do.",
)

SUSPECT = on_channel(
    kind="control_channel",
    when=OUTBOUND
    & OVER_TCP
    & ~reputation.FAMOUS
    & (CARRIES_DATA | _REPEATS | reputation.DYNAMIC)
    & (ODD_PORT.when | reputation.SHADY | reputation.MISPLACED | _MAILS_OUT | _PUNCTUAL)
    & ~reputation.INVENTED
    & NO_SCAN,
    base=9,
    least=_LEAST,
    summary="{who} opened a suspicious channel to {whom} on {what}",
    observation="{source} made {channel_attempts:#connection} over {channel_lasted:span}, "
    "sent {channel_sent:size} and received {channel_received:size}.",
    signs=(
        ODD_PORT,
        Sign(16, _REPEATS, "It sent much the same about every {period:span}."),
        Sign(10, _PUNCTUAL, "The gaps hardly differ."),
        reputation.RARE_SOFTWARE,
        Sign(
            8,
            ~_REPEATS & STEADY & CARRIES_DATA & (col("channel_attempts") >= 100),
            "{steadiness:share} of the connections sent about the same {request_size:size}.",
        ),
        Sign(
            8,
            (col("channel_longest") >= 120 * SECOND)
            & CARRIES_DATA
            & (col("channel_midstream") == 0)
            & (ODD_PORT.when | reputation.SELF_SIGNED),
            "It stayed connected for {longest_session:span}.",
        ),
        Sign(8, _ANSWERS_ORDERS, "The client did most of the talking, as a remote shell does."),
        Sign(22, _MAILS_OUT, "Password stealers send their haul out by mail or FTP."),
        OUTBREAK,
        WIDELY_USED,
        *reputation.SIGNS,
        _MANY_PEERS,
    ),
    facts={"longest_session": col("channel_longest") / SECOND},
    compare=("attempts",),
    technique="T1071",
    stage="control",
)

#: A browser fetches a page before it posts to it. A program that reports home only posts.
REPORTING = on_channel(
    kind="control_channel",
    topics=("request",),
    when=OUTBOUND
    & ~reputation.RANKED
    & (~reputation.BROWSER | reputation.SHADY)
    & (col("channel_notable") >= 0.8 * col("channel_flows")),
    base=22,
    least=_LEAST,
    summary="{who} posted data to {whom} on {what}",
    observation="{source} made {channel_notable:#POST request} over {channel_lasted:span}, "
    "and fetched no page there.",
    signs=(
        ODD_PORT,
        Sign(10, _REPEATS, "It posted about every {period:span}."),
        Sign(
            10,
            (col("channel_flows") >= 3) & (2 * col("channel_failed") > col("channel_flows")),
            "It went on though the server answered with errors.",
        ),
        Sign(
            6,
            col("detail").str.contains(r"(?i)^\S+ [^?]*\.(php|aspx?)$") & reputation.OBSCURE,
            "It posts straight to a script, as to a control panel.",
        ),
        OUTBREAK,
        WIDELY_USED,
        *reputation.SIGNS,
        reputation.RARE_SOFTWARE,
    ),
    technique="T1071.001",
    stage="control",
)
