"""The filter log of pfSense and OPNsense: a syslog line for each packet that a rule logged.

A rule that passes traffic logs only a connection's first packet, so nothing is known of its size,
its length or its answer.
"""

import codecs
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl
from polars import col

from flowvane.capture.tcp import ACK, SYN
from flowvane.protocols import ICMP, ICMP6, TCP
from flowvane.readers.dialects.dialect import Dialect
from flowvane.readers.frame_cells import FrameCells
from flowvane.readers.icmp import icmp_ports
from flowvane.readers.rows import Mask, Rows
from flowvane.readers.tcp_flags import parse_flags, state
from flowvane.readers.text.delimited import Delimited, line_end
from flowvane.readers.text.times import TimeParser

_NAME = "filterlogline"
#: The tag, then the rule's number, its sub-rule, anchor, id and interface, and the reason.
_START = r"filterlog\b[^,\n]{0,200} \d*,(?:[^,\n]{0,200},){5}"
_ANY_LINE = re.compile(_START.encode())
_ISO_TIME = r"\d{4}-\d\d-\d\dT\S+"
_BSD_TIME = r"[A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d"
# IPv4 and IPv6 have different fields before the length, and the protocol's number and name in
# opposite orders.
_LINE = (
    rf"(?:(?P<iso>{_ISO_TIME})|(?P<bsd>{_BSD_TIME})) .*?{_START}(?P<action>[^,]*),[^,]*,"
    r"(?:4,(?:[^,]*,){6}(?P<proto4>\d+),[^,]*|6,(?:[^,]*,){4}(?P<proto6>\d+)),"
    r"(?P<src_bytes>\d+),(?P<src_ip>[^,]*),(?P<dst_ip>[^,]*)(?:,(?P<rest>.*))?"
)
_PORTS = r"^(?P<src_port>\d+),(?P<dst_port>\d+),\d+(?:,(?P<tcp_flags>[A-Z.]*))?"
_ECHO_REQUEST = r"^(request|datalength=\d+,echoreq),"  # in pfSense, and in OPNsense
_ECHO_TYPES = {ICMP: 8, ICMP6: 128}
_WITH_PORTS = "6", "17", "132"


def sniff(head: bytes) -> Delimited | None:
    """A layout in which each whole line is one cell."""
    found = _ANY_LINE.search(head) if b"filterlog" in head else None
    if not found or b'"' in head[head.rfind(b"\n", 0, found.start()) + 1 : found.start()]:
        return None  # a quote shows that the line is a field of some other record
    offset = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    return Delimited("\0", 1, (_NAME,), newline=line_end(head), offset=offset)


def _is_filter_line(rows: Rows) -> Mask:
    """A syslog server may put other programs' lines in the same file."""
    return rows.text("line").str.contains("filterlog", literal=True).fill_null(False).to_numpy()


def _flows(lines: Rows) -> pl.DataFrame:
    fields = _fields(lines.text("line"), lines.clock)
    rows = replace(lines, cells=FrameCells(fields, lines.cells.lines))
    rows.reject(~fields["is_whole"], "too few fields")
    flows = rows.flows(
        tcp_flags=rows.word("tcp_flags", _flags, pl.UInt8),
        blocked=fields["action"].is_in(["block", "reject"]),
        is_echo=fields["rest"].str.contains(_ECHO_REQUEST),
    )
    flags, blocked = col("tcp_flags").fill_null(0), pl.when("blocked")
    echo = pl.when("is_echo").then(col("proto").replace_strict(_ECHO_TYPES, default=None))
    return flows.with_columns(
        *icmp_ports(echo, pl.lit(None)),
        src_packets=blocked.then(1),
        src_bytes=blocked.then("src_bytes"),
        dst_packets=blocked.then(0),
        dst_bytes=blocked.then(0),
        state=blocked.then(state(col("proto"), flags, pl.lit(0, pl.UInt8), pl.lit(False))),
        opened=pl.when(col("proto") == TCP).then((flags & (SYN | ACK)) == SYN),
    ).drop("tcp_flags", "blocked", "is_echo")


def _fields(lines: pl.Series, clock: TimeParser) -> pl.DataFrame:
    fields = lines.str.extract_groups(_LINE).struct.unnest()
    fields = fields.with_columns(proto=pl.coalesce("proto4", "proto6"))
    has_ports = col("proto").is_in(_WITH_PORTS)
    ports = pl.when(has_ports).then("rest").str.extract_groups(_PORTS).struct.unnest()
    fields = fields.with_columns(ports)
    return fields.with_columns(
        ts=clock.parse(fields["iso"]).fill_null(_in_the_last_year(fields["bsd"], clock)),
        is_whole=col("src_ip").is_not_null() & (~has_ports | col("dst_port").is_not_null()),
    )


def _in_the_last_year(times: pl.Series, clock: TimeParser) -> pl.Series:
    """BSD's syslog writes no year. Each time gets the latest that does not put it in the future."""
    limit = datetime.now(UTC) + timedelta(days=1)
    this, last = (
        clock.from_clock((f"{year} " + times).str.to_datetime("%Y %b %e %T", strict=False))
        for year in (limit.year, limit.year - 1)
    )
    return this.zip_with((this <= limit).fill_null(False), last)


def _flags(word: str) -> int:
    return parse_flags(word.replace("W", "C").replace(".", "A"))


FILTERLOG = Dialect(lambda names: _NAME in names, {"line": _NAME}, _flows, _is_filter_line)
