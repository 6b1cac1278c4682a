"""AWS VPC flow logs, in the default format or in any other that has a header."""

import re

import polars as pl

from flowvane.capture.tcp import SYN
from flowvane.protocols import ICMP, ICMP6
from flowvane.readers.dialects.dialect import Dialect, has
from flowvane.readers.rows import Mask, Rows
from flowvane.readers.tcp_flags import parse_flags
from flowvane.readers.text.delimited import Delimited

_COLUMNS = {
    "ts": "start",
    "end": "end",
    # Behind a NAT gateway or on a secondary address, only the `pkt-` fields name the real hosts.
    "src_ip": "pktsrcaddr srcaddr",
    "dst_ip": "pktdstaddr dstaddr",
    "next_hop": "dstaddr",
    "last_hop": "srcaddr",
    "interface": "interfaceid",
    "src_port": "srcport",
    "dst_port": "dstport",
    "proto": "protocol",
    "src_packets": "packets",
    "src_bytes": "bytes",
    "tcp_flags": "tcpflags",
    "action": "action",
    "status": "logstatus",
}
_DEFAULT_FIELDS = (
    "version", "account-id", "interface-id", "srcaddr", "dstaddr", "srcport", "dstport", "protocol",
    "packets", "bytes", "start", "end", "action", "log-status",
)  # fmt: skip
# An export from CloudWatch has no header, and may put the time of delivery first.
_DEFAULT_ROW = re.compile(rb"([\dTZ:.-]+ )?2 \w+ eni-\w+( \S+){10} (OK|NODATA|SKIPDATA)\b")


def sniff(head: bytes) -> Delimited | None:
    """The layout of a log in the default format that has no header."""
    found = _DEFAULT_ROW.match(head)
    if not found:
        return None
    names = ("delivered", *_DEFAULT_FIELDS) if found[1] else _DEFAULT_FIELDS
    return Delimited(" ", len(names), names)


def _has_traffic(rows: Rows) -> Mask:
    """A window without traffic gets a row of dashes."""
    return rows.word("status", str.upper, pl.String).ne_missing("NODATA").to_numpy()


def _flows(rows: Rows) -> pl.DataFrame:
    rows.reject(rows.text("status") == "SKIPDATA", "AWS dropped records here (SKIPDATA)")
    refused = rows.word("action", lambda word: word.upper() == "REJECT", pl.Boolean)
    flags = rows.word("tcp_flags", parse_flags, pl.UInt8)
    flows = rows.flows(proto=rows.proto, refused=refused, tcp_flags=flags, **_hops(rows))
    if "interface" in flows:
        flows = _without_translations(flows)
    ports = [name for name in ("src_port", "dst_port") if name in flows]
    return flows.with_columns(
        # AWS writes no ICMP type or code.
        pl.when(~pl.col("proto").is_in([ICMP, ICMP6])).then(pl.col(ports)),
        tcp_flags=pl.coalesce("tcp_flags", pl.when("refused").then(SYN)),
    )


def _hops(rows: Rows) -> dict[str, pl.Series]:
    """The addresses on the interface itself, if the log has the packets' own addresses too."""
    has_both = {"pktsrcaddr", "pktdstaddr", "srcaddr", "dstaddr", "srcport", "dstport", "bytes"}
    if not (rows.sheet and has_both <= rows.sheet.names and "interface" in rows.cells):
        return {}
    hops = {name: rows.address(name) for name in ("next_hop", "last_hop")}
    return hops | {"interface": rows.text("interface")}


def _without_translations(flows: pl.DataFrame) -> pl.DataFrame:
    """A NAT gateway logs traffic once with the host's address, and once more with its own."""
    is_translation = pl.zeros(len(flows), pl.Boolean, eager=True)
    for near, far, hop in [("src", "dst", "next_hop"), ("dst", "src", "last_hop")]:
        same = "interface", "proto", f"{far}_ip", f"{far}_port", "src_bytes"
        relayed = flows.filter(pl.col(hop) != pl.col(f"{far}_ip")).select(*same, hop).hash_rows()
        is_translation |= flows.select(*same, f"{near}_ip").hash_rows().is_in(relayed.implode())
    return flows.filter(~is_translation)


VPC = Dialect(
    lambda names: has(names, _COLUMNS, "ts", "end", "src_ip", "dst_ip"),
    _COLUMNS,
    _flows,
    _has_traffic,
    one_way=True,
)
