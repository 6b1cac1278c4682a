"""What all of Suricata's EVE records share: a time, a flow id and two ends."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from flowvane.ports import RANK
from flowvane.readers.rows import Rows
from flowvane.readers.text.delimited import plain_name

#: The columns of every record, under their plain names.
SHARED = {
    "ts": "timestamp",
    "uid": "flowid",
    "src_ip": "srcip",
    "src_port": "srcport",
    "dst_ip": "destip",
    "dst_port": "destport",
    "proto": "proto",
}


class EventType(NamedTuple):
    read: Callable[[Rows], pl.DataFrame]
    #: The keys that `read` uses beside the shared ones, written with dots and spaces between.
    keys: str

    @property
    def columns(self) -> dict[str, str]:
        return SHARED | {key: plain_name(key) for key in self.keys.split()}


def flow_ids(rows: Rows) -> pl.Series:
    """A tool that passed the log on may have written an id as a real number."""
    return rows.text("uid").str.strip_suffix(".0")


def connection(rows: Rows, from_server: pl.Series | None = None) -> dict[str, pl.Series]:
    """The columns of each record's connection. Some have the server as their source."""
    src_ip, dst_ip = rows.address("src_ip"), rows.address("dst_ip")
    src_port, dst_port = rows.port("src_port"), rows.port("dst_port")
    if from_server is not None and (turn := from_server.fill_null(False)).any():
        src_ip, dst_ip = dst_ip.zip_with(turn, src_ip), src_ip.zip_with(turn, dst_ip)
        src_port, dst_port = dst_port.zip_with(turn, src_port), src_port.zip_with(turn, dst_port)
    ends = {"src_ip": src_ip, "src_port": src_port, "dst_ip": dst_ip, "dst_port": dst_port}
    return {**ends, "proto": rows.proto, "uid": flow_ids(rows)}


def from_server_port(rows: Rows) -> pl.Series:
    """Whether each record's source port looks more like a server's than its destination does."""
    src, dst = (pl.Series(RANK).gather(rows.port(name)) for name in ("src_port", "dst_port"))
    return src > dst
