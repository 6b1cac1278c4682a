"""Zeek's logs: folders, joined logs, byte ranges and labels."""

import gzip
import pickle
from itertools import compress

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from readers.written import (
    START,
    connections,
    json_lines,
    lines,
    read,
    zeek,
    zeek_header,
    zeek_json,
    zeek_rows,
)  # fmt: skip

import flowvane
from flowvane.readers import ReadOptions, Tally, plan, read_part

IDS = {"ts": START, "uid": "C1", "id.orig_h": "10.0.0.5", "id.resp_h": "192.0.2.1"}
OTHER_LOGS = {
    "dns": {
        **IDS,
        "trans_id": 1,
        "query": "WWW.Example.org.",
        "answers": ["cdn.test", "192.0.2.9"],
    },
    "ssl": {**IDS, "resumed": False, "server_name": "mail.example.org"},
    "http": {**IDS, "host": "example.net:8080", "uri": "/"},
    "weird": {**IDS, "name": "bad_checksum"},
    "dhcp": {"ts": START, "uids": ["C1"], "client_addr": "10.0.0.5", "server_addr": "10.0.0.1"},
}


def other_log(path, as_json):
    record = OTHER_LOGS[path]
    if as_json:
        return json_lines([record] * 2)
    row = [",".join(value) if isinstance(value, list) else value for value in record.values()]
    return zeek_header(path, list(record)) + lines([row] * 2, "\t")


@pytest.mark.parametrize("as_json", [False, True])
def test_a_folder_gives_flows_and_events_and_counts_the_rest(tmp_path, as_json):
    for day in (1, 2):
        (folder := tmp_path / f"2024-03-0{day}").mkdir()
        conn = (zeek_json if as_json else zeek)(connections(5, day * 5))
        (folder / "conn.log.gz").write_bytes(gzip.compress(conn))
        (folder / "conn-summary.log").write_text("\n>== Total === 2024-03-09\n")
        for path in OTHER_LOGS:
            (folder / f"{path}.log").write_bytes(other_log(path, as_json))
    (tmp_path / "current").symlink_to(folder)
    (folder / "loop").symlink_to(tmp_path)
    flows, events, tally = read([tmp_path, folder / "conn.log.gz"])
    assert flows["uid"].to_list() == [c.uid for c in connections(10, 5)]
    assert flows["position"].to_list() == [n + (0 if as_json else 4) for n in range(1, 6)] * 2
    assert events["kind"].unique_counts().to_list() == [4] * 5
    assert (tally.other_files.total(), tally.other_records, tally.warnings()) == (4, 0, [])


@pytest.mark.parametrize("as_json", [False, True])
def test_logs_joined_on_standard_input(cli, as_json):
    write = zeek_json if as_json else zeek
    logs = [other_log("weird", as_json), write(connections(3)), other_log("dns", as_json)]
    ran = cli("flows", "-", stdin=b"".join([*logs, write(connections(2, 3))]))
    assert [row.split(",")[13] for row in ran.out.splitlines()[1:]] == [
        c.uid for c in connections(5)
    ]
    assert "Skipped" not in ran.err


@pytest.mark.parametrize("write", [zeek, zeek_json])
def test_logs_joined_in_a_file(tmp_path, write):
    others = other_log("weird", as_json=write is zeek_json) * 15
    (tmp_path / "all.log").write_bytes(others + write(connections(3)) + b"#fields: none\n")
    flows, _, tally = read(tmp_path)
    assert (len(flows), tally.other_records) == (3, 30)


def test_byte_ranges_give_what_the_whole_file_does(tmp_path):
    reversed_columns = [
        line.split(b"\t")[::-1] for line in zeek_rows(connections(200, 200)).splitlines()
    ]
    header = zeek_header().splitlines()[2].split(b"\t")
    second = [[header[0], *header[:0:-1]], *reversed_columns, [b"broken"]]
    path = tmp_path / "conn.log"
    path.write_bytes(zeek(connections(200)) + b"\n".join(map(b"\t".join, second)))
    parts = pickle.loads(pickle.dumps(plan(path, part_bytes=5000)))
    total, frames = Tally(), []
    for part in parts:
        tally = Tally()
        frames += [batch.flows for batch in read_part(part, ReadOptions(), tally)]
        total += pickle.loads(pickle.dumps(tally))
    whole, _, tally = read(path)
    assert len(parts) > 5
    assert sum(part.size for part in parts) == path.stat().st_size
    assert_frame_equal(pl.concat(frames), whole)
    assert total == tally
    assert tally.warnings() == [f"Skipped 1 row: too few fields ({path}, line 407)."]


