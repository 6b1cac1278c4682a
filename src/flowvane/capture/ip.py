"""IPv4 and IPv6 headers."""

from flowvane.addresses import IPV4_BASE
from flowvane.capture.records import WHOLE
from flowvane.capture.wire import Bytes, Record, be16, be32, be64, helper, u8

#: Hop-by-hop options, routing and destination options.
_EXTENSIONS = (0, 43, 60)
_FRAGMENT, _AUTHENTICATION = 44, 51
_DAMAGED = -1, 0, 0


@helper
def read_ip(frame: Bytes, at: int, length: int, packet: Record) -> tuple[int, int, int]:
    """Fill in a packet's addresses, protocol, size and datagram id.

    `length` is that of the frame on the wire. Returns where the payload starts (-1 if the header
    is damaged), where it ends, and its offset in the datagram that it is a fragment of.
    """
    version = u8(frame, at) >> 4
    if version == 4 and at + 20 <= len(frame):
        return _read_ipv4(frame, at, length, packet)
    if version == 6 and at + 40 <= len(frame):
        return _read_ipv6(frame, at, length, packet)
    return _DAMAGED


@helper
def _read_ipv4(frame: Bytes, at: int, length: int, packet: Record) -> tuple[int, int, int]:
    header = 4 * (u8(frame, at) & 15)
    size = be16(frame, at + 2) or length - at  # segmentation offload leaves it zero
    if not 20 <= header <= size:
        return _DAMAGED
    fragment = be16(frame, at + 6) & 0x3FFF
    packet["src_high"], packet["src_low"] = 0, IPV4_BASE | be32(frame, at + 12)
    packet["dst_high"], packet["dst_low"] = 0, IPV4_BASE | be32(frame, at + 16)
    packet["proto"], packet["size"] = u8(frame, at + 9), size
    packet["datagram"] = be16(frame, at + 4) << 8 | packet["proto"] if fragment else WHOLE
    return at + header, at + size, 8 * (fragment & 0x1FFF)


@helper
def _read_ipv6(frame: Bytes, at: int, length: int, packet: Record) -> tuple[int, int, int]:
    proto, payload = u8(frame, at + 6), be16(frame, at + 4)
    size = 40 + payload if payload else length - at  # zero in jumbograms too
    packet["src_high"], packet["src_low"] = be64(frame, at + 8), be64(frame, at + 16)
    packet["dst_high"], packet["dst_low"] = be64(frame, at + 24), be64(frame, at + 32)
    packet["size"], packet["datagram"] = size, WHOLE
    at, end, offset = at + 40, at + size, 0
    while not offset and (proto in _EXTENSIONS or proto in (_FRAGMENT, _AUTHENTICATION)):
        if at + 8 > len(frame):
            return _DAMAGED
        header = 8 + u8(frame, at + 1) * (4 if proto == _AUTHENTICATION else 8)
        if proto == _FRAGMENT:
            header, offset, packet["datagram"] = 8, be16(frame, at + 2) & ~7, be32(frame, at + 4)
        proto, at = u8(frame, at), at + header
    packet["proto"] = proto
    return (at, end, offset) if at <= end else _DAMAGED
