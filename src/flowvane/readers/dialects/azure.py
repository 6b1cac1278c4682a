"""The flow tuples of Azure's network security groups and virtual networks.

A tuple is about a whole connection, with its originator first. One is written when the connection
begins, one every five minutes while it continues and one at its end. Each counts what was sent
since the one before. `readers.documents` takes the tuples out of their JSON.
"""

import re

import polars as pl
from polars import col

from flowvane import protocols
from flowvane.readers.dialects.dialect import Dialect
from flowvane.readers.memory import Memory
from flowvane.readers.rows import Rows
from flowvane.readers.tcp_flags import state
from flowvane.readers.text.delimited import Delimited
from flowvane.schema import FLOW

_ENDS = "ts", "src_ip", "dst_ip", "src_port", "dst_port", "proto", "direction"
_COUNTS = "src_packets", "src_bytes", "dst_packets", "dst_bytes"
# In a security group's log these two are the decision and the phase. In a virtual network's they
# are the phase, which is D for a denial, and the encryption.
_FIELDS = (*_ENDS, "eighth", "ninth", *_COUNTS)
_LETTERS = {"T": protocols.TCP, "U": protocols.UDP}
_PORTS = "src_port", "dst_port"
_PHASES = ["B", "C", "E"]
_REPORTS = col("phase").is_in(["C", "E"])
_PERIOD_START = col("ts") - pl.duration(minutes=5)

#: The tuples of version 1 end at the decision.
SHORT_TUPLE = re.compile(rb"^((?:[^,\n]*,){7}[AD])$", re.MULTILINE)
PADDED_TUPLE = rb"\1,,,,,"
LAYOUT = Delimited(",", len(_FIELDS), tuple(name.replace("_", "") for name in _FIELDS))


def _flows(rows: Rows) -> pl.DataFrame:
    tuples = rows.flows(
        proto=rows.word("proto", lambda w: _LETTERS.get(w) or protocols.number(w), FLOW["proto"]),
        **{name: rows.repeated(name) for name in ("direction", "eighth", "ninth")},
    )
    denied = col("eighth") == "D"
    phase = pl.coalesce(pl.when(col(n).is_in(_PHASES)).then(n) for n in ("eighth", "ninth"))
    tuples = tuples.with_columns(phase=pl.when(~denied).then(phase), denied=denied)
    # A tuple that begins or denies a connection has no counts, whether it writes zeros or nothing.
    flows = _as_periods(tuples, rows.memory).with_columns(
        pl.when(_REPORTS).then(col(_COUNTS)),
        pl.when(~col("proto").is_in([protocols.ICMP, protocols.ICMP6])).then(col(_PORTS)),
    )
    flows = flows.with_columns(
        pl.when("denied").then(0).otherwise(name).alias(name) for name in _COUNTS[2:]
    )
    no_flags = pl.lit(0, pl.UInt8)
    return flows.with_columns(
        state(col("proto"), no_flags, no_flags, col("dst_packets") > 0),
        opened=pl.when("denied").then(True),
    ).drop("direction", "eighth", "ninth", "phase", "denied")


def _as_periods(tuples: pl.DataFrame, memory: Memory) -> pl.DataFrame:
    """Each report as the period since its connection's tuple before, like any status record.

    A tuple that begins a connection is left out if a report follows, which starts at its time.
    """
    new = tuples.select("ts", "phase", key=tuples.select(_ENDS[1:]).hash_rows())
    known = pl.concat([*memory.recall("azure"), new]).with_row_index("row").sort("key", "row")
    goes_on = (
        (col("key") == col("key").shift())
        & col("phase").shift().is_in(["B", "C"])
        & (col("ts") >= col("ts").shift())
        & _REPORTS
    ).fill_null(False)
    start = pl.when(goes_on).then(col("ts").shift()).when(col("phase") == "C").then(_PERIOD_START)
    known = known.with_columns(start=start, followed=goes_on.shift(-1, fill_value=False)).sort(
        "row"
    )
    still_open = known.filter(~col("followed"), col("phase").is_in(["B", "C"]))
    memory.keep("azure", still_open.select(new.columns))
    return (
        tuples.hstack(known.select("start", "followed").tail(len(tuples)))
        .filter(~(col("followed") & (col("phase") == "B")))
        .with_columns(
            ts=pl.coalesce("start", "ts"),
            duration=(col("ts") - col("start")).dt.total_seconds(fractional=True),
        )
        .drop("start", "followed")
    )


TUPLES = Dialect(
    lambda names: False, dict(zip(_FIELDS, LAYOUT.names, strict=True)), _flows, uniform=False
)
