"""NetFlow, IPFIX and sFlow records as goflow2 prints them, in its first version or its second."""

import polars as pl
from polars import col

from flowvane.protocols import ICMP, ICMP6
from flowvane.readers.dialects.dialect import Dialect, has
from flowvane.readers.dialects.link_header import ip_bytes
from flowvane.readers.rows import Rows
from flowvane.readers.tcp_flags import parse_flags

_COLUMNS = {
    "ts": "timeflowstartns timeflowstartms timeflowstart",
    "end": "timeflowendns timeflowendms timeflowend",
    "src_ip": "srcaddr",
    "dst_ip": "dstaddr",
    "src_port": "srcport",
    "dst_port": "dstport",
    "icmp_type": "icmptype",
    "icmp_code": "icmpcode",
    "proto": "proto",
    "tcp_flags": "tcpflags",
    "src_packets": "packets",
    "src_bytes": "bytes",
    "rate": "samplingrate",
    "type": "type",
}
_NUMBERS = "src_packets", "src_bytes", "rate", "icmp_type", "icmp_code"
_HIGHEST_RATE = 1 << 32


def _flows(rows: Rows) -> pl.DataFrame:
    flows = rows.flows(
        proto=rows.proto,
        dst_port=rows.port("dst_port"),
        tcp_flags=rows.word("tcp_flags", parse_flags, pl.UInt8),
        is_sflow=rows.word("type", lambda word: word.upper().startswith("SFLOW"), pl.Boolean),
        **{name: rows.count(name) for name in _NUMBERS},
    )
    # sFlow gives the length of a whole frame. NetFlow v5 has ICMP's type in the port already.
    flows = flows.with_columns(pl.when("is_sflow").then(ip_bytes("src")).otherwise("src_bytes"))
    icmp = (col("icmp_type") * 256 + col("icmp_code")).cast(pl.UInt16, strict=False)
    has_icmp = col("proto").is_in([ICMP, ICMP6]) & (icmp > 0)
    return flows.with_columns(
        col("src_packets", "src_bytes") * col("rate").fill_null(1).clip(1, _HIGHEST_RATE),
        dst_port=pl.when(has_icmp).then(icmp).otherwise("dst_port"),
    ).drop("is_sflow", "rate", "icmp_type", "icmp_code")


GOFLOW = Dialect(
    lambda names: has(names, _COLUMNS, "ts", "src_ip", "dst_ip"), _COLUMNS, _flows, one_way=True
)
