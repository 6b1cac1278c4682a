"""JSON objects, one to a line or laid out freely, cut into cells.

A library's parser gives up on a whole block at one broken record, and builds every value. This
finds only the wanted ones, and loses only the broken line. A key is known by its `plain_name`,
after those of the objects around it: `{"id": {"orig_h": ...}}` and `"id.orig_h"` are one column.
An array stays text.
"""

import codecs
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from flowvane.jit import kernel
from flowvane.readers.text.blocks import MAX_LINE_BYTES, TOO_LONG, after_last_line, count_byte
from flowvane.readers.text.cells import Bytes, Cells, Lines, Spans
from flowvane.readers.text.delimited import plain_name

MAX_DEPTH = 32
_SAMPLE_RECORDS = 20

_RECORD_START = re.compile(r'(?<![^\r\n])[ \t\[,]*(?=\{\s*")')
_LEADING_TEXT = re.compile(rb'^[^{\n"]*(?=\{")', re.MULTILINE)
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')

_NEWLINE, _SPACE, _QUOTE, _BACKSLASH, _COLON, _COMMA = b'\n "\\:,'
_OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST = b"{}[]"
_BROKEN, _UNFINISHED = -1, -2

# A key's hash takes in the letters and digits alone, in lower case.
_LETTERS = np.array([ord(plain_name(chr(byte)) or "\0") for byte in range(256)], np.uint64)
_FACTOR = 0x100000001B3
_FACTORS = np.where(_LETTERS > 0, _FACTOR, 1).astype(np.uint64)
_TABLE_SIZE = 2048
_STOPS = np.isin(np.arange(256), [_QUOTE, _BACKSLASH, _NEWLINE])


@dataclass(frozen=True)
class JsonRecords:
    """How a file of JSON objects is laid out."""

    one_per_line: bool
    #: The keys of its first few records.
    names: tuple[str, ...] = field(compare=False)
    offset: int = field(default=0, compare=False)
    #: The plain name of the key that each record is under, if it is wrapped in another object.
    prefix: str = ""
    #: Whether each line has some text before its record, as syslog puts it there.
    after_text: bool = False
    line: ClassVar[int] = 1

    def cut(self, data: bytes) -> int:
        """The end of the last whole record."""
        return after_last_line(data) if self.one_per_line else self._scan(data, {})[1]

    def split(self, data: bytes, wanted: Mapping[str, str]) -> Cells:
        """The cells under some keys, given as `{key: name}`. Keys may share a name."""
        return self._scan(data, wanted)[0]

    def split_again(self, cells: Cells, wanted: Mapping[str, str]) -> Cells:
        """Other cells of the records that `cells` are from."""
        assert cells.starts is not None
        names, hashes, slots = _key_table(tuple(wanted.items()), self.prefix)
        spans = np.empty((len(names), len(cells), 2), np.uint32)
        _split_at(cells.data, cells.starts, self.one_per_line, hashes, slots, spans)
        return replace(cells, columns=dict(zip(names, spans, strict=True)), faults={})

    def _scan(self, data: bytes, wanted: Mapping[str, str]) -> tuple[Cells, int]:
        names, hashes, slots = _key_table(tuple(wanted.items()), self.prefix)
        if self.after_text:
            data = _LEADING_TEXT.sub(b"", data)
        view = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)
        most = count_byte(view, _OPEN)
        spans = np.empty((len(names), most + 1, 2), np.uint32)
        lines, starts, sizes, broken, end = _split(view, self.one_per_line, hashes, slots, spans)
        columns = {name: spans[slot, : len(lines)] for slot, name in enumerate(names)}
        faults = {"not a whole JSON object": broken, TOO_LONG: sizes}
        return Cells(view, columns, lines, faults, _unescape, starts=starts), min(end, len(data))


def sniff(head: bytes) -> JsonRecords | None:
    """The layout of the JSON that starts with `head`, if it is JSON."""
    if b"{" not in head:
        return None
    offset = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    text = head[offset:].decode(errors="replace")
    records = list(islice(_records(text), _SAMPLE_RECORDS))
    if not records:
        return None
    names = dict.fromkeys(key for record, _ in records for key in _keys(record))
    return JsonRecords(all(alone for _, alone in records), tuple(names), offset)


def sniff_after_text(head: bytes) -> JsonRecords | None:
    """The layout of lines that each end in a JSON object."""
    layout = sniff(_LEADING_TEXT.sub(b"", head)) if b'{"' in head else None
    return layout and replace(layout, one_per_line=True, offset=0, after_text=True)


