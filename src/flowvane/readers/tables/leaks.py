"""Columns that would let a model recognise the rows instead of the attacks."""

import re

import polars as pl

from flowvane import addresses
from flowvane.readers.tables.table import NORMAL
from flowvane.readers.text.times import TimeParser

#: Names of the time at which a row began.
START_TIME = re.compile(
    r"ts|stime|(flow_?)?(start_?)?(time|date)_?(stamp|time)?|date_first_seen|first_seen"
    r"|(flow_)?start(_milliseconds|_ms)?|(event|frame)_time(_epoch)?"
)
GIVES_AWAY = "gives the label away"

_END = "(src|source|dst|dest|destination|orig|resp|client|server|local|remote)"
_BY_NAME = {
    "identifier": r"(flow|row|record|session|event|conn|connection|sample|community)?_?u{0,2}id"
    r"|index|idx|row|no|unnamed_0|pkseqid",
    "address": rf"(ipv[46]_)?{_END}_?(ip|mac|addr|address)(_?addr(ess)?)?|ip(_src|_dst|_address)?"
    r"|[sd]addr|id_(orig|resp)_h",
    "source port": r"(l4_)?(src|source|s|orig|client)_?port|id_orig_p",
    "time": rf"{START_TIME.pattern}|ltime|(flow_)?end_?(time|milliseconds|ms)|last_seen"
    r"|.*_(first|last)_seen_ms|.*timestamp",
    "difficulty score": "difficulty.*",
    GIVES_AWAY: r"(.*_)?(labels?|attack|malicious)(_.*)?",
}
_MAC = "^([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$"
#: With fewer rows than this, a real feature could look like a leak by chance.
_LEAST_ROWS = 20


def by_name(name: str) -> str | None:
    """Why a column of this name is no feature, if it is not.

    >>> by_name("flow_id"), by_name("ipv4_src_addr"), by_name("dst_port")
    ('identifier', 'address', None)
    """
    return next((why for why, names in _BY_NAME.items() if re.fullmatch(names, name)), None)


def by_content(column: pl.Series, names: pl.Series | None) -> str | None:
    """Why a column with these values is no feature, if it is not. `names` are the labels."""
    values = column.drop_nulls()
    if values.is_empty():
        return "empty"
    reason = _text_leak(values) if values.dtype == pl.String else _number_leak(values)
    return reason or (GIVES_AWAY if names is not None and _is_twin(column, names) else None)


def marks_attacks(column: pl.Series, names: pl.Series) -> bool:
    """Whether all normal rows have one value, which attacks do not: a column of attack types."""
    normal, attacks = column.filter(names == NORMAL), column.filter(names != NORMAL)
    return normal.n_unique() == 1 and attacks.len() > 0 and not attacks.eq_missing(normal[0]).any()


def _is_twin(column: pl.Series, names: pl.Series) -> bool:
    # The first rows rule out nearly every column, at a fraction of the cost.
    if (
        len(names) < _LEAST_ROWS
        or column.head(5000).filter(names.head(5000) == NORMAL).n_unique() > 1
    ):
        return False
    if not marks_attacks(column, names):
        return False
    # A real feature may be 0 in all normal rows. A number leaks only if each label has one value.
    pairs = pl.DataFrame({"value": column, "name": names})
    return column.dtype == pl.String or pairs.n_unique() == names.n_unique()


def _text_leak(values: pl.Series) -> str | None:
    sample = values.head(200)
    if 2 * (addresses.from_text(sample).count() + sample.str.contains(_MAC).sum()) > len(sample):
        return "address"
    if 2 * TimeParser(day_first=True).parse(sample.str.to_uppercase()).count() > len(sample):
        return "time"
    mostly_distinct = len(values) >= _LEAST_ROWS and values.n_unique() > 0.9 * len(values)
    return "identifier" if mostly_distinct else None


def _number_leak(values: pl.Series) -> str | None:
    if len(values) < _LEAST_ROWS:
        return None
    numbers = values.to_numpy()
    low, high = numbers.min(), numbers.max()
    for ticks_a_second in (1, 1e3, 1e6, 1e9):  # from 1995 to 2065, and within five years
        first, last = low / ticks_a_second, high / ticks_a_second
        if 8e8 < first < last < min(3e9, first + 1.6e8):
            return "time"
    # Numbering may start again in each file, but a short cycle, such as the hour, is a feature.
    counts_up = (numbers[1:] - numbers[:-1] == 1).mean() > 0.9
    counts_up = counts_up and values.n_unique() >= min(len(values) // 2, 500)
    shuffled = high - low == len(values) - 1 and values.n_unique() == len(values)
    return "row number" if counts_up or shuffled else None
