"""The flow table's records, as the columns of `schema.FLOW`."""

import numpy as np
import polars as pl
import polars_hash
from numpy.typing import NDArray

from flowvane.addresses import from_halves
from flowvane.capture import services, tcp
from flowvane.capture.records import SECOND
from flowvane.capture.wire import Records
from flowvane.protocols import ICMP, ICMP6, SCTP, TCP, UDP
from flowvane.schema import FLOW, STATES, TIME

_COPIED = "src_packets", "dst_packets", "src_bytes", "dst_bytes", "position", "uid"
_SERVICES = pl.Series(services.NAMES)
_STATES = pl.Series(STATES, dtype=FLOW["state"])


def to_frame(flows: Records) -> pl.DataFrame:
    """Every column but `file`."""
    frame = pl.DataFrame(
        {
            **{name: flows[name].copy() for name in _COPIED},
            "ts": pl.Series(flows["first"].copy()).cast(TIME),
            **ends(flows),
            "service": _SERVICES.gather(flows["service"].copy()),
            "state": _STATES.gather(_state_codes(flows)),
            "duration": (flows["last"] - flows["first"]) / SECOND,
        }
    )
    has_ports = pl.col("proto").is_in([TCP, UDP, SCTP, ICMP, ICMP6])
    return frame.with_columns(
        pl.when(has_ports).then(pl.col("src_port", "dst_port")),
        uid=uids(),
        src_local=pl.lit(None, pl.Boolean),
        dst_local=pl.lit(None, pl.Boolean),
    ).select(name for name in FLOW if name != "file")


def ends(records: Records) -> dict[str, pl.Series]:
    """The addresses, ports and protocol of flows or events."""
    return {
        **{f"{end}_ip": from_halves(*_halves(records, end)) for end in ("src", "dst")},
        **{name: pl.Series(records[name].copy()) for name in ("src_port", "dst_port", "proto")},
    }


def uids() -> pl.Expr:
    """Spells the `uid` column. The letter keeps spreadsheets from taking some ids for numbers."""
    return "P" + polars_hash.BytesNameSpace(pl.col("uid")).to_be().bin.encode("hex")


def _halves(flows: Records, end: str) -> list[NDArray[np.uint64]]:
    return [flows[f"{end}_{half}"].astype(np.uint64) for half in ("high", "low")]


def _state_codes(flows: Records) -> NDArray[np.int64]:
    udp = flows["proto"] == UDP
    return np.select(
        [udp & (flows["dst_packets"] == 0), udp & (flows["src_packets"] == 0), udp],
        [STATES.index("S0"), STATES.index("SHR"), STATES.index("SF")],
        tcp.CODES[flows["state"]],  # other protocols stay at the start, which is OTH
    )
