"""What is particular to clouds, firewalls and collectors, and to records inside other records."""

import io
import json
import re
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from readers import written
from readers.written import START, azure_document, connections, json_lines, read

import flowvane
from flowvane.readers import Follower, ReadOptions, Tally, documents, read_live
from flowvane.readers.source import Source
from flowvane.readers.text.lists import listed_objects

FLOWS = connections(8)
COUNTS = "src_packets", "src_bytes", "dst_packets", "dst_bytes"
ENDS = "10.0.0.5,192.0.2.1,50000,443"
RULE = "2024-03-09T16:00:00+01:00 fw filterlog[81]: 9,,,1000,igb1,match"


def followed(path, positions=None):
    follower = Follower(path, positions, ReadOptions(), final=True)
    return pl.concat(batch.flows for batch in follower.poll(Tally())), follower.positions


def test_azure_reports_cover_the_time_since_the_tuple_before(save):
    tuples = [
        f"{START},{ENDS},T,O,A,B,,,,",
        f"{START + 300},{ENDS},T,O,A,C,10,1000,20,9000",
        f"{START + 420},{ENDS},T,O,A,E,1,100,2,900",
    ]
    flows = read(save(azure_document(tuples)))[0].with_columns(pl.col("ts").dt.epoch("s") - START)
    assert flows.select("ts", "duration", *COUNTS).rows() == [
        (0, 300, 10, 1000, 20, 9000),
        (300, 120, 1, 100, 2, 900),
    ]


@pytest.mark.parametrize(
    ("rest", "state"),
    [
        ("T,I,D", "S0"),
        ("T,I,D,B,,,,", "S0"),
        ("6,I,D,NX,0,0,0,0", "S0"),
        ("T,I,A", None),
        ("6,I,B,NX,0,0,0,0", None),
    ],
)
def test_only_a_denied_azure_tuple_is_a_failure(rest, state, save):
    flows, _, tally = read(save(azure_document([f"{START},{ENDS},{rest}"])))
    assert flows.select("proto", "state", "src_bytes").rows() == [(6, state, None)]
    assert "bytes" in tally.lacking


@pytest.mark.parametrize("write", [written.azure_nsg, written.elastic_search, written.firehose])
def test_a_document_that_is_rewritten_longer_gives_only_its_new_flows(write, save):
    first, positions = followed(save(write(FLOWS[:2])))
    second, _ = followed(save(write(FLOWS)), positions)
    assert [*first["src_port"], *second["src_port"]] == [c.src_port for c in FLOWS]


@pytest.mark.parametrize("write", [*written.DOCUMENTS, written.cloudwatch_csv, written.filterlog])
def test_a_live_pipe_gives_every_flow(write):
    source = Source("pipe", io.BytesIO(write(FLOWS)), live=True)
    assert sum(len(batch.flows) for batch in read_live(source, ReadOptions(), Tally())) == 8


@pytest.mark.parametrize("size", [1, 7, 300])
def test_a_chunk_may_end_anywhere_in_a_document(size):
    def pieces(data):
        return [data[at : at + size] for at in range(0, len(data), size)]

    records = [{"a": 'x\\"}]', "b": [{"c": 1}]}, {"a": "\\"}]
    document = json.dumps({"tags": ["{"], "in": {"rows": records}}, indent=1).encode()
    lines = b"".join(listed_objects(pieces(document * 2))).splitlines()
    assert list(map(json.loads, lines)) == records * 2
    azure = written.azure_nsg(FLOWS)
    assert b"".join(documents._tuples(pieces(azure))) == b"".join(documents._tuples([azure]))


@pytest.mark.parametrize("write", written.DOCUMENTS)
def test_a_document_that_is_cut_short_is_reported(write, save):
    content = write(FLOWS)
    flows, _, tally = read(save(content[: content.index(b"40006") + 3]))
    assert (len(flows), tally.rows_skipped) == (6, 1)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: {"result": {"event": json.loads(text)}},
        lambda text: {"time": 1, "_raw": text},
        lambda text: {"records": [{"log": text}]},
    ],
    ids=["nested", "as text", "listed as text"],
)
def test_wrapped_events_are_read_beside_flows(wrap, save):
    flow = written.suricata(FLOWS[1:2]).decode().strip()
    query = json.loads(flow) | {"event_type": "dns", "dns": {"type": "query", "rrname": "a.test"}}
    flows, events, _ = read(save(json_lines(map(wrap, [flow, json.dumps(query)]))))
    assert (len(flows), events["name"].to_list()) == (1, ["a.test"])


def test_a_bad_wrapped_record_is_reported_at_its_own_line(save):
    good = written.cloudwatch_csv(FLOWS[:1])
    tally = read(save(good + b"\n1,2 111 eni-0a1b\n1,\n"))[2]
    assert sorted(fault.where[-6:] for fault in tally.skipped.values()) == ["line 5", "line 6"]


