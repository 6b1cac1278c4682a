"""What is particular to each tool's records."""

import os
import shutil
import subprocess

import pytest
from polars.testing import assert_frame_equal
from readers.written import START

import flowvane

needs_nfdump = pytest.mark.skipif(not shutil.which("nfdump"), reason="nfdump is not installed")


@pytest.fixture
def flows_of(tmp_path):
    def flows_of(text, *columns, **options):
        (tmp_path / "log").write_text(text)
        return flowvane.read(tmp_path / "log", **options).select(columns).rows()

    return flows_of


def test_suricata_and_zeek_agree_on_one_capture(data):
    key = ["src_ip", "src_port", "dst_ip", "dst_port", "proto", "community_id"]
    suricata, zeek = (
        set(flowvane.read(path).select(key).rows())
        for path in sorted((data / "formats/suricata").glob("idps-test7.*"))
    )
    assert len(suricata & zeek) >= 0.97 * len(suricata)


def test_argus_icmp_other_protocols_and_totals(flows_of):
    text = """StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes
2024/03/09 17:00:00.0,0,icmp,10.0.0.1,0x0008,  <->,10.0.0.2,0x4d2f,ECO,2,196,98
2024/03/09 17:00:00.0,0,icmp,10.0.0.1,0x0103,   ->,10.0.0.2,0x3500,URH,1,70,70
2024/03/09 17:00:00.0,0,arp,10.0.0.1,,  who,10.0.0.2,,CON,2,84,42
2024/03/09 17:00:00.0,0,esp,10.0.0.1,0,  <->,10.0.0.2,0x9c3f01aa,CON,9,900,500
"""
    columns = "proto", "src_port", "dst_port", "src_packets", "dst_packets", "dst_bytes"
    assert flows_of(text, *columns) == [
        ("icmp", 8, 0, 1, 1, 84),
        ("icmp", 3, 1, 1, 0, 0),
        ("esp", None, None, None, None, 400),
    ]
    assert flows_of(text, "ts", timezone="europe/prague")[0][0].timestamp() == START


def test_aws_without_a_header_and_with_its_own_flags(flows_of):
    bare = "2 123 eni-1a 192.0.2.1 10.0.0.1 80 50000 6 1 40 1710000000 1710000005 REJECT OK\n"
    assert flows_of(bare, "src_ip", "state") == [("192.0.2.1", "S0")]
    custom = """start end srcaddr dstaddr srcport dstport protocol packets tcp-flags
1710000000 1710000005 10.0.0.2 10.0.0.1 50001 443 6 7 19
1710000001 1710000005 10.0.0.1 10.0.0.2 443 50001 6 9 3
"""
    columns = "src_ip", "state", "src_packets", "src_bytes"
    assert flows_of(custom, *columns) == [("10.0.0.1", "SF", 9, None)]


def test_nfdump_listing_with_scaled_counts_and_icmp(flows_of):
    text = """Date first seen  Duration Proto Src IP Addr:Port  Dst IP Addr:Port Packets Bytes Flows
2024-03-09 16:00:00.000  01:00:01.500 UDP  10.0.0.1:50000 -> 10.0.0.2:443  78000  74.9 M  1
2024-03-09 16:00:00.000     0.000 ICMP 10.0.0.1:0 -> 10.0.0.2:3.13  1  56  1
"""
    columns = "duration", "src_port", "dst_port", "src_bytes"
    assert flows_of(text, *columns) == [(3601.5, 50_000, 443, 74_900_000), (0, 3, 13, 56)]


@needs_nfdump
@pytest.mark.parametrize("form", ["json", "long", "csv"])
def test_nfcapd_reads_like_what_nfdump_prints_of_it(data, tmp_path, form):
    binary = data / "formats/nfdump/slips-test1.nfcapd"
    command = ["nfdump", "-r", binary, "-N", "-6", "-o", form]
    printed = subprocess.run(command, capture_output=True, env={**os.environ, "TZ": "UTC"})
    (tmp_path / "printed").write_bytes(printed.stdout)
    flows, from_text = flowvane.read(binary), flowvane.read(tmp_path / "printed")
    assert flows["src_packets"].sum() + flows["dst_packets"].sum() == 4652
    if form == "csv":  # its times are whole seconds
        assert len(from_text) == pytest.approx(len(flows), rel=0.05)
    else:
        assert_frame_equal(from_text, flows)


def test_nfcapd_without_nfdump(monkeypatch, cli):
    monkeypatch.setenv("PATH", "")
    ran = cli("flows", "-", stdin=b"\x0c\xa5\x01\x00" + bytes(200))
    assert (ran.code, "install the nfdump program" in ran.err) == (2, True)


@pytest.mark.parametrize(
    "text",
    [
        "Date;Time;Src IP;Dst IP;Dst Port\n09.03.2024;16:00:00;10.0.0.1;10.0.0.2;443\n",
        "#Version: 1.5\n#Fields: date time src-ip dst-ip dst-port\n\n"
        "2024-03-09 16:00:00 10.0.0.1 10.0.0.2 443\n",
        '{"@timestamp": "2024-03-09T16:00:00Z", "source": {"ip": "10.0.0.1"}, '
        '"destination": {"ip": "10.0.0.2", "port": 443}}',
        '{"ts":1710000000,"src_ip":"10.0.0.1","dst_ip":"10.0.0.2","dst_port":"443"}',
        "frame.time_epoch\tip.src\tip.dst\tdport\n1710000000\t10.0.0.1\t10.0.0.2\t443.0\n",
    ],
)  # fmt: skip
def test_any_table_with_a_time_and_two_addresses(flows_of, text):
    [(time, *rest)] = flows_of(text, "ts", "src_ip", "dst_ip", "dst_port", "src_bytes")
    assert (time.timestamp(), *rest) == (START, "10.0.0.1", "10.0.0.2", 443, None)


@pytest.mark.parametrize(
    ("time", "doubt"),
    [("03/09/2024 16:00", "either the day or the month"), ("45360.5", "count of days")],
)
def test_a_time_that_reads_two_ways_is_not_guessed(flows_of, time, doubt):
    with pytest.raises(flowvane.FlowvaneError, match=doubt):
        flows_of(f"time,src,dst\n{time},10.0.0.1,10.0.0.2\n", "ts")
