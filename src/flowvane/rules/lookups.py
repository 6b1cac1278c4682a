"""DNS misused: as a tunnel, as a beacon, to find a server by generated names, or to hide."""

import ipaddress
from functools import partial

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.rules import reputation
from flowvane.rules.base import (
    HISTORY,
    LASTED,
    OUTBOUND,
    OUTBREAK,
    SOURCE,
    WIDELY_USED,
    Rule,
    Sign,
    absent_for,
)
from flowvane.rules.channels import REGULAR, USUAL_SERVER, on_channel
from flowvane.rules.thresholds import threshold

_NAMES = threshold("tunnel_names", 20, "Distinct names under one domain that may be a tunnel")
_GENERATED = threshold("generated_domains", 10, "Random domains that do not exist, in one hour")
_QUERIES = threshold("own_resolver_queries", 20, "Queries to a DNS server that no one else uses")

#: The networks of the large public resolvers: Google, Cloudflare, Quad9, OpenDNS, Level 3, AdGuard.
_PUBLIC_RESOLVERS = (
    "8.8.8.0/24", "8.8.4.0/24", "1.1.1.0/24", "1.0.0.0/24", "9.9.9.0/24", "149.112.112.0/24",
    "208.67.216.0/21", "4.2.2.0/24", "94.140.14.0/23", "2001:4860:4860::/48",
    "2606:4700:4700::/48", "2620:fe::/48", "2620:119::/40",
)  # fmt: skip
_STRANGE_SERVER = (
    OUTBOUND
    & ~addresses.within(col("dst_ip"), map(ipaddress.ip_network, _PUBLIC_RESOLVERS))
    & ~col("host_resolves")
)

_LENGTH = col("channel_sent") / col("channel_flows")
_NEVER_REPEATS = (col("variety") >= 0.6 * col("channel_attempts")) | (col("variety") >= 1000)
_ROOMY_RECORDS = 2 * col("channel_notable") >= col("channel_flows")
_MOSTLY_FAILS = 2 * col("channel_failed") > col("channel_flows")
_VISITED = (col("visit_channels") > 0).fill_null(False)
_LONG = _LENGTH >= 30
#: An implant repeats one name while it is idle, and sends its results in long new ones.
_BETWEEN_POLLS = _LONG & (col("variety") >= 0.2 * col("channel_attempts")) & ~reputation.RANKED

_through_dns = partial(on_channel, topics=("lookup",), technique="T1071.004", stage="control")
_DOMAIN_SIGNS = (
    Sign(12, _ROOMY_RECORDS, "It asks for {detail} records, whose answers can carry data."),
    Sign(8, reputation.OBSCURE, "{domain} is not among the world's first million domains."),
    Sign(12, reputation.DYNAMIC, "{domain} is a dynamic DNS name."),
    OUTBREAK,
    WIDELY_USED,
)

TUNNEL = _through_dns(
    kind="tunnel",
    when=(col("variety") * (1 + (_LENGTH >= 50)) >= _NAMES)
    & (_NEVER_REPEATS | _BETWEEN_POLLS | (col("variety") >= 10 * _NAMES))
    & ((_LENGTH >= 6) | _ROOMY_RECORDS)
    # A popular domain's own servers would get nothing out of it, but any other server could.
    & (~reputation.FAMOUS | (_STRANGE_SERVER & ~USUAL_SERVER)),
    base=33,
    summary="{who} tunnelled data in DNS queries to {whom}",
    observation="{source} asked for about {variety:#different name} in {channel_lasted:span}, "
    "such as {name}.",
    signs=(
        Sign(14, _LONG, "The names average {length:n} characters before the domain."),
        Sign(8, col("variety") >= 10 * _NAMES, "No site has so many hosts."),
        *_DOMAIN_SIGNS,
        Sign(
            -16,
            col("standing").is_in(["known", "tenant"]),
            "Less worrying: {domain} may be a vendor's, and security software queries this way.",
        ),
        Sign(-18, _VISITED, "Less worrying: the host also connects to addresses in this domain."),
        Sign(
            -16,
            _MOSTLY_FAILS & ~_LONG,
            "Less worrying: few of the names exist, as when a search suffix is tried.",
        ),
    ),
    facts={"length": _LENGTH},
)

#: An idle implant asks the same question again and again, and never uses the answer.
BEACON = _through_dns(
    kind="beacon",
    when=REGULAR
    & (col("check_ins") >= 30)
    & (reputation.OBSCURE | reputation.DYNAMIC)
    & ~_VISITED
    & ~_MOSTLY_FAILS,
    base=22,
    summary="{who} looked up {whom} about every {period:span}",
    observation="{source} asked for {name} {check_ins:#time} over {channel_lasted:span}, "
    "and never connected to an address in that domain.",
    signs=(
        Sign(6, col("period") <= 150, "That is more often than most answers expire."),
        Sign(6, _LENGTH >= 12, "The name is long enough to identify the host."),
        *_DOMAIN_SIGNS,
    ),
    paced=True,
)

# Of the domains that people and crawlers ask for, a few in a hundred do not exist. Of a
# generator's, most do not, or half once researchers have registered some.
_RANDOM_BURST = (col("hour_generated") >= _GENERATED) & (
    10 * col("hour_generated") >= col("hour_domains")
)
_MISSING_BURST = (col("hour_missing") >= 2 * _GENERATED) & (
    4 * col("hour_missing") >= col("hour_domains")
)
# A sandbox or a captive resolver answers everything, and a one-sided log shows no answers.
_ANSWERED_BURST = (col("hour_random") >= 3 * _GENERATED) & (
    2 * col("hour_random") >= col("hour_domains")
)
_TRICKLE = (col("day_generated") >= 2 * _GENERATED) & (
    2 * col("day_generated") >= pl.max_horizontal("day_random", "day_missing")
)

GENERATED = Rule(
    kind="generated_names",
    family="generated names",
    topics=("lookup",),
    subject=SOURCE,
    signature=SOURCE,
    when=(reputation.OBSCURE | reputation.DYNAMIC)
    & (col("gibberish") | (col("failed") > 0))
    & (_RANDOM_BURST | _MISSING_BURST | _ANSWERED_BURST | _TRICKLE),
    base=46,
    summary="{who} looked up {domain_count} that seem generated, such as {domain}",
    observation="In one day {source} asked for {day_missing:#obscure domain} that do not exist, "
    "and {day_random:n} that read like random letters.",
    signs=(
        Sign(
            10,
            _RANDOM_BURST | _TRICKLE,
            "Malware tries such names until it finds the one that its owner has registered.",
        ),
        Sign(8, col("day_missing") >= 10 * _GENERATED, "Typing mistakes do not come in hundreds."),
    ),
    technique="T1568.002",
    stage="control",
)

OWN_RESOLVER = on_channel(
    kind="rogue_dns",
    when=(col("port") == 53)
    & _STRANGE_SERVER
    & ~USUAL_SERVER
    & (col("sweep_channels") < 8)
    & (col("channel_attempts") >= _QUERIES)
    & (LASTED >= 60),
    base=30,
    summary="{who} sent its DNS queries to {whom}, a server of its own choosing",
    observation="{source} sent {channel_flows:#query flow} over {channel_lasted:span} to a server "
    "that is neither this network's nor a large public one.",
    signs=(
        Sign(14, absent_for(HISTORY), "The host went {history:span} without it."),
        Sign(
            14,
            (col("speaks") == "unknown") & col("host_parsed"),
            "The sensor did not recognise the traffic as DNS.",
        ),
    ),
    technique="T1071.004",
    stage="control",
)
