"""The TLS ClientHello (RFC 8446, section 4.1.2): its server name, and what JA4 is made from."""

from flowvane.capture import services
from flowvane.capture.messages import journal as log
from flowvane.capture.messages.journal import HEX, Journal
from flowvane.capture.messages.stream import ENCRYPTED, NEEDS_MORE, NO_MESSAGE
from flowvane.capture.wire import Bytes, Record, be16, be32, copy, helper, routine, u8, wide
from flowvane.schema import LONGEST_TEXT

_HANDSHAKE, _CLIENT_HELLO = 22, 1
_SERVER_NAME, _SIGNATURE_ALGORITHMS, _ALPN, _SUPPORTED_VERSIONS = 0, 13, 16, 43
#: After the message's type and length, the version and the random bytes.
_SESSION_ID = 38
_COMMA, _SPACE = b", "


@helper
def may_start(data: Bytes) -> bool:
    """Whether the bytes so far fit a record that begins a ClientHello."""
    return (
        u8(data, 0) == _HANDSHAKE
        and (len(data) < 2 or u8(data, 1) == 3)
        and (len(data) < 6 or u8(data, 5) == _CLIENT_HELLO)
    )


@routine
def read(hello: Bytes, final: bool, packet: Record, stream: Record, journal: Journal) -> int:
    """Read as much of a hello as there is. Its name is kept even if the rest never comes."""
    size = 4 + (be32(hello, 0) & 0xFFFFFF)
    hello, whole = hello[:size], len(hello) >= size
    ciphers = _SESSION_ID + 1 + u8(hello, _SESSION_ID)
    methods = ciphers + 2 + be16(hello, ciphers)
    extensions = methods + 1 + u8(hello, methods)
    if (len(hello) > 4 and u8(hello, 4) != 3) or (whole and extensions > size):
        return NO_MESSAGE
    if len(hello) <= _SESSION_ID:
        return NEEDS_MORE
    stream["service"] = stream["service"] or services.TLS
    listed = hello[extensions + 2 :]
    name = listed[_extension(listed, _SERVER_NAME)]
    name = name[5 : 5 + be16(name, 3)]
    if len(name) or whole or final:
        # A hello that is finished after its event has closed gets a second event.
        if not stream["hello"] or ((whole or final) and not log.is_open(journal, stream["hello"])):
            stream["hello"] = log.add(journal, packet, log.TLS, False)
        event = log.event_of(journal, stream["hello"])
        if len(name) and not event["name"]:
            event["name"] = log.write(journal, name[-LONGEST_TEXT:])
        if whole:
            event["agent"] = _write_offer(hello, hello[ciphers + 2 : methods], listed, journal)
    if not (whole or final):
        return NEEDS_MORE
    log.count_partial(journal, not whole)
    stream["expects"] = ENCRYPTED
    return len(hello)


@helper
def join_records(data: Bytes, scratch: Bytes) -> int:
    """Copy out what the records hold, and return its size. A hello may be split among several."""
    at = size = 0
    while u8(data, at) == _HANDSHAKE:
        end = at + 5 + be16(data, at + 3)
        size += copy(data[at + 5 : end], scratch[size:])
        at = end
    return size


@routine
def _extension(listed: Bytes, wanted: int) -> slice:
    """Where the contents of an extension lie. They are empty if it is absent or cut off."""
    at = 0
    while at < len(listed):
        end = at + 4 + be16(listed, at + 2)
        if be16(listed, at) == wanted and end <= len(listed):
            return slice(at + 4, end)
        at = end
    return slice(0, 0)


@routine
def _write_offer(hello: Bytes, ciphers: Bytes, listed: Bytes, journal: Journal) -> int:
    """Write the line that `ja4.fingerprints` reads."""
    versions = listed[_extension(listed, _SUPPORTED_VERSIONS)]
    alpn = listed[_extension(listed, _ALPN)]
    signatures = listed[_extension(listed, _SIGNATURE_ALGORITHMS)][2:]
    for codes in (versions[1:] if len(versions) else hello[4:6], ciphers, signatures):
        for at in range(0, len(codes) - 1, 2):
            _put_code(be16(codes, at), journal)
        log.put(journal, _SPACE)
    at = 0
    while at + 4 <= len(listed):
        _put_code(be16(listed, at), journal)
        at += 4 + be16(listed, at + 2)
    log.put(journal, _SPACE)
    if u8(alpn, 2):  # the length of the first value
        _put_hex(u8(alpn, 3) << 8 | u8(alpn, 2 + u8(alpn, 2)), journal)
    return log.end_line(journal)


@routine
def _put_code(code: int, journal: Journal) -> None:
    is_grease = code & 0x0F0F == 0x0A0A and code >> 8 == code & 255  # RFC 8701
    if not is_grease:
        _put_hex(code, journal)
        log.put(journal, _COMMA)


@helper
def _put_hex(code: int, journal: Journal) -> None:
    for shift in range(12, -4, -4):
        log.put(journal, wide(HEX[code >> shift & 15]))
