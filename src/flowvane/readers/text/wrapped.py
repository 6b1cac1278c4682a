"""Records that are the text of one field in other records, as log shippers leave them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flowvane.readers.text.cells import Cells
from flowvane.readers.text.delimited import Delimited, plain_name
from flowvane.readers.text.json_records import JsonRecords

_NO_RECORD = "the field that holds the record is empty"


@dataclass(frozen=True)
class Wrapped:
    """The file is cut as `outer` says, and each of its `field`s as `inner` says."""

    outer: Delimited | JsonRecords
    field: str
    inner: Delimited | JsonRecords

    @property
    def names(self) -> tuple[str, ...]:
        return self.inner.names

    @property
    def offset(self) -> int:
        return self.outer.offset

    @property
    def line(self) -> int:
        return self.outer.line

    def cut(self, data: bytes) -> int:
        return self.outer.cut(data)

    def split(self, data: bytes, wanted: Mapping[str, Any]) -> Cells:
        """The cells of the inner records, on the lines of the outer ones."""
        around, text = unwrap(self.outer, self.field, data)
        cells = self.inner.split(text, wanted)
        faults = {**around.faults, _NO_RECORD: around.lines[~around.filled(self.field)]}
        for reason, rows in cells.faults.items():
            faults[reason] = np.sort(np.r_[faults.get(reason, rows[:0]), around.lines[rows]])
        return replace(cells, lines=around.lines[cells.lines], faults=faults)


def unwrap(layout: Delimited | JsonRecords, field: str, data: bytes) -> tuple[Cells, bytes]:
    """The cells of one field, and their texts with a line for each."""
    if isinstance(layout, JsonRecords):
        cells = layout.split(data, {plain_name(field): field})
    else:
        cells = layout.split(data, {field: layout.names.index(field)})
    texts = cells.text(field).fill_null("").str.replace_all("\n", " ", literal=True)
    return cells, (texts.str.join("\n").item() + "\n").encode()
