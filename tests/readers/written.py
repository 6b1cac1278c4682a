"""The same few connections, written the way each tool would write them."""

import io
import json
from datetime import UTC, datetime
from typing import NamedTuple

import polars as pl

from flowvane.readers import ReadOptions, Tally, read_batches

START = 1_710_000_000  # 2024-03-09 16:00 UTC


class Connection(NamedTuple):
    ts: int
    src_ip: str
    src_port: int
    dst_ip: str
    dst_port: int
    proto: str
    state: str
    duration: float
    src_packets: int
    dst_packets: int
    src_bytes: int
    dst_bytes: int

    @property
    def uid(self):
        return f"C{self.ts:017}"

    @property
    def flags(self):
        sides = {"SF": ("FSPA", "FSPA"), "REJ": ("S", "RA"), "S0": ("S", "")}
        return sides[self.state] if self.proto == "tcp" else ("", "")


def connections(count, first=0):
    kinds = [
        ("10.0.0.5", "192.0.2.1", 443, "tcp", "SF", 2.0, 9, 7, 900, 7000),
        ("10.0.0.6", "10.0.0.1", 53, "udp", "SF", 0.0, 1, 1, 60, 120),
        ("2001:db8::5", "2001:db8::1", 22, "tcp", "REJ", 0.0, 1, 1, 80, 60),
        ("198.51.100.7", "10.0.0.5", 23, "tcp", "S0", 3.0, 2, 0, 120, 0),
    ]
    return [
        Connection(START + n, kinds[n % 4][0], 40_000 + n % 20_000, *kinds[n % 4][1:])
        for n in range(first, first + count)
    ]


def read(inputs, **options):
    """Flows, events and the tally."""
    tally = Tally()
    batches = list(read_batches(inputs, ReadOptions.parse(**options), tally))
    return pl.concat(b.flows for b in batches), pl.concat(b.events for b in batches), tally


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows).encode()


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def clock(seconds, pattern="%Y-%m-%d %H:%M:%S"):
    return datetime.fromtimestamp(seconds, UTC).strftime(pattern)


def _bits(letters):
    return sum(1 << "FSRPA".index(letter) for letter in letters)


def _one_way(flows):
    """Each direction that has packets: the connection, and then what its sender sent."""
    for c in flows:
        yield c, c.src_ip, c.src_port, c.dst_ip, c.dst_port, c.src_packets, c.src_bytes, c.flags[0]
        if c.dst_packets:
            back = c.dst_ip, c.dst_port, c.src_ip, c.src_port
            yield c, *back, c.dst_packets, c.dst_bytes, c.flags[1]


ZEEK_FIELDS = [
    "ts", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "conn_state", "duration",
    "orig_pkts", "resp_pkts", "orig_ip_bytes", "resp_ip_bytes", "uid", "tunnel_parents",
]  # fmt: skip


def zeek_header(path="conn", fields=ZEEK_FIELDS):
    rows = [["#separator \\x09"], ["#path", path], ["#fields", *fields]]
    return lines([*rows, ["#types", *["string"] * len(fields)]], "\t")


def zeek_rows(flows):
    return lines([(f"{c.ts}.000000", *c[1:], c.uid, "-") for c in flows], "\t")


def zeek(flows):
    return zeek_header() + zeek_rows(flows) + b"#close\t2024-03-09-17-00-00\n"


def zeek_json(flows):
    return json_lines(dict(zip(ZEEK_FIELDS, [*c, c.uid, []], strict=True)) for c in flows)


def suricata(flows):
    stamp = "%Y-%m-%dT%H:%M:%S.%f+0100"
    return json_lines(
        {
            "timestamp": clock(c.ts + 9000, stamp),
            "flow_id": c.ts,
            "event_type": "flow",
            "src_ip": c.src_ip,
            "src_port": c.src_port,
            "dest_ip": c.dst_ip,
            "dest_port": c.dst_port,
            "proto": c.proto.upper(),
            "flow": {
                "pkts_toserver": c.src_packets,
                "pkts_toclient": c.dst_packets,
                "bytes_toserver": c.src_bytes + 14 * c.src_packets,
                "bytes_toclient": c.dst_bytes + 14 * c.dst_packets,
                "start": clock(c.ts + 3600, stamp),
                "end": clock(c.ts + 3600 + c.duration, stamp),
            },
            "tcp": {
                "tcp_flags_ts": f"{_bits(c.flags[0]):02x}",
                "tcp_flags_tc": f"{_bits(c.flags[1]):02x}",
            },
        }
        for c in flows
    )


