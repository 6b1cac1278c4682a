"""CICFlowMeter's two-way flows, under the names of any of its versions.

It writes durations in microseconds, counts payload alone, and puts the day before the month.
"""

import polars as pl
from polars import col

from flowvane.protocols import TCP
from flowvane.readers.dialects import generic
from flowvane.readers.dialects.dialect import Dialect, has
from flowvane.readers.dialects.payload import with_headers
from flowvane.readers.rows import Rows
from flowvane.readers.tcp_flags import state
from flowvane.readers.text.times import with_half_of_day
from flowvane.schema import FLOW

_SHARED = "ts", "src_ip", "dst_ip", "src_port", "dst_port", "proto"
_COLUMNS = {name: generic.COLUMNS[name] for name in _SHARED} | {
    "duration_us": "flowduration",
    "src_packets": "totalfwdpacket totalfwdpackets totfwdpkts",
    "dst_packets": "totalbwdpackets totalbackwardpackets totbwdpkts",
    "src_bytes": "totallengthoffwdpacket totallengthoffwdpackets totlenfwdpkts",
    "dst_bytes": "totallengthofbwdpacket totallengthofbwdpackets totlenbwdpkts",
    "resets": "rstflagcount rstflagcnt",
}
_COUNTS = "src_packets", "dst_packets", "src_bytes", "dst_bytes", "resets"

# A port is closed if each packet got one answer without data, and there was a reset.
_IS_REFUSED = (
    (col("proto") == TCP)
    & (col("resets") > 0)
    & (col("dst_bytes") == 0)
    & (col("src_packets") == col("dst_packets"))
)


def _flows(rows: Rows) -> pl.DataFrame:
    rows.refuse_serial_dates()
    rows.clock.day_first = True
    start = rows.clock.parse(with_half_of_day(rows.text("ts")))
    flows = rows.flows(
        ts=start.fill_null(rows.start) if start.has_nulls() else start,
        proto=rows.proto,
        **{name: rows.count(name) for name in _COUNTS},
    )
    no_flags = pl.lit(0, pl.UInt8)
    by_packets = state(col("proto"), no_flags, no_flags, col("dst_packets") > 0)
    return flows.with_columns(
        *map(with_headers, ("src", "dst")),
        state=pl.when(_IS_REFUSED).then(pl.lit("REJ", FLOW["state"])).otherwise(by_packets),
        # Its flags are not kept by direction, so they do not show who opened a connection.
        opened=pl.lit(None, pl.Boolean),
    ).drop("resets")


CICFLOWMETER = Dialect(
    lambda names: has(names, _COLUMNS, *generic.NEEDED, "duration_us", "src_packets"),
    _COLUMNS,
    _flows,
    uniform=False,
)
