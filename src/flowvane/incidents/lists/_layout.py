"""Finding the words of a feed that are indicators, among its comments, dates and references.

Every address counts. A domain or a URL counts only in a column whose heading says so, or else at
the start of its line, because feeds also name their sources and link to their reports.
"""

import re
from pathlib import Path
from typing import NamedTuple

import polars as pl
from polars import col

from flowvane.incidents.lists._domains import DOMAIN
from flowvane.incidents.lists._ranges import IPV4, IPV6, SPACED_RANGE

_WORD = r"""[^\s,;|"'^]+"""
_URL = r"[a-z][a-z0-9+]*://"
_NAME = rf"^(?:{_URL}|(?:\*?\.)?{DOMAIN}(?::[0-9]+)?(?:/|$))"
_ADDRESS = rf"^(?:{IPV4}|\[?{IPV6})"
#: What may stand before a name at the start of a line: a number, a time, or the type of entry.
_PREAMBLE = r"^(?:[0-9][0-9:/+.tz-]*|utc|domain|hostname|host|fqdn|url)$"
#: A row whose first cell is empty starts with `;` too, but has another `;` later.
_COMMENT = r"^\s*(?:;\s|;[^;]*$|//|!).*|#.*"
#: A hosts file sends each bad name to an address that leads nowhere.
_HOSTS_FILE = r"^\s*(?:0\.0\.0\.0|127\.0\.0\.1|::1?)\s+"
_SPACED_MASK = rf"({IPV4})[\s,;]+(255(?:\.(?:0|128|192|224|240|248|252|254|255)){{3}})\b"
_DEFANGED = {"[.]": ".", "(.)": ".", "[dot]": ".", "[:]": ":", "[://]": "://", "\\/": "/"}
#: Zeek's types of indicator that are not seen in flows, file hashes, and mail addresses.
_OTHER_ZEEK_TYPE = r"\tintel::(?:email|software|user_name|\w+_hash|file_name|ja[34]\w*)\b"
_OTHER_KIND = rf"\b[0-9a-f]{{32,}}\b|@{DOMAIN}"

_TITLE_LINES = 200
_NAME_HEADING = re.compile(r"(indicator|ioc)([ _]?value)?|value|domain([ _]?name)?|fqdn|ur[li]")
_HOST_HEADING = re.compile(r"host([ _]?name)?")
_RANGE_HEADING = re.compile(r"\b(ip.?)?(start|first)(.?ip)?\W+(ip.?)?(end|last)(.?ip)?\b")


class Layout(NamedTuple):
    #: The `line` number, and the `word`, of everything that is not a comment.
    #: `address` and `name` mark the words that are indicators, and `stray` the other names.
    words: pl.DataFrame
    #: Lines with no indicator: `line`, `text`, and whether one of another kind is `expected` there.
    rest: pl.DataFrame
    #: The heading says that two addresses side by side are the ends of a range.
    has_ranges: bool


def layout_of(path: Path) -> Layout:
    """Split a feed into words, and mark its indicators."""
    whole = pl.Series("text", [path.read_text(encoding="utf-8-sig", errors="replace")])
    written = whole.str.to_lowercase().str.split("\n").explode().to_frame()
    lines = written.with_row_index("line", 1).with_columns(_plain(col("text")))
    other_type = col("text").str.contains(_OTHER_ZEEK_TYPE)
    words = _words(lines.filter(~other_type), col("text"))

    first = words.filter(col("address") | col("name"))["line"].first() or len(lines)
    assert isinstance(first, int)
    above, entry = written["text"].head(first - 1).head(_TITLE_LINES), lines["text"][first - 1]
    cells = next(filter(None, (_name_cells(heading, entry) for heading in above[::-1])), [])
    if cells:
        named = pl.concat(_words(lines.filter(~other_type), cell) for cell in cells)
        words = pl.concat([words.with_columns(name=False), named.filter("name")])
        words = words.with_columns(stray=False)
    else:
        words = _with_leading_names(words)

    used = words.filter(col("address") | col("name"))["line"]
    # Lines above the first entry are titles, unless they hold something like an entry.
    on_top = (col("line") < first) | used.is_empty()
    is_title = on_top & ~col("text").str.contains(f"{IPV4}|{_OTHER_KIND}")
    rest = lines.filter(~col("line").is_in(used.implode()), col("text").str.contains(_WORD))
    rest = rest.filter(other_type | ~is_title).with_columns(
        expected=other_type | col("text").str.contains(_OTHER_KIND) | bool(cells)
    )
    return Layout(words, rest, any(map(_RANGE_HEADING.search, above)))


def _plain(text: pl.Expr) -> pl.Expr:
    """Drop comments, and spell each address, range or network as one word."""
    return (
        text.str.replace(_COMMENT, "")
        .str.replace_many(_DEFANGED)
        .str.replace(rf"{_HOSTS_FILE}(?:localhost\S*|local|broadcasthost|ip6-\w+)(?:\s.*)?$", "")
        .str.replace(_HOSTS_FILE, "")
        .str.replace_all(SPACED_RANGE, "$1$3-$2$4")
        .str.replace_all(_SPACED_MASK, "$1/$2")
    )


def _words(lines: pl.DataFrame, text: pl.Expr) -> pl.DataFrame:
    words = lines.select("line", word=text.str.extract_all(_WORD)).explode("word").drop_nulls()
    name = col("word").str.contains(_NAME)
    return words.with_columns(name=name, address=~name & col("word").str.contains(_ADDRESS))


def _with_leading_names(words: pl.DataFrame) -> pl.DataFrame:
    telling = col("address") | ~col("word").str.contains(_PREAMBLE)
    before = pl.when(telling).then("line").shift().forward_fill()
    leads = col("line").ne_missing(before)
    return words.with_columns(name=col("name") & leads, stray=col("name") & ~leads)


def _name_cells(heading: str, entry: str) -> list[pl.Expr]:
    """The cells of each line that hold indicators, if this is a heading that fits the entry."""
    heading = heading.removeprefix("#fields\t").removeprefix("#")
    delimiter = max(",;\t|", key=heading.count)
    titles = [title.strip(" \"'") for title in heading.split(delimiter)]
    if not 1 < len(titles) <= entry.count(delimiter) + 1:
        return []
    places = [place for place, title in enumerate(titles) if _NAME_HEADING.fullmatch(title)]
    places = places or [n for n, title in enumerate(titles) if _HOST_HEADING.fullmatch(title)]
    # Beside an indicator or a domain, a URL is a link to a report.
    places = [place for place in places if titles[place] not in ("url", "uri")] or places
    cell = rf'(?:"[^"]*"|[^"{delimiter}])*'
    return [col("text").str.extract(rf"^(?:{cell}[{delimiter}]){{{n}}}({cell})") for n in places]
