"""Zeek's conn log, and the names in its dns, ssl and http logs."""

import re
from collections.abc import Set

import numpy as np
import polars as pl

from flowvane import protocols
from flowvane.readers.dialects import generic
from flowvane.readers.dialects.answers import answered_names
from flowvane.readers.dialects.dialect import Dialect, has
from flowvane.readers.records import Records
from flowvane.readers.rows import Mask, Rows
from flowvane.readers.text.blocks import count_lines
from flowvane.readers.text.delimited import Delimited
from flowvane.schema import FLOW

_FLOW_COLUMNS = {
    "ts": "ts timestamp time",
    "uid": "uid",
    "src_ip": "idorigh origh src srcip sourceip",
    "src_port": "idorigp origp srcport sourceport",
    "dst_ip": "idresph resph dst dstip dest destip destinationip",
    "dst_port": "idrespp respp dstport destport destinationport",
    "proto": "proto",
    "ip_proto": "ipproto",
    "service": "service",
    "state": "connstate",
    "duration": "duration",
    "src_packets": "origpkts",
    "dst_packets": "resppkts",
    # Payload bytes stand in only where a log has been cut down to them.
    "src_bytes": "origipbytes origbytes",
    "dst_bytes": "respipbytes respbytes",
    "src_local": "localorig",
    "dst_local": "localresp",
}
_COLUMNS = _FLOW_COLUMNS | {
    "query": "query",
    "answers": "answers",
    "server_name": "servername",
    "host": "host",
    "uri": "uri",
}
_CONN_MARKS = {"connstate", "origpkts", "origipbytes", "origbytes"}
# Zeek's notice, dhcp and files logs name two hosts, but are not flows.
_OTHER_MARKS = {"note", "uids", "fuid"}
_JSON_STARTS = b'{"ts":', b'{"name":', b'{"node":', b'{"_write_ts":'

_FIELDS_LINE = re.compile(rb"^[ \t]*#fields([\t|,;])(.*)\n", re.MULTILINE)
_PATH = re.compile(rb'^#path\W(\w{1,40})\b|"_path": ?"(\w{1,40})"', re.MULTILINE)
_HEADLESS_ROW = re.compile(rb"^([\w.-]+\t)?\d+\.\d{6}\tC\w{10,}\t[\w.:]+\t\d+\t", re.MULTILINE)


def sniff(head: bytes) -> Delimited | None:
    """The layout that the first `#fields` line declares."""
    found = _FIELDS_LINE.search(head) if b"#fields" in head else None
    if not found:
        return None
    separator, fields = found[1].decode(), found[2].strip()
    # IoT-23 adds its label columns after three spaces.
    second = b"   " if b"   " in fields else b""
    names = tuple(fields.replace(b"   ", found[1]).decode(errors="replace").split(separator))
    return Delimited(
        separator,
        len(names),
        names,
        zeek=True,
        second_separator=second,
        offset=found.end(),
        line=count_lines(head[: found.end()]) + 1,
    )


def headers_in(data: bytes) -> list[re.Match[bytes]]:
    """The `#fields` lines in a block, as logs that were joined end to end have them."""
    found, at = [], data.find(b"#")
    while at >= 0 and (at := data.find(b"#fields", at)) >= 0:
        if header := _FIELDS_LINE.match(data, at):
            found.append(header)
        at += 1
    return found


def other_log(head: bytes, names: Set[str]) -> str | None:
    """The kind of a Zeek log that holds neither flows nor names."""
    if head.lstrip().startswith(b">== Total ==="):
        return "Zeek conn-summary"
    if _recognise(names) or not names:
        return None
    if path := _PATH.search(head):
        kind = (path[1] or path[2]).decode()
        return None if kind == "conn" else f"Zeek {kind}"
    is_json = head.startswith(_JSON_STARTS)
    is_zeek = "idorigh" in names or b"#fields\t" in head
    if is_zeek or (is_json and (names & _OTHER_MARKS or not has(names, generic.COLUMNS, "src_ip"))):
        return "Zeek log of another kind"
    return None


def is_joined(head: bytes) -> bool:
    """Whether logs of several kinds share one file."""
    return head.count(b"#fields") > 1 or len(set(_PATH.findall(head))) > 1 or b"conn_state" in head


def lacks_header(head: bytes) -> bool:
    return bool(_HEADLESS_ROW.search(head))


def _recognise(names: Set[str]) -> bool:
    if not has(names, _COLUMNS, "ts", "src_ip", "dst_ip"):
        return False
    if names & _CONN_MARKS or names <= set(" ".join(_FLOW_COLUMNS.values()).split()):
        return bool(names & (_CONN_MARKS | {"idorigh"}))
    # In JSON the first records of a log may all lack the name, so go by their other keys.
    return "uid" in names and bool(names & {"transid", "answers", "resumed", "servername", "uri"})


def _read(rows: Rows) -> Records:
    names = [
        *([rows.names("tls", "server_name")] if rows.filled("server_name").any() else []),
        *([rows.only(web).names("http", "host")] if (web := rows.filled("uri")).any() else []),
        *([_lookups(rows)] if rows.filled("answers").any() else []),
    ]
    is_flow = _is_flow(rows)
    rows.tally.other_records += len(rows) - int(is_flow.sum())
    flows = _flows(rows.only(is_flow)) if is_flow.any() else pl.DataFrame()
    return Records(flows, names=pl.concat(names)) if names else Records(flows)


def _is_flow(rows: Rows) -> Mask:
    if "state" in rows.cells or any(name in rows.cells for name in _COLUMNS.keys() - _FLOW_COLUMNS):
        return rows.filled("state", "src_packets", "src_bytes")
    return np.ones(len(rows), bool)  # a conn log cut down to a few columns


def _flows(rows: Rows) -> pl.DataFrame:
    proto = rows.word("proto", _transport, FLOW["proto"])
    if proto.has_nulls():
        proto = proto.fill_null(rows.count("ip_proto").cast(FLOW["proto"], strict=False))
    return rows.flows(proto=proto)


def _transport(word: str) -> int | None:
    return None if word == "unknown_transport" else protocols.number(word)


def _lookups(rows: Rows) -> pl.DataFrame:
    rows = rows.only(rows.filled("answers"))
    return answered_names(rows.address("src_ip"), rows.text("query"), rows.text("answers"))


ZEEK = Dialect(_recognise, _COLUMNS, _read)
