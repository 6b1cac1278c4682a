"""Frames into packets: one for each flow that a frame belongs to.

As in Zeek, a tunnel over UDP is a flow beside those inside it. Other tunnels only carry flows.
"""

import numpy as np
from numpy.typing import NDArray

from flowvane.capture import services, tcp
from flowvane.capture.icmp import PARTNER_TABLE
from flowvane.capture.ip import read_ip
from flowvane.capture.links import NOTHING, UNKNOWN, find_ip, first_header
from flowvane.capture.records import LACKS_FLAGS, LACKS_PORTS, MAX_TUNNELS, WHOLE, Skip
from flowvane.capture.tunnels import inside_ip, inside_udp
from flowvane.capture.wire import Bytes, Record, Records, be16, be32, checked, helper, u8
from flowvane.protocols import ICMP, ICMP6, SCTP, TCP, UDP

PACKETS_PER_FRAME = MAX_TUNNELS + 1

_FLAGS_OFFSET = 13


@checked
def decode(
    data: Bytes, frames: Records, before: int, packets: Records, skipped: NDArray[np.int64]
) -> int:
    """Fill `packets` and return their number. `before` frames came before these."""
    count = 0
    for index in range(len(frames)):
        frame = frames[index]
        if frame["link"] < 0:
            skipped[-frame["link"]] += 1
            continue
        found = _decode_frame(data[frame["start"] : frame["end"]], frame, packets[count:])
        if found < 0:
            skipped[-found] += 1
        for _ in range(found):
            packet = packets[count]
            packet["time"], packet["position"] = frame["time"], before + index + 1
            packet["start"] += frame["start"]
            packet["end"] += frame["start"]
            count += 1
    return count


@helper
def _decode_frame(data: Bytes, frame: Record, packets: Records) -> int:
    """The number of packets written, or minus the reason why there are none."""
    kind, at = first_header(data, frame["link"])
    if kind == UNKNOWN:
        return -Skip.UNKNOWN_LINK.value
    at = find_ip(data, kind, at)
    if at < 0:
        return -Skip.NOT_IP.value
    count = 0
    for _ in range(PACKETS_PER_FRAME):
        packet = packets[count]
        payload, end, offset = read_ip(data, at, max(frame["length"], len(data)), packet)
        data = data[: max(end, 0)]  # what follows is padding
        if payload < 0 or not _read_transport(data, payload, end, offset, packet):
            return count or -Skip.BAD_HEADER.value
        at = -1 if offset else _find_inner(data, payload, packet)
        if at < 0:
            return count + 1
        if packet["proto"] == UDP or packet["datagram"] != WHOLE:
            count += 1
    return -Skip.TOO_DEEP.value


@helper
def _read_transport(data: Bytes, at: int, end: int, offset: int, packet: Record) -> bool:
    """Fill in the rest of a packet. False if its ports are cut off."""
    proto = packet["proto"]
    packet["src_port"] = packet["dst_port"] = packet["seq"] = packet["ack"] = 0
    packet["flags"] = packet["service"] = packet["start"] = packet["end"] = 0
    packet["count"], packet["lacks"] = 1, LACKS_PORTS | LACKS_FLAGS if offset else 0
    if proto == TCP:
        _read_tcp(data, at, end, offset, packet)
    if offset:
        packet["size"] = end - at
    elif proto in (TCP, UDP, SCTP):
        packet["src_port"], packet["dst_port"] = be16(data, at), be16(data, at + 2)
        if proto == UDP:
            packet["start"], packet["end"] = at + 8, len(data)
            packet["cut"] = at + be16(data, at + 4) > len(data)
        return at + 4 <= len(data)
    elif proto in (ICMP, ICMP6):
        partner = PARTNER_TABLE[proto * 256 + u8(data, at)]
        packet["src_port"] = u8(data, at)
        packet["dst_port"] = partner if partner >= 0 else u8(data, at + 1)
        return at + 2 <= len(data)
    return True


@helper
def _read_tcp(data: Bytes, at: int, end: int, offset: int, packet: Record) -> None:
    header = at - offset
    # Scanners cut the header itself into fragments, to hide its flags.
    if not at <= header + _FLAGS_OFFSET < end:
        packet["lacks"] |= LACKS_FLAGS
        return
    packet["flags"] = u8(data, header + _FLAGS_OFFSET) & tcp.CONTROL
    if offset:
        packet["lacks"] = LACKS_PORTS
        return
    packet["seq"], packet["ack"] = be32(data, at + 4), be32(data, at + 8)
    payload = at + 4 * (u8(data, at + 12) >> 4)
    if payload < end:
        packet["flags"] |= tcp.DATA
        packet["start"], packet["end"], packet["cut"] = payload, len(data), end > len(data)
        packet["service"] = services.over_tcp(data, payload)


@helper
def _find_inner(data: Bytes, at: int, packet: Record) -> int:
    """Where the IP header of a tunnelled packet starts, or -1."""
    if packet["proto"] == UDP:
        src_port, dst_port = packet["src_port"], packet["dst_port"]
        kind, inner, tunnel = inside_udp(data, at + 8, src_port, dst_port)
        packet["service"] = tunnel or services.over_udp(data, at + 8, src_port, dst_port)
    else:
        kind, inner = inside_ip(data, at, packet["proto"])
    return -1 if kind == NOTHING else find_ip(data, kind, inner)
