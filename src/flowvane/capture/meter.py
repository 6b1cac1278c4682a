"""The flow meter: the bytes of a capture go in, in any pieces, and flows and events come out."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from flowvane.capture import pcap, pcapng
from flowvane.capture.columns import to_frame
from flowvane.capture.decode import PACKETS_PER_FRAME, decode
from flowvane.capture.fragments import Fragments
from flowvane.capture.framing import Framing
from flowvane.capture.messages.dissector import Dissector
from flowvane.capture.records import FRAME, PACKET, REASONS, SECOND, Skip
from flowvane.capture.table import BATCH, MAX_FLOWS, FlowTable
from flowvane.capture.wire import Bytes, Records

_BRIDGE = 2048
_FRAMES = 4096
_END_OF_TIME = 1 << 62
_NO_DATA = np.frombuffer(b"", np.uint8)


def is_capture(head: bytes) -> bool:
    return head[:4] in pcap.MAGICS or head[:4] == pcapng.MAGIC


class Meter:
    """Meters one pcap or pcapng stream. Its flows have every column of `FLOW` but `file`."""

    def __init__(self, max_flows: int = MAX_FLOWS, events: bool = True) -> None:
        self.frames = 0
        #: Frames whose time was impossible, and which took that of the frame before.
        self.undated = 0
        #: Whether the records stopped making sense. Nothing more is read then.
        self.lost = False
        self._framing: Framing | None = None
        self._tail = b""
        self._received = 0
        self._used = 0  # more than were received, while a huge record is passed over
        self._frames = np.zeros(_FRAMES, FRAME)
        self._packets = np.zeros(_FRAMES * PACKETS_PER_FRAME, PACKET)
        self._skipped = np.zeros(max(Skip) + 1, np.int64)
        self._fragments = Fragments()
        self._table = FlowTable(max_flows, burst=len(self._packets))
        self._dissector = Dissector(self._table.slots, wanted=events)

    @property
    def skipped(self) -> Counter[str]:
        """How many frames are in no flow, by reason."""
        counts = self._skipped.tolist()
        return Counter({reason: counts[skip] for skip, reason in REASONS.items() if counts[skip]})

    @property
    def evicted(self) -> int:
        return self._table.evicted

    @property
    def partial(self) -> int:
        """How many DNS, TLS or HTTP messages could not be read to their end."""
        return self._dissector.partial

    @property
    def clock(self) -> int:
        return self._table.clock

    @property
    def stopped_at(self) -> int | None:
        """The byte at which reading stopped, unless what was received is all whole records."""
        return min(self._used, self._received) if self._used != self._received else None

    def feed(self, chunk: bytes) -> Iterator[pl.DataFrame]:
        """Meter the next bytes, yielding ended flows whenever there is a batch of them."""
        if self.lost:
            return
        start, self._received = self._received, self._received + len(chunk)
        if self._tail:
            # The head of the chunk nearly always completes the record, which saves copying it all.
            yield from self._meter(self._tail + chunk[:_BRIDGE], start - len(self._tail))
            if self._used < start:
                chunk, start = self._tail + chunk, start - len(self._tail)
        yield from self._meter(chunk, start)
        self._tail = chunk[self._used - start :]

    def wait(self, seconds: float) -> None:
        """Let time pass without packets, so that quiet flows end."""
        self._add(_NO_DATA, self._packets[:0], until=self.clock + int(seconds * SECOND))

    def take(self) -> pl.DataFrame:
        """The flows that have ended and were not yet handed on."""
        return to_frame(self._table.take())

    def events(self, promptly: bool = False) -> Iterator[pl.DataFrame]:
        """The batches of events that are ready, or `promptly` all that are. Call after `feed`."""
        if promptly:
            self._dissector.collect()
        return self._dissector.take()

    def finish(self) -> Iterator[pl.DataFrame]:
        """End every flow, and yield those not yet handed on."""
        self._skipped[Skip.LONE_FRAGMENT] += self._fragments.held
        self._add(_NO_DATA, self._packets[:0], until=_END_OF_TIME)
        ended = self._table.take()
        for start in range(0, len(ended) or 1, BATCH):
            yield to_frame(ended[start : start + BATCH])

    def _add(self, data: Bytes, packets: Records, until: int = 0) -> None:
        self._dissector.add(data, packets, self._table.add(packets, until), until)

    def _meter(self, piece: bytes, start: int) -> Iterator[pl.DataFrame]:
        """Use up the whole records in a piece of the stream that begins at byte `start`."""
        data = np.frombuffer(piece, np.uint8)
        while not self.lost and self._step(data[self._used - start :]):
            if self._table.full:
                yield self.take()

    def _step(self, data: Bytes) -> bool:
        """Meter the first frames of `data`. False if there is no whole record to go on with."""
        if not self._framing:
            magic = data[:4].tobytes()
            if not is_capture(magic):
                self.lost = len(magic) == 4
                return False
            self._framing = pcapng.Pcapng() if magic == pcapng.MAGIC else pcap.Pcap()
        frames, used, self.lost, undated = self._framing.split(data, self._frames)
        if not used:
            return False
        count = decode(data, self._frames[:frames], self.frames, self._packets, self._skipped)
        packets, abandoned = self._fragments.join(self._packets[:count])
        self._add(data, packets)
        self._skipped[Skip.LONE_FRAGMENT] += abandoned
        self.frames += frames
        self.undated += undated
        self._used += used
        return True
