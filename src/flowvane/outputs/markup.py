"""Keeping text from the input as text in chats, mail and Markdown."""

import re

from flowvane.text import printable

# Mentions and links are written with these in one service or another, and not all have an escape.
_STAND_INS = str.maketrans({"@": "(at)", "<": "\u2039", ">": "\u203a", "[": "(", "]": ")"})
# Most programs make a link of a bare domain or URL. Browsers take these other dots for a full stop.
_LINKING = re.compile(r"(?<=\S)[.\u3002\uff0e\uff61](?=[^\W\d]|\d+/\D)|:(?=//)")
_MARKDOWN = re.compile(r"[\\`*_~|&$]|^[#+=-]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def inert(text: str) -> str:
    """One line that cannot mention anyone or become a link. Names are defanged.

    >>> inert("@here [pay](https://bad.example) from 10.0.0.1")
    '(at)here (pay)(https[:]//bad[.]example) from 10.0.0.1'
    """
    return _LINKING.sub(r"[\g<0>]", printable(text).translate(_STAND_INS))


def escaped(text: str) -> str:
    r"""Text that is already `inert`, with a backslash before whatever Markdown would format.

    >>> print(escaped("# *a* | b_c"))
    \# \*a\* \| b\_c
    """
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", text.strip()))


def prose(text: str) -> str:
    """Any text as one line of Markdown."""
    return escaped(inert(text))


def code(text: str) -> str:
    """A Markdown code span, which keeps a name exactly as it is.

    >>> code("a.example"), code("a`b")
    ('`a.example`', '`` a`b ``')
    """
    ticks, space = _fence(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{printable(text) or ' '}{space}{ticks}"


def block(text: str) -> list[str]:
    """The lines of a fenced Markdown block that shows the text as it is."""
    ticks = _fence(text, 3)
    return [f"{ticks}text", *map(printable, text.split("\n")), ticks]


def _fence(text: str, least: int) -> str:
    """More backticks than the text has in a row, so that it cannot end its own quotation."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
