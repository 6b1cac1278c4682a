"""The events being written. Each stays open for a few seconds, so that its reply can be added.

Events are numbered from 1 and close in that order. When one closes depends only on the packets,
so the size of a chunk changes nothing. Their texts lie in one buffer, a line each.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from flowvane.capture.records import ENDS, MAX_FRAME, SECOND
from flowvane.capture.wire import Bytes, Record, Records, helper, routine
from flowvane.schema import KINDS, LONGEST_TEXT

DNS, ANSWER, TLS, HTTP = map(KINDS.index, ("dns", "answer", "tls", "http"))
#: No flow leaves the table sooner after its last packet, so an event never follows its flow.
OPEN_SECONDS = 5
MAX_OPEN = 65_536
_MAX_OPEN_TEXT = 8 << 20
#: Room for what the largest packet can add. An event takes 14 of its bytes or more, and one byte
#: gives at most 8 characters.
_SPARE, _SPARE_TEXT = MAX_FRAME // 8, MAX_FRAME * 16

TEXTS = "name", "action", "target", "agent"
UNKNOWN = -1
NEWLINE = ord("\n")
HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_BACKSLASH, _X = b"\\x"

EVENT = np.dtype(
    [
        *ENDS,
        ("kind", "u1"),
        ("content", "u1"),  # see `http.CONTENT_TYPES`
        ("bodiless", "u1"),  # whether the request was HEAD
        ("query_type", "i4"),
        ("outcome", "i4"),  # the DNS code or the HTTP status
        *((name, "i8") for name in TEXTS),  # the number of its line, or 0
        ("size", "i8"),
        ("time", "i8"),
        ("position", "i8"),
        ("uid", "i8"),
        ("due", "i8"),  # the second of the clock at which it closes
        ("mark", "i8"),  # none of its text, or that of later events, lies before this byte
        ("next", "i8"),  # the next request in the same connection
    ],
    align=True,
)
#: `events`, `bytes` and `lines` count from the start, and `..._taken` of each were handed on.
#: `partial` counts the messages that could not be read to their end.
_TOTALS = (
    "clock",
    "partial",
    "events",
    "events_taken",
    "bytes",
    "bytes_taken",
    "lines",
    "lines_taken",
)


class Journal(NamedTuple):
    events: Records  # the first takes whatever is written to a closed event
    text: Bytes
    totals: Records


def new_journal() -> Journal:
    return Journal(
        np.zeros(2 * MAX_OPEN + _SPARE, EVENT),
        np.zeros(2 * _MAX_OPEN_TEXT + _SPARE_TEXT, np.uint8),
        np.zeros(1, [(name, "i8") for name in _TOTALS]),
    )


def take_closed(journal: Journal) -> tuple[Records, bytes]:
    """Remove the closed events. Their texts are numbered from 1 among the lines returned."""
    totals = journal.totals[0]
    events = journal.events[1 : 1 + totals["events"] - totals["events_taken"]]
    closed = bisect_left(
        range(totals["events_taken"] + 1, totals["events"] + 1),
        True,
        key=lambda number: is_open(journal, number),
    )
    taken = events[:closed].copy()
    for name in TEXTS:
        taken[name] = (taken[name] - totals["lines_taken"]).clip(0)
    mark = events[closed]["mark"] if closed < len(events) else totals["bytes"]
    done = mark - totals["bytes_taken"]
    text = journal.text[: totals["bytes"] - totals["bytes_taken"]]
    lines = text.tobytes() if closed else b""
    totals["events_taken"] += closed
    totals["bytes_taken"] += done
    totals["lines_taken"] += np.count_nonzero(text[:done] == NEWLINE)
    events[: len(events) - closed] = events[closed:]
    text[: len(text) - done] = text[done:]
    return taken, lines


@helper
def is_full(journal: Journal) -> bool:
    totals = journal.totals[0]
    events, text = (
        totals["events"] - totals["events_taken"],
        totals["bytes"] - totals["bytes_taken"],
    )
    return events >= 2 * MAX_OPEN or text >= 2 * _MAX_OPEN_TEXT


@helper
def is_open(journal: Journal, number: int) -> bool:
    totals = journal.totals[0]
    if number <= max(totals["events_taken"], totals["events"] - MAX_OPEN):
        return False
    event = journal.events[number - totals["events_taken"]]
    recent = event["due"] > totals["clock"] // SECOND
    return recent and event["mark"] > totals["bytes"] - _MAX_OPEN_TEXT


@routine
def event_of(journal: Journal, number: int) -> Record:
    taken = journal.totals[0]["events_taken"]
    return journal.events[number - taken if is_open(journal, number) else 0]


@routine
def add(journal: Journal, packet: Record, kind: int, from_server: bool) -> int:
    """Begin an event between a packet's ends, and return its number."""
    totals = journal.totals[0]
    totals["events"] += 1
    event = journal.events[totals["events"] - totals["events_taken"]]
    src = packet["src_high"], packet["src_low"], packet["src_port"]
    dst = packet["dst_high"], packet["dst_low"], packet["dst_port"]
    event["src_high"], event["src_low"], event["src_port"] = dst if from_server else src
    event["dst_high"], event["dst_low"], event["dst_port"] = src if from_server else dst
    event["kind"], event["proto"], event["uid"] = kind, packet["proto"], packet["uid"]
    event["time"], event["position"] = packet["time"], packet["position"]
    event["due"], event["mark"] = totals["clock"] // SECOND + OPEN_SECONDS + 1, totals["bytes"]
    event["name"] = event["action"] = event["target"] = event["agent"] = 0
    event["content"] = event["bodiless"] = event["next"] = 0
    event["query_type"] = event["outcome"] = event["size"] = UNKNOWN
    return totals["events"]


@helper
def count_partial(journal: Journal, is_partial: bool) -> None:
    journal.totals[0]["partial"] += is_partial


@helper
def put(journal: Journal, character: int) -> None:
    totals = journal.totals[0]
    journal.text[totals["bytes"] - totals["bytes_taken"]] = character
    totals["bytes"] += 1


@routine
def put_text(journal: Journal, text: Bytes) -> None:
    r"""Add to the current line. As in Zeek's logs, an unprintable byte becomes `\xNN`."""
    totals, out = journal.totals[0], journal.text
    at = totals["bytes"] - totals["bytes_taken"]
    for byte in text[:LONGEST_TEXT]:
        if 32 <= byte < 127:
            out[at] = byte
            at += 1
        else:
            out[at], out[at + 1] = _BACKSLASH, _X
            out[at + 2], out[at + 3] = HEX[byte >> 4], HEX[byte & 15]
            at += 4
    totals["bytes"] = at + totals["bytes_taken"]


@helper
def end_line(journal: Journal) -> int:
    """End the current line, and return its number."""
    put(journal, NEWLINE)
    journal.totals[0]["lines"] += 1
    return journal.totals[0]["lines"]


@routine
def write(journal: Journal, text: Bytes) -> int:
    put_text(journal, text)
    return end_line(journal)
