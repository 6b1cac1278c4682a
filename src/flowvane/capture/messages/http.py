"""HTTP/1 (RFC 9112), a line at a time: an event for each request, with facts from its reply.

The event begins with the request line, so a head that is never finished still has one.
"""

import numpy as np

from flowvane.capture import services
from flowvane.capture.messages import journal as log
from flowvane.capture.messages.journal import NEWLINE, Journal
from flowvane.capture.messages.stream import (
    BODY,
    CHUNK,
    FIRST_CHUNK,
    HEADERS,
    NEEDS_MORE,
    NO_MESSAGE,
    START,
)
from flowvane.capture.tcp import distance
from flowvane.capture.wire import Bytes, Record, be16, be32, be64, helper, routine, u8, wide
from flowvane.schema import LONGEST_TEXT

#: As Zeek spells them. The last four are the types 1 to 4 of ELF.
CONTENT_TYPES = (
    None, "application/x-dosexec", "application/x-object", "application/x-executable",
    "application/x-sharedlib", "application/x-coredump",
)  # fmt: skip
_WINDOWS = 1
_MZ, _ELF, _HEAD = map(int.from_bytes, (b"MZ", b"\x7fELF", b"HEAD"))
_ELF_TYPE = 16

_VERSION = int.from_bytes(b"HTTP/1.")
_A, _Z, _HYPHEN, _SPACE, _COLON, _SLASH = b"AZ- :/"
_LONGEST_METHOD = 20
#: Sequence numbers can tell what lies ahead only up to 2 GB.
_LONGEST_SKIP = 1 << 30
_DIGITS = np.array(["0123456789abcdef".find(chr(byte).lower()) % 17 for byte in range(256)])


@helper
def _key(name: Bytes) -> int:
    """A header's name as a number, whatever its case."""
    key = 0
    for byte in name:
        key = (key * 131 + (wide(byte) | 32)) & 0xFFFFFFFFFFFF
    return key


_HOST, _AGENT, _LENGTH, _ENCODING = (
    int(_key(np.frombuffer(name, np.uint8)))
    for name in (b"host", b"user-agent", b"content-length", b"transfer-encoding")
)


@helper
def may_start(data: Bytes) -> bool:
    """Whether the bytes so far fit a request line or a status line."""
    end = _method_end(data)
    is_reply = be32(data, 0) == _VERSION >> 24
    return is_reply or end == len(data) or (end >= 3 and u8(data, end) == _SPACE)


@routine
def read(
    data: Bytes, final: bool, packet: Record, stream: Record, peer: Record, journal: Journal
) -> int:
    """Read one line, or pass over a body. If `final`, the rest of the line will not come."""
    if stream["expects"] == BODY:
        return _read_body(data, final, stream, journal)
    end = 0
    while end < len(data) and data[end] != NEWLINE:
        end += 1
    cut = end == len(data)
    if cut and not final:
        return NEEDS_MORE
    line = data[_trimmed(data, 0, end)]
    if stream["expects"] == START:
        if be64(line, 0) >> 8 == _VERSION:
            _begin_reply(line, stream, peer, journal)
        elif not _begin_request(line, cut, packet, stream, peer, journal):
            return NO_MESSAGE
        stream["service"] = stream["service"] or services.HTTP
        stream["expects"], stream["length"], stream["chunked"] = HEADERS, log.UNKNOWN, False
    elif stream["expects"] != HEADERS:
        return _read_chunk(line, end + 1, stream, journal)
    elif not len(line):
        _end_head(stream, journal)
    elif not cut:
        _read_header(line, stream, journal)
    log.count_partial(journal, cut)
    return min(end + 1, len(data))


@routine
def _begin_request(
    line: Bytes, cut: bool, packet: Record, stream: Record, peer: Record, journal: Journal
) -> bool:
    end = _method_end(line)
    if not (u8(line, end + 1) == _SLASH if cut else be64(line, len(line) - 8) >> 8 == _VERSION):
        return False
    number = log.add(journal, packet, log.HTTP, False)
    event = log.event_of(journal, number)
    event["action"] = log.write(journal, line[:end])
    event["target"] = log.write(journal, line[_trimmed(line, end, len(line) - 8 * (not cut))])
    event["bodiless"] = end == 4 and be32(line, 0) == _HEAD
    # Replies come in the order of the requests. If the capture missed one, the queue starts anew.
    missed = peer["begun"] and distance(wide(packet["ack"]), wide(peer["seq"])) > peer["held"]
    if log.is_open(journal, stream["unanswered"]) and not missed:
        log.event_of(journal, stream["event"])["next"] = number
    else:
        stream["unanswered"] = number
    stream["event"], stream["replying"] = number, False
    return True


