"""Packets, capture files and NetFlow messages, built byte by byte for the tests."""

import ipaddress
import struct

import polars as pl

from flowvane.addresses import to_text
from flowvane.capture.meter import Meter
from flowvane.schema import EVENT

EPOCH = 1_700_000_000
CLIENT, SERVER = "10.0.0.1", "10.0.0.2"
CLIENT6, SERVER6 = "2001:db8::1", "2001:db8::2"


def packed(address):
    return ipaddress.ip_address(address).packed


def tcp(src_port, dst_port, flags, payload=b"", seq=1000, ack=1001):
    bits = sum(1 << "FSRPA".index(flag) for flag in flags)
    return struct.pack("!HHIIBBH4x", src_port, dst_port, seq, ack, 0x50, bits, 8192) + payload


def udp(src_port, dst_port, payload=b""):
    return struct.pack("!HHH2x", src_port, dst_port, 8 + len(payload)) + payload


def ip(src, dst, proto, payload, fragment=0, ident=1):
    ends = packed(src) + packed(dst)
    if ":" in src:
        return struct.pack("!IHBB", 6 << 28, len(payload), proto, 64) + ends + payload
    header = struct.pack("!BxHHHBB2x", 0x45, 20 + len(payload), ident, fragment, 64, proto)
    return header + ends + payload


