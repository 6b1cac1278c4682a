"""Recognising an input by its content."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from flowvane.capture.meter import is_capture
from flowvane.errors import FlowvaneError
from flowvane.readers import captures, documents, netflow, nfdump_files, parquet
from flowvane.readers.dialects import recognition, zeek
from flowvane.readers.logs import Layout, Log, layout_of
from flowvane.readers.options import ColumnMap, ReadOptions
from flowvane.readers.records import Records
from flowvane.readers.source import HEAD_BYTES, Source
from flowvane.readers.tally import Tally
from flowvane.readers.text.blocks import MAX_LINE_BYTES
from flowvane.readers.text.delimited import Delimited
from flowvane.readers.text.json_records import JsonRecords
from flowvane.readers.wrappers import log_in

EMPTY = "the file is empty"
UNKNOWN = "not a flow log or a capture in any known format"


class Format(NamedTuple):
    """A format that is not a table of text. For those, see `dialects`.

    `read` yields flows and events, and may leave out their `file` column. Given the same bytes, it
    yields them in the same order. It gives up on a file by raising a `FlowvaneError`.
    """

    recognise: Callable[[bytes], bool]
    read: Callable[[Source, ReadOptions, Tally], Iterator[Records]]


FORMATS = [
    Format(is_capture, captures.read),
    Format(netflow.recognise, netflow.read),
    Format(parquet.recognise, parquet.read),
    Format(nfdump_files.is_binary, nfdump_files.read_binary),
    Format(nfdump_files.is_listing, nfdump_files.read_listing),
    Format(documents.is_azure, documents.read_azure),
]


class OtherLog(NamedTuple):
    """A log that is not meant to hold flows."""

    kind: str
    #: How to read on, should other logs be joined to it.
    log: Log | None


def head_bytes(head: bytes) -> int:
    """How much it takes to tell a source's format: more, if one of its first records is long."""
    is_cut = len(head) >= HEAD_BYTES and b"\n" not in head[HEAD_BYTES // 2 : HEAD_BYTES]
    return 2 * MAX_LINE_BYTES if is_cut and documents.JSON_START.match(head) else HEAD_BYTES


def recognise(source: Source, columns: ColumnMap = ()) -> Format | Log | OtherLog:
    """How to read a source, found without consuming it. Raises `FlowvaneError` if unknown."""
    head = source.peek()
    if format_ := next((each for each in FORMATS if each.recognise(head)), None):
        return format_
    if (size := head_bytes(head)) > HEAD_BYTES:
        head = source.peek(size)
    lines = head if source.drained else _whole_lines(head)
    layout = layout_of(lines)
    names = layout.names if layout else ()
    log = log_in(lines, layout, columns)
    if log and log.layout is not layout:
        return _as_listed(head, log, columns) or log
    if kind := zeek.other_log(head, set(recognition.plain_names(names))):
        log = _as_joined(layout)
        return log if log and zeek.is_joined(head) else OtherLog(kind, log)
    if found := _as_listed(head, log, columns) or log:
        return found
    raise FlowvaneError(source.damage or _why_unreadable(head, names, bool(layout), columns))


def _as_listed(head: bytes, log: Log | None, columns: ColumnMap) -> Format | None:
    """The format of a document that lists records.

    If it is spread over lines, those records may have been taken for a `log` already.
    """
    if log and not documents.LIST_BEGUN.match(head):
        return None
    listed = documents.listed_log(head, columns)
    return listed and Format(lambda head: True, partial(documents.read_listed, listed))


def holds_flows(source: Source) -> bool:
    """Whether a source can be read as traffic. Any table with times and addresses can."""
    try:
        recognise(source)
    except FlowvaneError:
        return False
    return True


def _as_joined(layout: Layout | None) -> Log | None:
    """How to read on in a log that is not wanted, in case other Zeek logs are joined to it."""
    if isinstance(layout, JsonRecords):
        return Log(layout, zeek.ZEEK)
    return Log(layout, None) if isinstance(layout, Delimited) and layout.zeek else None


def _whole_lines(head: bytes) -> bytes:
    end = max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
    return head[:end] if end or len(head) < HEAD_BYTES else head


def _why_unreadable(head: bytes, names: tuple[str, ...], is_table: bool, columns: ColumnMap) -> str:
    if not head.strip():
        return EMPTY
    if zeek.lacks_header(head):
        return "a Zeek log without its header; put the #fields line back at the top"
    if head.startswith(b"PK\x03\x04") or head[257:262] == b"ustar":
        return "an archive or a workbook; unpack it, or save it as CSV"
    if b"\0" in head[:1024]:
        return "not a known binary format, and not text in UTF-8"
    if len(names) >= 3:
        return recognition.why_no_dialect(names, columns)
    if is_table and not names:
        return "the table has no header to name its columns"
    return UNKNOWN
