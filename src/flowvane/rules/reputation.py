"""What a party's name, its certificate and the calling program say about a channel.

None of this is suspicious alone. Rules that have seen something add these signs to it.
"""

import ipaddress

import polars as pl
from polars import col

from flowvane import addresses, ports
from flowvane.features.hosts import LOOKUPS_SEEN
from flowvane.features.summaries import SECOND
from flowvane.protocols import TCP
from flowvane.rules.base import DAY, HISTORY, OUTBOUND, Sign, absent_for

_STANDING = col("standing")
_HTTP, _TLS = col("speaks") == "http", col("speaks") == "tls"
_GENUINE = ~col("forged")
_NAMELESS = OUTBOUND & col("domain").is_null()

FAMOUS = (_STANDING == "popular") & _GENUINE
RANKED = _STANDING.is_in(["popular", "known", "mirror"]) & _GENUINE
OBSCURE, DYNAMIC = _STANDING == "obscure", _STANDING == "dynamic"
#: DNS gave the host this address for this name, or a proxy looked the name up for it.
PROVEN = (col("looked_up") | col("proxied")) & _GENUINE
#: The client named no host where its protocol has a place for one.
BY_ADDRESS = _NAMELESS & col("inspected") & (_HTTP | _TLS)
#: What was open when the log began may have been looked up before that. Only TCP shows its opening.
UNDER_WAY = (col("midstream") == col("flows")) | (
    (col("proto") != TCP) & (col("first") - col("host_first") < 60 * SECOND)
)
NEVER_LOOKED_UP = _NAMELESS & ~col("looked_up") & LOOKUPS_SEEN.fill_null(False) & ~UNDER_WAY
SELF_SIGNED = OUTBOUND & col("self_signed") & ~RANKED
#: Signs that software from a vendor hardly ever shows.
SHADY = BY_ADDRESS | SELF_SIGNED | DYNAMIC | col("contradicted")

ASKED_ITS_ADDRESS = (col("host_mirrored") >= col("first") - DAY).fill_null(False)

FILE_SHARING = (
    (col("peer_channels") >= 10) & (50 * col("peer_sharing") >= col("peer_channels"))
).fill_null(False)
#: A scan's targets are many bare addresses too, but hardly any of them answer.
PEERS_ANSWER = 10 * col("peer_answering") >= col("peer_channels")
MANY_PEERS = ((col("peer_channels") >= 10) & PEERS_ANSWER).fill_null(False)
#: The host makes up a new server name for each connection, as Tor does.
INVENTED = (
    ((col("claim_random") >= 5) | ((col("claim_domains") >= 3) & LOOKUPS_SEEN))
    & (2 * col("claim_random") >= col("claim_domains"))
).fill_null(False)
#: Browsers visit many sites with one user agent. Other programs have their own, and visit few.
BROWSER = (_HTTP & (col("agent_channels") >= 20)).fill_null(False)

#: Telegram's apps call these networks by address, in a protocol of their own.
_TELEGRAM = (
    "149.154.160.0/20", "91.108.4.0/22", "91.108.8.0/21", "91.108.16.0/21", "91.108.56.0/22",
)  # fmt: skip
_MESSENGER = addresses.within(col("dst_ip"), map(ipaddress.ip_network, _TELEGRAM))
#: The sensor saw the connection open, and knows none of what was said in it.
UNRECOGNISED = (
    (col("speaks") == "unknown")
    & col("host_parsed")
    & (col("proto") == TCP)
    & (col("channel_midstream") + col("channel_empty") == 0)
)
_MORE, _LESS = (
    f("channel_sent", "channel_received") for f in (pl.max_horizontal, pl.min_horizontal)
)
#: Keep-alives are a few bytes a second, and about as many each way. Chat programs send them.
_IDLE = (_MORE <= 2 * _LESS) & (10 * col("channel_longest") / SECOND >= _MORE)
#: A lasting or sizeable talk in a private protocol, with an address that the host knew by heart.
RAW = (
    UNRECOGNISED
    & _NAMELESS
    & ~col("looked_up")
    & (ports.ODD | ports.among(ports.WEB))
    & ((col("channel_longest") >= 120 * SECOND) | (col("channel_sent") >= 100_000))
    & ~_IDLE
    & ~MANY_PEERS
    & ~_MESSENGER
)
MISPLACED = OUTBOUND & (
    (_TLS & col("port").is_in([22, 23, 53, 80, 123]))
    | (_HTTP & col("port").is_in([22, 25, 53, 123, 443]) & ~col("proxied"))
    | ((col("speaks") == "ssh") & ports.among(ports.WEB, ports.DNS))
    | (((UNRECOGNISED & (col("channel_flows") >= 3)) | RAW) & col("port").is_in([53, 80, 443]))
)

