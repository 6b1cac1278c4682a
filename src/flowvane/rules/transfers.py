"""Moving data: uploads and tunnels."""

import polars as pl
from polars import col

from flowvane import ports
from flowvane.addresses import is_ipv4
from flowvane.features.scopes import ANSWERED, LARGE_UPLOAD
from flowvane.features.summaries import HOUR
from flowvane.rules import reputation
from flowvane.rules.base import (
    DAY,
    HISTORY,
    INBOUND,
    INTERNAL,
    OUTBOUND,
    OUTBREAK,
    POPULAR,
    RARELY_USED,
    SOURCE,
    UNICAST,
    WIDELY_USED,
    Rule,
    Sign,
)
from flowvane.rules.channels import (
    ODD_TCP_PORT,
    OVER_TCP,
    REGULAR,
    USUAL_SERVER,
    on_channel,
)
from flowvane.rules.thresholds import threshold

_MEGABYTES = threshold("upload_megabytes", LARGE_UPLOAD / 1e6, "Megabytes sent out on one channel")

UPLOAD = on_channel(
    kind="large_upload",
    when=col("sized")
    & (
        (col("channel_sent") >= 4 * col("channel_received"))
        | ((col("sent") >= 4 * col("received")) & (col("sent") >= 100e6))
    )
    & ANSWERED
    & (
        (OUTBOUND & (col("channel_sent") >= _MEGABYTES * 1e6))
        | (INTERNAL & (col("channel_sent") >= 1e9))
    ),
    base=22,
    summary="{who} sent {total_sent:size} to {whom} on {what}",
    observation="{source} sent {channel_sent:size} and received {channel_received:size} "
    "in {channel_flows:#connection} over {channel_lasted:span}.",
    signs=(
        Sign(
            10 * (col("channel_sent") / 10e6).log10().clip(0, 3.5),
            col("channel_sent") >= 50e6,
            "That is enough for a large set of documents or a database.",
        ),
        Sign(
            12,
            OUTBOUND & (col("channel_sent") >= 1.5 * col("host_sent")),
            "Apart from large uploads, the host sent out {host_sent:size} in all.",
        ),
        Sign(
            14,
            OUTBOUND & (HISTORY >= DAY) & ~POPULAR,
            "It is no nightly job: the host had gone {history:span} without this destination.",
        ),
        ODD_TCP_PORT,
        RARELY_USED,
        OUTBREAK,
        WIDELY_USED,
        # Stolen data also goes to famous file hosts, so a name excuses only a modest upload.
        reputation.WELL_KNOWN._replace(
            points=pl.when(col("channel_sent") >= 500e6).then(-4).otherwise(-16)
        ),
        *reputation.NAME_SIGNS[1:],
        reputation.AMONG_PEERS,
        Sign(
            -30,
            ~OVER_TCP
            & ~ports.among(ports.WEB)
            & (20 * col("channel_received") >= col("channel_sent")),
            "Less worrying: UDP that flows both ways is most often a video call.",
        ),
        Sign(
            -16,
            (col("channel_hours") >= 8)
            & (col("channel_largest") < 5e6)
            & (HISTORY < 4 * HOUR)
            & reputation.PROVEN
            & ~(reputation.SHADY | reputation.OBSCURE | ports.ODD),
            "Less worrying: it has sent small pieces from the start, as a camera sends clips.",
        ),
        Sign(-30, INTERNAL, "Less worrying: the data stayed inside the network."),
    ),
    compare=("sent_per_flow", "received_per_flow"),
    technique="T1048",
    stage="theft",
)

_USUAL_HOUR = (col("channel_sent") - col("sent")) / (col("channel_hours") - 1).clip(1)
_SURGE = (col("channel_hours") > 1) & (col("sent") >= 20 * _USUAL_HOUR)
_ENOUGH = pl.when(ports.IS_ICMP).then(300).when(is_ipv4(col("src_ip"))).then(150).otherwise(170)
_PACKETS = pl.max_horizontal("packets", "flows")
_CHANNEL_PACKETS = pl.max_horizontal("channel_packets", "channel_flows")
_STUFFED = (col("sent") >= _ENOUGH * _PACKETS) & (
    (_PACKETS >= 500)
    | ((_CHANNEL_PACKETS >= 500) & (col("channel_sent") >= _ENOUGH * _CHANNEL_PACKETS))
)

