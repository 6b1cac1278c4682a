"""One flow's life: who began it, what each packet adds, and how long it may stay quiet."""

import numpy as np

from flowvane.addresses import IPV4_BASE
from flowvane.capture import tcp
from flowvane.capture.icmp import ANSWERS, PARTNER_TABLE
from flowvane.capture.records import ENDS, SECOND
from flowvane.capture.tcp import ORIGINATOR, RESPONDER
from flowvane.capture.wire import Record, helper
from flowvane.ports import DNS_PORTS, INTERACTIVE, RANK, SERVICE, UDP_SERVICES
from flowvane.protocols import ICMP, ICMP6, SCTP, TCP, UDP

FIELDS = [
    *ENDS,
    ("state", "u1"),  # see `tcp`
    ("service", "u1"),
    ("timer", "u1"),  # which of TIMEOUTS applies
    ("armed", "i8"),  # when it started to run
    ("first", "i8"),
    ("last", "i8"),
    ("position", "i8"),
    ("src_packets", "i8"),
    ("dst_packets", "i8"),
    ("src_bytes", "i8"),
    ("dst_bytes", "i8"),
    ("initial", "u4"),  # the originator's first sequence number
]

#: Zeek's defaults.
TIMEOUTS = np.array([5, 10, 60, 300, 3600]) * SECOND
_BRIEF, _LOOKUP, _DATAGRAMS, _STREAM, _LOGIN = range(len(TIMEOUTS))

STRANGER = -1
_ECHO_REPLIES = ICMP * 256 + ANSWERS[ICMP][8], ICMP6 * 256 + ANSWERS[ICMP6][128]


@helper
def side_of(flow: Record, packet: Record) -> int:
    """Which end of a flow sent a packet; STRANGER if it belongs to another flow."""
    proto = packet["proto"]
    src = packet["src_low"], packet["src_high"], packet["src_port"]
    dst = packet["dst_low"], packet["dst_high"], packet["dst_port"]
    originator = flow["src_low"], flow["src_high"], flow["src_port"]
    responder = flow["dst_low"], flow["dst_high"], flow["dst_port"]
    if proto != flow["proto"]:
        return STRANGER
    if src == originator and dst == responder:
        return ORIGINATOR
    one_way = proto in (ICMP, ICMP6) and PARTNER_TABLE[proto * 256 + packet["src_port"]] < 0
    return RESPONDER if src == responder and dst == originator and not one_way else STRANGER


@helper
def is_over(flow: Record, packet: Record, side: int) -> bool:
    """Whether a packet between a flow's endpoints begins another flow."""
    if abs(packet["time"] - flow["armed"]) > TIMEOUTS[flow["timer"]]:
        return True
    flags = packet["flags"]
    # A SYN-ACK opens a connection only where the originator's packets are not captured.
    if not (flags & tcp.SYN and packet["count"]) or (flags & tcp.ACK and flow["src_packets"]):
        return False
    repeated = side == _first_side(packet) and _initial(packet, side) == flow["initial"]
    return tcp.CLOSING[flow["state"]] or not repeated


@helper
def begin(flow: Record, packet: Record) -> int:
    """Start a flow, and say which of its ends sent this first packet."""
    side = _first_side(packet)
    src = packet["src_high"], packet["src_low"], packet["src_port"]
    dst = packet["dst_high"], packet["dst_low"], packet["dst_port"]
    flow["src_high"], flow["src_low"], flow["src_port"] = dst if side == RESPONDER else src
    flow["dst_high"], flow["dst_low"], flow["dst_port"] = src if side == RESPONDER else dst
    flow["proto"], flow["position"] = packet["proto"], packet["position"]
    flow["first"] = flow["last"] = flow["armed"] = packet["time"]
    flow["src_packets"] = flow["dst_packets"] = flow["src_bytes"] = flow["dst_bytes"] = 0
    flow["state"], flow["service"], flow["initial"] = tcp.START, 0, _initial(packet, side)
    packet["count"] = 1  # even a fragment, if the rest of its datagram has timed out
    return side


@helper
def add(flow: Record, packet: Record, side: int) -> None:
    if side == ORIGINATOR:
        flow["src_packets"] += packet["count"]
        flow["src_bytes"] += packet["size"]
    else:
        flow["dst_packets"] += packet["count"]
        flow["dst_bytes"] += packet["size"]
    flow["first"] = min(flow["first"], packet["time"])
    flow["last"] = max(flow["last"], packet["time"])
    flow["service"] = flow["service"] or packet["service"]
    if flow["proto"] == TCP:
        flow["state"] = tcp.NEXT[flow["state"], side, packet["flags"]]
    if flow["state"] != tcp.UNANSWERED:  # repeating a SYN wins no more time
        flow["armed"] = packet["time"]
    flow["timer"] = _timer(flow)


@helper
def _timer(flow: Record) -> int:
    if flow["proto"] != TCP:
        return _LOOKUP if flow["proto"] == UDP and flow["dst_port"] in DNS_PORTS else _DATAGRAMS
    if flow["state"] == tcp.UNANSWERED or tcp.OVER[flow["state"]]:
        return _BRIEF
    return _LOGIN if flow["dst_port"] in INTERACTIVE else _STREAM


@helper
def _initial(packet: Record, side: int) -> int:
    """The originator's first sequence number, supposing that it has sent no data yet."""
    if side == RESPONDER:
        return (packet["ack"] - 1) & 0xFFFFFFFF
    return (packet["seq"] - (0 if packet["flags"] & tcp.SYN else 1)) & 0xFFFFFFFF


@helper
def _first_side(packet: Record) -> int:
    """Which end most likely sent a packet, with nothing else to go by."""
    proto, src, dst = packet["proto"], packet["src_port"], packet["dst_port"]
    if packet["flags"] & tcp.SYN:
        answers = packet["flags"] & tcp.ACK != 0
    elif proto in (TCP, SCTP):
        answers = RANK[src] > RANK[dst] or (RANK[src] == RANK[dst] == SERVICE and src < dst)
    elif proto == UDP:
        answers = src in UDP_SERVICES and dst not in UDP_SERVICES and not _is_to_many(packet)
    else:
        answers = proto * 256 + src in _ECHO_REPLIES
    return RESPONDER if answers else ORIGINATOR


@helper
def _is_to_many(packet: Record) -> bool:
    """Whether the destination is a multicast or broadcast address, which cannot have asked."""
    if packet["dst_high"]:
        return packet["dst_high"] >> 56 == -1
    return packet["dst_low"] >= IPV4_BASE | 224 << 24
