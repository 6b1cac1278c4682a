"""Times as programs and people write them."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.errors import FlowvaneError
from flowvane.schema import TIME

_LAST_MICROSECOND = 7_258_118_400e6  # the year 2200
_MAX_SPELLINGS = 32

_TIME = re.compile(
    r"(?P<date>.+?)(?:(?P<gap>T|,? +)\d\d?:\d\d(?P<seconds>:\d\d(?:\.\d+)?)?(?P<half> ?[AP]M)?"
    r"(?P<zone> ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?))?)?",
    re.IGNORECASE,
)
# `{0}` and `{1}` are the day and the month, in an order that the values have to show.
_DATES = {
    r"\d{4}([-/.])\d\d?\1\d\d?": r"%Y\1%m\1%d",
    r"\d\d?\.\d\d?\.\d{4}": "%d.%m.%Y",
    r"\d\d?\.\d\d?\.\d\d": "%d.%m.%y",
    r"\d\d?([-/])\d\d?\1\d{4}": r"{0}\1{1}\1%Y",
    r"\d\d?/\d\d?/\d\d": "{0}/{1}/%y",
    r"\d\d?([- /])[A-Za-z]{3,9}\1\d{4}": r"%d\1%B\1%Y",
    r"\d\d?-[A-Za-z]{3}-\d\d": "%d-%b-%y",
    r"[A-Za-z]{3,9} \d\d?(,?) \d{4}( @|)": r"%B %d\1 %Y\2",
}


def from_epoch(numbers: NDArray[np.float64]) -> pl.Series:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by their size."""
    micros = numbers * 1e6
    for _ in range(3):
        finer = micros >= 1e17
        if finer.any():
            micros[finer] /= 1000
    micros[(micros < 0) | (micros >= _LAST_MICROSECOND)] = np.nan
    return pl.Series(np.rint(micros), nan_to_null=True).cast(pl.Int64).cast(TIME)


def with_half_of_day(times: pl.Series) -> pl.Series:
    """The original CIC files have working hours on a twelve-hour clock, without AM or PM."""
    hours = times.str.extract(r"^\d\d?/\d\d?/201[78] (\d\d?):[\d:]+$").cast(pl.Int32)
    if not hours.count() or not hours.is_between(1, 12).all():
        return times
    half = pl.when(hours.is_between(8, 11)).then(pl.lit(" AM")).when(hours > 0).then(pl.lit(" PM"))
    return times + pl.select(half.otherwise(pl.lit(""))).to_series()


class TimeParser:
    """Reads the times of one file, and remembers whether it puts the day or the month first.

    >>> times = TimeParser("Europe/Prague").parse(pl.Series(["31/01/2024 1:30 PM", "soon"]))
    >>> times.dt.to_string("%F %R").to_list()
    ['2024-01-31 12:30', None]
    """

    def __init__(self, timezone: str = "UTC", day_first: bool | None = None) -> None:
        self.timezone = timezone
        self.day_first = day_first

    def parse(self, texts: pl.Series) -> pl.Series:
        """UTC times; null where a value is not one."""
        times = self._parse_like(texts.first(ignore_nulls=True), texts)
        rows = (times.is_null() & texts.is_not_null()).arg_true()
        if rows.is_empty():
            return times
        rest = texts.gather(rows).str.strip_chars().str.replace(r"(:\d\d),(\d)", "${1}.${2}")
        shapes = rest.str.replace_all(r"\d+", "0").str.replace_all("[A-Za-z]{3,}", "a")
        examples = rest.filter(shapes.is_first_distinct() & shapes.str.contains("0.+0"))
        readings = [self._parse_like(text, rest) for text in examples.head(_MAX_SPELLINGS)]
        return (
            times.scatter(rows, pl.select(pl.coalesce(readings)).to_series()) if readings else times
        )

    def from_clock(self, times: pl.Series) -> pl.Series:
        """UTC times for those that a clock in the parser's zone showed."""
        zoned = times.dt.replace_time_zone(self.timezone, ambiguous="earliest", non_existent="null")
        return zoned.dt.convert_time_zone("UTC").cast(TIME)

    def _parse_like(self, example: object, texts: pl.Series) -> pl.Series:
        pattern, zoned = _pattern(str(example))
        if not pattern:
            return pl.Series(texts.name, dtype=TIME).clear(len(texts))
        if "{0}" in pattern:
            times = self._parse_either_order(pattern, texts)
        else:
            times = _strptime(texts, pattern)
        times = times.dt.replace_time_zone("UTC") if zoned else self.from_clock(times)
        # A two-digit year would be read as a year of the first century.
        return times.set(~times.to_physical().is_between(-86_400e6, _LAST_MICROSECOND), None)

    def _parse_either_order(self, pattern: str, texts: pl.Series) -> pl.Series:
        by_day = _strptime(texts, pattern.format("%d", "%m"))
        by_month = _strptime(texts, pattern.format("%m", "%d"))
        if self.day_first is None and by_day.null_count() != by_month.null_count():
            self.day_first = by_day.null_count() < by_month.null_count()
        if self.day_first is None and (differ := by_day != by_month).any():
            raise FlowvaneError(
                f"in {texts.filter(differ)[0]!r} either the day or the month may come first; "
                "save the dates like 2024-01-31"
            )
        return by_day if self.day_first else by_month


def _pattern(example: str) -> tuple[str | None, bool]:
    """The strptime pattern of a time, and whether it names its zone."""
    parts = _TIME.fullmatch(example) if len(example) < 64 else None
    if not parts:
        return None, False
    dates = ((re.fullmatch(shape, parts["date"]), form) for shape, form in _DATES.items())
    date = next((found.expand(form) for found, form in dates if found), None)
    if not date or not parts["gap"]:
        return date, False
    half, zone = parts["half"] or "", parts["zone"] or ""
    clock = ("%I:%M" if half else "%H:%M") + (":%S%.f" if parts["seconds"] else "")
    suffix = re.sub(r"\w+", "%p", half) + re.sub("[+-].*", "%#z", zone)
    return date + parts["gap"] + clock + suffix, bool(zone)


def _strptime(texts: pl.Series, pattern: str) -> pl.Series:
    return texts.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