def test_a_filter_log_tells_only_what_one_packet_shows(save):
    flows, _, tally = read(save(written.filterlog(FLOWS[:4]) + b"Mar  9 16:00:00 fw sshd: up\n"))
    assert flows.select("src_port", "dst_port", "proto", "state", *COUNTS).rows() == [
        (40_000, 443, 6, None, None, None, None, None),
        (40_001, 53, 17, None, None, None, None, None),
        (40_002, 22, 6, None, None, None, None, None),
        (40_003, 23, 6, "S0", 1, 60, 0, 0),
    ]
    assert (tally.other_records, len(tally.lacking)) == (1, 3)


@pytest.mark.parametrize("echo", ["request,7,1", "datalength=64,echoreq,0,7,1,"])
def test_a_ping_in_a_filter_log(echo, save):
    line = f"{RULE},block,in,4,0x0,,64,1,0,none,1,icmp,84,10.0.0.5,10.0.0.6,{echo}\r\n"
    flows = flowvane.read(save(line.encode()))
    assert flows.select("proto", "src_port", "dst_port").row(0) == ("icmp", 8, 0)
    assert flows["ts"].dt.epoch("s")[0] == START - 3600


@pytest.mark.parametrize("days", [0, 200])
def test_a_syslog_time_without_a_year_is_in_the_past(days, save):
    then = int((datetime.now(UTC) - timedelta(days=days)).timestamp())
    log = written.filterlog([FLOWS[0]._replace(ts=then)], "%b %e %H:%M:%S fw filterlog: ")
    assert read(save(log))[0]["ts"].dt.epoch("s")[0] == then


def test_a_filter_log_inside_a_shippers_message(save):
    texts = written.filterlog(FLOWS).decode().splitlines()
    assert len(read(save(json_lines({"message": text} for text in texts)))[0]) == 8


def test_goflow_samples_are_scaled_and_lose_their_link_header(save):
    record = json.loads(written.goflow2(FLOWS[3:4]))
    record |= {"type": "SFLOW_5", "sampling_rate": 100, "packets": 1, "bytes": 1514}
    assert read(save(json_lines([record])))[0].select(COUNTS[:2]).row(0) == (100, 150_000)


def test_suricata_logging_flow_and_netflow_counts_each_once(save):
    netflows = [json.loads(line) for line in written.suricata_netflow(FLOWS[:2]).splitlines()]
    flow = json.loads(written.suricata(FLOWS[:1])) | {"flow_id": netflows[0]["flow_id"]}
    assert read(save(json_lines([flow, *netflows])))[0]["dst_bytes"].to_list() == [7000, 120]


def test_suricata_netflows_from_a_port_that_is_used_again(save):
    flows = read(save(written.suricata_netflow([FLOWS[1]] * 3)))[0]
    assert flows.select(COUNTS).rows() == [(1, 60, 1, 120)] * 3


@pytest.mark.parametrize(("name", "number"), [("IP-in-IP", 4), ("DCCP", 33), ("UDPLite", 136)])
def test_suricatas_protocol_names(name, number, save):
    assert read(save(written.suricata([FLOWS[1]._replace(proto=name)])))[0]["proto"][0] == number


@pytest.mark.parametrize("size", [100_000, 1_200_000])
def test_a_long_first_record_does_not_hide_the_rest(size, save):
    long = json_lines([{"event_type": "stats", "stats": {"text": "x" * size}}])
    path = save(long + written.suricata(FLOWS))
    assert len(read(path)[0]) == len(followed(path)[0]) == 8


@pytest.mark.parametrize(
    ("folder", "count"),
    [
        ("suricata-netflow", 10), ("goflow2-json", 10), ("elastic-source-wrapper", 20),
        ("aws-cloudwatch-csv", 10), ("gcp-vpc", 10), ("azure-nsg", 213), ("pfsense-filterlog", 20),
    ],
)  # fmt: skip
def test_samples_that_were_refused(folder, count, data):
    if not (path := data.parent / "faults" / folder).exists():
        pytest.skip("the samples are not beside this checkout")
    flows, _, tally = read(path)
    assert (len(flows), tally.rows_skipped) == (count, 0)


@pytest.mark.parametrize(
    ("write", "resave"),
    [
        (written.filterlog, lambda text: text.replace(b"\n", b"\r")),
        (written.cloudwatch_csv, lambda text: text.replace(b"\n", b",\n")),
        (written.cloudwatch_csv, lambda text: text.replace(b"message\n", b"message\n1,Started\n")),
        (written.kibana, lambda text: re.sub(rb'("[^"]*")|,', lambda m: m[1] or b";", text)),
    ],
    ids=["old Mac line ends", "separator at the end", "other first message", "semicolons"],
)
def test_an_export_that_was_saved_again(write, resave, save):
    expected = flowvane.read(save(write(FLOWS)))
    assert flowvane.read(save(resave(write(FLOWS)))).equals(expected)
