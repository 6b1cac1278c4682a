"""The numbers that models see for one channel in one hour. No address or time is among them.

Each is counted within an hour or a day, or is a share, so none grows with the length of the log.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowvane import ports
from flowvane.features.summaries import SECOND
from flowvane.protocols import TCP, UDP


class Feature(NamedTuple):
    name: str
    value: pl.Expr
    #: How a person would say it, and the unit to show it in (see `flowvane.text.Wording`).
    label: str
    unit: str


def _share(part: str, whole: str) -> pl.Expr:
    return col(part) / col(whole).clip(1)


FEATURES = (
    Feature("attempts", col("attempts"), "connections in an hour", "n"),
    Feature("failed_share", _share("failed", "flows"), "connections that failed", "share"),
    Feature("sent_per_flow", _share("sent", "flows"), "sent per connection", "size"),
    Feature("received_per_flow", _share("received", "flows"), "received per connection", "size"),
    Feature("packets_per_flow", _share("packets", "flows"), "packets sent per connection", "n"),
    Feature("longest", col("longest") / SECOND, "longest connection", "span"),
    Feature("regularity", col("regularity"), "gaps near a fixed period", "share"),
    Feature("source_channels", col("source_channels"), "services the source called that hour", "n"),
    Feature("source_flows", col("source_flows"), "the source's connections that hour", "n"),
    Feature(
        "source_failed_share",
        _share("source_failed", "source_flows"),
        "the source's connections that failed",
        "share",
    ),
    Feature("target_channels", col("target_channels"), "callers of the destination that hour", "n"),
    Feature(
        "target_failed_share",
        _share("target_failed", "target_flows"),
        "connections to the destination that failed",
        "share",
    ),
    Feature("service_flows", col("service_flows"), "connections to the service that hour", "n"),
    Feature(
        "service_failed_share",
        _share("service_failed", "service_flows"),
        "connections to the service that failed",
        "share",
    ),
    Feature("ports_tried", col("pair_channels").clip(1), "ports tried on one host in a day", "n"),
    Feature("hosts_tried", col("sweep_channels").clip(1), "hosts tried on one port in a day", "n"),
    Feature("outbound", col("direction") == "outbound", "leaves the network", "flag"),
    Feature("inbound", col("direction") == "inbound", "comes from outside", "flag"),
    Feature("tcp", col("proto") == TCP, "is TCP", "flag"),
    Feature("udp", col("proto") == UDP, "is UDP", "flag"),
    Feature("web_port", ports.among(ports.WEB), "uses a web port", "flag"),
    Feature("admin_port", ports.among(ports.ADMIN, ports.LOGIN), "uses a login port", "flag"),
    Feature("odd_port", ports.UNNAMED, "uses a port of no well-known service", "flag"),
)
NAMES = [feature.name for feature in FEATURES]


def encode(summaries: pl.DataFrame) -> pl.DataFrame:
    """The features of summaries that have their context attached. For events they mean nothing."""
    columns = (
        feature.value.cast(pl.Float32).fill_null(0).alias(feature.name) for feature in FEATURES
    )
    return summaries.lazy().select(columns).collect(engine="in-memory")


def matrix(features: pl.DataFrame) -> NDArray[np.float32]:
    return features.select(NAMES).to_numpy(order="fortran")
