"""NetFlow records as nfdump prints them in CSV and JSON."""

import re

import polars as pl

from flowvane.protocols import ICMP, ICMP6
from flowvane.readers.dialects.dialect import Dialect, has
from flowvane.readers.rows import Rows
from flowvane.readers.tcp_flags import parse_flags

_COLUMNS = {
    "ts": "ts first tfirst firstseen",
    "end": "te last tlast lastseen",
    "duration": "td duration",
    "src_ip": "sa src4addr srcaddr",
    "dst_ip": "da dst4addr dstaddr",
    "src_ip6": "src6addr",
    "dst_ip6": "dst6addr",
    "src_port": "sp srcport",
    "dst_port": "dp dstport",
    "icmp_type": "icmptype",
    "icmp_code": "icmpcode",
    "proto": "pr proto",
    "tcp_flags": "flg tcpflags flags",
    "src_packets": "ipkt inpackets packets",
    "src_bytes": "ibyt inbytes bytes",
    "dst_packets": "opkt outpackets",
    "dst_bytes": "obyt outbytes",
}
_MARKS = [{"sa", "da"}, {"src4addr"}, {"src6addr"}, {"firstseen", "srcaddr", "flows"}]
_SUMMARY = re.compile(rb"^(Summary\s+flows,.*\s+.*|No match\w+ flows)", re.MULTILINE)


def _flows(rows: Rows) -> pl.DataFrame:
    rows.refuse_serial_dates()
    hosts = {name: rows.address(name) for name in ("src_ip", "dst_ip")}
    if rows.filled("src_ip6").any():
        hosts = {name: found.fill_null(rows.address(f"{name}6")) for name, found in hosts.items()}
    flags = rows.word("tcp_flags", parse_flags, pl.UInt8)
    flows = rows.flows(**hosts, dst_port=_dst_ports(rows), tcp_flags=flags)
    if "src_bytes" not in flows or "dst_bytes" not in flows:
        return flows
    # FortiGate repeats what was sent in the columns that other exporters use for the replies.
    is_reply = pl.col("dst_bytes").ne_missing(pl.col("src_bytes"))
    return flows.with_columns(pl.col("^dst_(packets|bytes)$") * is_reply)


def _dst_ports(rows: Rows) -> pl.Series:
    """With ICMP's type and code packed as in NetFlow. nfdump may print them apart, or as `3.13`."""
    icmp = rows.count("icmp_type") * 256 + rows.count("icmp_code")
    is_icmp = rows.proto.is_in([ICMP, ICMP6]).fill_null(False)
    if not is_icmp.any():
        return rows.port("dst_port")
    texts = rows.text("dst_port")
    parts = texts.str.split_exact(".", 1).struct.unnest().cast(pl.Int64, strict=False)
    packed = (parts[:, 0] * 256 + parts[:, 1]).fill_null(parts[:, 0])
    return icmp.fill_null(packed).zip_with(is_icmp, parts[:, 0]).cast(pl.UInt16, strict=False)


def _without_summary(data: bytes) -> bytes:
    if b"Summary" not in data and b"No match" not in data:
        return data
    return _SUMMARY.sub(lambda found: b"\n" * found[0].count(b"\n"), data)


NFDUMP = Dialect(
    lambda names: has(names, _COLUMNS, "ts") and any(mark <= names for mark in _MARKS),
    _COLUMNS,
    _flows,
    one_way=True,
    mend=_without_summary,
)