def _records(text: str) -> Iterator[tuple[dict[str, Any], bool]]:
    """The objects in a text, each with whether it has a line to itself."""
    decoder, end = json.JSONDecoder(strict=False), 0
    while found := _RECORD_START.search(text, end):
        try:
            record, end = decoder.raw_decode(text, found.end())
        except (ValueError, RecursionError):
            end = found.end() + 1
        else:
            rest = text[end : end + 4].lstrip(" \t,")
            yield record, "\n" not in text[found.end() : end] and not rest.startswith("{")


def _keys(record: dict[str, Any], prefix: str = "", depth: int = 1) -> Iterator[str]:
    for key, value in record.items():
        yield prefix + key
        if isinstance(value, dict) and depth < MAX_DEPTH:
            yield from _keys(value, f"{prefix}{key}.", depth + 1)


def _unescape(text: str) -> str:
    """Decode the escapes in cells that are joined by NULs. An escaped NUL is dropped."""
    if "\\" not in text:
        return text
    decoded: str | None = None
    if "\\u0000" not in text:
        with suppress(ValueError):  # there is a list among the cells, or a broken escape
            decoded = json.loads(f'"{text}"', strict=False)
    if decoded is None:
        decoded = _ESCAPES.sub(lambda found: _decode_escapes(found[0]), text)
    return decoded.encode(errors="replace").decode()  # half a surrogate pair is not text


@lru_cache(maxsize=256)
def _decode_escapes(escapes: str) -> str:
    decoded: str = json.loads(f'"{escapes}"')
    return decoded.replace("\0", "")


@lru_cache(maxsize=64)
def _key_table(
    wanted: tuple[tuple[str, str], ...], prefix: str
) -> tuple[list[str], NDArray[np.uint64], Lines]:
    """The names, and an open hash table from each key to its name's place among them."""
    names = list(dict.fromkeys(name for _, name in wanted))
    hashes, slots = np.zeros(_TABLE_SIZE, np.uint64), np.full(_TABLE_SIZE, -1)
    for key, name in wanted:
        code = 0
        for letter in (prefix + key).encode():
            code = (code * _FACTOR + letter) % (1 << 64)
        at = code % _TABLE_SIZE
        while slots[at] >= 0:
            at = (at + 1) % _TABLE_SIZE
        hashes[at], slots[at] = code, names.index(name)
    return names, hashes, slots


