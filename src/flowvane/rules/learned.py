"""What no rule names: novelty, a trained model's opinion, and the user's list of indicators."""

from dataclasses import replace

import polars as pl
from polars import col

from flowvane import ports
from flowvane.features.scopes import FRUITLESS
from flowvane.rules.base import (
    CHANNEL,
    INBOUND,
    OUTBOUND,
    SEVERE_ALERT,
    UNICAST,
    Rule,
    Sign,
)

_NOVEL = (col("surprise") > 0) | col("new_service")
# A scan or a flood makes the context of everything near it novel, and has its own incident.
_BYSTANDER = (
    (col("source_fruitless") >= 50) | (col("pair_fruitless") >= 15) | (col("target_failed") >= 300)
)

_RESEMBLES = Sign(15, col("resembles"), "It is like an attack that an analyst confirmed.", floor=45)

#: These add to every rule that is `corroborated`.
CORROBORATION = (
    Sign(
        (2 + 2 * col("surprise")).clip(0, 6),
        (col("surprise") > 0) & ~INBOUND,
        "It is also unlike this network's ordinary traffic.",
        # What is ordinary shifts with everything else that goes on, and severity must not.
        ranks_only=True,
    ),
    Sign(15, col("classified"), "The trained model calls it an attack.", floor=45),
    _RESEMBLES,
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
    when=((_NOVEL & ~_BYSTANDER) | col("resembles")) & UNICAST & ~(INBOUND & FRUITLESS),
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
        _RESEMBLES,
    ),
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
