"""Tunnels: what an IP packet carries, if that is another packet."""

from flowvane import ports
from flowvane.capture import services
from flowvane.capture.links import ANY_IP, ETHERNET, IPV4, IPV6, NOTHING
from flowvane.capture.wire import Bytes, be16, be32, helper, u8

_IP_IN_IP, _IPV6_IN_IP, _GRE = 4, 41, 47
_ERSPAN, _ERSPAN_3 = 0x88BE, 0x22EB
_TEREDO_PREFIX = 0x20010000
_NO_NEXT_HEADER = 59


@helper
def inside_ip(frame: Bytes, at: int, proto: int) -> tuple[int, int]:
    """The EtherType and start of the packet in an IP payload."""
    if proto == _GRE:
        return _inside_gre(frame, at)
    return IPV4 if proto == _IP_IN_IP else IPV6 if proto == _IPV6_IN_IP else NOTHING, at


@helper
def inside_udp(frame: Bytes, at: int, src_port: int, dst_port: int) -> tuple[int, int, int]:
    """The EtherType and start of the packet in a UDP payload, and the tunnel's service."""
    first = u8(frame, at)
    if dst_port in ports.VXLAN and first & 0x08:
        return ETHERNET, at + 8, services.VXLAN
    if dst_port == ports.GENEVE and first >> 6 == 0:
        return be16(frame, at + 2), at + 8 + 4 * first, services.GENEVE
    if ports.GTP in (src_port, dst_port) and first >> 4 == 3 and u8(frame, at + 1) == 0xFF:
        return ANY_IP, _after_gtp(frame, at), services.GTP
    on_teredo_port = ports.TEREDO in (src_port, dst_port)
    if on_teredo_port:
        at = _after_teredo(frame, at)
    # Teredo peers talk on any port, where only their addresses give them away.
    addressed = _TEREDO_PREFIX in (be32(frame, at + 8), be32(frame, at + 24))
    if u8(frame, at) >> 4 == 6 and (on_teredo_port or addressed):
        return NOTHING if u8(frame, at + 6) == _NO_NEXT_HEADER else IPV6, at, services.TEREDO
    return NOTHING, at, services.NONE


@helper
def _inside_gre(frame: Bytes, at: int) -> tuple[int, int]:
    flags, kind = be16(frame, at), be16(frame, at + 2)
    sequenced = flags >> 12 & 1
    # A checksum, a key, a sequence number and an acknowledgement may each follow.
    at += 4 * (1 + (flags >> 15) + (flags >> 13 & 1) + sequenced + (flags >> 7 & 1))
    if kind == _ERSPAN:  # type I has neither a sequence number nor a header
        return ETHERNET, at + 8 * sequenced
    if kind == _ERSPAN_3:
        return ETHERNET, at + 12 + 8 * (u8(frame, at + 11) & 1)
    return kind, at


@helper
def _after_gtp(frame: Bytes, at: int) -> int:
    flags = u8(frame, at)
    at += 12 if flags & 7 else 8
    while flags & 4 and u8(frame, at - 1) and u8(frame, at):  # each extension names the next
        at += 4 * u8(frame, at)
    return at


@helper
def _after_teredo(frame: Bytes, at: int) -> int:
    if be16(frame, at) == 1:  # authentication
        at += 13 + u8(frame, at + 2) + u8(frame, at + 3)
    return at + 8 if be16(frame, at) == 0 else at  # the origin
