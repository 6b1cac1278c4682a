"""Zeek's logs: how they are laid out, and the flows in conn.log. See also `events.zeek`."""

import re
from collections.abc import Set

import numpy as np
import polars as pl

from flowvane import protocols
from flowvane.readers.dialects import generic
from flowvane.readers.dialects.dialect import Dialect, has
from flowvane.readers.events import zeek as events
from flowvane.readers.rows import Mask, Rows
from flowvane.readers.text.blocks import count_lines
from flowvane.readers.text.delimited import Delimited
from flowvane.schema import FLOW

_COLUMNS = events.CONNECTION | {
    "proto": "proto",
    "ip_proto": "ipproto",
    "service": "service",
    "state": "connstate",
    "duration": "duration",
    "src_packets": "origpkts",
    "dst_packets": "resppkts",
    "src_bytes": "origipbytes",
    "dst_bytes": "respipbytes",
    "src_payload": "origbytes",
    "dst_payload": "respbytes",
    "history": "history",
    "src_local": "localorig",
    "dst_local": "localresp",
}
_HISTORY = pl.when(pl.col("history") != "-").then("history")
_HINTS = {
    "opened": _HISTORY.str.contains_any(["S", "h"]),
    "acknowledged": _HISTORY.str.contains("S.*A"),
    "src_dropped": _HISTORY.str.contains("C", literal=True),
    "dst_dropped": _HISTORY.str.contains("c", literal=True),
}
_ENDS = "src", "dst"
_LARGEST_PACKET, _HEADER_BYTES = 65_535, 40
#: Below this, a payload that exceeds the IP bytes is too small to matter.
_LEAST_PAYLOAD = 10_000
_CONN_MARKS = {"connstate", "origpkts", "origipbytes", "origbytes"}
_ZEEK_MARKS = {
    "idorigh", "origh", "uids", "seenbytes", "certificateserial", "certificatesubject",
    "suppressfor",
}  # fmt: skip
_PROTOCOL_MARKS = {"transid", "answers", "resumed", "servername", "uri"}
# A conn log that was cut down has only these names. So may the first records of any JSON log, as
# JSON leaves out what is not set. The extra names say which sensor and log a record is from.
_BARE = {*" ".join(_COLUMNS.values()).split(), "path", "writets", "stream", "system", "proc"}
_JSON_STARTS = b'{"ts":', b'{"name":', b'{"node":', b'{"_write_ts":'

_FIELDS_LINE = re.compile(rb"^[ \t]*#fields([\t|,;])(.*)\n", re.MULTILINE)
_PATH = re.compile(rb'^#path\W(\w{1,40})\b|"(?:_path|@stream)": ?"(\w{1,40})"', re.MULTILINE)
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
    """The kind of a Zeek log that holds neither flows nor events."""
    if head.lstrip().startswith(b">== Total ==="):
        return "Zeek conn-summary"
    if _recognise(names) or not names:
        return None
    if path := _PATH.search(head):
        kind = (path[1] or path[2]).decode()
        return None if kind == "conn" else f"Zeek {kind}"
    is_json = head.startswith(_JSON_STARTS)
    is_zeek = "idorigh" in names or b"#fields\t" in head
    if is_zeek or (is_json and not has(names, generic.COLUMNS, "src_ip")):
        return "Zeek log of another kind"
    return None


def is_joined(head: bytes) -> bool:
    """Whether logs of several kinds share one file."""
    return head.count(b"#fields") > 1 or len(set(_PATH.findall(head))) > 1 or b"conn_state" in head


def lacks_header(head: bytes) -> bool:
    return bool(_HEADLESS_ROW.search(head))


def _recognise(names: Set[str]) -> bool:
    if not has(names, _COLUMNS, "ts"):
        return False
    if has(names, _COLUMNS, "src_ip", "dst_ip") and names & _CONN_MARKS:
        return True
    if names <= _BARE:
        return has(names, _COLUMNS, "dst_ip") and "idorigh" in names
    # Other people's tables have columns such as `action` and `query` too.
    is_zeek = names & _ZEEK_MARKS or ("uid" in names and names & _PROTOCOL_MARKS)
    return bool(is_zeek) and _has_events(names)


def _has_events(names: Set[str]) -> bool:
    return any(kind.is_in(names) for kind in events.KINDS)


def _is_flow(rows: Rows) -> Mask:
    assert rows.sheet
    if rows.sheet.is_open:
        return rows.filled("state", "src_packets", "src_bytes", "src_payload")
    names = rows.sheet.names
    return np.full(len(rows), bool(names & _CONN_MARKS) or not _has_events(names))


def _flows(rows: Rows) -> pl.DataFrame:
    proto = events.transport(rows)
    if proto.has_nulls():
        proto = proto.fill_null(rows.count("ip_proto").cast(FLOW["proto"], strict=False))
    packets = {f"{end}_packets": rows.count(f"{end}_packets") for end in _ENDS}
    sizes = {f"{end}_bytes": _credible_bytes(rows, end, packets) for end in _ENDS}
    return rows.flows(proto=proto, **packets, **sizes, **_hints(rows, proto))


def _credible_bytes(rows: Rows, end: str, packets: dict[str, pl.Series]) -> pl.Series:
    """A side's IP bytes, unless its payload shows that far too few of them were counted.

    Zeek works out TCP's payload from sequence numbers. So it is right even where packets were lost,
    or were captured without their lengths before the network card cut them up. But one stray
    sequence number can add gigabytes, so it is believed only if the packets could have held it.
    """
    counted, column = rows.count(f"{end}_bytes"), f"{end}_payload"
    if column not in rows.cells:
        return counted
    if counted.has_nulls():  # a log may have been cut down to its payload bytes
        counted = counted.fill_null(rows.count(column))
    large = rows.cells.as_long_as(column, len(str(_LEAST_PAYLOAD)))
    payload = rows.cells.take(large, column).numbers(column)
    own, most = packets[f"{end}_packets"], np.fmax(*(n[large].to_numpy() for n in packets.values()))
    sent = own[large].to_numpy()
    is_short = (payload > 2 * counted[large].to_numpy()) & (payload >= _LEAST_PAYLOAD) & (sent > 0)
    is_short &= payload <= np.minimum(_LARGEST_PACKET * most, 2.0**53)
    credible = (payload + _HEADER_BYTES * sent)[is_short].astype(np.int64)
    return counted.scatter(large[is_short], credible) if credible.size else counted


def _hints(rows: Rows, proto: pl.Series) -> dict[str, pl.Series]:
    """The letters of `history` are the kinds of packet seen, in capitals for the originator's."""
    if "history" not in rows.cells:
        return {}
    histories, codes = rows.cells.distinct("history")
    hints = histories.alias("history").to_frame().select(**_HINTS)[codes].to_dict()
    return hints | {"opened": hints["opened"].set(proto.ne_missing(protocols.TCP), None)}


ZEEK = Dialect(_recognise, _COLUMNS, _flows, _is_flow, events.read)
