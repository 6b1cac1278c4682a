"""The one rule for who began a connection, which is applied to the flows of every source.

A source puts first whoever it saw first, or whoever it guessed. Where it saw the connection open,
that stands. Otherwise a flow from a server's port to a client's is turned round, unless it is a
probe: scanners choose source ports such as 53 to get through firewalls.
"""

from ipaddress import ip_network

import numpy as np
import polars as pl
from polars import col

from flowvane import addresses
from flowvane.ports import (
    EPHEMERAL,
    FIRST_EPHEMERAL,
    FIRST_UNPRIVILEGED,
    IS_ICMP,
    RANK,
    SERVICE,
    UDP_SERVICES,
)
from flowvane.protocols import ICMP, ICMP6, TCP, UDP
from flowvane.schema import FLOW, STATES

#: The hint `opened`, for a source that gives a state and no more.
OPENED_BY_STATE = pl.when(col("proto") == TCP).then(col("state") != "OTH")

#: No answer from a UDP service is shorter than the headers of IPv4, UDP and DNS.
_SHORTEST_ANSWER = 20 + 8 + 12
#: A SYN has options, which make it longer than the other segments without data: 40 bytes, 46 with
#: Ethernet's padding, or 52 with timestamps. These sizes are for IPv4.
_SYN_BYTES, _RESET_BYTES = [44, 48, 60, 64], 46
_FTP_DATA = 20  # the one service that calls its clients
_ECHO_REPLIES = [ICMP * 256 + 0, ICMP6 * 256 + 129]
_MIRRORED_STATES = {
    "S0": "SHR", "SHR": "S0", "SH": "SHR", "S2": "S3", "S3": "S2", "RSTO": "RSTR", "RSTR": "RSTO",
    "RSTOS0": "RSTRH", "RSTRH": "OTH", "REJ": "RSTO",
}  # fmt: skip
_MIRRORED = pl.Series("state", [_MIRRORED_STATES.get(s, s) for s in STATES], FLOW["state"])
_ENDS = "src", "dst"
_PARTS = "ip", "port", "packets", "bytes", "local", "dropped"
#: Multicast and broadcast addresses, which cannot have asked anything.
_GROUPS = [ip_network("224.0.0.0/3"), ip_network("ff00::/8")]
# The rank of each TCP port, and after those, of each UDP port.
_RANKS = pl.Series(np.tile(RANK, 2)).scatter([len(RANK) + port for port in UDP_SERVICES], SERVICE)

_TCP, _UDP = col("proto") == TCP, col("proto") == UDP
_OFFSET = _UDP.fill_null(False).cast(pl.UInt32) * len(RANK)
_LONGER_HEADER = pl.when(addresses.is_ipv4(col("src_ip"))).then(0).otherwise(20)
# What the rule goes by. An end's size is that of its mean packet, as it would be over IPv4.
_FACTS = {
    **{f"{end}_rank": pl.lit(_RANKS).gather(col(f"{end}_port") + _OFFSET) for end in _ENDS},
    **{
        f"{end}_size": col(f"{end}_bytes") // col(f"{end}_packets") - _LONGER_HEADER
        for end in _ENDS
    },
    "answered": pl.coalesce(col("dst_packets") > 0, col("dst_bytes") > 0, False),
    "lacks_flags": col("acknowledged").is_null() & (col("state") == "S0").fill_null(True),
}
_SRC, _DST, _ANSWERED = col("src_rank"), col("dst_rank"), col("answered")

_IS_SYN = (
    col("lacks_flags")
    & col("src_size").is_in(_SYN_BYTES)
    & (col("dst_size") <= _RESET_BYTES).fill_null(True)
)
_IS_RESET_ACK = (col("state") == "RSTRH") & (col("src_size") <= _RESET_BYTES) & (_DST != EPHEMERAL)
_IS_PROBE = (
    pl.when(_TCP)
    .then((col("src_packets") <= 2) & (_IS_SYN | _IS_RESET_ACK))
    .otherwise(col("src_size") < _SHORTEST_ANSWER)
    .fill_null(False)
)
# A lone record is a reply if TCP's flags show no SYN, or if it went to an ephemeral port and its
# source may have lost the request. Datagrams that nobody asked for are their sender's.
_MAY_BE_A_REPLY = (
    _ANSWERED | (_TCP & ~col("lacks_flags")) | ((_DST == EPHEMERAL) & (_TCP | ~col("opened")))
)
_FROM_A_SERVER = (_TCP | _UDP) & (_SRC > _DST) & (
    pl.when(_SRC == SERVICE)
    .then(_MAY_BE_A_REPLY & ~col("opened").fill_null(False) & (col("src_port") != _FTP_DATA))
    .otherwise(_ANSWERED & ~col("opened"))
)  # fmt: skip
_IS_BACKWARDS = (
    (_FROM_A_SERVER & ~_IS_PROBE & ~addresses.within(col("dst_ip"), _GROUPS))
    | (_ANSWERED & (col("proto").cast(pl.Int32) * 256 + col("src_port")).is_in(_ECHO_REPLIES))
    # Zeek and the flow meter take any lone datagram from a service's port for an answer.
    | (_UDP & (col("src_packets") == 0) & (col("dst_size") < _SHORTEST_ANSWER))
).fill_null(False)
# A quick test that every backward flow passes, and few others.
_IS_DOUBTFUL = (
    (
        (col("src_port") < FIRST_EPHEMERAL)
        & ((col("dst_port") >= FIRST_UNPRIVILEGED) | IS_ICMP)
        & ~col("opened").fill_null(False)
    )
    | (_UDP & (col("src_packets") == 0))
).fill_null(False)


def orient(flows: pl.DataFrame) -> pl.DataFrame:
    """Turn round the flows whose destination began them.

    The column `opened` is true where the source saw who opened a connection, false where it saw
    no handshake, and null where it cannot say.
    """
    doubtful = flows.select(_IS_DOUBTFUL).to_series().arg_true()
    if not len(doubtful):
        return flows
    facts = flows.drop("uid", "service", "file")[doubtful].with_columns(**_FACTS)
    backwards = doubtful.filter(facts.select(_IS_BACKWARDS).to_series())
    if not len(backwards):
        return flows
    turn = pl.zeros(len(flows), pl.Boolean, eager=True).scatter(backwards, True)
    swapped = [
        flows[f"{other}_{part}"].zip_with(turn, flows[f"{end}_{part}"]).alias(f"{end}_{part}")
        for end, other in (_ENDS, _ENDS[::-1])
        for part in _PARTS
    ]
    states = flows["state"]
    return flows.with_columns(
        *swapped, _MIRRORED.gather(states.to_physical()).zip_with(turn, states)
    )
