"""JSON documents that each hold many records: Azure's flow logs, and any list of known records.

A document may be one line of any length, so its records are first given a line each. Their
positions are their numbers in the file.
"""

import re
from collections.abc import Iterable, Iterator

from flowvane.readers.dialects import azure
from flowvane.readers.logs import Cursor, Log, Stretch, layout_of
from flowvane.readers.options import ColumnMap, ReadOptions
from flowvane.readers.parser import Parser
from flowvane.readers.records import Records
from flowvane.readers.source import Source
from flowvane.readers.tally import Tally
from flowvane.readers.text.blocks import blocks
from flowvane.readers.text.lists import listed_objects
from flowvane.readers.wrappers import log_in

JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?[\s\[]*\{\s*"')
#: A first object that is spread over lines, or that opens a list at the end of its first line.
LIST_BEGUN = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{(?:[^\n]*\[)?[ \t\r]*\n")

_LIST_OF_OBJECTS = re.compile(rb'"\s*:\s*\[\s*\{')
_AZURE_MARKS = re.compile(
    rb'"flowTuples"\s*:|"category"\s*:\s*"(NetworkSecurityGroup|FlowLog)FlowEvent"'
)
_TUPLE = re.compile(rb'"(\d{9,13},[^"\n]{0,200})')
_LONGEST_TUPLE = 256


def is_azure(head: bytes) -> bool:
    return bool(
        JSON_START.match(head)
        and (b"flowTuples" in head or b"FlowEvent" in head)
        and _AZURE_MARKS.search(head)
    )


def read_azure(source: Source, options: ReadOptions, tally: Tally) -> Iterator[Records]:
    return read_lines(
        _tuples(source.chunks()), Log(azure.LAYOUT, azure.TUPLES), source, options, tally
    )


def listed_log(head: bytes, columns: ColumnMap = ()) -> Log | None:
    """How to read the records that a document lists, if they are of a known kind."""
    if not (JSON_START.match(head) and _LIST_OF_OBJECTS.search(head)):
        return None
    lines = b"".join(listed_objects([head]))
    return log_in(lines, layout_of(lines), columns)


def read_listed(log: Log, source: Source, options: ReadOptions, tally: Tally) -> Iterator[Records]:
    return read_lines(listed_objects(source.chunks()), log, source, options, tally)


def read_lines(
    chunks: Iterable[bytes], log: Log, source: Source, options: ReadOptions, tally: Tally
) -> Iterator[Records]:
    parser = Parser(options, tally, source.live, unit="record")
    for block in blocks(chunks):
        end = Cursor(block.end, block.next_line)
        yield from parser.add(Stretch(block.data, source.name, block.line, log, end))
    yield from parser.flush()


def _tuples(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A line for each tuple. One that the end of a chunk may have cut waits for the next."""
    rest = b""
    for chunk in chunks:
        data = rest + chunk
        last_quote = data.rfind(b'"', -_LONGEST_TUPLE)
        end = last_quote if last_quote >= 0 else len(data)
        rest = data[end:]
        lines = b"\n".join([*_TUPLE.findall(data, 0, end), b""])
        yield azure.SHORT_TUPLE.sub(azure.PADDED_TUPLE, lines)
    if unfinished := _TUPLE.match(rest):
        yield unfinished[1].rpartition(b",")[0]  # it is counted as a row with too few fields
