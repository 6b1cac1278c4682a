"""What the rules on one host towards one endpoint have in common."""

from functools import partial

import polars as pl
from polars import col

from flowvane import ports
from flowvane.features.summaries import SECOND
from flowvane.protocols import TCP
from flowvane.rules.base import (
    CHANNEL,
    DAY,
    ENDPOINT,
    HISTORY,
    INTERNAL,
    LASTED,
    NEIGHBOURHOOD,
    NEW_SERVICE,
    ODD_PORT,
    Rule,
    Sign,
    absent_for,
)
from flowvane.rules.reputation import OBSCURE, RAW, SHADY
from flowvane.rules.thresholds import threshold

# One family: a beacon whose server dies turns into a callback, and keeps its id.
on_channel = partial(
    Rule,
    family="channel",
    subject=ENDPOINT,
    signature=CHANNEL,
    relatives=NEIGHBOURHOOD,
)

OVER_TCP = col("proto") == TCP
ODD_TCP_PORT = ODD_PORT._replace(when=ODD_PORT.when & OVER_TCP)
# A sensor logs each keep-alive of an idle connection as a flow of its own, from one port.
KEPT_ALIVE = (2 * col("channel_midstream") > col("channel_flows")) & (
    2 * col("variety") <= col("channel_flows") + 1
)
CARRIES_DATA = col("channel_empty") * 2 < col("channel_flows")

USUAL_SERVER = (
    INTERNAL | ((col("client_channels") >= 3) & ~NEW_SERVICE) | (col("inside_hosts") < 10)
)

_CHECK_INS = threshold("beacon_check_ins", 12, "Regular check-ins that make a beacon")

STEADY = col("steadiness") >= 0.8
LIKE_SIZES = Sign(15, STEADY, "{steadiness:share} sent about the same {request_size:size}.")
REGULAR = (
    (col("check_ins") >= _CHECK_INS)
    & ((col("period") >= 3) | STEADY)
    & (pl.when(col("check_ins") >= 20).then(120).otherwise(300) <= LASTED)
    # Chance makes a few gaps alike, but not many.
    & (col("regularity") >= pl.when(col("check_ins") >= 30).then(0.7).otherwise(0.85))
)

#: Each target of a repeated scan would pass for a server that the host keeps calling.
NO_SCAN = (col("pair_fruitless") < 15) & (col("sweep_fruitless") < 25)

#: Updaters spread their calls over a vendor's servers, and malware over its own.
_OWN_SERVERS = SHADY | OBSCURE | ODD_PORT.when
# A program that someone has just opened is new too, but it has things of all sizes to say.
_NEWLY = absent_for(HISTORY) & (STEADY | (HISTORY >= DAY))
POOL = Sign(
    -20,
    (col("pool_channels") >= 3) & ~_NEWLY & ~_OWN_SERVERS,
    "Less worrying: the host polls {pool_channels:n} servers this way, as updaters do.",
)

PROBES = Sign(
    -26,
    ~OVER_TCP & ports.ODD & (col("sweep_channels") >= 10) & ~SHADY & ~INTERNAL,
    "Less worrying: the host tries {sweep_channels:n} servers on {service}, "
    "as a game does to find the nearest.",
)

#: The thinnest audio streams carry 32 kilobits a second.
_STREAM_BYTES_A_SECOND = 4000
STREAM = Sign(
    -20,
    (col("channel_longest") >= 600 * SECOND)
    & (col("channel_received") >= 20 * col("channel_sent"))
    & (col("channel_received") >= _STREAM_BYTES_A_SECOND * col("channel_longest") / SECOND)
    & col("sized")
    & ~(SHADY | RAW),
    "Less worrying: it received much and sent little, like a stream or a download.",
)

SESSION = pl.max_horizontal(
    col("channel_longest") / SECOND, pl.when(KEPT_ALIVE & (col("regularity") >= 0.7)).then(LASTED)
)
