"""How a rule is declared, and the conditions and signs that several share.

A score is a rule's base plus the points of each sign that holds, and the reasons of an incident
are those same signs, so the explanation cannot drift from the ranking. Points are set so that no
weak sign reaches medium severity (40) alone. `flowvane.rules.columns` lists what a rule may read.
"""

import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Literal, NamedTuple

import polars as pl
from polars import col

from flowvane import ports
from flowvane.features.keys import key_of
from flowvane.features.scopes import NETWORK
from flowvane.features.summaries import HOUR, SECOND
from flowvane.protocols import TCP

#: The steps of an intrusion, in the order in which they come.
Stage = Literal["download", "control", "discovery", "spread", "theft"]


class Sign(NamedTuple):
    points: float | pl.Expr
    when: pl.Expr
    #: A template over the summary's columns and the incident's totals; see `explanation`.
    reason: str
    #: The least score of anything that shows this sign.
    floor: float = 1
    #: Whether its points only rank an incident within its severity.
    ranks_only: bool = False


@dataclass(frozen=True, eq=False)
class Rule:
    kind: str
    #: Summaries of one family with one subject, close in time, are one incident.
    family: str
    subject: tuple[str, ...]
    #: What a benign verdict quiets, and the wider circle whose scores it only lowers.
    signature: tuple[str, ...]
    when: pl.Expr
    base: float
    summary: str
    observation: str
    signs: tuple[Sign, ...] = ()
    relatives: tuple[str, ...] = ()
    #: Features to show beside their usual values; by default, those that stand out most.
    compare: tuple[str, ...] = ()
    technique: str | None = None
    #: Incidents of one host at successive stages are one story, and raise each other.
    stage: Stage | None = None
    #: Whether a benign verdict holds only while the period and the request size stay as they were.
    paced: bool = False
    #: When several sources do this alike, they are one incident, with this summary.
    crowd: str | None = None
    #: The topics of the summaries that it judges.
    topics: tuple[str, ...] = ("connection",)
    #: Values for its templates, besides the columns and the shared `FACTS`.
    facts: Mapping[str, pl.Expr] = field(default_factory=dict)
    #: Below this score it finds nothing. For a rule whose condition alone means little.
    least: float = 0
    #: Whether the models' opinions and the sensor's alerts add to its score.
    corroborated: bool = True


def discover(package: str, path: Iterable[str]) -> dict[str, Rule]:
    """The public rules of a package's modules. No module may import another's rule."""
    return {
        f"{module.name}.{name}": value
        for module in pkgutil.iter_modules(path)
        for name, value in vars(import_module(f"{package}.{module.name}")).items()
        if isinstance(value, Rule) and not name.startswith("_")
    }


INBOUND = col("direction") == "inbound"
INTERNAL = col("direction") == "internal"
#: Where neither end is known to be ours, assume the worse: that the caller is.
OUTBOUND = col("direction").is_in(["outbound", "transit"])
UNICAST = col("direction") != "broadcast"

SOURCE = ("src_ip",)
ENDPOINT = ("far_end", "port", "proto")
#: What a verdict on one channel covers.
CHANNEL = ("src_ip", "proven_party", "port", "proto")
#: A verdict informs what other hosts do with the same domain. A service without one may move
#: between neighbouring addresses, so there it informs the rest of the subnet.
NEIGHBOURHOOD = ("domain_or_network", "port", "proto")

HAS_DOMAIN = col("domain").is_not_null() & ~col("forged")

#: Columns that subjects and signatures may name besides a summary's own. A port tells one service
#: from another, except on the web, where only the address does.
_PROVEN_PARTY = pl.when("forged").then("dst_ip").otherwise("party")
PLACES = {
    "far_end": pl.when(INBOUND).then("src_ip").otherwise("party"),
    "proven_party": _PROVEN_PARTY,
    "far_address": pl.when("proxied").then("party").otherwise("dst_ip"),
    "inside_port": col("port") * INTERNAL,
    "alert_name": key_of(col("detail")),
    "domain_or_network": pl.when(HAS_DOMAIN).then("party").otherwise(NETWORK),
    "listed_party": key_of(col("listed_domain")),
    "site": pl.when(ports.among(ports.WEB) & (col("proto") == TCP)).then(NETWORK).otherwise(0),
}

