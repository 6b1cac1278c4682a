"""Moving data: uploads, tunnels and downloads."""

import polars as pl
from polars import col

from flowvane import ports
from flowvane.addresses import is_ipv4
from flowvane.features.scopes import ANSWERED, LARGE_UPLOAD
from flowvane.features.summaries import HOUR
from flowvane.rules.base import (
    DAY,
    HISTORY,
    INBOUND,
    INTERNAL,
    OUTBOUND,
    OUTBREAK,
    POPULAR,
    RARELY_USED,
    UNICAST,
    WIDELY_USED,
    Sign,
)
from flowvane.rules.channels import (
    ODD_TCP_PORT,
    OVER_TCP,
    REGULAR,
    USUAL_SERVER,
    on_channel,
)

UPLOAD = on_channel(
    kind="large_upload",
    when=col("sized")
    & (
        (col("channel_sent") >= 4 * col("channel_received"))
        | ((col("sent") >= 4 * col("received")) & (col("sent") >= 100e6))
    )
    & ANSWERED
    & (
        (OUTBOUND & (col("channel_sent") >= LARGE_UPLOAD))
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
        Sign(
            -30,
            ~OVER_TCP
            & ~ports.among(ports.WEB)
            & (20 * col("channel_received") >= col("channel_sent")),
            "Less worrying: UDP that flows both ways is most often a video call.",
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

#: DNS, NTP and ping pass most firewalls, and are quiet until something hides data in them.
TUNNEL = on_channel(
    kind="tunnel",
    when=(col("port").is_in([53, 123]) | ports.IS_ICMP)
    & ~OVER_TCP
    & UNICAST
    & ~INBOUND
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

_FETCHED = col("received") / (col("flows") - col("empty")).clip(1)

#: How malware arrives on cameras, routers and servers. Updates look the same, so alone it is low.
DOWNLOAD = on_channel(
    kind="download",
    when=OUTBOUND
    & OVER_TCP
    & ((col("port") == 80) | ports.ODD)
    & _FETCHED.is_between(20e3, 10e6)
    & (col("received") >= 10 * col("sent"))
    & (col("channel_hours") == 1)
    & (col("sweep_channels") <= 10)
    & (col("source_channels") <= 30)
    & ~POPULAR,
    base=26,
    summary="{who} fetched {total_received:size} from {whom} on {what}",
    observation="{source} hardly browses, yet fetched files the size of a small program "
    "from a server that it used in no other hour.",
    compare=("received_per_flow",),
    technique="T1105",
    stage="download",
)
