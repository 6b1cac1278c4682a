"""Delimited text as people save it: any usual separator, title rows, quotes, decimal commas."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from flowvane.jit import kernel
from flowvane.readers.text.blocks import MAX_LINE_BYTES, TOO_LONG, count_lines
from flowvane.readers.text.cells import Bytes, Cells, Lines, Spans
from flowvane.readers.text.numbers import MISSING, ONE_POINT
from flowvane.vectors import WIDTH, lowest_bit, matches

_W3C = "#Fields: "  # how firewalls and proxies that follow the W3C's format mark their header
_SAMPLE_LINES = 100
_MAX_LINES_IN_QUOTES = 100
_NUMBER = re.compile(r"[-+]?\d[\d.,:/ +TZeE-]*")
_COMMA_NUMBER = re.compile(r"-?\d[\d.\s]*,\d+([eE][-+]?\d+)?")
_SEVERAL_COMMAS = re.compile(r"-?[1-9]\d{0,2}(,\d{3}){2,}")
_THOUSANDS_COMMAS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_POINT_NUMBER = re.compile(r"-?\d[\d,]*\.(\d\d?|\d{4,})")
_ONE_POINT = re.compile(ONE_POINT)
# Three points would as well be an IPv4 address.
_SEVERAL_POINTS = re.compile(r"-?[1-9]\d{0,2}(\.\d{3}){2}((\.\d{3}){2})?")
_THREE_DECIMALS = re.compile(r"-?(0|\d{4,})\.\d{3}")
#: This many values of a column that all end in `.000` are whole numbers written with decimals.
_FEWEST_ROUND = 5

_ROW, _NOTHING, _FEW, _MANY, _LONG = range(5)
_REASONS = {_FEW: "too few fields", _MANY: "too many fields", _LONG: TOO_LONG}
_NEWLINE, _SPACE, _QUOTE, _HASH = b'\n "#'


@dataclass(frozen=True)
class Delimited:
    """How a table is laid out. A space as the separator stands for any run of spaces."""

    separator: str
    width: int
    #: The header as written, or nothing if the table has none.
    names: tuple[str, ...] = ()
    #: In Zeek's logs a quote is text, and a line that starts with `#` is never a row.
    zeek: bool = False
    second_separator: bytes = b""
    decimal_comma: bool = False
    #: As in `Cells`.
    doubtful_points: bool = False
    newline: bytes = b"\n"
    #: Where the rows begin: the offset in bytes, and the line.
    offset: int = field(default=0, compare=False)
    line: int = field(default=1, compare=False)

    def cut(self, data: bytes) -> int:
        """The end of the last whole row: the last line end that is not inside quotes."""
        end = last = data.rfind(self.newline) + 1
        if self.zeek or b'"' not in data:
            return last
        quotes = data.count(b'"', 0, end)
        for _ in range(_MAX_LINES_IN_QUOTES):
            if quotes % 2 == 0:
                return end
            start = data.rfind(self.newline, 0, end - 1) + 1
            quotes, end = quotes - data.count(b'"', start, end), start
        return last

    def split(self, data: bytes, wanted: Mapping[str, int]) -> Cells:
        """The cells of some columns, given as `{name: index}`.

        Empty rows and comments are dropped. Rows of another width are listed as faults.
        """
        data = data.replace(self.newline, b"\n") if self.newline != b"\n" else data
        if self.second_separator:
            data = data.replace(self.second_separator, self.separator.encode())
        data = data if data.endswith(b"\n") else data + b"\n"
        indices, slots = np.unique(np.array([*wanted.values()], np.int64), return_inverse=True)
        n_lines = count_lines(data)
        spans = np.empty((len(indices), min(n_lines, len(data) // self.width), 2), np.uint32)
        kinds = np.full(n_lines, _NOTHING, np.uint8)
        view = np.frombuffer(data, np.uint8)
        quoted = not self.zeek and b'"' in data
        _split(view, ord(self.separator), quoted, self.zeek, self.width, indices, spans, kinds)
        lines = np.flatnonzero(kinds == _ROW)
        return Cells(
            view,
            {name: spans[slot, : len(lines)] for name, slot in zip(wanted, slots, strict=True)},
            lines,
            {reason: np.flatnonzero(kinds == kind) for kind, reason in _REASONS.items()},
            _undouble_quotes if quoted else str,
            is_delimited=True,
            decimal_comma=self.decimal_comma,
            doubtful_points=self.doubtful_points,
        )


def plain_name(name: str) -> str:
    """A column's name without what differs between spellings of it.

    >>> plain_name(" Source IP"), plain_name("id.orig_h")
    ('sourceip', 'idorigh')
    """
    return re.sub("[^a-z0-9]", "", name.lower())


def sniff(head: bytes) -> Delimited | None:
    r"""The layout of the table that starts with `head`, if it is a table.

    >>> layout = sniff(b"Export\n\nTime;Bytes\n1,5;20\n")
    >>> layout.separator, layout.names, layout.line, layout.decimal_comma
    (';', ('Time', 'Bytes'), 4, True)
    """
    start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
    lines = head[start:].splitlines(keepends=True)[:_SAMPLE_LINES]
    texts = [line.decode(errors="replace").strip("\r\n").removeprefix(_W3C) for line in lines]
    tables = {separator: [_fields(text, separator) for text in texts] for separator in "\t;|, "}
    separator = max(tables, key=lambda each: _evidence(tables[each], each))
    rows = tables[separator]
    width, _ = _usual_width(rows)
    if not width:
        return None
    header, first = _find_header(rows, width)
    while header and not header[-1]:
        header = header[:-1]
    decimal_comma = _has_decimal_commas(rows[first:], separator)
    return Delimited(
        separator,
        len(header) or width,
        tuple(header),
        decimal_comma=decimal_comma,
        doubtful_points=not decimal_comma and _has_doubtful_points(rows[first:], separator),
        newline=line_end(head),
        offset=start + sum(map(len, lines[:first])),
        line=first + 1,
    )


def line_end(head: bytes) -> bytes:
    return b"\n" if b"\n" in head or b"\r" not in head else b"\r"


def _fields(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.strip()
    reader = csv.reader(
        [line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True
    )
    return [cell.strip() for cell in next(reader)]


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The width that accounts for the most cells, and the number of rows that have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return max(widths.items(), key=lambda item: item[0] * item[1], default=(0, 0))


def _evidence(rows: list[list[str]], separator: str) -> tuple[float, int]:
    width, n_rows = _usual_width(rows)
    # Spaces and commas also turn up inside values, so the others win a tie.
    return n_rows * (0.4 if separator == " " else 1), min(width, 3)


def _find_header(rows: list[list[str]], width: int) -> tuple[list[str], int]:
    """The fullest row of words above the first values, and the index of the first row to read."""
    header: list[str] = []
    first = 0
    fullest = min(width, max(sum(map(bool, row)) for row in rows))
    sparse: list[int] = []  # rows with too few values to tell them from a title
    for index, row in enumerate(rows):
        filled = [cell for cell in row if cell]
        is_title = len(filled) <= min(max(width // 2, 2), fullest - 1)
        is_usual = _is_like_later_rows(row, rows[index + 1 :])
        if is_usual or _holds_values(filled):
            if header:
                break
            if not is_title and len(row) >= width:
                return [], min([index, *sparse])
            if len(row) >= width and (is_usual or not _words(row)):
                sparse.append(index)
        elif not is_title and len(set(filled)) > len(set(header) - {""}):
            header, first = row, index + 1
    return header, first


def _is_like_later_rows(row: list[str], later: list[list[str]]) -> bool:
    """Whether most of a row's words come again in their columns, as a header's names do not.

    A row that repeats it is no evidence, since files that were joined repeat their header.
    """
    words = _words(row)
    others = [other for other in later if len(other) == len(row) and other[1:] != row[1:]]
    again = sum(any(other[at] == word for other in others) for at, word in words.items())
    return 2 * again > len(words)


def _words(row: list[str]) -> dict[int, str]:
    cells = enumerate(row)
    return {at: c for at, c in cells if c.lower() not in MISSING and not _NUMBER.fullmatch(c)}


def _holds_values(cells: list[str]) -> bool:
    """Whether a row has numbers, other than the 0, 1, 2 that pandas writes as a header."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    return bool(numbers) and numbers != [str(n) for n in range(max(len(numbers), 3))]