def test_a_truncated_member_keeps_the_rows_before_it(tmp_path):
    packed = gzip.compress(zeek(connections(5000)))
    (path := tmp_path / "conn.log.gz").write_bytes(packed[: len(packed) // 2])
    flows, _, tally = read(path)
    assert 2000 < len(flows) < 3000
    assert flows["uid"].to_list() == [c.uid for c in connections(len(flows))]
    assert f"cut short at line {len(flows) + 5:,}" in tally.problems[str(path)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"1.000000\tCHhAvVGS1DHFjwGM9\t10.0.0.1\t1\t10.0.0.2\t2\n", "without its header"),
        (b"1,2,3\n4,5,6\n", "no header"),
        (b"time,src_ip,size\n1,10.0.0.1,3\n", "no column for the destination address"),
        (bytes(range(256)), "not a known binary format"),
        (b"PK\x03\x04", "an archive"),
        (b"PAR1 and no more", "unreadable Parquet"),
        (b"\x1f\x8b\x08 not gzip at all", "the compressed data is"),
        (b"hello\n", "not a flow log"),
    ],
)
def test_a_bad_file_is_named_and_does_not_stop_the_others(tmp_path, cli, content, cause):
    (tmp_path / "a").write_bytes(content)
    alone = cli("flows", tmp_path)
    (tmp_path / "b").write_bytes(zeek(connections(3)))
    together = cli("flows", tmp_path)
    assert (alone.code, together.code, together.out.count("\n")) == (2, 0, 4)
    for ran in (alone, together):
        assert f"{tmp_path / 'a'}: " in ran.err
        assert cause in ran.err


def test_labels_come_only_when_asked_for(tmp_path):
    header = zeek_header().replace(b"tunnel_parents", b"tunnel_parents   label   detail")
    rows = zeek_rows(connections(2)).replace(b"-\n", b"-   Malicious   C&C\n")
    (path := tmp_path / "conn.log.labeled").write_bytes(header + rows)
    assert "label" not in read(path)[0]
    assert read(path, label=True)[0]["label"].to_list() == ["Malicious"] * 2
    assert read(path, label="Detail")[0]["label"].to_list() == ["C&C"] * 2


def test_missing_values_and_other_protocols(tmp_path):
    ids = {**IDS, "conn_state": "OTH"}
    records = [
        {**ids, "ts": "2024-03-09T16:00:00.5Z", "proto": "unknown_transport", "ip_proto": 47},
        {**ids, "ts": START * 1000 + 500, "proto": "icmp", "id.orig_h": "::1", "duration": "soon"},
    ]
    (path := tmp_path / "conn.log").write_bytes(json_lines(records))
    flows, _, tally = read(path)
    assert flows["proto"].to_list() == [47, 58]
    assert flows["ts"].dt.epoch("ms").to_list() == [START * 1000 + 500] * 2
    assert flows.select("duration", "src_bytes", "dst_port").null_count().row(0) == (2, 2, 2)
    assert tally.warnings()[0] == f"Left 1 unreadable duration value missing ({path}, line 2)."
    assert set(tally.lacking) == {"bytes", "packets"}


def test_real_logs_agree_with_a_plain_reading(data):
    path = data / "labelled/stratosphere/008-CTU-Normal-40-day1.conn.log.labeled.gz"
    text = gzip.decompress(path.read_bytes()).decode()
    rows = [line.split("\t") for line in text.splitlines() if not line.startswith("#")]
    flows = flowvane.read(path)
    assert flows["ts"].dt.epoch("us").to_list() == [int(row[0].replace(".", "")) for row in rows]
    assert flows["duration"].to_list() == [None if r[8] == "-" else float(r[8]) for r in rows]
    assert flows["uid"].to_list() == [row[1] for row in rows]
    # A flow that Zeek saw whole needs no mending.
    whole = [row[15] == "ShADadFf" and row[14] == "0" for row in rows]
    rows, flows = list(compress(rows, whole)), flows.filter(pl.Series(whole))
    assert len(rows) > 10
    columns = {"src_ip": 2, "src_port": 3, "dst_ip": 4, "state": 11, "dst_bytes": 19}
    for name, index in columns.items():
        assert flows[name].cast(pl.String).to_list() == [row[index] for row in rows]
