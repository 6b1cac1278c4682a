"""Channels too short to show a rhythm, where the name, certificate, client and port add up."""

import polars as pl
from polars import col

from flowvane.features.scopes import PATH, QUERY, REVERSED
from flowvane.features.summaries import SECOND
from flowvane.rules import reputation
from flowvane.rules.base import (
    LASTED,
    LONE_SERVER,
    ODD_PORT,
    OUTBOUND,
    OUTBREAK,
    SOURCE,
    WIDELY_USED,
    Rule,
    Sign,
)
from flowvane.rules.channels import (
    CARRIES_DATA,
    NO_SCAN,
    OVER_TCP,
    REGULAR,
    STEADY,
    STREAM,
    on_channel,
)
from flowvane.rules.thresholds import threshold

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
#: A bot that waits for orders says so little that its connection looks empty.
_WAITS = (col("channel_longest") >= 600 * SECOND) & (col("channel_failed") == 0)
_MAILS_OUT = (
    col("port").is_in([21, 25, 465, 587])
    & reputation.ASKED_ITS_ADDRESS
    & reputation.OBSCURE
    & (col("channel_flows") < 50)
)
_MANY_PEERS = Sign(
    -16,
    reputation.MANY_PEERS & ~reputation.FILE_SHARING & ~reputation.SHADY & ~_REPEATS,
    "Less worrying: the host called {peer_channels:#peer}, as calls and games do.",
)

SUSPECT = on_channel(
    kind="control_channel",
    when=OUTBOUND
    & OVER_TCP
    & ~reputation.FAMOUS
    & (CARRIES_DATA | _WAITS | _REPEATS | reputation.DYNAMIC)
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
            & (CARRIES_DATA | _WAITS)
            & (col("channel_midstream") == 0)
            & (ODD_PORT.when | reputation.SELF_SIGNED | reputation.RAW),
            "It stayed connected for {longest_session:span}.",
        ),
        Sign(8, _ANSWERS_ORDERS, "The client did most of the talking, as a remote shell does."),
        Sign(22, _MAILS_OUT, "Password stealers send their haul out by mail or FTP."),
        # Over the days, many hosts stray once or twice to any address in the long tail.
        OUTBREAK._replace(when=OUTBREAK.when & (col("channel_attempts") >= 6)),
        WIDELY_USED,
        *reputation.SIGNS,
        _MANY_PEERS,
        STREAM,
    ),
    facts={"longest_session": col("channel_longest") / SECOND},
    compare=("attempts",),
    technique="T1071",
    stage="control",
)

INSIDE_SHELL = on_channel(
    kind="control_channel",
    when=LONE_SERVER
    & ODD_PORT.when
    & reputation.UNRECOGNISED
    & (col("channel_longest") >= 120 * SECOND)
    & (col("channel_sent") + col("channel_received") < 50e6),
    base=30,
    # Without more against it, it is most often a new service, which the baseline asks about.
    least=40,
    summary="{who} opened a suspicious channel to the inside host {whom} on {what}",
    observation="{source} stayed connected for {longest_session:span}, in no known protocol, "
    "to a host that serves little else.",
    signs=(
        Sign(16, REVERSED, "{destination} had connected to it too, as before a reverse shell."),
        reputation.CONSUMER_PORT,
    ),
    facts={"longest_session": col("channel_longest") / SECOND},
    compare=("longest",),
    technique="T1571",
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

_DOMAINS = threshold("same_path_domains", 5, "Obscure domains sent messages at one path in a day")

#: Some malware hides its server among decoys, and sends them all the same request.
DECOYS = Rule(
    kind="control_channel",
    family="decoys",
    topics=("request",),
    subject=SOURCE,
    signature=SOURCE,
    when=(col("path_domains") >= _DOMAINS) & (2 * col("path_unwelcome") >= col("path_domains")),
    base=52,
    summary="{who} sent the same request to {domain_count}, such as {domain}",
    observation="In one day {source} sent data to {path} at {path_domains:#obscure domain}, "
    "mostly without a browser's user agent or in spite of errors.",
    facts={"path": PATH},
    technique="T1071.001",
    stage="control",
)

_URI_LENGTH = col("channel_sent") / col("channel_flows")
#: Words seldom have a capital after a small letter or a digit. Base64 has one in every four places.
_ENCODED = 8 * PATH.str.count_matches("[a-z0-9][A-Z]") >= PATH.str.len_bytes()

ENCODED_PATHS = on_channel(
    kind="control_channel",
    topics=("request",),
    when=OUTBOUND
    & (reputation.OBSCURE | reputation.SHADY)
    & (_URI_LENGTH >= 120)
    & _ENCODED
    & QUERY.is_null()
    & (col("check_ins") >= 3)
    & (LASTED >= 120)
    & (col("channel_received") < 200_000 * col("channel_flows"))
    & ~reputation.BROWSER,
    base=36,
    summary="{who} sent encoded data in the paths of its requests to {whom} on {what}",
    observation="{source} made {channel_flows:#request} over {channel_lasted:span}, "
    "whose paths average {uri_length:n} characters and read like Base64.",
    signs=(ODD_PORT, OUTBREAK, WIDELY_USED, *reputation.SIGNS, reputation.RARE_SOFTWARE),
    facts={"uri_length": _URI_LENGTH},
    technique="T1071.001",
    stage="control",
)
