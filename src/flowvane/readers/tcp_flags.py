"""Zeek's connection state, from no more than the TCP flags that each side ever set."""

import numpy as np
import polars as pl

from flowvane.capture import tcp
from flowvane.capture.tcp import ACK, FIN, ORIGINATOR, RESPONDER, RST, SYN
from flowvane.protocols import TCP, UDP
from flowvane.schema import FLOW, STATES

_LETTERS = {"F": FIN, "S": SYN, "R": RST, "P": 8, "A": ACK, "U": 32, "E": 64, "C": 128, ".": 0}
_ALL = range(32)


def parse_flags(word: str) -> int:
    """Flags from a number, or from letters as nfdump and Argus write them.

    >>> parse_flags("...AP.S."), parse_flags("0x1a"), parse_flags("26")
    (26, 26, 26)
    """
    letters = set(word.upper()) - {" ", ","}
    if letters <= _LETTERS.keys():
        return sum(_LETTERS[letter] for letter in letters)
    return int(word.removesuffix(".0"), 0) & 0xFF


def state(proto: pl.Expr, src_flags: pl.Expr, dst_flags: pl.Expr, answered: pl.Expr) -> pl.Expr:
    """The state of each flow; null where too little is known."""
    pair = (src_flags & 31).cast(pl.UInt32) * len(_ALL) + (dst_flags & 31)
    return (
        pl.when((proto == TCP) & (pair > 0))
        .then(pl.lit(_BY_FLAGS).gather(pair))
        .when(proto.is_in([TCP, UDP]) & ~answered)
        .then(pl.lit("S0", FLOW["state"]))
        .when((proto == UDP) & answered)
        .then(pl.lit("SF", FLOW["state"]))
        .when(~proto.is_in([TCP, UDP]))
        .then(pl.lit("OTH", FLOW["state"]))
        .alias("state")
    )


def hints(src_flags: pl.Expr, dst_flags: pl.Expr) -> list[pl.Expr]:
    """The columns `opened` and `acknowledged` of `records.HINTS`; null where no flag is known."""
    known = pl.when((src_flags | dst_flags) > 0)
    # SYN and ACK alone may be a stray SYN-ACK.
    went_on = ((src_flags & (SYN | ACK)) == SYN | ACK) & ((src_flags & (_LETTERS["P"] | FIN)) > 0)
    return [
        known.then(((src_flags | dst_flags) & SYN) > 0).alias("opened"),
        known.then(went_on).alias("acknowledged"),
    ]


def _replay(src_flags: int, dst_flags: int) -> np.uint8:
    """Put the flags through the flow meter's own machine, in the order they usually come."""
    now = tcp.START
    for flag in (SYN, ACK, FIN, RST):
        for side, flags in ((ORIGINATOR, src_flags), (RESPONDER, dst_flags)):
            if flags & flag:
                now = tcp.NEXT[now, side, flag]
    return tcp.CODES[now]


_BY_FLAGS = pl.Series([STATES[_replay(a, b)] for a in _ALL for b in _ALL], dtype=FLOW["state"])