WELL_KNOWN = Sign(
    # A vendor chooses its own ports, so this also makes up for `ODD_PORT`.
    pl.when(_STANDING == "known")
    .then(-10 - PROVEN * (4 + 12 * ports.ODD))
    .when(PROVEN)
    .then(-34 - 12 * ports.ODD)
    # Without look-ups a claim cannot be checked, and a Host header costs nothing to fake.
    .when(_HTTP)
    .then(-6)
    .otherwise(-22),
    RANKED,
    "Less worrying: {domain} is among the world's most visited domains.",
)
AMONG_PEERS = Sign(
    -30,
    FILE_SHARING & ports.ODD,
    "Less worrying: the host shares files, and called {peer_channels:#peer} that day.",
)
CONSUMER_PORT = Sign(
    -22,
    ports.among(ports.CONSUMER, ports.SHARING),
    "Less worrying: games, chat or sharing programs use {service}.",
)
#: Chance alone puts some obscure updaters into a large network, whatever else is in it.
RARE_SOFTWARE = Sign(
    pl.when(col("period") >= 240).then(-22).otherwise(-8),
    _STANDING.is_in(["obscure", "tenant", "known"])
    & PROVEN
    & ~SHADY
    & ~ports.ODD
    & (col("inside_hosts") >= 50)
    & ~absent_for(HISTORY),
    "Less worrying: it was there from the start, and a network of this size runs rare software.",
)

OPEN_PAGE = Sign(
    -12,
    BROWSER & ~SHADY,
    "Less worrying: the same program visits many sites, so this may be an open web page.",
)

NAME_SIGNS = (
    WELL_KNOWN,
    Sign(5, OBSCURE, "{domain} is not among the world's first million domains."),
    Sign(6, col("gibberish"), "Its name reads like random letters."),
    Sign(20, DYNAMIC, "{domain} is a dynamic DNS or forwarding name, which anyone can have."),
    Sign(
        18,
        col("contradicted"),
        "The host asked for {name}, but DNS or the certificate shows that this is not that site.",
    ),
    Sign(
        6,
        col("forged") & ~col("contradicted") & _HTTP,
        "The host asked for {name} at an address that it had never looked up.",
    ),
    Sign(
        pl.when(BY_ADDRESS).then(2).otherwise(8),
        NEVER_LOOKED_UP,
        "The host never looked this address up, though it uses DNS for other sites.",
    ),
    Sign(12, BY_ADDRESS, "The client named no domain for this address."),
)
PROTOCOL_SIGNS = (
    Sign(18, SELF_SIGNED, "The server's certificate is self-signed: {detail}."),
    Sign(6, OUTBOUND & col("mismatched") & ~RANKED, "The certificate is not for {name}."),
    Sign(8, RAW, "The sensor recognised no protocol in it, and the server has no name."),
    Sign(8, MISPLACED, "What it speaks is not what {service} is for."),
    Sign(
        4,
        (col("agent_channels") <= 4) & ~RANKED & (col("host_named") >= 10),
        "Hardly anything else here has this client's signature: {agent}.",
    ),
    Sign(
        6,
        OUTBOUND & _HTTP & col("inspected") & col("agent").is_null() & SHADY,
        "It gave no user agent.",
    ),
    Sign(
        6,
        ASKED_ITS_ADDRESS & OUTBOUND & ~RANKED & ~FILE_SHARING,
        "The host also asked a web site for its own public address, as new infections do.",
    ),
    Sign(0, _HTTP & col("detail").is_not_null() & ~col("proxied"), "One request was {detail}"),
)
#: What every rule about a control channel weighs.
SIGNS = (*NAME_SIGNS, *PROTOCOL_SIGNS, AMONG_PEERS, CONSUMER_PORT, OPEN_PAGE)
