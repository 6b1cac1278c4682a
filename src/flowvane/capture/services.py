"""Application protocols that the first bytes of a payload give away, under Zeek's names.

What `messages` decodes from a flow takes precedence. Only it recognises DNS proper.
"""

from flowvane.capture.wire import Bytes, be16, be32, helper, u8
from flowvane.ports import LOCAL_NAMES

NAMES = (
    None, "ssl", "http", "ssh", "smb", "dns", "ntp", "dhcp", "quic",
    "vxlan", "geneve", "gtpv1", "teredo",
)  # fmt: skip
NONE, TLS, HTTP, SSH, SMB, DNS, NTP, DHCP, QUIC, VXLAN, GENEVE, GTP, TEREDO = range(len(NAMES))

_HTTP_STARTS = tuple(map(int.from_bytes, [b"GET ", b"POST", b"HEAD", b"PUT "]))
_HTTP_REPLY, _SSH_BANNER = int.from_bytes(b"HTTP"), int.from_bytes(b"SSH-")
_SMB_STARTS = int.from_bytes(b"\xffSMB"), int.from_bytes(b"\xfeSMB")
_DHCP_COOKIE = 0x63825363


@helper
def over_tcp(frame: Bytes, at: int) -> int:
    first, second = be32(frame, at), be32(frame, at + 4)
    if first >> 10 == 0x160300 >> 2 and u8(frame, at + 5) in (1, 2):  # a client's or server's hello
        return TLS
    if first in _HTTP_STARTS and (second >> 24 == ord("/") or second >> 16 == 0x202F):  # "/", " /"
        return HTTP
    if first == _HTTP_REPLY and second >> 16 == 0x2F31:  # "/1"
        return HTTP
    if first == _SSH_BANNER:
        return SSH
    return SMB if second in _SMB_STARTS else NONE


@helper
def over_udp(frame: Bytes, at: int, src_port: int, dst_port: int) -> int:
    size, first = len(frame) - at, u8(frame, at)
    if src_port in LOCAL_NAMES or dst_port in LOCAL_NAMES:
        questions, answers = be16(frame, at + 4), be16(frame, at + 6)
        return DNS if size > 16 and 0 < questions + answers < 256 else NONE
    if 123 in (src_port, dst_port):
        return NTP if size >= 48 and 1 <= first >> 3 & 7 <= 4 else NONE
    if 67 in (src_port, dst_port):
        return DHCP if be32(frame, at + 236) == _DHCP_COOKIE else NONE
    # A client's first QUIC packet: a long header, then version 1.
    return QUIC if first >> 4 == 0xC and be32(frame, at + 1) == 1 else NONE
