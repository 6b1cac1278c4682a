"""The cues: what the model of channels looks at.

A cue has a level from 0, where it shows nothing, to `TOP`, and only its high side is suspicious.
No cue carries points. What a level counts for is learnt from how rare it is on the network.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowvane import ports
from flowvane.features.summaries import IS_CONNECTION
from flowvane.rules import reputation
from flowvane.rules.base import (
    HISTORY,
    INBOUND,
    NEW_SERVICE,
    ODD_PORT,
    OUTBOUND,
    POPULAR,
    UNICAST,
    absent_for,
)
from flowvane.rules.channels import KEPT_ALIVE, SESSION

#: A row for each summary, and a column for each cue.
Levels = NDArray[np.uint8]
TOP = 15

#: The summaries whose channels are ranked.
IS_RANKED = col("topic").is_in(["connection", "request", "lookup"])


class Cue(NamedTuple):
    name: str
    #: From 0 to 1.
    value: pl.Expr
    #: What to call it, from each of these values upwards.
    wording: dict[float, str]

    def words(self, level: int) -> str:
        return self.wording[max(low for low in self.wording if low * TOP < level + 0.5)]


def _measured(name: str, value: pl.Expr, words: str) -> Cue:
    return Cue(name, value, {0: words})


def _graded(name: str, *grades: tuple[float, pl.Expr, str]) -> Cue:
    """A cue that has the highest of the grades whose conditions hold."""
    value = pl.max_horizontal(when.cast(pl.Float32) * grade for grade, when, _ in grades)
    return Cue(name, value, {0: grades[0][2]} | {grade: words for grade, _, words in grades})


def _between(value: pl.Expr, low: float, high: float) -> pl.Expr:
    """How far a value lies from `low` towards `high`, on a logarithmic scale."""
    return (value.cast(pl.Float32).clip(low, high) / low).log() / math.log(high / low)


def _over_half(share: pl.Expr) -> pl.Expr:
    return (2 * share - 1).clip(0)


_LOOKUP, _REQUEST = col("topic") == "lookup", col("topic") == "request"
_FLOWS = col("channel_flows").clip(1).cast(pl.Float32)
VISITED = col("visit_channels").fill_null(0) > 0
_OURS = UNICAST & ~INBOUND
_NAMELESS = OUTBOUND & col("domain").is_null()
_UNVOUCHED = _OURS & ~reputation.FAMOUS

_ESTABLISHED = POPULAR.fill_null(False)
#: What a channel does counts half if the world uses its party, and half if this network has long.
_WEIGHT = (
    _OURS * (1 - reputation.FAMOUS.cast(pl.Float32) / 2) * (1 - _ESTABLISHED.cast(pl.Float32) / 2)
)
#: Name service, time and ping repeat by design. What DNS carries shows in its look-ups.
#: The look-ups of a domain that the host visits only echo its connections.
_REPEATING = _WEIGHT * ~(KEPT_ALIVE | (IS_CONNECTION & ports.ROUTINE) | (_LOOKUP & VISITED))
#: A few gaps or sizes can be alike by chance.
_PATTERNED = _REPEATING * _between(col("check_ins"), 4, 40)
#: Most new parties are sites that someone visits once.
_LASTING = _between(col("check_ins") + SESSION / 600 + col("variety") * _LOOKUP, 2, 40)

CUES = (
    _measured("check_ins", _REPEATING * _between(col("check_ins"), 2, 2000), "many check-ins"),
    _measured(
        "rhythm",
        _PATTERNED * _over_half(pl.max_horizontal("regularity", "cadence", 0.8 * col("evenness"))),
        "regular timing",
    ),
    _measured(
        "steadiness",
        _PATTERNED * _over_half(col("steadiness")) * IS_CONNECTION,
        "requests of one size",
    ),
    _measured(
        "failures", _PATTERNED * col("channel_failed") / _FLOWS * ~_LOOKUP, "repeated failures"
    ),
    _measured(
        "session", _WEIGHT * _between(SESSION, 60, 86_400) * ~ports.ROUTINE, "a long session"
    ),
    _measured(
        "upload",
        _WEIGHT
        * _between(col("channel_sent") - col("channel_received"), 3e3, 3e9)
        * (OUTBOUND & IS_CONNECTION & col("sized")),
        "more sent than received",
    ),
    _measured(
        "posts",
        col("channel_notable") / _FLOWS * 0.6 * (_REQUEST & OUTBOUND & _UNVOUCHED),
        "POST requests",
    ),
    _measured("names", _WEIGHT * _between(col("variety"), 4, 1000) * _LOOKUP, "many names"),
    _measured(
        "long_names",
        _WEIGHT * _between(col("channel_sent") / _FLOWS, 10, 160) * _LOOKUP,
        "long names",
    ),
    _measured(
        "record_types",
        _WEIGHT * col("channel_notable") / _FLOWS * _LOOKUP,
        "DNS records that can carry data",
    ),
    _measured(
        "unvisited",
        _WEIGHT * _between(_FLOWS, 2, 200) * (_LOOKUP & ~VISITED),
        "looked up but never visited",
    ),
    _graded(
        "obscurity",
        (0.3, col("standing").is_in(["known", "mirror"]), "a lesser domain"),
        (0.5, col("standing") == "tenant", "a tenant of a shared host"),
        (0.7, reputation.OBSCURE | _NAMELESS, "no known domain"),
        (0.9, reputation.BY_ADDRESS, "called by its bare address"),
        (1, reputation.DYNAMIC | col("gibberish"), "a dynamic or random name"),
    ),
    _graded(
        "no_lookup",
        (0.7, reputation.NEVER_LOOKED_UP | col("forged"), "an address that was never looked up"),
        (1, col("contradicted"), "a forged name"),
    ),
    _graded(
        "odd_port",
        (
            1,
            ODD_PORT.when & UNICAST & ~_ESTABLISHED & ~ports.among(ports.CONSUMER, ports.SHARING),
            "a port of no known service",
        ),
    ),
    _graded(
        "certificate",
        (0.5, OUTBOUND & col("mismatched") & ~reputation.RANKED, "a certificate for another name"),
        (1, reputation.SELF_SIGNED, "a self-signed certificate"),
    ),
    _graded(
        "protocol",
        (0.5, reputation.UNRECOGNISED & _NAMELESS, "an unrecognised protocol"),
        (
            1,
            reputation.MISPLACED | reputation.RAW | (ports.IS_ICMP & (col("channel_notable") > 0)),
            "a private or misplaced protocol",
        ),
    ),
    # A new party stays rare however many hosts take it up, so that an outbreak does not hide.
    _measured(
        "rare_party",
        (1 - _between(col("client_channels"), 2, 16) * ~NEW_SERVICE) * 0.6 * _UNVOUCHED,
        "a party that few hosts use",
    ),
    _measured(
        "rare_client",
        (1 - _between(col("agent_channels"), 2, 64) * ~NEW_SERVICE.and_(_LASTING >= 1))
        * 0.6
        * _UNVOUCHED,
        "a rare client program",
    ),
    _measured(
        "newness",
        _LASTING * pl.max_horizontal(NEW_SERVICE * 1.0, absent_for(HISTORY) * 0.3) * _UNVOUCHED,
        "not in the host's past",
    ),
)
NAMES = [cue.name for cue in CUES]

_COLUMNS = [
    ((cue.value * TOP + 0.5).fill_null(0) * IS_RANKED).cast(pl.UInt8).alias(cue.name)
    for cue in CUES
]


def levels(summaries: pl.DataFrame) -> pl.DataFrame:
    """The cues of summaries that have their context attached."""
    return summaries.lazy().select(_COLUMNS).collect(engine="in-memory")


def matrix(frame: pl.DataFrame) -> Levels:
    return frame[NAMES].to_numpy(order="fortran")
