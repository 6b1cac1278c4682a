"""Keeping text from the input as text in chats, mail and Markdown."""

import re

from flowvane.text import printable

# Mentions and links are written with these in one service or another, and not all have an escape.
_STAND_INS = str.maketrans({"@": "(at)", "<": "\u2039", ">": "\u203a", "[": "(", "]": ")"})
# Most programs make a link of a bare domain or URL. Browsers take these other dots for a full stop.
_LINKING = re.compile(r"(?<=\S)[.\u3002\uff0e\uff61](?=[^\W\d]|\d+/\D)|:(?=//)")
_MARKDOWN = re.compile(r"[\\`*_~|&$]|^[#+=-]|(?:(?<=^\d)|(?<=^\d\d))[.)](?= )")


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
    return _MARKDOWN.sub(r"\\\g<0>", text)
