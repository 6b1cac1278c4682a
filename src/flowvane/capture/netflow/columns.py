"""Records of one template, as a frame with Flowvane's column names."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.addresses import IPV4_BASE, from_halves
from flowvane.capture.netflow import elements, times
from flowvane.capture.netflow.counts import are_totals, counts
from flowvane.capture.netflow.templates import Fields
from flowvane.capture.records import LAST_SECOND, SECOND
from flowvane.capture.tcp import SYN
from flowvane.protocols import ICMP, ICMP6, TCP
from flowvane.schema import FLOW

_COUNTS = "src_packets", "src_bytes", "dst_packets", "dst_bytes"
_BACK = ["dst_packets", "dst_bytes"]
_NAMES = "ts", "src_ip", "src_port", "dst_ip", "dst_port", "proto", "duration", *_COUNTS, "position"

#: As in NetFlow itself, an ICMP record's `dst_port` is its type times 256, plus its code.
#: `is_total` says that the counts include those of the flow's earlier records.
RECORD = pl.Schema(
    {name: FLOW[name] for name in _NAMES} | {"tcp_flags": pl.UInt8(), "is_total": pl.Boolean()}
)

_LARGEST_COUNT = 2.0**53


def to_frame(
    records: Fields,
    start: times.Times,
    end: times.Times,
    rates: NDArray[np.float64],
    positions: NDArray[np.int64],
) -> pl.DataFrame:
    """The columns of `RECORD`. What is absent or impossible is null, even a time or an address."""
    src_ip, dst_ip = _addresses(records)
    proto, dst_port = _protocol_and_port(records)
    flags, flags_back = (records.number(way | elements.TCP_FLAGS) for way in (0, elements.REVERSE))
    if flags is None and (events := records.number(*elements.FIREWALL_EVENT)) is not None:
        flags = (events == elements.DENIED) * np.uint64(SYN)
    columns = {
        "ts": _integers(np.where((start >= 0) & (start < LAST_SECOND * SECOND), start, np.nan)),
        "src_ip": src_ip,
        "src_port": records.number(*elements.SRC_PORT),
        "dst_ip": dst_ip,
        "dst_port": dst_port,
        "proto": proto,
        "duration": pl.Series(np.clip((end - start) / SECOND, 0, LAST_SECOND), nan_to_null=True),
        **{name: _scaled(numbers, rates) for name, numbers in counts(records).items()},
        "position": positions,
        "tcp_flags": None if flags is None else flags & 0xFF,
        "is_total": are_totals(records),
    }
    frame = pl.DataFrame(columns).cast(RECORD, strict=False)
    return frame if flags_back is None else _each_way(frame, pl.Series(flags_back & 0xFF))


def _each_way(frame: pl.DataFrame, flags_back: pl.Series) -> pl.DataFrame:
    """Part two-way TCP records in two, so that each direction keeps its own flags."""
    parted = (pl.col("proto") == TCP) & (pl.col("dst_packets") > 0)
    opposite = {
        f"{one}_{part}": f"{other}_{part}"
        for one, other in [("src", "dst"), ("dst", "src")]
        for part in ("ip", "port", "packets", "bytes")
    }
    back = frame.with_columns(tcp_flags=flags_back.cast(pl.UInt8)).filter(parted).rename(opposite)
    forth = frame.with_columns(
        pl.when(parted).then(0).otherwise(name).alias(name) for name in _BACK
    )
    return pl.concat([forth, back.with_columns(pl.col(_BACK) * 0)], how="diagonal")


def _integers(values: times.Times) -> pl.Series:
    return pl.Series(values, nan_to_null=True).cast(pl.Int64)


def _scaled(numbers: NDArray[np.uint64] | None, rates: NDArray[np.float64]) -> pl.Series | None:
    return None if numbers is None else _integers(np.rint(numbers * rates).clip(max=_LARGEST_COUNT))


def _addresses(records: Fields) -> list[pl.Series] | list[None]:
    """A template may have room for both IP versions, and leave one of them zero."""
    ipv4 = [records.number(element) for element in (elements.SRC_IPV4, elements.DST_IPV4)]
    ipv6 = [records.halves(element) for element in (elements.SRC_IPV6, elements.DST_IPV6)]
    short = [pl.Series(each & 0xFFFFFFFF | IPV4_BASE) for each in ipv4 if each is not None]
    long = [from_halves(*each) for each in ipv6 if each is not None]
    if len(short) == len(long) == 2:
        is_ipv6 = (long[0] != 0) | (long[1] != 0)
        return [a.zip_with(is_ipv6, b.cast(pl.UInt128)) for a, b in zip(long, short, strict=True)]
    return short if len(short) == 2 else long if len(long) == 2 else [None, None]


def _protocol_and_port(
    records: Fields,
) -> tuple[NDArray[np.uint64] | None, NDArray[np.uint64] | None]:
    proto, port = records.number(elements.PROTOCOL), records.number(*elements.DST_PORT)
    for number, (joined, *apart) in [(ICMP, elements.ICMP4), (ICMP6, elements.ICMP6)]:
        message, kind, code = (records.number(element) for element in (joined, *apart))
        if message is None and kind is not None:
            message = kind * np.uint64(256) + (np.uint64(0) if code is None else code)
        if message is None:
            continue
        if proto is None:  # a template just for ICMP
            proto = np.full(len(records), number, np.uint64)
        # Some exporters put ICMP's type for both IP versions in one element, and some in the port.
        stated = np.isin(proto, [ICMP, ICMP6]) & (message > 0)
        port = message if port is None else np.where(stated, message, port)
    return proto, port