@kernel
def _split(
    data: Bytes, one_per_line: bool, hashes: NDArray[np.uint64], slots: Lines, spans: Spans
) -> tuple[Lines, Lines, Lines, Lines, int]:
    """Fill `spans`.

    Gives the lines and the offsets of the good records, the lines of the overlong and of the broken
    ones, and the offset at which the last whole record ends.
    """
    starts = np.empty(spans.shape[1], np.int64)
    lines, long = np.empty(spans.shape[1], np.int64), np.empty(spans.shape[1], np.int64)
    broken = np.empty(len(data) // 2 + 1, np.int64)
    prefixes = np.zeros(MAX_DEPTH + 1, np.uint64)
    at = line = n_rows = n_long = n_broken = done = int(np.int64(0))  # a plain 0 compiles twice
    while at < len(data):
        byte = data[at]
        if byte <= _SPACE or byte in (_COMMA, _OPEN_LIST, _CLOSE_LIST):
            at, line = at + 1, line + (byte == _NEWLINE)
            done = at
            continue
        end = _BROKEN
        if byte == _OPEN:
            end = _read_object(data, at, one_per_line, hashes, slots, prefixes, spans, n_rows)
        if end < 0:
            broken[n_broken], n_broken = line, n_broken + 1
            if end == _UNFINISHED:
                break
            while data[at] != _NEWLINE:
                at += 1
            if at == len(data) - 1:  # the line may yet go on
                break
            continue
        if end - at > MAX_LINE_BYTES:
            long[n_long], n_long = line, n_long + 1
        else:
            lines[n_rows], starts[n_rows], n_rows = line, at, n_rows + 1
        if not one_per_line:
            for inside in range(at, end):
                line += data[inside] == _NEWLINE
        at = done = end
    return lines[:n_rows], starts[:n_rows], long[:n_long], broken[:n_broken], done


@kernel
def _split_at(
    data: Bytes,
    starts: Lines,
    one_per_line: bool,
    hashes: NDArray[np.uint64],
    slots: Lines,
    spans: Spans,
) -> None:
    """Fill `spans` for records that are known to be whole."""
    prefixes = np.zeros(MAX_DEPTH + 1, np.uint64)
    for row in range(len(starts)):
        _read_object(data, starts[row], one_per_line, hashes, slots, prefixes, spans, row)


@kernel(_nrt=False)
def _read_object(
    data: Bytes,
    start: int,
    one_per_line: bool,
    hashes: NDArray[np.uint64],
    slots: Lines,
    prefixes: NDArray[np.uint64],
    spans: Spans,
    row: int,
) -> int:
    """Note the spans of an object's wanted values, and give its end."""
    for slot in range(len(spans)):
        spans[slot, row, 0] = spans[slot, row, 1] = 0
    at, depth = start + 1, 1
    while depth:
        at = _skip_space(data, at, one_per_line)
        byte = _byte(data, at)
        if byte in (_COMMA, _CLOSE):
            at, depth = at + 1, depth - (byte == _CLOSE)
            continue
        if byte != _QUOTE:
            break
        at, key = _hash_key(data, at + 1, prefixes[depth - 1])
        if _byte(data, at) != _QUOTE:
            break
        at = _skip_space(data, at + 1, one_per_line)
        if _byte(data, at) != _COLON:
            break
        left = at = _skip_space(data, at + 1, one_per_line)
        if _byte(data, at) == _OPEN and depth < MAX_DEPTH:
            prefixes[depth], at, depth = key, at + 1, depth + 1
            continue
        quoted = _byte(data, at) == _QUOTE
        at = _end_of_value(data, at, one_per_line)
        if quoted and _byte(data, at) != _QUOTE:
            break
        place = key % np.uint64(_TABLE_SIZE)
        while slots[place] >= 0 and hashes[place] != key:
            place = (place + np.uint64(1)) % np.uint64(_TABLE_SIZE)
        if slots[place] >= 0 and (quoted or _byte(data, left) != ord("n")):  # null
            spans[slots[place], row, 0], spans[slots[place], row, 1] = left + quoted, at
        at += quoted
    if not depth:
        return at
    return _UNFINISHED if at == len(data) - 1 and not one_per_line else _BROKEN


# The helpers below never pass the line end that closes the data.


@kernel(_nrt=False)
def _byte(data: Bytes, at: int) -> int:
    return data[np.uint64(at)]


@kernel(_nrt=False)
def _skip_space(data: Bytes, at: int, one_per_line: bool) -> int:
    while _byte(data, at) <= _SPACE and not _ends_record(data, at, one_per_line):
        at += 1
    return at


@kernel(_nrt=False)
def _ends_record(data: Bytes, at: int, one_per_line: bool) -> bool:
    return _byte(data, at) == _NEWLINE and (one_per_line or at == len(data) - 1)


@kernel(_nrt=False)
def _hash_key(data: Bytes, at: int, key: np.uint64) -> tuple[int, np.uint64]:
    while not _STOPS[_byte(data, at)]:
        key = key * _FACTORS[_byte(data, at)] + _LETTERS[_byte(data, at)]
        at += 1
    if _byte(data, at) == _BACKSLASH:  # no wanted key has an escape
        return _end_of_string(data, at), np.uint64(1)
    return at, key


@kernel(_nrt=False)
def _end_of_string(data: Bytes, at: int) -> int:
    while True:
        while not _STOPS[_byte(data, at)]:
            at += 1
        if _byte(data, at) != _BACKSLASH:
            return at
        at += 1 if _byte(data, at + 1) == _NEWLINE else 2


@kernel(_nrt=False)
def _end_of_value(data: Bytes, at: int, one_per_line: bool) -> int:
    """The closing quote of a string, or the byte after any other value."""
    if _byte(data, at) == _QUOTE:
        return _end_of_string(data, at + 1)
    if _byte(data, at) not in (_OPEN_LIST, _OPEN):
        while _byte(data, at) > _SPACE and _byte(data, at) not in (_COMMA, _CLOSE):
            at += 1
        return at
    depth = 0
    while not _ends_record(data, at, one_per_line):
        byte = _byte(data, at)
        if byte == _QUOTE:
            at = _end_of_string(data, at + 1)
            if _byte(data, at) != _QUOTE:
                break
        depth += (byte in (_OPEN_LIST, _OPEN)) - (byte in (_CLOSE_LIST, _CLOSE))
        at += 1
        if not depth:
            break
    return at