_ECHO = ports.IS_ICMP & col("src_port").is_in([8, 128])
_PLAIN_PING = ports.IS_ICMP & (col("sent") <= 110 * _PACKETS)

#: DNS, NTP and ping pass most firewalls, and are quiet until something hides data in them.
#: Where the sensor logs the queries, `lookups.TUNNEL` knows better.
TUNNEL = on_channel(
    kind="tunnel",
    when=(col("port").is_in([53, 123]) | ports.IS_ICMP)
    & ~OVER_TCP
    & UNICAST
    & ~INBOUND
    & ~_PLAIN_PING
    & ~col("inspected")
    & (_STUFFED | (_SURGE & (_PACKETS >= 3000)) | (~USUAL_SERVER & (_PACKETS >= 2000))),
    base=28,
    summary="{who} sent {total_sent:size} to {whom} on {what}, which should carry little",
    observation="{source} sent {sent:size} in one hour.",
    signs=(
        Sign(20, _STUFFED, "The packets are much larger than this protocol needs."),
        Sign(13, _SURGE, "That is over 20 times what the channel sends in its other hours."),
        Sign(4, ~USUAL_SERVER, "This is not a server that the other hosts use."),
        Sign(10, ~USUAL_SERVER & (HISTORY >= HOUR), "The host went {history:span} without it."),
        Sign(10, ~USUAL_SERVER & REGULAR, "It sends about every {period:span}, unlike a person."),
    ),
    compare=("attempts", "sent_per_flow"),
    technique="T1572",
    stage="control",
)

_MIRRORED = col("channel_received") <= 1.1 * col("channel_sent")

#: An echo reply repeats its request, so a ping never gets back more than it sent.
PING_TUNNEL = on_channel(
    kind="tunnel",
    when=_ECHO
    & UNICAST
    & (_CHANNEL_PACKETS >= 10)
    & (
        (col("channel_notable") > 0)
        | (col("channel_received") >= 1.25 * col("channel_sent") + 1000)
        | (OUTBOUND & (_CHANNEL_PACKETS >= 100) & (col("channel_sent") >= 500 * _CHANNEL_PACKETS))
    ),
    base=42,
    summary="{who} carried data in pings to {whom}",
    observation="{source} sent {channel_packets:#echo request} of {channel_sent:size} in all, "
    "and got {channel_received:size} back.",
    signs=(
        Sign(12, ~_MIRRORED, "The replies are larger than the requests that they should repeat."),
        Sign(4, col("channel_notable") > 0, "The packets differ in size, which a ping's never do."),
        Sign(6, OUTBOUND, "The other end is outside the network."),
    ),
    compare=("sent_per_flow", "received_per_flow"),
    technique="T1095",
    stage="control",
)

SCATTERED = Rule(
    kind="large_upload",
    family="scattered upload",
    subject=SOURCE,
    signature=SOURCE,
    when=(col("scatter_parties") >= 5)
    & (col("scatter_megabytes") >= 5 * _MEGABYTES)
    & (col("channel_sent") < _MEGABYTES * 1e6)
    & ~POPULAR,
    base=42,
    summary="{who} sent {total_sent:size} in small parts to {whom}",
    observation="In one day {source} sent {scatter_megabytes:n} MB to {scatter_parties:n} little "
    "known servers, and none got enough to stand out.",
    signs=(
        Sign(10, col("scatter_megabytes") >= 1000, "That is enough for a database."),
        reputation.AMONG_PEERS._replace(when=reputation.FILE_SHARING),
    ),
    compare=("sent_per_flow",),
    technique="T1048",
    stage="theft",
)
