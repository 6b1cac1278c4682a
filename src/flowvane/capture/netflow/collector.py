"""The collector: messages from any number of exporters go in, and records come out."""

import math
import struct
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from flowvane.capture.netflow import elements, times
from flowvane.capture.netflow.columns import RECORD, to_frame
from flowvane.capture.netflow.messages import (
    IPFIX,
    V5,
    V5_TEMPLATE,
    V9,
    Header,
    read_header,
    read_sets,
)
from flowvane.capture.netflow.sampling import Sampling
from flowvane.capture.netflow.sequences import Sequence
from flowvane.capture.netflow.templates import (
    MAX_FIELDS,
    Fields,
    Template,
    Templates,
    read_templates,
)

MAX_EXPORTERS = 1024
MAX_TEMPLATES = 256
#: In the templates of all exporters together.
MAX_KEPT_FIELDS = 500_000
#: Bytes of data that may wait for their templates.
MAX_WAITING = 1 << 24

#: The ids of the sets that hold templates, and whether those are for options; v9's, then IPFIX's.
_TEMPLATE_SETS = {0: False, 1: True, 2: False, 3: True}
_FIRST_DATA_SET = 256
_SET_OVERHEAD = 512

_NOT_NETFLOW = "datagram", "not NetFlow v5, v9 or IPFIX"
_DAMAGED = "message", "cut short or damaged, in whole or in part"
_BAD_TEMPLATE = "template", f"empty, or of more than {MAX_FIELDS} fields"
_TOO_MANY = "template", f"its exporter already has {MAX_TEMPLATES}"
_NO_TEMPLATE = "record set", "its template never came"
_NO_FLOW = "record", "no addresses, or an impossible time"
_LOST = "lost on the way, as the exporter's sequence numbers show"

Device = tuple[str, int, int]  # address, version, domain


@dataclass
class _Exporter:
    templates: dict[int, Template] = field(default_factory=dict)
    sampling: Sampling = field(default_factory=Sampling)
    booted: float = math.nan
    n_fields: int = 0
    sequence: Sequence = field(default_factory=Sequence)


class _Set(NamedTuple):
    records: bytes
    before: int  # how many records came before these
    exported: int
    booted: float


