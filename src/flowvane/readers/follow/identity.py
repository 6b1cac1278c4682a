"""What a followed file's content tells: how it is written, which file it is and its time."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from flowvane.errors import FlowvaneError
from flowvane.readers.documents import JSON_START
from flowvane.readers.follow.listing import family
from flowvane.readers.follow.positions import Positions, digest
from flowvane.readers.formats import Format, OtherLog, head_bytes, recognise
from flowvane.readers.logs import Log, layout_of, log_of, split
from flowvane.readers.options import ColumnMap
from flowvane.readers.source import Source
from flowvane.readers.text.delimited import Delimited
from flowvane.readers.text.json_records import JsonRecords
from flowvane.readers.text.times import TimeParser
from flowvane.readers.text.wrapped import Wrapped

#: A file that is not text is known by this much of its start.
HEAD_BYTES = 4096

_FIRST_LINE = re.compile(rb"^[ \t]*([^#\s][^\r\n]*)([\r\n]?)", re.MULTILINE)
_FIRST_OBJECT = re.compile(rb"(\{[^}]*)(\})")


class Identity(NamedTuple):
    kind: Format | Log | OtherLog
    #: None until the file has a whole record.
    key: str | None


def identify(source: Source, positions: Positions, columns: ColumnMap = ()) -> Identity:
    kind = _kind(source, positions, columns)
    if isinstance(kind, Format):
        return Identity(kind, _binary_key(lasting_head(source), positions))
    if isinstance(kind, OtherLog):
        return Identity(kind, None)
    head = source.peek(head_bytes(source.peek()))
    layout = kind.layout.outer if isinstance(kind.layout, Wrapped) else kind.layout
    spread = isinstance(layout, JsonRecords) and not layout.one_per_line
    first = (_FIRST_OBJECT if spread else _FIRST_LINE).search(head[layout.offset :])
    whole = first and (first[2] or not source.drained or kind.is_whole(first[1]))
    return Identity(kind, digest(first[1]) if first and whole else None)


def lasting_head(source: Source) -> bytes:
    """The start that a file is known by. A JSON document grows before its closing brackets."""
    head = source.peek(HEAD_BYTES)
    return head.rstrip(b"]} \t\r\n") if JSON_START.match(head) else head


def latest_time(source: Source, log: Log) -> float:
    """The latest start among a log's first flows. Its very first may have begun long before."""
    head = source.peek()[log.layout.offset :]
    cells = split(log, head[: log.layout.cut(head)])
    with suppress(FlowvaneError):
        if "ts" in cells:
            seconds = cells.times("ts", TimeParser()).dt.epoch("s").drop_nulls()
            return seconds.to_numpy().max(initial=0)
    return 0


def _kind(source: Source, positions: Positions, columns: ColumnMap) -> Format | Log | OtherLog:
    try:
        kind = recognise(source, columns)
    except FlowvaneError:
        if log := _with_remembered_header(source, positions, columns):
            return log
        raise
    if isinstance(kind, Log) and isinstance(kind.layout, Delimited) and kind.layout.offset:
        above = source.peek()[: kind.layout.offset].decode("utf-8-sig", errors="replace")
        positions.headers.pop(family(source.name), None)  # the oldest are forgotten first
        positions.headers[family(source.name)] = above.splitlines()[-1] + "\n"
    return kind


def _with_remembered_header(source: Source, positions: Positions, columns: ColumnMap) -> Log | None:
    """Read a truncated log by the header that it had before, as its writer does not repeat it."""
    header = positions.headers.get(family(source.name), "").encode()
    head = source.peek()
    layout = layout_of(header + head) if header else None
    if not isinstance(layout, Delimited) or layout.offset != len(header):
        return None
    log = log_of(replace(layout, offset=0, line=1), columns)
    return log if log.dialect and len(split(log, head)) else None


def _binary_key(head: bytes, positions: Positions) -> str:
    """A file that was read while it was still shorter than the head keeps the key it had then."""
    key = digest(head)
    if key in positions.files:
        return key
    lengths = {mark.get("head_bytes", HEAD_BYTES) for mark in positions.files.values()}
    shorter = (digest(head[:length]) for length in sorted(lengths))
    return next((known for known in shorter if known in positions.files), key)
