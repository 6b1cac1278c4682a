"""Google Cloud's VPC Flow Logs. Cloud Logging wraps each record in a `jsonPayload`."""

import polars as pl

from flowvane.readers.dialects.dialect import Dialect, has
from flowvane.readers.dialects.payload import with_headers
from flowvane.readers.rows import Rows

_FIELDS = {
    "ts": "starttime",
    "end": "endtime",
    "src_ip": "connectionsrcip",
    "dst_ip": "connectiondestip",
    "src_port": "connectionsrcport",
    "dst_port": "connectiondestport",
    "proto": "connectionprotocol",
    "src_packets": "packetssent",
    "src_bytes": "bytessent",
    "reporter": "reporter",
}
_COLUMNS = {column: f"jsonpayload{name} {name}" for column, name in _FIELDS.items()}


def _flows(rows: Rows) -> pl.DataFrame:
    counts = {name: rows.count(name) for name in ("src_packets", "src_bytes")}
    return rows.flows(proto=rows.proto, **counts).with_columns(with_headers("src"))


VPC = Dialect(
    lambda names: has(names, _COLUMNS, "ts", "src_ip", "dst_ip"), _COLUMNS, _flows, one_way=True
)