def _has_decimal_commas(rows: list[list[str]], separator: str) -> bool:
    cells = [cell for row in rows for cell in row]
    commas = [cell for cell in cells if "," in cell and _COMMA_NUMBER.fullmatch(cell)]
    if not commas:
        return any(map(_SEVERAL_POINTS.fullmatch, cells)) and not _has_decimal_points(cells)
    if any(_POINT_NUMBER.fullmatch(cell) or _SEVERAL_COMMAS.fullmatch(cell) for cell in cells):
        return False
    return separator == ";" or not all(_THOUSANDS_COMMAS.fullmatch(cell) for cell in commas)


def _has_decimal_points(cells: list[str]) -> bool:
    return any(_POINT_NUMBER.fullmatch(cell) or _THREE_DECIMALS.fullmatch(cell) for cell in cells)


def _has_doubtful_points(rows: list[list[str]], separator: str) -> bool:
    """Where the point marks thousands, spreadsheets separate cells by semicolons or tabs."""
    if separator not in ";\t":
        return False
    cells = [cell for row in rows for cell in row]
    if _has_decimal_points(cells) or any("," in c and _NUMBER.fullmatch(c) for c in cells):
        return False
    columns = zip(*(row for row in rows if len(row) > 1), strict=False)
    if any(len(c) >= _FEWEST_ROUND and all(v.endswith(".000") for v in c) for c in columns):
        return False
    return separator == ";" or any(map(_ONE_POINT.fullmatch, cells))


