"""What no rule names: novelty, a trained model's opinion, and the user's list of indicators."""

from dataclasses import replace

import polars as pl
from polars import col

from flowvane import ports
from flowvane.features.scopes import FRUITLESS
from flowvane.rules.base import (
    CHANNEL,
    INBOUND,
    INTERNAL,
    OUTBOUND,
    POPULAR,
    SEVERE_ALERT,
    UNICAST,
    Rule,
    Sign,
)
from flowvane.rules.channels import NO_SCAN, on_channel
from flowvane.rules.thresholds import threshold

_NOVEL = (col("surprise") > 0) | col("new_service")
# A scan or a flood makes the context of everything near it novel, and has its own incident.
_BYSTANDER = (
    (col("source_fruitless") >= 50) | (col("pair_fruitless") >= 15) | (col("target_failed") >= 300)
)

LIKE_AN_ATTACK = Sign(
    15, col("resembles"), "It is like an attack that an analyst confirmed.", floor=45
)

#: Nothing if ten ordinary parties are as odd, and 4 points for each tenfold step from there.
_EVIDENCE = 4 * (1 - col("as_odd").log10())

# What is ordinary shifts with everything else that goes on, and severity must not. So these signs
# only rank. A rule about one channel hears the model of channels, and any other that of hours.
CHANNEL_OPINIONS = (
    Sign(
        _EVIDENCE,
        (_EVIDENCE >= 1) & ~INBOUND,
        "The model of this network finds it rare, for these together: {oddities}.",
        ranks_only=True,
    ),
    Sign(
        _EVIDENCE,
        (_EVIDENCE <= -1) & ~INBOUND,
        "Less worrying: about {as_odd:n} other parties here look as odd.",
        ranks_only=True,
    ),
)
HOUR_OPINIONS = (
    Sign(
        (2 + 2 * col("surprise")).clip(0, 6),
        (col("surprise") > 0) & ~INBOUND,
        "It is also unlike this network's ordinary traffic.",
        ranks_only=True,
    ),
)
#: These add to every rule that is `corroborated`.
CORROBORATION = (
    Sign(15, col("classified"), "The trained model calls it an attack.", floor=45),
    LIKE_AN_ATTACK,
    Sign(
        pl.when(SEVERE_ALERT).then(20).when(col("urgency") >= 2).then(6).otherwise(0),
        col("alert").is_not_null(),
        "The sensor raised an alert: {alert}",
    ),
)

UNUSUAL = Rule(
    kind="unusual",
    corroborated=False,
    family="unusual",
    subject=("src_ip", "direction", "site", "port", "proto"),
    signature=CHANNEL,
    relatives=("direction", "site", "port", "proto"),
    when=_NOVEL & ~_BYSTANDER & UNICAST & ~(INBOUND & FRUITLESS),
    base=10,
    summary="{who} did something unusual with {whom} on {what}",
    crowd="{who} began behaving alike, and unlike before, with {whom} on {what}",
    observation="No ordinary traffic here looks like this.",
    signs=(
        Sign(
            (7 * col("surprise")).clip(0, 20),
            col("surprise") > 1,
            "It lies far outside the model of normal.",
        ),
        Sign(5, col("new_service"), "No ordinary traffic here has used {service} before."),
        Sign(
            4,
            OUTBOUND & (col("sent") + col("received") >= 50_000) & ~ports.ROUTINE,
            "Data crossed the edge of the network.",
        ),
        Sign(
            10,
            ((col("sent") >= 10e6) | (col("attempts") >= 500))
            & ~ports.ROUTINE
            & ~ports.among(ports.STANDING),
            "It is no stray flow: {attempts:#connection} sent {sent:size} in one hour.",
        ),
    ),
)

_BUDGET = threshold(
    "false_incidents_a_day", 1, "What the model alone may list on 100 ordinary hosts or more"
)
#: Whether ordinary traffic reaches this oddity more seldom than the site can afford to look. That
#: rate is estimated from few parties, so it is taken to be half as much again.
ALARMING = (1.5 * col("expected") <= _BUDGET * (col("inside_hosts") / 100).clip(0, 1)).fill_null(
    False
)
#: A new inside service that many hosts take up is a change in the network, which drift asks about.
_SHARED = POPULAR | (INTERNAL & (col("client_channels") >= 5) & (col("topic") != "lookup"))

ODD_CHANNEL = on_channel(
    kind="odd_channel",
    corroborated=False,
    topics=("connection", "request", "lookup"),
    # A benign verdict on a party quiets the model about it for every host and outside port.
    signature=("proven_party", "inside_port"),
    when=((ALARMING & ~_SHARED.fill_null(False) & NO_SCAN.fill_null(True)) | col("resembles"))
    & UNICAST
    & ~INBOUND,
    base=40,
    summary="{who} kept up a channel to {whom} on {what} that is unlike this network's others",
    observation="No rule names this. {source} used the channel {channel_flows:#time} "
    "over {channel_lasted:span}.",
    signs=(
        Sign(
            _EVIDENCE.clip(0, 19),
            ALARMING,
            "The model of this network expects an ordinary channel to be this odd about once in "
            "{rest:span}, for these together: {oddities}.",
            ranks_only=True,
        ),
        Sign(0, col("regularity") >= 0.7, "It checks in about every {period:span}."),
        LIKE_AN_ATTACK._replace(points=5),
    ),
    facts={"rest": (86_400 / col("expected")).clip(0, 1000 * 86_400)},
    compare=("attempts", "sent_per_flow"),
)

CLASSIFIED = Rule(
    kind="learned_attack",
    corroborated=False,
    family="learned",
    subject=("src_ip",),
    signature=CHANNEL,
    when=col("classified") & ~(INBOUND & FRUITLESS),
    base=44,
    summary="{who} behaved {likeness_to_training} towards {whom} on {what}",
    observation="The trained model flags {total_flows:#flow}.",
    signs=(Sign(0, ~col("known_attack"), "They are like no attack that it was trained on."),),
)

INDICATOR = Rule(
    kind="indicator",
    corroborated=False,
    family="indicator",
    subject=("indicator",),
    signature=("src_ip", "dst_ip"),
    when=col("indicator").is_not_null(),
    base=42,
    summary="{who} contacted {whom} on {what}, and {listed} is a known bad address",
    observation="{listed} is on the list of indicators.",
    signs=(
        Sign(40, ~INBOUND, "An inside host made the call."),
        Sign(18, ~FRUITLESS, "The two exchanged data."),
    ),
)

LISTED_DOMAIN = replace(
    INDICATOR,
    subject=("listed_party",),
    signature=("src_ip", "listed_party"),
    when=col("listed_domain").is_not_null() & col("indicator").is_null() & ~INBOUND,
    # Look-ups join this incident, so `whom` and `what` would count the resolver and its port.
    summary="{who} contacted the known bad domain {listed_domain} at {destination} on {service}",
    observation="{listed_domain} is on the list of indicators.",
)

# A look-up that was blocked, or that led nowhere, still shows what the host wanted.
LISTED_LOOKUP = replace(
    LISTED_DOMAIN,
    topics=("lookup",),
    when=col("listed_domain").is_not_null() & ~INBOUND,
    base=65,
    summary="{who} looked up the known bad domain {listed_domain} through {destination}",
    signs=(),
)
