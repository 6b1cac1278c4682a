"""IP bytes, from sensors that count payload alone."""

import polars as pl

from flowvane import addresses
from flowvane.protocols import TCP

_IPV4_HEADER, _IPV6_HEADER, _TCP_HEADER, _OTHER_HEADER = 20, 40, 20, 8


def with_headers(side: str) -> pl.Expr:
    """A side's bytes with the shortest IP and transport headers added to each packet."""
    network = (
        pl.when(addresses.is_ipv4(pl.col("src_ip"))).then(_IPV4_HEADER).otherwise(_IPV6_HEADER)
    )
    transport = pl.when(pl.col("proto") == TCP).then(_TCP_HEADER).otherwise(_OTHER_HEADER)
    return pl.col(f"{side}_bytes") + (network + transport) * pl.col(f"{side}_packets").fill_null(0)
