"""Finding a known record inside a record that is not known."""

import re
from collections.abc import Iterator
from dataclasses import replace

from flowvane.readers.dialects import recognition
from flowvane.readers.logs import Layout, Log, layout_of
from flowvane.readers.options import ColumnMap
from flowvane.readers.text import json_records
from flowvane.readers.text.delimited import Delimited, plain_name
from flowvane.readers.text.json_records import JsonRecords
from flowvane.readers.text.wrapped import Wrapped, unwrap

#: What a field shows if its text is JSON, a line of AWS's or a line of a filter log.
_RECORD_AS_TEXT = re.compile(rb'"\{| eni-|filterlog')
_LINE_OF_RECORD = re.compile(rb"^(\{|.{0,200}( eni-|filterlog))", re.MULTILINE)
_MOST_FIELDS = 200


def log_in(head: bytes, layout: Layout | None, columns: ColumnMap = ()) -> Log | None:
    """How to read the text that starts with `head`, whether or not its records are wrapped."""
    if layout and (dialect := recognition.dialect_of(layout.names, columns)):
        return Log(layout, dialect)
    inside = (
        Log(each, dialect)
        for each in _layouts_inside(head, layout)
        if (dialect := recognition.dialect_of(each.names, columns))
    )
    return next(inside, None)


def _layouts_inside(head: bytes, layout: Layout | None) -> Iterator[Layout]:
    if isinstance(layout, Delimited) and layout.zeek:
        return
    if isinstance(layout, JsonRecords):
        yield from _nested(layout)
    elif layout_after_text := json_records.sniff_after_text(head):
        yield layout_after_text
    if isinstance(layout, Delimited | JsonRecords) and _RECORD_AS_TEXT.search(head):
        yield from _in_text(head[layout.offset :], layout)


def _nested(layout: JsonRecords) -> Iterator[JsonRecords]:
    """The records under each key, the outermost first."""
    paths = {name[:at] for name in layout.names for at, char in enumerate(name) if char == "."}
    for path in sorted(paths, key=lambda path: (path.count("."), path))[:_MOST_FIELDS]:
        under = f"{path}."
        names = tuple(name.removeprefix(under) for name in layout.names if name.startswith(under))
        yield replace(layout, names=names, prefix=plain_name(path))


def _in_text(data: bytes, outer: Delimited | JsonRecords) -> Iterator[Wrapped]:
    for field in outer.names[:_MOST_FIELDS]:
        text = unwrap(outer, field, data)[1]
        first = _LINE_OF_RECORD.search(text)
        inner = layout_of(text[first.start() :]) if first else None
        if isinstance(inner, JsonRecords):
            yield Wrapped(outer, field, replace(inner, one_per_line=True))
        elif isinstance(inner, Delimited) and not inner.offset:  # a field cannot hold a header
            yield Wrapped(outer, field, inner)
