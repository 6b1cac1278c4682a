"""NetFlow and IPFIX messages as two-way flows, and files of IPFIX messages (RFC 5655)."""

import struct
from collections.abc import Iterator

import polars as pl

from flowvane.capture.netflow.collector import Collector
from flowvane.capture.netflow.messages import IPFIX
from flowvane.readers.measures import Unseen
from flowvane.readers.options import ReadOptions
from flowvane.readers.pairs import Pairer
from flowvane.readers.records import Records
from flowvane.readers.source import Source
from flowvane.readers.tally import Tally

_START = struct.Struct("!HH")  # a message's version and length
_HEADER_BYTES = 16
_TEMPLATE_SETS, _FIRST_DATA_SET = (2, 3), 256


class Exports:
    """Messages go in through `collector`. Their flows come out once both directions are in."""

    def __init__(self, name: str, live: bool) -> None:
        self.collector = Collector()
        self._name = name
        self._pairer = Pairer(live)
        self._unseen = Unseen(name)

    def take(self, tally: Tally) -> pl.DataFrame:
        records = self.collector.take()
        for (unit, reason), times in self.collector.skipped.items():
            tally.skip(reason, self._name, times, unit)
        self.collector.skipped.clear()
        self._unseen.add(records, tally)
        return self._pairer.add(records)

    def finish(self, tally: Tally) -> Iterator[pl.DataFrame]:
        self.collector.finish()
        yield self.take(tally)
        self._unseen.report(tally)
        yield self._pairer.flush()


def recognise(head: bytes) -> bool:
    """A file may begin with data, whose set must then fit its message."""
    if head[:2] != IPFIX.to_bytes(2) or len(head) < _HEADER_BYTES + _START.size:
        return False
    number, size = _START.unpack_from(head, _HEADER_BYTES)
    fits = _START.size < size <= int.from_bytes(head[2:4]) - _HEADER_BYTES
    return number in _TEMPLATE_SETS or (number >= _FIRST_DATA_SET and fits and b"\0\0" in head[:64])


def read(source: Source, options: ReadOptions, tally: Tally) -> Iterator[Records]:
    exports = Exports(source.name, source.live)
    data, offset, lost = b"", 0, False
    for chunk in source.chunks():
        data += chunk
        used, lost = _add_messages(data, exports.collector)
        data, offset = data[used:], offset + used
        yield Records(exports.take(tally))
        if lost:
            break
    yield from map(Records, exports.finish(tally))
    if data:
        cause = source.damage or f"the IPFIX file is {'damaged' if lost else 'cut short'}"
        tally.problem(source.name, f"{cause} at byte {offset:,}; what came before was read")


def _add_messages(data: bytes, collector: Collector) -> tuple[int, bool]:
    """How many bytes were whole messages, and whether what follows cannot be one."""
    at = 0
    while at + _START.size <= len(data):
        version, size = _START.unpack_from(data, at)
        if version != IPFIX or size < _HEADER_BYTES:
            return at, True
        if at + size > len(data):
            break
        collector.add(data[at : at + size])
        at += size
    return at, False
