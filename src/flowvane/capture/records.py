"""What one stage of the flow meter hands to the next: frames, then packets."""

import enum

import numpy as np

SECOND = 1_000_000
#: In the year 2242. A later time is taken for damage.
LAST_SECOND = 1 << 33

#: The most that libpcap will capture of one packet.
MAX_FRAME = 262_144
MAX_TUNNELS = 4

FRAME = np.dtype(
    [
        ("time", "i8"),  # microseconds since 1970
        ("start", "i8"),  # where the captured bytes lie in the buffer
        ("end", "i8"),
        ("length", "i8"),  # on the wire, before any snap length
        ("link", "i8"),  # the link type, or minus the `Skip` that rules the frame out
    ]
)

#: The fields that say which flow a packet belongs to. Addresses are 128-bit, in two halves.
ENDS = [
    ("src_high", "i8"),
    ("src_low", "i8"),
    ("dst_high", "i8"),
    ("dst_low", "i8"),
    ("src_port", "u2"),
    ("dst_port", "u2"),
    ("proto", "u1"),
]

PACKET = np.dtype(
    [
        *ENDS,
        ("flags", "u1"),  # see `tcp`
        ("service", "u1"),  # see `services`
        ("lacks", "u1"),  # the parts of the transport header that are in another fragment
        ("time", "i8"),
        ("position", "i8"),  # the frame's number, from 1
        ("size", "i8"),  # IP bytes
        ("datagram", "i8"),  # the id that fragments share, or WHOLE
        ("seq", "u4"),
        ("ack", "u4"),
        ("count", "u1"),  # 0 for a fragment that adds bytes to a packet already counted
        ("cut", "u1"),  # whether the end of the TCP or UDP payload is not in this frame
        ("start", "i8"),  # where the rest of that payload lies in the buffer
        ("end", "i8"),
        # The flow table fills in these.
        ("uid", "i8"),
        ("slot", "i4"),
        ("ended", "i4"),  # how many flows had ended since the first packet of the batch
        ("initial", "u4"),  # the originator's first sequence number
        ("side", "u1"),
    ],
    align=True,
)

WHOLE = -1
LACKS_PORTS, LACKS_FLAGS = 1, 2


class Skip(enum.IntEnum):
    """Why a frame is in no flow."""

    NOT_IP = 1
    UNKNOWN_LINK = 2
    BAD_HEADER = 3
    BAD_RECORD = 4
    TOO_LARGE = 5
    TOO_DEEP = 6
    LONE_FRAGMENT = 7


REASONS = {
    Skip.NOT_IP: "not IP",
    Skip.UNKNOWN_LINK: "unsupported link type",
    Skip.BAD_HEADER: "IP header or ports damaged or cut off",
    Skip.BAD_RECORD: "impossible length or interface",
    Skip.TOO_LARGE: f"larger than {MAX_FRAME:,} bytes",
    Skip.TOO_DEEP: f"inside more than {MAX_TUNNELS} tunnels",
    Skip.LONE_FRAGMENT: "fragment whose start was not captured",
}