class Collector:
    """Headers are read message by message; records wait, to be decoded in bulk by `take`."""

    def __init__(self) -> None:
        #: What could not be used, by unit and reason.
        self.skipped: Counter[tuple[str, str]] = Counter()
        self._records = 0
        self._exporters: dict[tuple[Device, int], _Exporter] = {}  # the last heard comes last
        self._ready: dict[tuple[Template, Sampling], list[_Set]] = defaultdict(list)
        self._waiting: dict[tuple[Device, int], list[tuple[bytes, Header]]] = {}
        self._waiting_bytes = 0

    @property
    def waiting(self) -> bool:
        """Whether any data waits for its template."""
        return bool(self._waiting)

    def add(self, message: bytes, address: str = "", port: int = 0) -> None:
        try:
            header = read_header(message)
            if not header:
                self.skipped[_NOT_NETFLOW] += 1
                return
            device = address, header.version, header.domain
            exporter = self._exporter(device, port)
            # The size of a damaged message is unknown, which must not be taken for a loss.
            size = None
            try:
                if header.version == V5:
                    size = self._add_v5(message, header, exporter)
                else:
                    size = self._add_sets(message, header, device, exporter)
            finally:
                size = 1 if header.version == V9 else size
                self._note_lost(exporter.sequence.note(header.sequence, size), header.version)
        except struct.error:
            self.skipped[_DAMAGED] += 1

    def take(self) -> pl.DataFrame:
        """The records so far, in the order they came, with the columns of `RECORD`."""
        frames = [_decode(*kind, sets) for kind, sets in self._ready.items()]
        self._ready.clear()
        records = pl.concat([pl.DataFrame(schema=RECORD), *frames])
        flows = records.drop_nulls(["ts", "src_ip"])
        self.skipped += Counter({_NO_FLOW: len(records) - len(flows)})
        return flows.sort("position", maintain_order=True)

    def finish(self) -> None:
        """Give up on the data that still waits for its template, and on messages that are late."""
        while self._waiting:
            self._give_up_oldest()
        for ((_, version, _), _), exporter in self._exporters.items():
            self._note_lost(exporter.sequence.finish(), version)

    def _note_lost(self, lost: int, version: int) -> None:
        if lost:
            self.skipped["message" if version == V9 else "record", _LOST] += lost

    def _add_v5(self, message: bytes, header: Header, exporter: _Exporter) -> int:
        exporter.sampling = Sampling(header.rate)
        self._add_data(message[header.start : header.end], header, V5_TEMPLATE, exporter)
        if header.end > len(message):
            self.skipped[_DAMAGED] += 1
        return (header.end - header.start) // V5_TEMPLATE.size

    def _add_sets(
        self, message: bytes, header: Header, device: Device, exporter: _Exporter
    ) -> int | None:
        """How many records the message has, unless some of them wait for their template."""
        announced, size, is_whole = [], 0, True
        try:
            for number, body in read_sets(message, header):
                if template := exporter.templates.get(number):
                    size += self._add_data(body, header, template, exporter)
                elif number >= _FIRST_DATA_SET:
                    self._hold(body, header, (device, number))
                    is_whole = False
                elif number in _TEMPLATE_SETS:
                    ipfix, options = header.version == IPFIX, _TEMPLATE_SETS[number]
                    announced += self._add_templates(read_templates(body, ipfix, options), exporter)
        finally:
            # Last, so that the options in this message apply to the data that waited for it.
            for number in announced:
                for body, its_header in self._release((device, number)):
                    if template := exporter.templates.get(number):
                        self._add_data(body, its_header, template, exporter)
        return size if is_whole else None

    def _exporter(self, device: Device, port: int) -> _Exporter:
        """Each source port is its own exporter, which starts from what its device last said."""
        exporter = self._exporters.pop((device, port), None)
        if not exporter:
            siblings = (each for key, each in reversed(self._exporters.items()) if key[0] == device)
            sibling = next(siblings, _Exporter())
            exporter = replace(sibling, templates=dict(sibling.templates), sequence=Sequence())
            if len(self._exporters) >= MAX_EXPORTERS:
                self._forget_quietest()
        self._exporters[device, port] = exporter
        return exporter

    def _forget_quietest(self) -> None:
        del self._exporters[next(iter(self._exporters))]

    def _add_templates(self, templates: Templates, exporter: _Exporter) -> list[int]:
        """The ids of those that were learnt."""
        learnt = [number for number, each in templates if self._learn(number, each, exporter)]
        exporter.n_fields = sum(each.n_fields for each in exporter.templates.values())
        while sum(each.n_fields for each in self._exporters.values()) > MAX_KEPT_FIELDS:
            self._forget_quietest()
        return learnt

    def _learn(self, number: int, template: Template | None, exporter: _Exporter) -> bool:
        exporter.templates.pop(number, None)
        if not template or number < _FIRST_DATA_SET:
            self.skipped[_BAD_TEMPLATE] += 1
        elif len(exporter.templates) >= MAX_TEMPLATES:
            self.skipped[_TOO_MANY] += 1
        else:
            exporter.templates[number] = template
        return number in exporter.templates

    def _add_data(
        self, body: bytes, header: Header, template: Template, exporter: _Exporter
    ) -> int:
        """How many records the set has."""
        records = template.records(body)
        if records and template.options:
            options = Fields(template, records)
            exporter.sampling = exporter.sampling.updated(options)
            if (booted := options.number(elements.BOOT_TIME)) is not None:
                exporter.booted = float(booted[-1]) * times.MILLISECOND
        elif records:
            booted_at = exporter.booted if header.version == IPFIX else header.booted
            data = _Set(records, self._records, header.exported, booted_at)
            self._ready[template, exporter.sampling].append(data)
            self._records += len(records) // template.size
        return len(records) // template.size

    def _hold(self, body: bytes, header: Header, key: tuple[Device, int]) -> None:
        self._waiting.setdefault(key, []).append((body, header))
        self._waiting_bytes += len(body) + _SET_OVERHEAD
        while self._waiting_bytes > MAX_WAITING:
            self._give_up_oldest()

    def _release(self, key: tuple[Device, int]) -> list[tuple[bytes, Header]]:
        sets = self._waiting.pop(key, [])
        self._waiting_bytes -= sum(len(body) + _SET_OVERHEAD for body, _ in sets)
        return sets

    def _give_up_oldest(self) -> None:
        self.skipped[_NO_TEMPLATE] += len(self._release(next(iter(self._waiting))))


def _decode(template: Template, sampling: Sampling, sets: list[_Set]) -> pl.DataFrame:
    bodies, before, exported, booted = zip(*sets, strict=True)
    records = Fields(template, b"".join(bodies))
    counts = np.array([len(body) for body in bodies]) // template.size
    start, end = times.span(
        records, *(np.repeat(np.array(t, float), counts) for t in (exported, booted))
    )
    positions = np.repeat(before - (counts.cumsum() - counts), counts) + np.arange(len(records)) + 1
    return to_frame(records, start, end, sampling.rates(records), positions)
