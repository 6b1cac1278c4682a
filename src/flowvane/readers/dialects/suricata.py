"""Suricata's EVE log: its flow events, and the names in its dns, tls, http and alert events."""

import polars as pl

from flowvane.readers.dialects.answers import answered_names
from flowvane.readers.dialects.dialect import Dialect
from flowvane.readers.dialects.link_header import ip_bytes
from flowvane.readers.icmp import icmp_ports
from flowvane.readers.records import Records
from flowvane.readers.rows import Rows
from flowvane.readers.tcp_flags import state

_COLUMNS = {
    "event": "eventtype",
    "ts": "flowstart",  # `timestamp` is when the event was written
    "end": "flowend",
    "uid": "flowid",
    "src_ip": "srcip",
    "src_port": "srcport",
    "dst_ip": "destip",
    "dst_port": "destport",
    "proto": "proto",
    "icmp_type": "icmptype",
    "icmp_code": "icmpcode",
    "service": "appproto",
    "src_packets": "flowpktstoserver",
    "dst_packets": "flowpktstoclient",
    "src_bytes": "flowbytestoserver",
    "dst_bytes": "flowbytestoclient",
    "src_flags": "tcptcpflagsts",
    "dst_flags": "tcptcpflagstc",
    "query": "dnsrrname",
    "queries": "dnsqueries",
    "answers": "dnsanswers",
    "answer": "dnsrdata",
    "ipv4_answers": "dnsgroupeda",
    "server_name": "tlssni",
    "host": "httphostname",
    "signature": "alertsignature",
}
_COUNTS = "src_packets", "dst_packets", "src_bytes", "dst_bytes"
_ZEEK_SERVICES = {"failed": None, "unknown": None, "tls": "ssl", "krb5": "krb", "dcerpc": "dce_rpc"}
_DNS_PORTS = [53, 5353, 5355]


def _read(rows: Rows) -> Records:
    is_flow = rows.word("event", lambda word: word.lower() == "flow", pl.Boolean)
    flows = rows.only(is_flow.fill_null(False).to_numpy())
    rows.tally.other_records += len(rows) - len(flows)
    if len(flows) == len(rows):
        return Records(_flows(flows))
    names = [
        rows.names("tls", "server_name"),
        rows.names("http", "host"),
        _lookups(rows.only(rows.filled("answers", "answer", "ipv4_answers"))),
        rows.names("alert", "signature"),
    ]
    return Records(_flows(flows), names=pl.concat(names))


def _flows(rows: Rows) -> pl.DataFrame:
    flows = rows.flows(
        proto=rows.proto,
        uid=rows.text("uid").str.strip_suffix(".0"),
        service=rows.word("service", lambda word: _ZEEK_SERVICES.get(word, word), pl.String),
        **{name: rows.port(name) for name in ("src_port", "dst_port", "icmp_type", "icmp_code")},
        **{name: rows.word(name, _flags, pl.UInt8) for name in ("src_flags", "dst_flags")},
        **{name: rows.count(name) for name in _COUNTS},
    )
    answered = pl.col("dst_packets") > 0
    return flows.with_columns(
        state(pl.col("proto"), pl.col("src_flags"), pl.col("dst_flags"), answered),
        *icmp_ports(pl.col("icmp_type"), pl.col("icmp_code")),
        *map(ip_bytes, ("src", "dst")),
    )


def _flags(word: str) -> int:
    return int(word, 16) & 0xFF


def _lookups(rows: Rows) -> pl.DataFrame:
    # Versions of Suricata differ on whether an answer's source is the client or the server.
    from_server = rows.port("src_port").is_in(_DNS_PORTS).fill_null(False)
    clients = rows.address("dst_ip").zip_with(from_server, rows.address("src_ip"))
    first_query = rows.text("queries").str.extract(r'"rrname":\s*"([^"]*)"')
    answers = rows.text("answers").fill_null(rows.text("ipv4_answers"))
    return answered_names(
        clients, rows.text("query").fill_null(first_query), answers.fill_null(rows.text("answer"))
    )


EVE = Dialect(
    lambda names: "eventtype" in names and bool(names & {"flowid", "stats", "flowstart"}),
    _COLUMNS,
    _read,
)
