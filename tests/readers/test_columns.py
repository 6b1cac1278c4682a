"""Columns under other names and units, columns that are absent, and columns that a user maps."""

import json

import polars as pl
import pytest
from readers import written
from readers.written import START, connections, lines, read

import flowvane
from flowvane.errors import FlowvaneError

ENDS = "time,src_ip,src_port,dst_ip,dst_port"
ROW = f"{START},10.0.0.5,50000,192.0.2.1,443"
MEASURES = "duration", "src_packets", "dst_packets", "src_bytes", "dst_bytes"
OWN_NAMES = {"ts": "Wann", "src_ip": "Von", "dst_ip": "Nach", "dst_port": "Dienst"}
OWN_NAMES |= {"duration_ms": "Dauer", "src_bytes": "Hin", "dst_bytes": "Her"}
MAPPED = [word for pair in OWN_NAMES.items() for word in ("--column", "=".join(pair))]


@pytest.fixture
def save(tmp_path):
    def save(*rows):
        (tmp_path / "input.csv").write_bytes(lines([row] for row in rows))
        return tmp_path / "input.csv"

    return save


@pytest.fixture
def own_table(save):
    """A port scan, under names that no tool uses."""
    rows = (f"{START + n / 10},10.0.0.5,10.0.0.9,{n},1500,44,0" for n in range(1, 300))
    return save(",".join(OWN_NAMES.values()), *rows)


@pytest.mark.parametrize(
    "header",
    [
        "firstPacket,lastPacket,source.ip,destination.ip,source.bytes,network.bytes",
        "Start Time,Stop Time,Src IP,Dst IP,Src Bytes,Bytes",
        "FIRST_SWITCHED,LAST_SWITCHED,IPV4_SRC_ADDR,IPV4_DST_ADDR,IN_BYTES,Total Bytes",
        "timestamp_start,timestamp_end,ip_src,ip_dst,octetTotalCount,bytes_total",
    ],
)
def test_a_total_and_one_side_give_the_other(header, save):
    flows = read(save(header, f"{START},{START + 7},10.0.0.5,192.0.2.1,300,1000"))[0]
    assert flows.select(MEASURES).row(0) == (7, None, None, 300, 700)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("event.duration", 108 * 10**11),
        ("duration_us", 108 * 10**8),
        ("Duration (ms)", 108 * 10**5),
    ],
)
def test_a_duration_is_read_in_its_own_unit(name, value, save):
    assert read(save(f"{ENDS},{name}", f"{ROW},{value}"))[0]["duration"][0] == 10_800


def test_a_total_alone_is_not_taken_as_sent(save):
    path = save(f"{ENDS},duration,bytes", f"{ROW},60,400000000")
    flows, _, tally = read(path)
    assert flows.select("src_bytes", "dst_bytes").row(0) == (None, None)
    assert set(tally.lacking) == {"bytes by direction", "packets"}
    assert read(path, columns={"src_bytes": "bytes"})[0]["src_bytes"][0] == 400_000_000


def test_the_total_of_a_one_way_record_is_what_its_source_sent(save):
    reply = f"{START},192.0.2.1,443,10.0.0.5,50000"
    flows = read(save(f"{ENDS},bytes", f"{ROW},300", f"{reply},700"))[0]
    assert flows.select("src_bytes", "dst_bytes").rows() == [(300, 700)]


def test_the_summary_says_what_is_lacking_and_what_that_hides(save, cli):
    ran = cli("flows", save(f"{ENDS},volume", f"{ROW},9"))
    for measure, loss in [("bytes", "Uploads"), ("packets", "Floods"), ("duration", "Long sess")]:
        assert any(f"no {measure} for 1 record" in s and loss in s for s in ran.err.splitlines())


def test_a_zeek_log_lacks_only_the_columns_that_were_cut_out(tmp_path):
    rows = lines([c[:8] for c in connections(4)], "\t")
    (tmp_path / "conn.log").write_bytes(written.zeek_header(fields=written.ZEEK_FIELDS[:8]) + rows)
    assert set(read(tmp_path)[2].lacking) == {"bytes", "packets"}


