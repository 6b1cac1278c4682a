"""Suricata's EVE log: its flow and netflow records. The others are read in `events.suricata`."""

import polars as pl
from polars import col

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
_NETFLOW_COLUMNS = {name: key for name, key in _COLUMNS.items() if not name.startswith("dst_")} | {
    "dst_ip": SHARED["dst_ip"],
    "dst_port": SHARED["dst_port"],
    "ts": "netflowstart",
    "end": "netflowend",
    "src_packets": "netflowpkts",
    "src_bytes": "netflowbytes",
    "src_flags": "tcptcpflags",
}
_COUNTS = "src_packets", "dst_packets", "src_bytes", "dst_bytes"
_ZEEK_SERVICES = {"failed": None, "unknown": None, "tls": "ssl", "krb5": "krb", "dcerpc": "dce_rpc"}


def _is_flow(rows: Rows) -> Mask:
    is_flow = rows.word("event", lambda word: word.lower() in ("flow", "netflow"), pl.Boolean)
    return is_flow.fill_null(False).to_numpy()


def _flows(rows: Rows) -> pl.DataFrame:
    is_netflow = ~rows.filled("ts")  # a quick test, which few flow records pass
    if is_netflow.any():
        is_netflow &= (rows.text("event").str.to_lowercase() == "netflow").to_numpy()
    flows = _with_netflows(rows, is_netflow) if is_netflow.any() else _records(rows)
    answered = col("dst_packets") > 0
    return flows.with_columns(
        state(col("proto"), col("src_flags"), col("dst_flags"), answered),
        *hints(col("src_flags"), col("dst_flags")),
        *icmp_ports(col("icmp_type"), col("icmp_code")),
        *map(ip_bytes, ("src", "dst")),
    )


def _with_netflows(rows: Rows, is_netflow: Mask) -> pl.DataFrame:
    """A sensor that logs both types tells of each flow twice. Its flow record is the one kept."""
    netflows = rows.only(is_netflow).with_columns(_NETFLOW_COLUMNS)
    joined = _two_way(_records(netflows, end=netflows.time("end")))
    if is_netflow.all():
        return joined
    flows = _records(rows.only(~is_netflow))
    others = joined.filter(~col("uid").is_in(flows["uid"].implode()).fill_null(False))
    rows.tally.other_records += len(joined) - len(others)
    return pl.concat([flows, others], how="diagonal_relaxed").sort("file", "position")


def _two_way(records: pl.DataFrame) -> pl.DataFrame:
    """The client's record comes first, and then the server's if it answered."""
    sender, receiver = (
        records.select(f"{side}_ip", f"{side}_port", "proto").hash_rows() for side in ("src", "dst")
    )
    records = records.with_columns(sender=sender, ends=sender ^ receiver).with_row_index("row")
    follows = (
        (col("ends") == col("ends").shift())
        & (col("sender") != col("sender").shift())
        & (col("ts") <= col("end").shift() + pl.duration(seconds=1))
    ).fill_null(False)
    # Where a port is used again at once, requests and replies follow each other by turns.
    place = pl.int_range(pl.len())
    is_reply = (place - pl.when(~follows).then(place).forward_fill()) % 2 == 1
    is_answered = col("is_reply").shift(-1)
    replies = {
        f"dst_{part}": pl.when(is_answered).then(col(f"src_{part}").shift(-1)).otherwise(0)
        for part in ("packets", "bytes", "flags")
    }
    joined = records.sort("ends", "row").with_columns(is_reply=is_reply).with_columns(**replies)
    return (
        joined.filter(~col("is_reply")).sort("row").drop("row", "sender", "ends", "end", "is_reply")
    )


def _records(rows: Rows, **more: pl.Series) -> pl.DataFrame:
    return rows.flows(
        **more,
        proto=rows.proto,
        uid=flow_ids(rows),
        service=rows.word("service", lambda word: _ZEEK_SERVICES.get(word, word), pl.String),
        **{name: rows.port(name) for name in ("src_port", "dst_port", "icmp_type", "icmp_code")},
        **{name: rows.word(name, _flags, pl.UInt8) for name in ("src_flags", "dst_flags")},
        **{name: rows.count(name) for name in _COUNTS},
    )


def _flags(word: str) -> int:
    return int(word, 16) & 0xFF


EVE = Dialect(
    lambda names: (
        "eventtype" in names and bool(names & {"flowid", "stats", "flowstart", "netflowstart"})
    ),
    _COLUMNS,
    _flows,
    _is_flow,
    events.read,
)