def argus(flows):
    header = "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes"
    rows = [
        (
            clock(c.ts, "%Y/%m/%d %H:%M:%S.%f"), c.duration, c.proto, c.src_ip, c.src_port, "   ->",
            c.dst_ip, c.dst_port, "_".join(c.flags) if c.proto == "tcp" else "CON",
            (packets := c.src_packets + c.dst_packets), c.src_bytes + c.dst_bytes + 14 * packets,
            c.src_bytes + 14 * c.src_packets, c.src_packets,
        )
        for c in flows
    ]  # fmt: skip
    return lines([[header, "SrcPkts"], *rows])


def nfdump_csv(flows):
    rows = [
        (clock(c.ts), clock(c.ts + c.duration), c.duration, *sent, f"..{flags}", c.proto.upper())
        for c, *sent, flags in _one_way(flows)
    ]
    summary = [["Summary"], ["flows,bytes,packets,avg_bps,avg_pps,avg_bpp"], ["1,2,3,4,5,6"]]
    return lines([["ts,te,td,sa,sp,da,dp,ipkt,ibyt,flg,pr"], *rows, *summary])


def nfdump_json(flows):
    records = [
        {
            "first": clock(c.ts, "%Y-%m-%dT%H:%M:%S.000"),
            "last": clock(c.ts + c.duration, "%Y-%m-%dT%H:%M:%S.000"),
            "in_packets": packets,
            "in_bytes": size,
            "proto": 6 if c.proto == "tcp" else 17,
            "tcp_flags": f"..{flags}",
            "src_port": src_port,
            "dst_port": dst_port,
            f"src{6 if ':' in src else 4}_addr": src,
            f"dst{6 if ':' in dst else 4}_addr": dst,
        }
        for c, src, src_port, dst, dst_port, packets, size, flags in _one_way(flows)
    ]
    return json.dumps(records, indent="\t").encode()


def nfdump_listing(flows):
    header = (
        "Date first seen  Duration Proto  Src IP Addr:Port  Dst IP Addr:Port  Flags Tos Packets"
    )
    rows = [
        (
            clock(c.ts, "%Y-%m-%d %H:%M:%S.000"), f"00:00:{c.duration:06.3f}", c.proto.upper(),
            f"{src}{'.' if ':' in src else ':'}{src_port}", "->",
            f"{dst}{'.' if ':' in dst else ':'}{dst_port}", f"{flags:.>8}", 0, packets, size, 1,
        )
        for c, src, src_port, dst, dst_port, packets, size, flags in _one_way(flows)
    ]  # fmt: skip
    return lines([[header, "Bytes Flows"], *rows, ["Summary: total flows: 1"]], "  ")


_AWS = "srcaddr srcport dstaddr dstport packets bytes protocol start end action log-status"


def _aws_rows(flows):
    return [
        (*sent, 6 if c.proto == "tcp" else 17, c.ts, int(c.ts + c.duration), "ACCEPT", "OK")
        for c, *sent, _ in _one_way(flows)
    ]


def aws(flows):
    return lines([[_AWS], *_aws_rows(flows), [*"-" * 7, START, START, "-", "NODATA"]], " ")


def aws_parquet(flows):
    stream = io.BytesIO()
    names = _AWS.replace("-", "_").split()
    pl.DataFrame(_aws_rows(flows), schema=names, orient="row").write_parquet(stream)
    return stream.getvalue()


def plain_csv(flows):
    header = (
        "Start Time,Source IP,Source Port,Destination IP,Destination Port,Protocol,State,Duration,"
        "Packets Sent,Packets Received,Bytes Sent,Bytes Received"
    )
    return lines([[header], *[(clock(c.ts), *c[1:]) for c in flows]])


def _number(c):
    return 6 if c.proto == "tcp" else 17


def _iso(seconds):
    return clock(seconds, "%Y-%m-%dT%H:%M:%S.%fZ")


def _payload(c, packets, size):
    """Bytes without the shortest headers that the packets could have had."""
    return max(size - packets * ((40 if ":" in c.src_ip else 20) + (20 if c.flags[0] else 8)), 0)