def test_elastic_records_of_other_zeek_logs_are_not_flows(save):
    connection = written.elastic(connections(1)).decode().strip()
    flows, _, tally = read(save(connection, connection.replace("zeek.connection", "zeek.dns")))
    assert (len(flows), tally.other_records) == (1, 1)


def test_an_exporter_with_columns_for_both_ip_versions(save):
    header = "FIRST_SWITCHED,IPV4_SRC_ADDR,IPV4_DST_ADDR,IPV6_SRC_ADDR,IPV6_DST_ADDR"
    path = save(header, f"{START},10.0.0.5,10.0.0.6,::,::", f"{START},0.0.0.0,0.0.0.0,fd::1,fd::2")
    assert flowvane.read(path)["dst_ip"].to_list() == ["10.0.0.6", "fd::2"]


@pytest.mark.parametrize("other", ["740", "1.234.567"])
def test_points_in_a_count_mark_thousands(other, save):
    rows = [f"{ENDS},bytes sent", f"{ROW},12.000", f"{ROW},{other}"]
    flows = read(save(*(row.replace(",", ";") for row in rows)))[0]
    assert flows["src_bytes"].to_list() == [12_000, int(other.replace(".", ""))]


@pytest.mark.parametrize(("duration", "is_doubted"), [("2.500", True), ("0.500", False)])
def test_a_point_that_may_be_either_is_reported(duration, is_doubted, save):
    rows = [f"{ENDS},duration", f"{ROW},{duration}"]
    flows, _, tally = read(save(*(row.replace(",", ";") for row in rows)))
    assert flows["duration"][0] == float(duration)
    assert any("may mark thousands" in line for line in tally.warnings()) == is_doubted


def test_counts_that_all_have_three_decimals_are_not_thousands(save):
    rows = [f"{ENDS},bytes sent", *[f"{ROW},{n}.000" for n in range(60, 66)]]
    assert read(save(*(row.replace(",", ";") for row in rows)))[0]["src_bytes"].max() == 65


def test_columns_are_mapped_by_flag_file_and_keyword(own_table, cli, tmp_path):
    assert "--column" in cli("flows", own_table).err
    flows = flowvane.read(own_table, columns=OWN_NAMES)
    assert flows.select(MEASURES).row(0) == (1.5, None, None, 44, 0)
    config = tmp_path / "site.toml"
    table = "".join(f"{meaning} = '{name}'\n" for meaning, name in OWN_NAMES.items())
    config.write_text(f"output = '{tmp_path}/scan.txt'\n[columns]\n{table}")
    by_file = cli("flows", own_table, "--config", config)
    assert by_file.out.count("\n") == 300
    assert by_file.out == cli("flows", own_table, *MAPPED).out


def test_mapped_columns_reach_scans_and_followed_files(own_table, cli, tmp_path):
    (incident,) = flowvane.scan(own_table, columns=OWN_NAMES)
    ran = cli("scan", own_table, "--state", tmp_path / "state", "--format", "jsonl", *MAPPED)
    assert json.loads(ran.out)["kind"] == incident.kind == "port_scan"
    assert cli("show", incident.id, own_table, *MAPPED).code == 0


@pytest.mark.parametrize(
    "command",
    ["scan", "show", "hunt", "flows", "watch", "train", "score", "evaluate", "replay", "select"],
)  # fmt: skip
def test_every_command_that_reads_flows_takes_a_mapping(command, cli):
    assert {"--column", "--config"} <= set(cli(command, "--help").out.split())


def test_a_mapping_reads_parquet_and_leaves_a_tools_log_alone(own_table, tmp_path):
    pl.read_csv(own_table).write_parquet(tmp_path / "table.parquet")
    (tmp_path / "conn.log").write_bytes(written.zeek(connections(4)))
    flows, _, tally = read(tmp_path, columns=OWN_NAMES)
    assert (len(flows), tally.problems) == (2 * 299 + 4, {})


def test_a_wrong_mapping_is_reported(own_table):
    with pytest.raises(FlowvaneError, match="the meanings are ts, "):
        read(own_table, columns={"sender": "Von"})
    tally = read(own_table, columns=OWN_NAMES | {"src_bytes": "Hinn"})[2]
    assert "'Hinn', which it does not have" in tally.problems[str(own_table)]
