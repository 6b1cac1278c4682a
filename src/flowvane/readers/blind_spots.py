"""Connections of which the sensor saw one direction only.

The other direction's counts are made missing, so that such a flow is not taken for a failed one.
"""

from functools import cache

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.protocols import TCP
from flowvane.readers.memory import Memory
from flowvane.readers.tally import Tally
from flowvane.schema import FLOW, STATES

#: After this many TCP connections in a row whose replies were not seen, the lack of a reply to
#: UDP or ICMP means nothing either. One flow with both directions ends that.
BLIND_AFTER = 10

# A handshake takes two packets from the client, and whatever follows it takes a third.
_FEWEST_PACKETS = 3
#: More bytes than the headers of a segment take.
_HEADER_BYTES = 100
_STATES_IF_ANSWERED = {"S0": "S1", "SH": "SF", "RSTOS0": "RSTO"}
_UNANSWERED = [STATES.index(state) for state in _STATES_IF_ANSWERED]


def mark(flows: pl.DataFrame, memory: Memory, tally: Tally) -> pl.DataFrame:
    """Flows with null counts for each direction that the sensor missed.

    Where a source can tell, `acknowledged` says that the originator went on from its SYN to an ACK,
    and `src_dropped` and `dst_dropped` say that the sensor threw away a side's packets.
    """
    request, reply, silent, both, dropped = flows.select(**_signs())
    tally.two_sided += int(both.sum())
    tally.without_requests += int((request & ~dropped).sum())
    tally.without_replies += int((reply & ~dropped).sum())
    for end, missed in (("src", request), ("dst", reply)):
        if (lost := missed & flows[f"{end}_dropped"]).any():
            hosts = flows[f"{end}_ip"].filter(lost)
            tally.note_bad_checksums(dict(addresses.to_text(hosts).value_counts().iter_rows()))
    reply |= silent & _is_blind(reply & ~dropped, both, memory)
    if not (request.any() or reply.any()):
        return flows
    state = col("state").replace_strict(_STATES_IF_ANSWERED, default=col("state"))
    return flows.with_columns(
        pl.when(~request).then(col("src_packets", "src_bytes")),
        pl.when(~reply).then(col("dst_packets", "dst_bytes")),
        pl.when(~reply).then("state").when(col("proto") == TCP).then(state.cast(FLOW["state"])),
    )


@cache
def _signs() -> dict[str, pl.Expr]:
    signs = {
        "request": _misses_request(),
        "reply": _misses_reply(),
        "silent": col("proto").ne_missing(TCP) & (col("dst_packets") == 0),
        "both": (col("src_packets") > 0) & (col("dst_packets") > 0),
        "dropped": col("src_dropped") | col("dst_dropped"),
    }
    return {name: sign.fill_null(False) for name, sign in signs.items()}


def _misses_reply() -> pl.Expr:
    """A client gets past its SYN only if it is answered."""
    went_on = (col("state") == "SH") | pl.coalesce("acknowledged", _has_data("src"))
    went_on &= (col("src_packets") >= _FEWEST_PACKETS).fill_null(True)
    was_answered = (col("proto") == TCP) & col("state").to_physical().is_in(_UNANSWERED) & went_on
    is_silent = pl.coalesce(col("dst_packets") == 0, col("dst_bytes") == 0)
    return is_silent & (was_answered | col("dst_dropped"))


def _misses_request() -> pl.Expr:
    """A server sends data only to a client that has talked to it."""
    was_asked = (col("proto") == TCP) & _has_data("dst")
    return (col("src_packets") == 0) & (was_asked | col("src_dropped"))


def _has_data(end: str) -> pl.Expr:
    packets = col(f"{end}_packets")
    return (packets >= _FEWEST_PACKETS) & (col(f"{end}_bytes") > _HEADER_BYTES * packets)


def _is_blind(misses_reply: pl.Series, has_both: pl.Series, memory: Memory) -> pl.Series:
    """Whether `BLIND_AFTER` flows have lacked replies since the last one that had both sides."""
    if not memory.missed_replies and not misses_reply.any():
        return misses_reply
    total = misses_reply.cast(pl.Int64).cum_sum() + memory.missed_replies
    run = total - total.set(~has_both, None).forward_fill().fill_null(0)
    memory.missed_replies = run[-1]
    return run >= BLIND_AFTER
