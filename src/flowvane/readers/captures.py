"""Packet captures, pcap and pcapng, read through the flow meter."""

import time
from collections import Counter
from collections.abc import Iterator

from flowvane.capture.meter import Meter
from flowvane.readers.options import ReadOptions
from flowvane.readers.records import Records
from flowvane.readers.source import Source
from flowvane.readers.tally import Tally
from flowvane.text import count

#: Small enough that bytes are still in the processor's cache when they are decoded.
_CHUNK_BYTES = 1 << 20


def read(source: Source, options: ReadOptions, tally: Tally) -> Iterator[Records]:
    meter = Meter(events=options.events)
    account = _Account(meter, source.name, tally)
    last_chunk = time.monotonic()
    for chunk in source.chunks(_CHUNK_BYTES):
        clock = meter.clock
        yield from map(Records, meter.feed(chunk))
        if meter.lost:
            break
        account.update()
        now = time.monotonic()
        # Packets tell the time. When they do not, and none are waiting, the wall clock does.
        if source.live and meter.clock == clock and len(chunk) < _CHUNK_BYTES:
            meter.wait(now - last_chunk)
        last_chunk = now
        yield from (Records(events=events) for events in meter.events(promptly=source.live))
        yield Records(meter.take()) if source.live else Records()
    yield from map(Records, meter.finish())
    yield from (Records(events=events) for events in meter.events(promptly=True))
    account.close(source.damage)


class _Account:
    """Keeps a tally up to date with a meter's running totals."""

    def __init__(self, meter: Meter, name: str, tally: Tally) -> None:
        self._meter, self._name, self._tally = meter, name, tally
        self._frames = self._evicted = self._partial = 0
        self._skipped: Counter[str] = Counter()

    def update(self) -> None:
        meter, tally = self._meter, self._tally
        tally.packets += meter.frames - self._frames
        skipped = meter.skipped
        for reason, times in (skipped - self._skipped).items():
            tally.skip(reason, self._name, times, unit="packet")
        tally.evicted += meter.evicted - self._evicted
        tally.partial += meter.partial - self._partial
        self._frames, self._skipped = meter.frames, skipped
        self._evicted, self._partial = meter.evicted, meter.partial

    def close(self, damage: str | None) -> None:
        self.update()
        if faults := "; ".join(_faults(self._meter, damage)):
            self._tally.problem(self._name, faults)
        elif not self._meter.frames:
            self._tally.other_files["without packets"] += 1


def _faults(meter: Meter, damage: str | None) -> Iterator[str]:
    if meter.undated:
        undated = count(meter.undated, "packet")
        yield f"{undated} had an impossible time, and took the last good one, or else 1970"
    if damage or meter.stopped_at is not None:
        cause = damage or f"the capture is {'damaged' if meter.lost else 'cut short'}"
        place = "" if meter.stopped_at is None else f" at byte {meter.stopped_at:,}"
        yield f"{cause}{place}, after {count(meter.frames, 'packet')}; what came before was read"
