"""DNS messages (RFC 1035): an event for each look-up, and one for each address in its reply.

Only the question's name is spelled out. It is the first name in a message, so it has nothing to
point back to, and no compression pointer is ever followed.
"""

import numpy as np

from flowvane.addresses import IPV4_BASE
from flowvane.capture.messages import journal as log
from flowvane.capture.messages.journal import Journal
from flowvane.capture.wire import (
    Bytes,
    Record,
    Records,
    be16,
    be32,
    be64,
    helper,
    mix,
    routine,
    u8,
    wide,
)
from flowvane.ports import LOCAL_NAMES
from flowvane.schema import MOST_ANSWERS

_PORT, _HEADER, _LONGEST_LABEL, _LONGEST_NAME = 53, 12, 63, 255
_A, _AAAA, _INTERNET = 1, 28, 1
_DOT = ord(".")
_LOOKUP = np.dtype([("key", "i8"), ("event", "i8")])


def new_lookups() -> Records:
    """Recent look-ups, each in the slot that its hash picks. A newer one takes the slot over."""
    return np.zeros(1 << 18, _LOOKUP)


@helper
def may_start(message: Bytes, packet: Record, expected: bool) -> bool:
    """Whether this may be DNS. On other ports than its own, it must begin with a plain query."""
    if expected or is_on_port(packet):
        return be16(message, 4) == 1
    plain = be32(message, 2) & 0xFE4FFFFF == 1 and be32(message, 6) == 0 and be16(message, 10) <= 1
    return plain and packet["dst_port"] not in LOCAL_NAMES


@helper
def is_on_port(packet: Record) -> bool:
    return packet["src_port"] == _PORT or packet["dst_port"] == _PORT


@routine
def read(message: Bytes, cut: bool, packet: Record, lookups: Records, journal: Journal) -> bool:
    """Whether this is a DNS message. If it is `cut`, its end was not captured."""
    end, key = _HEADER, mix(packet["uid"], be16(message, 0))
    while 0 < u8(message, end) <= _LONGEST_LABEL and end < _HEADER + _LONGEST_NAME:
        end += 1 + u8(message, end)
    if u8(message, end) or end >= _HEADER + _LONGEST_NAME:
        return False
    if end + 5 > len(message):
        log.count_partial(journal, cut)
        return cut
    if be16(message, end + 3) != _INTERNET and not is_on_port(packet):
        return False
    if u8(message, 2) & 0x78:  # an update or a notice, which is no look-up
        return True
    for byte in message[_HEADER : end + 3]:
        key = mix(key, wide(byte) | 32)  # a reply may change the case of the letters

    lookup, is_reply = lookups[key & (len(lookups) - 1)], u8(message, 2) >= 0x80
    known = lookup["key"] == key
    recent = known and log.is_open(journal, lookup["event"])
    answered = recent and log.event_of(journal, lookup["event"])["outcome"] != log.UNKNOWN
    if recent and answered == is_reply:  # it was sent again, or mirrored twice
        return True
    if not (known and is_reply):
        lookup["key"], lookup["event"] = key, log.add(journal, packet, log.DNS, is_reply)
        event = log.event_of(journal, lookup["event"])
        event["name"], event["query_type"] = _write_name(message, journal), be16(message, end + 1)
    if is_reply:
        size = _read_answers(message, end + 5, packet, journal)
        event = log.event_of(journal, lookup["event"])
        event["outcome"], event["size"] = u8(message, 3) & 15, size
    return True


@routine
def _read_answers(message: Bytes, at: int, packet: Record, journal: Journal) -> int:
    """Add an event for each address, and return the size of all the answers' data."""
    size = found = name = mark = 0
    for _ in range(be16(message, 6)):
        while 0 < u8(message, at) <= _LONGEST_LABEL:
            at += 1 + u8(message, at)
        at += 12 if u8(message, at) else 11  # a pointer or the root, then the fixed fields
        kind, length = be16(message, at - 10), be16(message, at - 2)
        if at + length > len(message):
            log.count_partial(journal, True)
            break
        if (kind == _A and length == 4) or (kind == _AAAA and length == 16):
            found += 1
            if found <= MOST_ANSWERS:
                answer = log.event_of(journal, log.add(journal, packet, log.ANSWER, True))
                if not name:
                    mark, name = answer["mark"], _write_name(message, journal)
                answer["mark"], answer["name"] = mark, name
                answer["dst_high"], answer["dst_low"] = 0, IPV4_BASE | be32(message, at)
                if kind == _AAAA:
                    answer["dst_high"], answer["dst_low"] = be64(message, at), be64(message, at + 8)
        size, at = size + length, at + length
    return size


@routine
def _write_name(message: Bytes, journal: Journal) -> int:
    at = _HEADER
    while u8(message, at):
        length = u8(message, at)
        if at > _HEADER:
            log.put(journal, _DOT)
        log.put_text(journal, message[at + 1 : at + 1 + length])
        at += 1 + length
    return log.end_line(journal)
