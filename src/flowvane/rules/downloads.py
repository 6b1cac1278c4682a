"""Fetching a program from a place that is no vendor's."""

from polars import col

from flowvane import ports
from flowvane.rules import reputation
from flowvane.rules.base import ODD_PORT, OUTBOUND, OUTBREAK, POPULAR, WIDELY_USED, Sign
from flowvane.rules.channels import OVER_TCP, on_channel

_WINDOWS_UPDATE = col("agent").str.starts_with("Microsoft-Delivery-Optimization").fill_null(False)
_FETCHED = col("received") / (col("flows") - col("empty")).clip(1)

#: How malware arrives on cameras, routers and servers. Updates look the same, so alone it is low.
#: Where the sensor logs requests, `EXECUTABLE` knows better.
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
    & ~POPULAR
    & ~reputation.RANKED
    & (~col("inspected") | (reputation.SHADY & ~_WINDOWS_UPDATE)),
    base=26,
    summary="{who} fetched {total_received:size} from {whom} on {what}",
    observation="{source} hardly browses, yet fetched files the size of a small program "
    "from a server that it used in no other hour.",
    compare=("received_per_flow",),
    technique="T1105",
    stage="download",
)

_PATH = col("detail").str.extract(r"^(?:GET )?([^?]*)")
_DISGUISED = _PATH.str.contains(r"\.\w{1,5}$") & ~_PATH.str.contains(
    r"(?i)\.(exe|dll|msi|msu|sys|cab|bin|run|so|ocx|efi|php|aspx?)$"
)

EXECUTABLE = on_channel(
    kind="download",
    topics=("executable",),
    when=OUTBOUND & ~reputation.FAMOUS & (col("port") != 0),
    base=29,
    summary="{who} fetched a program from {whom} on {what}",
    observation="{source} received an executable file of {largest:size}, in the clear.",
    signs=(
        Sign(0, col("detail").is_not_null() & ~_DISGUISED, "It asked for {detail}"),
        Sign(16, _DISGUISED, "Its name hides what it is: {detail}"),
        ODD_PORT,
        OUTBREAK,
        WIDELY_USED,
        *reputation.NAME_SIGNS,
        Sign(
            -26,
            _WINDOWS_UPDATE & ~_DISGUISED,
            "Less worrying: Windows fetches its updates from caches by their address.",
        ),
        Sign(
            6,
            ~reputation.BROWSER & reputation.OBSCURE & (col("agent_channels") <= 4),
            "No browser fetched it: {agent}.",
        ),
    ),
    technique="T1105",
    stage="download",
)
