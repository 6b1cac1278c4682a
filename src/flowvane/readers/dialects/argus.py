"""Argus's two-way flows, as `ra` prints them into binetflow files."""

import polars as pl
from polars import col

from flowvane import protocols
from flowvane.readers.dialects.dialect import Dialect, has
from flowvane.readers.dialects.link_header import ip_bytes
from flowvane.readers.icmp import icmp_ports
from flowvane.readers.rows import Mask, Rows
from flowvane.readers.tcp_flags import hints, parse_flags, state

_COLUMNS = {
    "ts": "starttime",
    "duration": "dur",
    "proto": "proto",
    "src_ip": "srcaddr",
    "src_port": "sport",
    "dst_ip": "dstaddr",
    "dst_port": "dport",
    "direction": "dir",
    "status": "state",
    "packets": "totpkts",
    "src_packets": "srcpkts",
    "dst_packets": "dstpkts",
    "bytes": "totbytes",
    "src_bytes": "srcbytes",
    "dst_bytes": "dstbytes",
}
_WITH_PORTS = [protocols.TCP, protocols.UDP, protocols.SCTP, protocols.ICMP, protocols.ICMP6]
_OVER_UDP = {"rtp", "rtcp", "udt"}
_NOT_IP = {"man", "arp", "rarp", "llc", "ipx/spx", "lldp", "stp", "isis", "loop", "decnet"}


def _is_ip(rows: Rows) -> Mask:
    is_ip = rows.word("proto", lambda word: word.lower() not in _NOT_IP, pl.Boolean)
    return is_ip.fill_null(True).to_numpy()


def _flows(rows: Rows) -> pl.DataFrame:
    proto = rows.word("proto", _protocol, pl.UInt8)
    # Other protocols have other things in the port columns, such as ESP's 32-bit index.
    has_ports = proto.is_in(_WITH_PORTS)
    counts = ("packets", "src_packets", "dst_packets", "bytes", "src_bytes", "dst_bytes")
    flows = rows.flows(
        proto=proto,
        **{name: rows.count(name) for name in (*counts, "src_port", "dst_port")},
        src_flags=rows.word("status", lambda word: _flags(word, 0), pl.UInt8),
        dst_flags=rows.word("status", lambda word: _flags(word, 1), pl.UInt8),
        both_ways=rows.word("direction", lambda word: "<" in word, pl.Boolean),
        has_ports=has_ports,
    )
    ports = pl.when("has_ports").then(col("src_port", "dst_port").cast(pl.UInt16, strict=False))
    flows = _split_totals(flows.with_columns(ports))
    answered = pl.coalesce(col("dst_packets") > 0, _answered())
    # For ICMP over IPv4, Sport is the code and the type in hexadecimal, and Dport an identifier.
    code = (
        pl.when(col("proto") == protocols.ICMP).then(col("src_port") // 256).otherwise("dst_port")
    )
    return flows.with_columns(
        state(col("proto"), col("src_flags"), col("dst_flags"), answered),
        *hints(col("src_flags"), col("dst_flags")),
        *icmp_ports(col("src_port") % 256, code),
        *map(ip_bytes, ("src", "dst")),
    )


def _answered() -> pl.Expr:
    return pl.coalesce(col("dst_bytes") > 0, col("dst_flags") > 0, "both_ways")


def _split_totals(flows: pl.DataFrame) -> pl.DataFrame:
    """Fill in each side's counts, where they can be worked out from the totals."""
    for unit in ("bytes", "packets"):
        total, sent = col(unit), col(f"src_{unit}")
        flows = flows.with_columns(
            pl.coalesce(sent, pl.when(~_answered()).then(total), total - col(f"dst_{unit}"))
        ).with_columns(col(f"dst_{unit}").fill_null((total - sent).clip(0)))
    one_each = pl.when(col("packets") == 2, _answered()).then(1)
    return flows.with_columns(col("src_packets", "dst_packets").fill_null(one_each))


def _protocol(word: str) -> int:
    return protocols.UDP if word.lower() in _OVER_UDP else protocols.number(word)


def _flags(status: str, side: int) -> int | None:
    """TCP's status is each side's flags, as in `FSPA_FSPA`."""
    if "_" not in status:
        return None
    return parse_flags("".join(filter(str.isalpha, status.split("_")[side])))


ARGUS = Dialect(
    lambda names: has(names, _COLUMNS, "ts", "src_ip", "dst_ip") and "dur" in names,
    _COLUMNS,
    _flows,
    _is_ip,
)
