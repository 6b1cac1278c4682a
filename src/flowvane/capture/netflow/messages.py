"""The frame of a message: its header, and the sets of records or templates that follow."""

import math
import struct
from collections.abc import Iterator
from typing import NamedTuple

from flowvane.capture.netflow import elements
from flowvane.capture.netflow.templates import Template
from flowvane.capture.netflow.times import MILLISECOND
from flowvane.capture.records import SECOND

V5, V9, IPFIX = 5, 9, 10

_V5 = struct.Struct("!2xH4I2H")
_UNUSED = 0
V5_TEMPLATE = Template(
    (
        (elements.SRC_IPV4, 4), (elements.DST_IPV4, 4), (_UNUSED, 8),
        (elements.PACKETS[0], 4), (elements.BYTES[0], 4),
        (elements.UPTIME[0], 4), (elements.UPTIME[1], 4),
        (elements.SRC_PORT[0], 2), (elements.DST_PORT[0], 2), (_UNUSED, 1),
        (elements.TCP_FLAGS, 1), (elements.PROTOCOL, 1), (_UNUSED, 9),
    )
)  # fmt: skip


class Header(NamedTuple):
    version: int
    domain: int  # which part of the exporter sent it
    sequence: int
    exported: int  # microseconds since 1970
    booted: float  # the same; NaN in IPFIX, which says it in an options record
    rate: int  # of sampling, in v5
    start: int  # of the rest of the message
    end: int


def read_header(message: bytes) -> Header | None:
    """None if this is not NetFlow. Raises `struct.error` if it is cut short."""
    version = int.from_bytes(message[:2])
    if version == V5:
        count, uptime, seconds, nanoseconds, sequence, engine, sampling = _V5.unpack_from(message)
        now, end = seconds * SECOND + nanoseconds // 1000, 24 + count * V5_TEMPLATE.size
        booted, rate = now - uptime * MILLISECOND, sampling & 0x3FFF or 1
        return Header(V5, engine, sequence, now, booted, rate, 24, end)
    if version == V9:
        uptime, seconds, sequence, domain = struct.unpack_from("!4x4I", message)
        now = seconds * SECOND
        return Header(V9, domain, sequence, now, now - uptime * MILLISECOND, 1, 20, len(message))
    if version == IPFIX:
        end, seconds, sequence, domain = struct.unpack_from("!2xH3I", message)
        return Header(IPFIX, domain, sequence, seconds * SECOND, math.nan, 1, 16, end)
    return None


def read_sets(message: bytes, header: Header) -> Iterator[tuple[int, bytes]]:
    """Each set's id and body. Raises `struct.error` at one whose length is impossible."""
    at = header.start
    while at + 4 <= header.end:
        number, size = struct.unpack_from("!HH", message, at)
        if not number and not size:  # padding
            return
        if not 4 <= size <= min(header.end, len(message)) - at:
            raise struct.error("a set does not fit its message")
        yield number, message[at + 4 : at + size]
        at += size
