"""The one rule for who began a connection, which is applied to the flows of every source.

A source puts first whoever it saw first, or whoever it guessed. Where it saw the connection open,
that stands. Otherwise a flow from a server's port to a client's is turned round, unless it is a
probe: scanners choose source ports such as 53 to get through firewalls.
"""

from ipaddress import ip_network

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.ports import EPHEMERAL, RANK, SERVICE, UDP_SERVICES
from flowvane.protocols import ICMP, ICMP6, TCP, UDP
from flowvane.schema import FLOW

#: The hint `opened`, for a source that gives a state and no more.
OPENED_BY_STATE = pl.when(col("proto") == TCP).then(col("state") != "OTH")

#: No answer from a UDP service is shorter than DNS's header.
_SHORTEST_ANSWER = 12
#: A SYN has options, which make it longer than the other segments without data: 40 bytes, 46 with
#: Ethernet's padding, or 52 with timestamps. These sizes are for IPv4.
_SYN_BYTES, _RESET_BYTES = [44, 48, 60, 64], 46
_FTP_DATA = 20  # the one service that calls its clients
_ECHO_REPLIES = [ICMP * 256 + 0, ICMP6 * 256 + 129]
_MIRRORED_STATES = {
    "S0": "SHR", "SHR": "S0", "SH": "SHR", "S2": "S3", "S3": "S2", "RSTO": "RSTR", "RSTR": "RSTO",
    "RSTOS0": "RSTRH", "RSTRH": "OTH", "REJ": "RSTO",
}  # fmt: skip
_GROUPS = [ip_network("224.0.0.0/3"), ip_network("ff00::/8")]
_PARTS = "ip", "port", "packets", "bytes", "local", "dropped"
_RANKS = pl.Series(RANK)
_UDP_RANKS = _RANKS.clone().scatter(list(UDP_SERVICES), SERVICE)


def orient(flows: pl.DataFrame) -> pl.DataFrame:
    """Turn round the flows whose destination began them.

    The column `opened` is true where the source saw who opened a connection, false where it saw
    no handshake, and null where it cannot say.
    """
    doubtful = flows.select(_is_doubtful().fill_null(False)).to_series()
    if not doubtful.any():
        return flows
    found = flows.filter(doubtful).lazy().select(_is_backwards().fill_null(False)).collect()
    if not (backwards := found.to_series()).any():
        return flows
    turn = doubtful.scatter(doubtful.arg_true(), backwards)
    swapped = [
        flows[f"{other}_{part}"].zip_with(turn, flows[f"{end}_{part}"]).alias(f"{end}_{part}")
        for end, other in (("src", "dst"), ("dst", "src"))
        for part in _PARTS
    ]
    mirrored = col("state").replace_strict(_MIRRORED_STATES, default=col("state"))
    state = pl.when(turn).then(mirrored.cast(FLOW["state"])).otherwise("state")
    return flows.with_columns(*swapped, state=state)


def _rank(port: pl.Expr) -> pl.Expr:
    """How much a port of the flow's protocol looks like a server's. See `ports.RANK`."""
    by_udp, by_tcp = (pl.lit(ranks).gather(port) for ranks in (_UDP_RANKS, _RANKS))
    return pl.when(col("proto") == UDP).then(by_udp).otherwise(by_tcp)


def _is_doubtful() -> pl.Expr:
    """A quick test that leaves out most flows."""
    may_be_a_server = pl.lit(_RANKS).gather(col("src_port")) != EPHEMERAL
    return (may_be_a_server & ~col("opened").fill_null(False)) | (col("src_packets") == 0)


def _is_backwards() -> pl.Expr:
    tcp, udp = col("proto") == TCP, col("proto") == UDP
    src, dst = _rank(col("src_port")), _rank(col("dst_port"))
    opened = col("opened")
    answered = pl.coalesce(col("dst_packets") > 0, col("dst_bytes") > 0, False)
    # A lone record is a reply if TCP's flags show no SYN, or if it went to an ephemeral port and
    # its source may have lost the request. Datagrams that nobody asked for are their sender's.
    to_client = answered | (tcp & ~_lacks_flags()) | ((dst == EPHEMERAL) & (tcp | ~opened))
    from_service = (src == SERVICE) & (dst != SERVICE) & (col("src_port") != _FTP_DATA) & to_client
    from_lower_port = (src > dst) & (src != SERVICE) & answered & ~opened
    by_ports = (tcp | udp) & ~opened.fill_null(False) & (from_service | from_lower_port)
    is_echo_reply = (col("proto").cast(pl.Int32) * 256 + col("src_port")).is_in(_ECHO_REPLIES)
    # Zeek and the flow meter take a lone datagram from a service's port for an answer.
    turned_probe = udp & (col("src_packets") == 0) & _is_empty_datagram("dst")
    return (
        (by_ports & ~_is_probe(dst).fill_null(False) & ~_is_to_many())
        | (is_echo_reply & answered)
        | turned_probe
    )


def _is_probe(dst_rank: pl.Expr) -> pl.Expr:
    size, reply = _mean_size("src"), _mean_size("dst")
    is_brief = col("src_packets") <= 2
    syn = _lacks_flags() & size.is_in(_SYN_BYTES) & (reply <= _RESET_BYTES).fill_null(True)
    refused_ack = (col("state") == "RSTRH") & (size <= _RESET_BYTES) & (dst_rank != EPHEMERAL)
    by_tcp = is_brief & (syn | refused_ack)
    return pl.when(col("proto") == TCP).then(by_tcp).otherwise(_is_empty_datagram("src"))


def _lacks_flags() -> pl.Expr:
    return col("acknowledged").is_null() & (col("state") == "S0").fill_null(True)


def _is_empty_datagram(end: str) -> pl.Expr:
    return _mean_size(end) < 28 + _SHORTEST_ANSWER


def _mean_size(end: str) -> pl.Expr:
    """The bytes in each of an end's packets, as they would be over IPv4. Null if it sent none."""
    longer_header = pl.when(addresses.is_ipv4(col("src_ip"))).then(0).otherwise(20)
    return col(f"{end}_bytes") // col(f"{end}_packets") - longer_header


def _is_to_many() -> pl.Expr:
    """A multicast or broadcast address cannot have asked anything."""
    return addresses.within(col("dst_ip"), _GROUPS)