#: How long the source had been active before it first used the channel, in microseconds.
HISTORY = col("channel_first") - col("host_first")
LASTED = (col("channel_last") - col("channel_first")) / SECOND

FACTS = {"channel_lasted": LASTED, "history": HISTORY / SECOND}

DAY = 24 * HOUR
#: Since when the source, or else a good part of the network, has been in view.
IN_VIEW_SINCE = pl.min_horizontal("host_first", "usual_first")
_UNUSED_FOR = col("client_began") * 60 * SECOND - IN_VIEW_SINCE


def absent_for(microseconds: pl.Expr) -> pl.Expr:
    """Whether an absence is long enough to show that something was not there before.

    That takes a whole day, or for something on a timer, twenty missed beats and half an hour.
    """
    beats = (20 * col("period")).clip(1800) * SECOND
    on_a_timer = (col("regularity") >= 0.7) & (microseconds >= beats)
    return ((microseconds >= DAY) | on_a_timer).fill_null(False)


#: Nobody used the service at first, or most of its clients took it up together later. However
#: many hosts use such a service, that is no excuse for it.
NEW_SERVICE = absent_for(_UNUSED_FOR) | (
    (HISTORY >= DAY) & (2 * col("newcomer_channels") > col("client_channels"))
).fill_null(False)

_CLIENT_SHARE = col("client_channels") / col("inside_hosts").clip(1)
POPULAR = (
    (col("client_channels") >= 3)
    & ((_CLIENT_SHARE >= 0.2) | (col("client_channels") >= 50))
    & ~NEW_SERVICE
)
_FEW_CLIENTS = col("client_channels") <= 2
_OFF_THE_TRACK = (col("neighbour_channels") - col("client_channels") <= 4) & (
    col("inside_hosts") >= 10
)
ALONE = _FEW_CLIENTS & _OFF_THE_TRACK
#: An inside host that serves next to nothing but this, and that the source turned to while in view.
#: An intruder's own machine looks so, and so does a host that relays for one.
LONE_SERVER = (
    INTERNAL
    & (col("proto") == TCP)
    & (ports.ODD | ports.among(ports.WEB))
    & (col("peer_clients") <= col("client_channels") + 1)
    & (_FEW_CLIENTS | NEW_SERVICE)
    & (pl.max_horizontal(60, 3 * col("period")) * SECOND <= HISTORY)
).fill_null(False)

# Rule sets give the top severity to breaches of policy too, such as running Dropbox.
SEVERE_ALERT = (col("urgency") == 3) & ~pl.coalesce("alert", "detail").str.contains(
    r"^\w+ (POLICY|INFO|P2P|CHAT|GAMES) "
)

# A port above 32767 on a connection joined midway is most likely the client's end.
_JOINED_MIDWAY = (col("channel_midstream") * 2 > col("channel_flows")) & (col("port") > 32767)

ODD_PORT = Sign(
    16,
    ports.ODD & ~_JOINED_MIDWAY & ~INBOUND & ~col("proxied"),
    "No everyday service uses {service}.",
)
#: Nearly every host has called it by name from the first hour, as with a management agent.
_INSTALLED_EVERYWHERE = (
    (col("client_channels") >= 5)
    & (_CLIENT_SHARE >= 0.8)
    & (_UNUSED_FOR < HOUR)
    & col("looked_up")
    & (col("standing") != "dynamic")
)
WIDELY_USED = Sign(
    # Malware reaches a few hosts of a small network as easily as an updater does.
    pl.when((col("client_channels") >= 8) | _INSTALLED_EVERYWHERE).then(-22).otherwise(-6),
    POPULAR,
    "Less worrying: {client_channels:n} of the {inside_hosts:n} inside hosts use this service.",
)
RARELY_USED = Sign(
    8,
    ALONE & OUTBOUND,
    "Only {client_channels:n} of the {inside_hosts:n} inside hosts ever contacted this service.",
)

#: Takes over from `RARELY_USED` as more hosts join in, and is never worth less.
OUTBREAK = Sign(
    RARELY_USED.points + (HISTORY >= DAY) * 3 * (col("client_channels") / 2).log(2).clip(0, 4),
    NEW_SERVICE & ~_FEW_CLIENTS & _OFF_THE_TRACK & OUTBOUND,
    "This service is new here, and {client_channels:n} of the {inside_hosts:n} inside hosts "
    "have taken it up.",
)
