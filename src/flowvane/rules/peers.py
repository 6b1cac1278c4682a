"""Hiding among many addresses: bots that take orders from each other, and relay networks."""

from polars import col

from flowvane.features.scopes import TO_A_PEER
from flowvane.rules import reputation
from flowvane.rules.base import OUTBOUND, SOURCE, Rule, Sign
from flowvane.rules.thresholds import threshold

_PEERS = threshold("bot_peers", 100, "Bare addresses on odd ports in a day that make a swarm")

_ONE_PORT = (2 * col("sweep_channels") >= _PEERS) & (
    col("sweep_fruitless") < 0.6 * col("sweep_channels")
)

SWARM = Rule(
    kind="peer_to_peer",
    family="peers",
    subject=SOURCE,
    signature=SOURCE,
    when=OUTBOUND
    & TO_A_PEER
    & ~reputation.FILE_SHARING
    & ~reputation.CONSUMER_PORT.when
    & (
        _ONE_PORT
        | (
            (col("peer_channels") >= _PEERS)
            & (col("sweep_channels") < 25)
            & reputation.PEERS_ANSWER
        )
    ),
    base=34,
    summary="{who} exchanged messages with {whom} on {what}",
    observation="{source} called {peer_channels:#peer} by bare address in one day, "
    "on ports of no known file-sharing network.",
    signs=(
        Sign(
            16,
            _ONE_PORT,
            "{sweep_channels:n} of them listen on {service}, so all run the same program.",
        ),
        Sign(6, col("peer_channels") >= 10 * _PEERS, "That is far more than a call or a game has."),
    ),
    compare=("hosts_tried",),
    technique="T1095",
    stage="control",
)

RELAYS = Rule(
    kind="tunnel",
    family="relays",
    subject=SOURCE,
    signature=SOURCE,
    when=reputation.INVENTED,
    base=44,
    summary="{who} used made-up server names with {whom}, as Tor does",
    observation="In one day {source} opened TLS sessions under {claim_domains:#obscure name} "
    "that it never looked up, and {claim_random:n} of them read like random letters.",
    technique="T1090",
    stage="control",
)