@routine
def _begin_reply(line: Bytes, stream: Record, peer: Record, journal: Journal) -> None:
    status = _number(line[9:12], 10)
    stream["event"], stream["replying"] = 0, True
    is_interim = status < 200 and status != 101
    if log.is_open(journal, peer["unanswered"]) and not is_interim:
        event = log.event_of(journal, peer["unanswered"])
        stream["event"], peer["unanswered"] = peer["unanswered"], event["next"]
        event["outcome"] = status
        event["bodiless"] |= status == 204 or status == 304


@routine
def _read_header(line: Bytes, stream: Record, journal: Journal) -> None:
    colon = 0
    while colon < len(line) and line[colon] != _COLON:
        colon += 1
    key, value = _key(line[:colon]), line[_trimmed(line, colon + 1, len(line))]
    if key == _LENGTH:
        length = _number(value, 10)
        stream["length"] = min(length, _LONGEST_SKIP)
        if stream["replying"]:
            log.event_of(journal, stream["event"])["size"] = length
    elif key == _ENCODING:
        stream["chunked"] = True
    elif key in (_HOST, _AGENT) and not stream["replying"]:
        event = log.event_of(journal, stream["event"])
        if key == _HOST:
            event["name"] = event["name"] or log.write(journal, value[-LONGEST_TEXT:])
        else:
            event["agent"] = event["agent"] or log.write(journal, value)


@routine
def _end_head(stream: Record, journal: Journal) -> None:
    event = log.event_of(journal, stream["event"])
    if not stream["replying"]:
        has_body = stream["chunked"] or stream["length"] > 0
    else:
        # Without its request, there is no telling whether a reply has a body.
        known = log.is_open(journal, stream["event"]) and not event["bodiless"]
        has_body = known and (stream["chunked"] or stream["length"] != 0)
        if stream["chunked"] or not has_body:
            event["size"] = 0
    stream["expects"] = START if not has_body else FIRST_CHUNK if stream["chunked"] else BODY


@routine
def _read_chunk(line: Bytes, used: int, stream: Record, journal: Journal) -> int:
    """Read the line that gives a chunk's size."""
    size = min(_number(line, 16), _LONGEST_SKIP)
    if size <= 0:  # the last chunk is followed by more headers and an empty line
        stream["expects"], stream["length"], stream["chunked"] = START, 0, False
        return used if size == 0 else NO_MESSAGE
    if stream["replying"]:
        log.event_of(journal, stream["event"])["size"] += size
    if stream["expects"] == CHUNK:
        return used + size + 2
    stream["expects"], stream["length"] = BODY, size + 2
    return used


@routine
def _read_body(data: Bytes, final: bool, stream: Record, journal: Journal) -> int:
    """See whether a reply's body begins as a program does, and pass over it."""
    length = wide(stream["length"])
    if stream["replying"] and not 0 <= length < _ELF_TYPE + 2:
        if len(data) < _ELF_TYPE + 2 and not final:
            return NEEDS_MORE
        elf_type = u8(data, _ELF_TYPE) | u8(data, _ELF_TYPE + 1)  # in either byte order
        if be16(data, 0) == _MZ:
            log.event_of(journal, stream["event"])["content"] = _WINDOWS
        elif be32(data, 0) == _ELF and 1 <= elf_type <= 4:
            log.event_of(journal, stream["event"])["content"] = _WINDOWS + elf_type
    stream["expects"] = CHUNK if stream["chunked"] else START
    return length if length > 0 else NO_MESSAGE


@helper
def _method_end(data: Bytes) -> int:
    end = 0
    while end < _LONGEST_METHOD and (_A <= u8(data, end) <= _Z or u8(data, end) == _HYPHEN):
        end += 1
    return end


@helper
def _trimmed(text: Bytes, start: int, end: int) -> slice:
    """A stretch of text without the white space at its ends."""
    while start < end and text[start] <= _SPACE:
        start += 1
    while start < end and text[end - 1] <= _SPACE:
        end -= 1
    return slice(start, end)


@routine
def _number(text: Bytes, base: int) -> int:
    """The number that a text begins with, or -1. Only its first 12 digits count."""
    number = log.UNKNOWN
    for byte in text[:12]:
        if _DIGITS[byte] >= base:
            break
        number = max(number, 0) * base + _DIGITS[byte]
    return number