def _undouble_quotes(text: str) -> str:
    return text.replace('""', '"')


@kernel
def _split(
    data: Bytes,
    separator: int,
    quoted: bool,
    zeek: bool,
    width: int,
    wanted: Lines,
    spans: Spans,
    kinds: NDArray[np.uint8],
) -> None:
    """Say what kind each line is, and fill `spans` for those that are rows."""
    edges = np.empty(width + 1, np.uint32)
    start = line = row = int(np.int64(0))  # for a plain 0, Numba compiles each helper twice
    while start < len(data):
        if quoted or separator == _SPACE:
            end, n_fields, n_lines = _find_fields(data, start, separator, edges)
        else:
            end, n_fields, n_lines = _find_plain_fields(data, start, separator, edges)
        is_comment = data[start] == _HASH and (zeek or n_fields != width)
        if end - start > MAX_LINE_BYTES:
            kinds[line] = _LONG
        elif is_comment or _is_blank(data, start, end, separator):
            kinds[line] = _NOTHING
        elif n_fields < width:
            kinds[line] = _FEW
        elif n_fields > width and not _is_blank(data, int(edges[width - 1]), end, separator):
            kinds[line] = _MANY
        else:
            kinds[line] = _ROW
            for slot, index in enumerate(wanted):
                left = edges[index - 1] + np.uint32(1) if index else np.uint32(start)
                spans[slot, row, 0], spans[slot, row, 1] = _trim(data, left, edges[index], quoted)
            row += 1
        start, line = end + 1, line + n_lines


@kernel(_nrt=False)
def _find_plain_fields(
    data: Bytes, start: int, separator: int, edges: Spans
) -> tuple[int, int, int]:
    """Note where each field ends. Gives the row's end, and its numbers of fields and of lines."""
    n_fields, end, one, last = 0, len(data) - 1, np.uint64(1), np.uint64(len(edges) - 1)
    for at in range(start, len(data), WIDTH):
        line_ends = matches(data, at, _NEWLINE)
        separators = matches(data, at, separator) & (line_ends - one) & ~line_ends
        while separators:
            edges[min(np.uint64(n_fields), last)] = at + lowest_bit(separators)
            separators, n_fields = separators & (separators - one), n_fields + 1
        if line_ends:
            end = at + lowest_bit(line_ends)
            break
    edges[min(np.uint64(n_fields), last)] = end
    return end, n_fields + 1, 1


@kernel(_nrt=False)
def _find_fields(data: Bytes, start: int, separator: int, edges: Spans) -> tuple[int, int, int]:
    """`_find_plain_fields`, minding quotes and runs of spaces."""
    at, n_fields, n_lines = start, 0, 1
    while True:
        while data[at] == _SPACE:
            at += 1
        if data[at] == _QUOTE:
            at, lines_inside = _skip_quoted(data, at, separator)
            n_lines += lines_inside
        while data[at] != separator and data[at] != _NEWLINE:
            at += 1
        edges[min(n_fields, len(edges) - 1)] = at
        n_fields += 1
        if data[at] == _NEWLINE:
            return at, n_fields, n_lines
        at += 1


@kernel(_nrt=False)
def _skip_quoted(data: Bytes, opening: int, separator: int) -> tuple[int, int]:
    """The offset after the closing quote, and the number of line ends inside the quotes.

    A quote that is not properly closed is taken as text, so that it cannot swallow later rows.
    """
    at, n_lines = opening + 1, 0
    while at < len(data) - 1 and n_lines < _MAX_LINES_IN_QUOTES:
        if data[at] == _QUOTE:
            at += 1
            if data[at] == separator or data[at] <= _SPACE:
                return at, n_lines
            if data[at] != _QUOTE:
                break
        n_lines += data[at] == _NEWLINE
        at += 1
    return opening, 0


@kernel(_nrt=False)
def _is_blank(data: Bytes, start: int, end: int, separator: int) -> bool:
    at = start
    while at < end and (data[at] <= _SPACE or data[at] == separator or data[at] == _QUOTE):
        at += 1
    return at == end


@kernel(_nrt=False)
def _trim(data: Bytes, start: np.uint32, end: np.uint32, quoted: bool) -> tuple[np.uint64, ...]:
    """A cell without the spaces and quotes around it."""
    left, right, one = np.uint64(start), np.uint64(end), np.uint64(1)
    while left < right and data[left] <= _SPACE:
        left += one
    while left < right and data[right - one] <= _SPACE:
        right -= one
    if quoted and left + one < right and data[left] == _QUOTE and data[right - one] == _QUOTE:
        return left + one, right - one
    return left, right
