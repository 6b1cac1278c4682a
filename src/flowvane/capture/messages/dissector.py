"""Packets that the flow table has placed go in, and events come out."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from flowvane.capture import services
from flowvane.capture.messages import dns
from flowvane.capture.messages.columns import to_frame
from flowvane.capture.messages.journal import Journal, is_full, new_journal, take_closed
from flowvane.capture.messages.reassembly import Memory, new_memory, receive
from flowvane.capture.messages.stream import ENCRYPTED, START, STREAM
from flowvane.capture.tcp import ORIGINATOR
from flowvane.capture.wire import Bytes, Record, Records, checked, helper, routine
from flowvane.protocols import TCP


class Dissector:
    """Unless its events are `wanted`, it only tells each flow's service."""

    def __init__(self, slots: int, wanted: bool) -> None:
        self._wanted = wanted
        # Memory is touched only as flows with a payload need it.
        self._streams = np.zeros((slots, 2), STREAM)
        self._memory = new_memory()
        self._journal = new_journal()
        self._frames: list[pl.DataFrame] = []

    @property
    def partial(self) -> int:
        """How many messages could not be read to their end."""
        return self._journal.totals["partial"].item() if self._wanted else 0

    def add(self, data: Bytes, packets: Records, ended: Records, until: int = 0) -> None:
        """Decode packets, and set the service of the flows that ended while they were metered."""
        done = closed = 0
        while True:
            state = self._streams, self._memory, self._journal
            done, closed = _dissect(data, packets, done, ended, closed, *state)
            if done == len(packets):
                break
            self.collect()
        self._journal.totals["clock"] = self._journal.totals["clock"].clip(until)

    def collect(self) -> None:
        """Make a frame of the events that have closed, without waiting for a batch of them."""
        events, text = take_closed(self._journal)
        if len(events) and self._wanted:
            self._frames.append(to_frame(events, text))

    def take(self) -> Iterator[pl.DataFrame]:
        while self._frames:
            yield self._frames.pop(0)


@checked
def _dissect(
    data: Bytes,
    packets: Records,
    done: int,
    ended: Records,
    closed: int,
    streams: Records,
    memory: Memory,
    journal: Journal,
) -> tuple[int, int]:
    """Go on after `done` packets and `closed` flows, until the journal is full."""
    totals = journal.totals[0]
    while True:
        # A flow's slot may pass to another, so flows are closed in their turn among the packets.
        for flow in ended[closed : packets[done]["ended"] if done < len(packets) else len(ended)]:
            _name_service(flow, streams[flow["slot"]])
            closed += 1
        if done == len(packets) or is_full(journal):
            return done, closed
        packet = packets[done]
        done += 1
        totals["clock"] = max(totals["clock"], packet["time"])
        if packet["start"] >= packet["end"]:
            continue
        pair, payload = streams[packet["slot"]], data[packet["start"] : packet["end"]]
        if pair[ORIGINATOR]["uid"] != packet["uid"]:
            _begin(pair, packet)
        stream, peer = pair[packet["side"]], pair[1 - packet["side"]]
        if packet["proto"] != TCP:
            if _read_datagram(payload, packet, stream, memory.lookups, journal):
                stream["service"] = peer["service"] = services.DNS
        elif stream["expects"] != ENCRYPTED:
            receive(payload, packet, stream, peer, memory, journal)


@routine
def _read_datagram(
    payload: Bytes, packet: Record, stream: Record, lookups: Records, journal: Journal
) -> bool:
    likely = dns.may_start(payload, packet, stream["service"] == services.DNS)
    return likely and dns.read(payload, packet["cut"] != 0, packet, lookups, journal)


@helper
def _begin(pair: Records, packet: Record) -> None:
    for side in range(2):
        stream = pair[side]
        stream["uid"], stream["expects"], stream["service"] = packet["uid"], START, services.NONE
        stream["event"] = stream["hello"] = stream["unanswered"] = 0
        stream["held"] = stream["early"] = 0
        stream["seq"], stream["begun"] = packet["initial"] + 1, side == ORIGINATOR


@helper
def _name_service(flow: Record, pair: Records) -> None:
    if pair[ORIGINATOR]["uid"] == flow["uid"]:
        flow["service"] = pair[0]["service"] or pair[1]["service"] or flow["service"]
