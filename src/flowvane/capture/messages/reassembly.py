"""TCP segments put in order, and handed to the decoder that their bytes call for.

Bytes are copied only if a message is unfinished, or if a segment comes before its turn. After a
gap in the capture, reading goes on at the next segment that begins a message.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowvane.capture import services
from flowvane.capture.messages import dns, http, tls
from flowvane.capture.messages.journal import Journal, count_partial
from flowvane.capture.messages.stream import ENCRYPTED, NEEDS_MORE, NO_MESSAGE, START
from flowvane.capture.tcp import SYN, distance
from flowvane.capture.wire import Bytes, Record, Records, be16, copy, helper, routine, u8, wide
from flowvane.jit import frozen

BUFFER_BYTES = 16_384
BUFFERS = 4096


class Memory(NamedTuple):
    """Buffers are lent in turn. A ticket is good until its buffer's turn comes again."""

    buffers: Bytes  # the last is scratch space
    contents: Bytes  # the same memory, read-only like a capture's, so that decoders compile once
    tickets: NDArray[np.uint32]  # how many were issued
    lookups: Records


def new_memory() -> Memory:
    buffers = np.zeros((BUFFERS + 1, BUFFER_BYTES), np.uint8)
    return Memory(buffers, frozen(buffers), np.zeros(1, np.uint32), dns.new_lookups())


@routine
def receive(
    segment: Bytes, packet: Record, stream: Record, peer: Record, memory: Memory, journal: Journal
) -> None:
    if stream["held"] and _has_expired(wide(stream["buffer"]), memory):
        _start_anew(wide(stream["seq"]), stream, journal)
    if stream["early"] and _has_expired(wide(stream["early_buffer"]), memory):
        stream["early"] = 0
    seq, cut = wide(packet["seq"]) + (packet["flags"] & SYN != 0), packet["cut"] != 0
    gap = distance(seq, wide(stream["seq"]) + stream["held"])
    if not stream["begun"] or (gap > 0 and len(segment) > 5 and _decoder(segment, packet, stream)):
        _start_anew(seq, stream, journal)
    elif gap > 0:
        if gap < BUFFER_BYTES and not cut:
            _keep_early(segment, seq, stream, memory)
        return
    while stream["expects"] != ENCRYPTED:
        had = distance(wide(stream["seq"]) + stream["held"], seq)
        if 0 <= had < len(segment):
            _advance(segment[had:], cut, packet, stream, peer, memory, journal)
        elif stream["early"] and distance(wide(stream["early_seq"]), seq) <= had:
            segment = memory.contents[stream["early_buffer"] % BUFFERS][: stream["early"]]
            seq, cut, stream["early"] = wide(stream["early_seq"]), False, 0
        else:
            return
    peer["expects"] = ENCRYPTED


@routine
def _advance(
    data: Bytes,
    cut: bool,
    packet: Record,
    stream: Record,
    peer: Record,
    memory: Memory,
    journal: Journal,
) -> None:
    """Decode the next bytes, or as many as fit in the buffer, and hold what is left over."""
    held = wide(stream["held"])
    if held:
        buffer = stream["buffer"] % BUFFERS
        added = copy(data, memory.buffers[buffer][held:])
        data, cut = memory.contents[buffer][: held + added], cut and added == len(data)
    used = 0
    while used < len(data):
        rest = data[used:]
        final = cut or len(rest) >= BUFFER_BYTES
        step = _decode(rest, final, packet, stream, peer, memory, journal)
        if step == NEEDS_MORE and not final:
            break
        if step <= 0:
            stream["expects"], step = START, len(rest)
        used += step
    stream["seq"], stream["held"] = stream["seq"] + used, max(len(data) - used, 0)
    if stream["held"] and (used or not held):
        stream["buffer"] = _lend(memory)
        copy(data[used:], memory.buffers[stream["buffer"] % BUFFERS])


@routine
def _decode(
    data: Bytes,
    final: bool,
    packet: Record,
    stream: Record,
    peer: Record,
    memory: Memory,
    journal: Journal,
) -> int:
    decoder = _decoder(data, packet, stream) if stream["expects"] == START else services.HTTP
    if decoder == services.HTTP:
        return http.read(data, final, packet, stream, peer, journal)
    if decoder == services.TLS:
        hello = memory.contents[BUFFERS][: tls.join_records(data, memory.buffers[BUFFERS])]
        step = tls.read(hello, final, packet, stream, journal)
        return len(data) if step > 0 else step
    if decoder == services.DNS:
        end = 2 + be16(data, 0)
        if len(data) < end and not final:
            return NEEDS_MORE
        if dns.read(data[2:end], len(data) < end, packet, memory.lookups, journal):
            stream["service"] = peer["service"] = services.DNS
            return end
    # Clients may send an empty line between requests, and one ends a body that came in chunks.
    return 1 if stream["service"] == services.HTTP and u8(data, 0) in (10, 13) else NO_MESSAGE


@helper
def _decoder(data: Bytes, packet: Record, stream: Record) -> int:
    """The service whose message may begin here."""
    is_dns = stream["service"] == services.DNS
    too_short = len(data) < 8 and (is_dns or dns.is_on_port(packet))
    if too_short or dns.may_start(data[2:], packet, is_dns):
        return services.DNS
    if tls.may_start(data):
        return services.TLS
    return services.HTTP if http.may_start(data) else services.NONE


@helper
def _start_anew(seq: int, stream: Record, journal: Journal) -> None:
    count_partial(journal, stream["held"] != 0 and stream["service"] != services.NONE)
    stream["seq"], stream["begun"], stream["expects"] = seq, True, START
    stream["held"] = stream["early"] = 0


@helper
def _keep_early(segment: Bytes, seq: int, stream: Record, memory: Memory) -> None:
    """Keep one run of segments until the gap before them is filled."""
    if not stream["early"]:
        stream["early_buffer"], stream["early_seq"] = _lend(memory), seq
    if distance(seq, wide(stream["early_seq"])) == stream["early"]:
        buffer = memory.buffers[stream["early_buffer"] % BUFFERS]
        stream["early"] += copy(segment, buffer[stream["early"] :])


@helper
def _lend(memory: Memory) -> int:
    memory.tickets[0] += 1
    return wide(memory.tickets[0])


@helper
def _has_expired(ticket: int, memory: Memory) -> bool:
    """The margin is for the buffers that one packet may borrow while this one is in use."""
    return not 0 <= distance(wide(memory.tickets[0]), ticket) < BUFFERS - 64
