"""Any table whose columns can be recognised as a time and two addresses, and whatever else."""

from collections.abc import Set
from itertools import product, starmap

import polars as pl

from flowvane.readers.dialects.dialect import Dialect, has
from flowvane.readers.rows import Mask, Rows
from flowvane.readers.tcp_flags import parse_flags

_SOURCE = "src source orig client s from"
_DESTINATION = "dst dest destination resp server d to"
_ADDRESS = "ip addr address ipaddr ipaddress ipv4address ipv4addr host"
_PACKETS, _BYTES = "packets pkts", "bytes"


def _joined(*parts: str) -> str:
    return " ".join(map("".join, product(*(part.split() for part in parts))))


def _total(unit: str) -> str:
    return f"{_joined('total tot network bidirectional flow', unit)} {unit}total {unit}"


def _sent(unit: str) -> str:
    ways = (_SOURCE, unit), (unit, "sent out toserver"), ("sent fwd in src2dst totalfwd", unit)
    return " ".join(starmap(_joined, ways))


def _received(unit: str) -> str:
    before = "received rcvd bwd out dst2src totalbwd totalbackward"
    ways = (_DESTINATION, unit), (unit, "received in toclient"), (before, unit)
    return " ".join(starmap(_joined, ways))


COLUMNS = {
    "ts": "ts starttime stime start flowstart eventstart firstseen timestart flowstarttime "
    "flowstartmilliseconds flowstartseconds bidirectionalfirstseenms datefirstseen dateflowstart "
    "firstpacket firstswitched timestampstart flowstartmicroseconds timestamp datetime time "
    "eventtime frametimeepoch receivetime timereceived timegenerated stampinserted date",
    "day": "date",
    "end": "endtime etime end flowend eventend lastseen timeend flowendmilliseconds "
    "flowendseconds bidirectionallastseenms lastpacket stoptime lastswitched timestampend "
    "flowendmicroseconds",
    "duration": "duration dur durations durationsec durationseconds elapsedtimesec",
    "duration_ms": "durationms durationmsec durationmilliseconds flowdurationmilliseconds "
    "bidirectionaldurationms",
    "duration_us": "durationus durationusec durationmicroseconds flowdurationmicroseconds",
    "duration_ns": "durationns durationnanoseconds eventduration",
    "src_ip": f"{_joined(_SOURCE, _ADDRESS)} ipsrc ipv4srcaddr flowsrcipaddr src source",
    "dst_ip": f"{_joined(_DESTINATION, _ADDRESS)} ipdst ipv4dstaddr flowdstipaddr "
    "dst dest destination",
    "src_ip6": "sourceipv6address ipv6srcaddr",
    "dst_ip6": "destinationipv6address ipv6dstaddr",
    "src_port": f"{_joined(_SOURCE, 'port transportport')} l4srcport spt portsrc flowsrcl4portid",
    "dst_port": f"{_joined(_DESTINATION, 'port transportport')} l4dstport dpt dsport portdst "
    "flowdstl4portid port",
    "proto": "proto ipproto ipprotocol protocol protocolidentifier networktransport "
    "networkiananumber l4protoname transport pro",
    "service": "service networkprotocol",
    "state": "state zeekconnectionstate",
    "uid": "uid flowid sessionid zeeksessionid",
    "src_packets": f"{_sent(_PACKETS)} totfwdpkts sentpkt packetdeltacount packettotalcount",
    "dst_packets": f"{_received(_PACKETS)} totbwdpkts rcvdpkt reversepacketdeltacount "
    "reversepackettotalcount",
    "src_bytes": f"{_sent(_BYTES)} sentbyte octetdeltacount octettotalcount",
    "dst_bytes": f"{_received(_BYTES)} rcvdbyte reverseoctetdeltacount reverseoctettotalcount",
    # A count without a direction is what the source sent only if each row is one way.
    "total_packets": " ".join(map(_total, _PACKETS.split())),
    "total_bytes": _total(_BYTES),
    # Elastic keeps all of a sensor's logs together, and each record has a time and addresses.
    "dataset": "eventdataset datastreamdataset",
    "eve_type": "suricataeveeventtype",
}
_ONE_WAY_COLUMNS = COLUMNS | {"tcp_flags": "tcpflags tcpcontrolbits flags"}

#: The columns that a table must have, and what a message calls each.
NEEDED = {"ts": "time", "src_ip": "source address", "dst_ip": "destination address"}


def _lacks_replies(names: Set[str]) -> bool:
    """Whether a table says nothing of what came back, so that it may have a row each way."""
    about_replies = (has(names, COLUMNS, column) for column in ("dst_packets", "dst_bytes"))
    return has(names, COLUMNS, *NEEDED, "src_port") and not any(about_replies)


def _is_one_way(names: Set[str]) -> bool:
    """TCP flags are what flow exporters write, and logs of sessions do not."""
    return _lacks_replies(names) and has(names, _ONE_WAY_COLUMNS, "tcp_flags")


def _may_be_one_way(names: Set[str]) -> bool:
    return _lacks_replies(names) and not has(names, COLUMNS, "state")


def _is_flow(rows: Rows) -> Mask:
    other_log = rows.word("dataset", _is_other_zeek_log, pl.Boolean)
    other_type = rows.word("eve_type", lambda word: word != "flow", pl.Boolean)
    return ~(other_log | other_type).fill_null(False).to_numpy()


def _is_other_zeek_log(dataset: str) -> bool:
    return dataset.startswith("zeek.") and dataset not in ("zeek.conn", "zeek.connection")


def _flows(rows: Rows) -> pl.DataFrame:
    rows.refuse_serial_dates()
    special = {}
    if "day" in rows.cells and rows.start.has_nulls():
        special["ts"] = rows.start.fill_null(
            rows.clock.parse(rows.text("day") + " " + rows.text("ts"))
        )
    if rows.filled("src_ip6").any():
        for name in ("src_ip", "dst_ip"):  # an exporter writes zeros for the version not in use
            unused = rows.text(f"{name}6").is_in(["", "::"]).fill_null(True)
            special[name] = rows.address(name).zip_with(unused, rows.address(f"{name}6"))
    if "tcp_flags" in rows.cells:
        special["tcp_flags"] = rows.word("tcp_flags", parse_flags, pl.UInt8)
    return rows.flows(**special)


ONE_WAY = Dialect(_is_one_way, _ONE_WAY_COLUMNS, _flows, _is_flow, one_way=True, uniform=False)
EITHER_WAY = Dialect(_may_be_one_way, COLUMNS, _flows, _is_flow, one_way=None, uniform=False)
TWO_WAY = Dialect(
    lambda names: has(names, COLUMNS, *NEEDED), COLUMNS, _flows, _is_flow, uniform=False
)
DIALECTS = ONE_WAY, EITHER_WAY, TWO_WAY