def fragments(src, dst, proto, payload, size, ident=7):
    pieces = []
    for at in range(0, len(payload), size):
        piece, more = payload[at : at + size], at + size < len(payload)
        if ":" in src:
            pieces.append(ip(src, dst, 44, struct.pack("!BxHI", proto, at | more, ident) + piece))
        else:
            pieces.append(ip(src, dst, proto, piece, more << 13 | at // 8, ident))
    return pieces


def ethernet(payload, kind=None):
    kind = kind or (0x86DD if payload[0] >> 4 == 6 else 0x0800)
    return bytes.fromhex("00005e005302 00005e005301") + kind.to_bytes(2) + payload


def session(script, port=40000, service=80, start=0.0, client=CLIENT, server=SERVER):
    """Timed frames from a script like "S sa 2.5 D d": lower case from the server, D for data,
    and a number for a pause in seconds."""
    frames, now = [], start
    for word in script.split():
        if word[0].isdigit():
            now += float(word)
            continue
        flags, payload = word.upper().replace("D", "PA"), b"data" * ("D" in word.upper())
        if word.isupper():
            segment = tcp(port, service, flags, payload, seq=1000 + ("S" not in flags))
            frames.append((now, ethernet(ip(client, server, 6, segment))))
        else:
            segment = tcp(service, port, flags, payload, seq=5000)
            frames.append((now, ethernet(ip(server, client, 6, segment))))
        now += 0.001
    return frames


def timed(frames):
    """Frames that have no time of their own come a millisecond apart."""
    return [f if isinstance(f, tuple) else (n / 1000, f) for n, f in enumerate(frames)]


def pcap(frames, link=1, order="<", nano=False, snap=None):
    parts = [
        struct.pack(order + "IHH8xII", 0xA1B23C4D if nano else 0xA1B2C3D4, 2, 4, 262_144, link)
    ]
    for time, frame in timed(frames):
        seconds, micro = divmod(round(time * 1e6), 10**6)
        stamp = EPOCH + seconds, micro * (1000 if nano else 1)
        parts += [struct.pack(order + "4I", *stamp, len(frame[:snap]), len(frame)), frame[:snap]]
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    size = struct.pack(order + "I", 12 + len(body))
    return struct.pack(order + "I", kind) + size + body + size


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(link=1, order="<", resolution=6, offset=0):
    options = struct.pack(order + "HHB3xHHq4x", 9, 1, resolution, 14, 8, offset)
    return block(1, struct.pack(order + "H2xI", link, 0) + options, order)


def packet_block(frame, ticks, number=0, order="<"):
    header = struct.pack(order + "5I", number, *divmod(ticks, 1 << 32), len(frame), len(frame))
    return block(6, header + frame, order)


def pcapng(frames, link=1, order="<"):
    blocks = [packet_block(f, EPOCH * 10**6 + round(t * 1e6), 0, order) for t, f in timed(frames)]
    return b"".join([section(order), interface(link, order), *blocks])


def readable(flows):
    return flows.with_columns(to_text(flows["src_ip"]), to_text(flows["dst_ip"])).sort(
        "position", maintain_order=True
    )


def meter(capture, chunk=1 << 20, max_flows=1000):
    """The flows of a capture, in the order of their first packets, and the meter that made them."""
    meter = Meter(max_flows)
    pieces = [capture[at : at + chunk] for at in range(0, len(capture), chunk)]
    frames = [flows for piece in pieces for flows in meter.feed(piece)]
    return readable(pl.concat([*frames, *meter.finish()])), meter


def events(capture, chunk=1 << 20, max_flows=1000):
    """The events of a capture, its flows, and the meter that made them."""
    meter, found, flows = Meter(max_flows), [pl.DataFrame(schema=EVENT)], []
    for at in range(0, len(capture), chunk):
        flows += meter.feed(capture[at : at + chunk])
        found += meter.events(promptly=at // chunk % 16 == 3)
    flows += meter.finish()
    found = pl.concat([*found, *meter.events(promptly=True)], how="diagonal")
    return readable(found), readable(pl.concat(flows)), meter


def flows_of(frames, *columns, **layout):
    return meter(pcap(frames, **layout))[0].select(columns).rows()


def gre(payload, kind, flags=0):
    return struct.pack("!HH", flags, kind) + bytes(4 * flags.bit_count()) + payload


def over_ip(proto, payload):
    return ethernet(ip("192.0.2.1", "192.0.2.2", proto, payload))


def over_udp(port, payload):
    return over_ip(17, udp(50000, port, payload))


def wifi(payload, control=b"\x08\x01", extra=0):
    return control + bytes(22 + extra) + b"\xaa\xaa\3\0\0\0\x08\0" + payload


def nflog(payload, order):
    attributes = struct.pack(order + "HH2s2xHH", 6, 10, b"x", 4 + len(payload), 9)
    return b"\2\0\0\0" + attributes + payload


PROBE = ip(CLIENT, SERVER, 6, tcp(40000, 80, "S"))
PROBE6 = ip(CLIENT6, SERVER6, 6, tcp(40000, 80, "S"))
EXTENSIONS = b"\x3c\0\1\4\0\0\0\0" + b"\x33\0\1\4\0\0\0\0" + b"\6\1" + bytes(10)
ERSPAN_3 = b"\x20" + bytes(10) + b"\1" + bytes(8)

#: Each holds one SYN from port 40000 to port 80: its link type, and the frame.
WRAPPINGS = {
    "ethernet": (1, ethernet(PROBE) + bytes(6)),
    "vlan": (1, ethernet(b"\0\5\x08\0" + PROBE, 0x8100)),
    "qinq": (1, ethernet(b"\0\5\x81\0\0\6\x86\xdd" + PROBE6, 0x88A8)),
    "vn-tag": (1, ethernet(bytes(4) + b"\x08\0" + PROBE, 0x8926)),
    "snap": (1, ethernet(b"\xaa\xaa\3\0\0\0\x08\0" + PROBE, 48)),
    "mpls": (1, ethernet(b"\0\1\0\x40\0\2\1\x40" + PROBE, 0x8847)),
    "pseudowire": (1, ethernet(b"\0\2\1\x40" + bytes(4) + ethernet(PROBE), 0x8847)),
    "pppoe": (1, ethernet(b"\x11\0\0\1\0\x2a\0\x21" + PROBE, 0x8864)),
    "ppp": (9, b"\xff\3\0\x57" + PROBE6),
    "short ppp": (9, b"\x21" + PROBE),
    "hdlc": (104, b"\x0f\0\x08\0" + PROBE),
    "null": (0, b"\2\0\0\0" + PROBE),
    "loop": (108, b"\0\0\0\x18" + PROBE6),
    "raw": (101, PROBE6),
    "sll": (113, b"\0\0\0\1\0\6" + bytes(8) + b"\x08\0" + PROBE),
    "sll2": (276, b"\x08\0" + bytes(6) + b"\0\1\0\6" + bytes(8) + PROBE),
    "wifi": (105, wifi(PROBE)),
    "radiotap": (127, b"\0\0\x08\0\0\0\0\0" + wifi(PROBE, b"\x88\3", 8)),
    "nflog": (239, nflog(PROBE, "<")),
    "ipv6 extensions": (101, ip(CLIENT6, SERVER6, 0, EXTENSIONS + PROBE6[40:])),
    "ip in ip": (1, over_ip(4, PROBE)),
    "6in4": (1, over_ip(41, PROBE6)),
    "gre": (1, over_ip(47, gre(PROBE, 0x0800, 0xB000))),
    "gre bridge": (1, over_ip(47, gre(ethernet(PROBE), 0x6558, 0x2000))),
    "erspan 1": (1, over_ip(47, gre(ethernet(PROBE), 0x88BE))),
    "erspan 2": (1, over_ip(47, gre(b"\x10" + bytes(7) + ethernet(PROBE), 0x88BE, 0x1000))),
    "erspan 3": (1, over_ip(47, gre(ERSPAN_3 + ethernet(PROBE), 0x22EB, 0x1000))),
    "vxlan": (1, over_udp(4789, b"\x08" + bytes(7) + ethernet(PROBE))),
    "geneve": (1, over_udp(6081, b"\1\0\x65\x58" + bytes(8) + ethernet(PROBE))),
    "gtpv1": (1, over_udp(2152, b"\x34\xff\0\x30" + bytes(7) + b"\x85\1\0\0\0" + PROBE)),
    "teredo": (1, over_udp(3544, bytes(8) + PROBE6)),
}  # fmt: skip
