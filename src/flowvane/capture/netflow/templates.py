"""Templates: where the fields of a record lie."""

import struct
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from flowvane.capture.netflow.elements import V9_SCOPES

MAX_FIELDS = 512

_VARIABLE = 0xFFFF
_ENTERPRISE_BIT = 0x8000
_UNKNOWN = 0

Field = tuple[int, int]  # the element, with any enterprise number above its 16 bits; its size


class Template:
    """The layout of a record's fixed fields. Fields of variable length are passed over."""

    def __init__(self, fields: tuple[Field, ...], options: bool = False) -> None:
        self.options = options
        self.n_fields = len(fields)
        self.size = 0
        self.spans: dict[int, slice] = {}
        self._cuts: list[int] = []  # where variable fields lie among the fixed
        for element, size in fields:
            if size == _VARIABLE:
                self._cuts.append(self.size)
            elif size:
                self.spans.setdefault(element, slice(self.size, self.size + size))
                self.size += size

    def records(self, body: bytes) -> bytes:
        """The fixed fields of the records in a set, without its padding."""
        if not self._cuts:
            return body[: len(body) - len(body) % self.size]
        records, at = [], 0
        while len(body) - at >= self.size + len(self._cuts):
            record, at = self._without_variable_fields(body, at)
            records.append(record)
        return b"".join(records)

    def _without_variable_fields(self, body: bytes, at: int) -> tuple[bytes, int]:
        record = b""
        for cut in self._cuts:
            fixed, size = struct.unpack_from(f"!{cut - len(record)}sB", body, at)
            record, at = record + fixed, at + len(fixed) + 1
            at += 2 + struct.unpack_from("!H", body, at)[0] if size == 255 else size
        (fixed,) = struct.unpack_from(f"!{self.size - len(record)}s", body, at)
        return record + fixed, at + len(fixed)


class Fields:
    """Records of one template, read a column at a time."""

    def __init__(self, template: Template, records: bytes) -> None:
        self._spans = template.spans
        self._bytes = np.frombuffer(records, np.uint8).reshape(-1, template.size)

    def __len__(self) -> int:
        return len(self._bytes)

    def first_of(self, *elements: int) -> int | None:
        return next((element for element in elements if element in self._spans), None)

    def number(self, *elements: int) -> NDArray[np.uint64] | None:
        """The first of these elements that the records have. Exporters may shorten a number."""
        for element in elements:
            if (span := self._spans.get(element)) and (size := span.stop - span.start) <= 8:
                padded = np.zeros((len(self), 8), np.uint8)
                padded[:, 8 - size :] = self._bytes[:, span]
                return padded.view(">u8")[:, 0].astype(np.uint64)
        return None

    def halves(self, element: int) -> NDArray[np.uint64] | None:
        """The upper and lower 64 bits of an IPv6 address, as two rows."""
        span = self._spans.get(element)
        if not span or span.stop - span.start != 16:
            return None
        return self._bytes[:, span].copy().view(">u8").T.astype(np.uint64, order="C")


Templates = list[tuple[int, Template | None]]

#: Exporters repeat their templates, and many share one: their records are then decoded together.
_shared = lru_cache(maxsize=1024)(Template)


def read_templates(body: bytes, ipfix: bool, options: bool) -> Templates:
    """Each template in a set, with its id; None for one that is too large or has nothing to read.

    Raises `struct.error` if the set is cut short.
    """
    templates: Templates = []
    at = 0
    while at + 4 <= len(body):
        number, count = struct.unpack_from("!HH", body, at)
        at += 4
        if not count and (ipfix or not options or not number):
            continue  # padding, or a withdrawal, which RFC 7011 has collectors ignore over UDP
        scopes = 0
        if options and not ipfix:  # v9 gives sizes in bytes, and numbers its scopes apart
            scopes = count // 4
            count = scopes + struct.unpack_from("!H", body, at)[0] // 4
        at += 2 * options
        fields = []
        for index in range(count):
            element, size = struct.unpack_from("!HH", body, at)
            at += 4
            if ipfix and element & _ENTERPRISE_BIT:
                element ^= _ENTERPRISE_BIT | struct.unpack_from("!I", body, at)[0] << 16
                at += 4
            fields.append((V9_SCOPES.get(element, _UNKNOWN) if index < scopes else element, size))
        template = _shared(tuple(fields), options) if count <= MAX_FIELDS else None
        templates.append((number, template if template and template.size else None))
    return templates
