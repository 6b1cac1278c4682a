"""Numbers, times and untrusted strings, worded for people."""

import re
import string
from datetime import UTC, datetime
from typing import Any

# Control characters, line and paragraph separators, and the marks that reorder text on a screen.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    r"""Make text one line, spelling out whatever a terminal would obey instead of showing.

    >>> print(printable("a\x1b[2Jb\nc"))
    a\x1b[2Jb\nc
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], text)


def count(number: float, noun: str, plural: str | None = None) -> str:
    """
    >>> count(1, "flow"), count(1200, "flow"), count(2, "address", "addresses")
    ('1 flow', '1,200 flows', '2 addresses')
    """
    return f"{number:,.0f} {noun if round(number) == 1 else plural or noun + 's'}"


def size(n_bytes: float) -> str:
    """
    >>> size(512), size(2_500_000)
    ('512 B', '2.5 MB')
    """
    return _in_units(n_bytes, [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")])


def span(seconds: float) -> str:
    """
    >>> span(45), span(300), span(9000), span(259_200)
    ('45 s', '5 min', '2.5 h', '3 days')
    """
    return _in_units(seconds, [(86_400, "days"), (3600, "h"), (60, "min"), (1, "s")], at_least=2)


def moment(time: datetime) -> str:
    """A UTC time, to the second."""
    return f"{time:%Y-%m-%d %H:%M:%S}"


def iso_time(seconds: float) -> str:
    """
    >>> iso_time(60.5)
    '1970-01-01T00:01:00+00:00'
    """
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


class Wording(string.Formatter):
    """Fills templates whose fields name a unit, or a noun to count.

    >>> Wording().format("{0:size} in {1:span}, {2:share} of {3:#flow}", 2e6, 300, 0.5, 1200)
    '2 MB in 5 min, 50% of 1,200 flows'
    """

    def format_field(self, value: Any, format_spec: str) -> str:
        if value is None:  # a sensor may leave out any field
            return "unknown"
        match format_spec:
            case "n":
                return f"{value:,.0f}"
            case "share":
                return f"{value:.0%}"
            case "size":
                return size(value)
            case "span":
                return span(value)
            case "flag":
                return "yes" if value >= 0.5 else "no"
            case noun if noun.startswith("#"):
                return count(value, noun[1:])
        return format(value, format_spec)


def _in_units(value: float, units: list[tuple[float, str]], at_least: float = 1) -> str:
    scale, unit = next((u for u in units if value >= at_least * u[0]), units[-1])
    scaled = value / scale
    return f"{scaled:,.{0 if scaled >= 10 else 1}f}".removesuffix(".0") + f" {unit}"