def suricata_netflow(flows):
    return json_lines(
        {
            "timestamp": _iso(c.ts + 5400),
            "flow_id": c.ts * 100_000 + c.src_port,
            "event_type": "netflow",
            **dict(zip(["src_ip", "src_port", "dest_ip", "dest_port"], ends, strict=True)),
            "proto": c.proto.upper(),
            "netflow": {
                "pkts": packets,
                "bytes": size + 14 * packets,
                "start": _iso(c.ts),
                "end": _iso(c.ts + c.duration),
            },
            "tcp": {"tcp_flags": f"{_bits(flags):02x}"},
        }
        for c, *ends, packets, size, flags in _one_way(flows)
    )


def goflow2(flows):
    names = ["src_addr", "src_port", "dst_addr", "dst_port", "packets", "bytes"]
    return json_lines(
        {
            "type": "IPFIX",
            "sampling_rate": 0,
            "time_flow_start_ns": round(c.ts * 1e6) * 1000,
            "time_flow_end_ns": round((c.ts + c.duration) * 1e6) * 1000,
            **dict(zip(names, sent, strict=True)),
            "proto": c.proto.upper(),
            "tcp_flags": _bits(flags),
        }
        for c, *sent, flags in _one_way(flows)
    )


def gcp(flows):
    names = ["src_ip", "src_port", "dest_ip", "dest_port"]
    return json_lines(
        {
            "jsonPayload": {
                "connection": {**dict(zip(names, ends, strict=True)), "protocol": _number(c)},
                "bytes_sent": str(_payload(c, packets, size)),
                "packets_sent": str(packets),
                "start_time": _iso(c.ts),
                "end_time": _iso(c.ts + c.duration),
                "reporter": "SRC",
            },
            "timestamp": _iso(c.ts + 5400),
        }
        for c, *ends, packets, size, _ in _one_way(flows)
    )


def _ecs(c):
    def side(end):
        return {part: getattr(c, f"{end}_{part}") for part in ("ip", "port", "packets", "bytes")}

    return {
        "@timestamp": _iso(c.ts),
        "source": side("src"),
        "destination": side("dst"),
        "event": {"dataset": "zeek.connection", "duration": round(c.duration * 1e9)},
        "network": {"transport": c.proto, "bytes": c.src_bytes + c.dst_bytes},
        "zeek": {"connection": {"state": c.state}},
    }  # fmt: skip


def elastic(flows):
    return json_lines(map(_ecs, flows))


def elastic_dump(flows):
    return json_lines({"_index": "logs", "_source": _ecs(c)} for c in flows)


def elastic_search(flows):
    hits = [{"_index": "logs", "_source": _ecs(c)} for c in flows]
    return json.dumps({"took": 3, "hits": {"hits": hits}}, indent=2).encode()


def kibana(flows):
    header = (
        "@timestamp,source.ip,source.port,destination.ip,destination.port,network.transport,"
        "zeek.connection.state,event.duration,source.packets,destination.packets,source.bytes,"
        "destination.bytes"
    )
    rows = [
        (
            clock(c.ts, '"%b %d, %Y @ %H:%M:%S.%f"'), *c[1:7],
            *(f'"{n:,}"' for n in (round(c.duration * 1e9), *c[8:])),
        )
        for c in flows
    ]  # fmt: skip
    return lines([[header], *rows])


def cicflowmeter(flows):
    header = (
        "Src IP,Src Port,Dst IP,Dst Port,Protocol,Timestamp,Flow Duration,Total Fwd Packet,"
        "Total Bwd packets,Total Length of Fwd Packet,Total Length of Bwd Packet,RST Flag Count"
    )
    rows = [
        (
            *c[1:5], _number(c), clock(c.ts, "%d/%m/%Y %I:%M:%S %p"), round(c.duration * 1e6),
            c.src_packets, c.dst_packets, _payload(c, c.src_packets, c.src_bytes),
            _payload(c, c.dst_packets, c.dst_bytes), int("R" in c.flags[1]),
        )
        for c in flows
    ]  # fmt: skip
    return lines([[header], *rows])


def shipped_zeek(flows):
    """Each line of Zeek's JSON as the text of a log shipper's `message`."""
    texts = zeek_json(flows).decode().splitlines()
    return json_lines({"host": {"name": "sensor"}, "message": text} for text in texts)


