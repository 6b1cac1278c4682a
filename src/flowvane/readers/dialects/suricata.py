"""Suricata's EVE log: its flow records. The others are read in `events.suricata`."""

import polars as pl

from flowvane.readers.dialects.dialect import Dialect
from flowvane.readers.dialects.link_header import ip_bytes
from flowvane.readers.events import suricata as events
from flowvane.readers.events.eve import SHARED, flow_ids
from flowvane.readers.icmp import icmp_ports
from flowvane.readers.rows import Mask, Rows
from flowvane.readers.tcp_flags import hints, state

_COLUMNS = SHARED | {
    "event": "eventtype",
    "ts": "flowstart",  # `timestamp` is when the event was written
    "end": "flowend",
    "icmp_type": "icmptype",
    "icmp_code": "icmpcode",
    "service": "appproto",
    "src_packets": "flowpktstoserver",
    "dst_packets": "flowpktstoclient",
    "src_bytes": "flowbytestoserver",
    "dst_bytes": "flowbytestoclient",
    "src_flags": "tcptcpflagsts",
    "dst_flags": "tcptcpflagstc",
}
_COUNTS = "src_packets", "dst_packets", "src_bytes", "dst_bytes"
_ZEEK_SERVICES = {"failed": None, "unknown": None, "tls": "ssl", "krb5": "krb", "dcerpc": "dce_rpc"}


def _is_flow(rows: Rows) -> Mask:
    is_flow = rows.word("event", lambda word: word.lower() == "flow", pl.Boolean)
    return is_flow.fill_null(False).to_numpy()


def _flows(rows: Rows) -> pl.DataFrame:
    flows = rows.flows(
        proto=rows.proto,
        uid=flow_ids(rows),
        service=rows.word("service", lambda word: _ZEEK_SERVICES.get(word, word), pl.String),
        **{name: rows.port(name) for name in ("src_port", "dst_port", "icmp_type", "icmp_code")},
        **{name: rows.word(name, _flags, pl.UInt8) for name in ("src_flags", "dst_flags")},
        **{name: rows.count(name) for name in _COUNTS},
    )
    answered = pl.col("dst_packets") > 0
    return flows.with_columns(
        state(pl.col("proto"), pl.col("src_flags"), pl.col("dst_flags"), answered),
        *hints(pl.col("src_flags"), pl.col("dst_flags")),
        *icmp_ports(pl.col("icmp_type"), pl.col("icmp_code")),
        *map(ip_bytes, ("src", "dst")),
    )


def _flags(word: str) -> int:
    return int(word, 16) & 0xFF


EVE = Dialect(
    lambda names: "eventtype" in names and bool(names & {"flowid", "stats", "flowstart"}),
    _COLUMNS,
    _flows,
    _is_flow,
    events.read,
)
