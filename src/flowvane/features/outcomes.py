"""How each flow went, as far as its sensor's counts and state can tell."""

import polars as pl
from polars import col

from flowvane import addresses, ports
from flowvane.protocols import TCP

#: A TCP connection that stays open though next to nothing is said ties up its server.
_HELD = (
    (col("proto") == TCP) & (col("duration") >= 20) & (col("src_bytes") + col("dst_bytes") < 5000)
)

#: Ping sends packets of one size, and gets each back once. Ethernet may pad one by 18 bytes.
_REQUEST, _REPLY = (col(f"{end}_bytes") / col(f"{end}_packets") for end in ("src", "dst"))
_ODD_ECHO = (
    ports.IS_ICMP
    & (col("src_packets") >= 10)
    & (
        (((_REQUEST - _REPLY).abs() > 20) & (col("dst_packets") >= 10))
        | ((_REQUEST >= 150) & (col("src_packets") >= 50) & (_REQUEST.round() != _REQUEST))
    )
)

_REPLIES_UNSEEN = col("dst_bytes").is_null() & col("state").is_in(["S1", "SF", "RSTO"])
# A client whose packets are mostly data, and not acknowledgements, gets little back.
_ONLY_SENDS = (_REPLIES_UNSEEN & (col("src_bytes") >= 700 * col("src_packets"))).fill_null(False)


def with_outcomes(flows: pl.LazyFrame) -> pl.LazyFrame:
    """Add whether each flow `failed`, and is `empty`, `midstream`, `notable` or `sized`."""
    state, tcp = col("state"), col("proto") == TCP
    sent, received = col("src_bytes"), col("dst_bytes").fill_null(0)
    packets = col("src_packets") + col("dst_packets").fill_null(0)
    header, bare, unanswered = col("header"), col("bare"), col("unanswered")
    # A server's reply whose request the sensor missed looks like a call to a random port. So does
    # an ICMP error: of ICMP types, only echo and timestamp requests expect an answer.
    stray = (col("src_port").is_in(list(ports.NAMES)) & (col("dst_port") >= 10_000)) | (
        ports.IS_ICMP & ~col("src_port").is_in([8, 13, 128])
    )
    # A client that keeps acknowledging is getting data, even if the sensor cannot see the replies.
    unseen_data = _REPLIES_UNSEEN & (packets > 6)
    refused = pl.coalesce(state.is_in(["S0", "REJ", "RSTOS0"]), bare, unanswered)
    failed = pl.when(tcp).then(refused & bare.fill_null(True)).otherwise(unanswered & ~col("stray"))
    hollow = tcp & bare & ~(col("stray") & col("midstream"))
    return (
        flows.with_columns(header=pl.when(addresses.is_ipv4(col("src_ip"))).then(66).otherwise(86))
        .with_columns(
            # Counters include headers, so data shows only as bytes beyond what those would take.
            bare=pl.coalesce(
                pl.when(unseen_data).then(False),
                sent + received <= header * packets,
                pl.when(sent.is_null()).then(col("dst_bytes") <= header * col("dst_packets")),
                (sent <= 3 * header) & (received <= 2 * header),
            ),
            unanswered=pl.coalesce(col("dst_packets") == 0, col("dst_bytes") == 0, state == "S0"),
            stray=stray.fill_null(False),
            notable=(_HELD | _ODD_ECHO).fill_null(False),
            sized=(sent.is_not_null() & col("dst_bytes").is_not_null()) | _ONLY_SENDS,
            midstream=(tcp & state.is_in(["OTH", "SHR", "RSTRH"])).fill_null(False),
        )
        .with_columns(failed=failed.fill_null(False))
        .with_columns(empty=col("failed") | hollow.fill_null(False))
    )