def syslog_suricata(flows):
    texts = suricata(flows).splitlines(keepends=True)
    return b"".join(b"Mar  9 16:00:00 sensor suricata[81]: " + text for text in texts)


def _aws_messages(flows):
    return [
        f"2 111122223333 eni-0a1b {src} {dst} {src_port} {dst_port} {_number(c)} {packets} {size} "
        f"{int(c.ts)} {int(c.ts + c.duration)} ACCEPT OK"
        for c, src, src_port, dst, dst_port, packets, size, _ in _one_way(flows)
    ]


def cloudwatch_csv(flows):
    return lines([["timestamp,message"], *[(START * 1000, text) for text in _aws_messages(flows)]])


def firehose(flows):
    """What a CloudWatch subscription delivers: documents end to end, without line ends."""
    events = [{"id": "1", "timestamp": START, "message": text} for text in _aws_messages(flows)]
    documents = (
        {"messageType": "DATA_MESSAGE", "subscriptionFilters": [""], "logEvents": events[n : n + 9]}
        for n in range(0, len(events), 9)
    )  # fmt: skip
    return "".join(map(json.dumps, documents)).encode()


def _azure_tuples(flows, ticks, middle):
    """A tuple at the start of each connection and one at its end."""
    for c in flows:
        ends = f"{c.src_ip},{c.dst_ip},{c.src_port},{c.dst_port}"
        counts = f"{c.src_packets},{c.src_bytes},{c.dst_packets},{c.dst_bytes}"
        yield f"{int(c.ts * ticks)},{ends},{middle(c, 'B')},,,,"
        yield f"{int((c.ts + c.duration) * ticks)},{ends},{middle(c, 'E')},{counts}"


def azure_document(tuples):
    groups = [{"rule": "Allow", "flows": [{"mac": "020000000001", "flowTuples": list(tuples)}]}]
    record = {"category": "NetworkSecurityGroupFlowEvent", "properties": {"flows": groups}}
    return json.dumps({"records": [record]}).encode()


def azure_nsg(flows):
    return azure_document(_azure_tuples(flows, 1, lambda c, at: f"{c.proto[0].upper()},O,A,{at}"))


def azure_vnet(flows):
    tuples = list(_azure_tuples(flows, 1000, lambda c, at: f"{_number(c)},O,{at},NX"))
    groups = [{"aclID": "0", "flowGroups": [{"rule": "Allow", "flowTuples": tuples}]}]
    record = {"category": "FlowLogFlowEvent", "flowRecords": {"flows": groups}}
    return json.dumps({"records": [record]}, indent=1).encode()


def filterlog(flows, time="<134>1 %Y-%m-%dT%H:%M:%S.%f+00:00 fw filterlog 81 - - "):
    """The first packet of each connection, which is blocked if nothing answered it."""
    rows = []
    for c in flows:
        four, six = (
            f"4,0x0,,64,1,0,DF,{_number(c)},{c.proto}",
            f"6,0x00,0x0,64,{c.proto},{_number(c)}",
        )
        rule = f"9,,,1000,igb1,match,{'pass' if c.dst_packets else 'block'},in"
        packet = six if ":" in c.src_ip else four, 60, c.src_ip, c.dst_ip, c.src_port, c.dst_port, 0
        rows.append(
            (clock(c.ts, time) + rule, *packet, *(["S,1,,64240,,mss"] if c.flags[0] else []))
        )
    return lines(rows)


TEXT = [
    zeek, zeek_json, suricata, argus, nfdump_csv, nfdump_json, nfdump_listing, aws, plain_csv,
    suricata_netflow, goflow2, gcp, elastic, elastic_dump, kibana, cicflowmeter, shipped_zeek,
    syslog_suricata, cloudwatch_csv,
]  # fmt: skip
#: JSON documents that each hold many records.
DOCUMENTS = [elastic_search, firehose, azure_nsg, azure_vnet]
#: Every form that has counts and durations. `filterlog` has neither.
WRITERS = [*TEXT, *DOCUMENTS, aws_parquet]
#: These have no TCP flags by direction, and so no state for TCP that was answered.
WITHOUT_FLAGS = [aws, aws_parquet, cloudwatch_csv, firehose, gcp, azure_nsg, azure_vnet]
