import csv
import io
import json
import os
import re
import subprocess
import sys
import threading

import polars as pl
import pytest
from traffic import DESK, HOUR, beacon, office, port_scan, write

import flowvane
from flowvane.synthetic import zeek


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return write(
        tmp_path_factory.mktemp("logs") / "conn.log", office(), port_scan(), beacon(4 * HOUR)
    )


def events(ran):
    assert ran.code == 0, ran.err
    return [json.loads(line) for line in ran.out.splitlines()]


def test_the_table(cli, log):
    ran = cli("scan", log)
    rows = [" ".join(line.split()) for line in ran.out.splitlines()]
    found = flowvane.scan(log)
    scan, (_, end) = found[0], found.period
    assert rows[2:4] == [
        f"1 high {int(scan.score)} 10.8.0.5 scanned 300 ports on 10.0.0.10",
        f"{scan.id} 2026-03-02 02:00:00 to 2026-03-02 02:00:15 UTC, 300 flows, ATT&CK T1046",
    ]
    assert ran.err.splitlines()[-4:-1] == [
        f"Read {len(office()) + 500:,} flows from 1 file.",
        f"Time span: 2026-03-02 00:00:00 to {end:%F %T} UTC (12 h).",
        "Home networks: 10.0.0.0/8 (private ranges).",
    ]
    assert re.fullmatch(
        r"2 incidents: .* Not listed: \d+ low \(--all lists them\)\.", ran.err.splitlines()[-1]
    )


def test_jsonl_csv_standard_input_and_python_agree(cli, log, tmp_path):
    expected = [each.as_dict() for each in flowvane.scan(log, all=True)]
    assert (
        events(cli("scan", "-", "--all", "--format", "JSONL", stdin=log.read_bytes())) == expected
    )
    assert cli("scan", log, "--all", "--format", "csv", "-o", tmp_path / "out.csv").out == ""
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text())))
    assert [(row["id"], int(row["flows"])) for row in rows] == [
        (each["id"], each["flows"]) for each in expected
    ]


@pytest.mark.parametrize(("severity", "code"), [("low", 1), ("high", 1), ("critical", 0)])
def test_fail_on(cli, log, severity, code):
    assert cli("scan", log, "--fail-on", severity).code == code


def test_eve(cli, log):
    event = events(cli("scan", log, "--format", "eve"))[1]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+\+0000", event["timestamp"])
    assert set(event) == {
        "timestamp", "flow_id", "event_type", "src_ip", "src_port", "dest_ip", "dest_port", "proto",
        "community_id", "alert", "flow",
    }  # fmt: skip
    assert (event["event_type"], event["proto"], event["src_ip"], event["dest_port"]) == (
        "alert",
        "TCP",
        DESK,
        443,
    )
    alert = event["alert"]
    assert set(alert) == {
        "action",
        "gid",
        "signature_id",
        "rev",
        "signature",
        "category",
        "severity",
        "metadata",
    }
    assert 1_000_000 <= alert["signature_id"] < 2_000_000 and alert["severity"] in (1, 2)
    assert all(isinstance(text, str) for texts in alert["metadata"].values() for text in texts)
    flows = flowvane.read(log).filter(pl.col("community_id") == event["community_id"])
    assert flows["uid"][0] in alert["metadata"]["evidence"]


def test_ecs(cli, log):
    event = events(cli("scan", log, "--format", "ecs"))[0]
    assert {"@timestamp", "ecs", "message"} <= set(event)
    assert (event["event"]["kind"], event["event"]["type"]) == ("alert", ["info"])
    assert event["event"]["category"] == ["intrusion_detection", "network"]
    assert event["event"]["duration"] == pytest.approx(15.15e9, rel=0.01)
    assert (event["network"]["transport"], event["network"]["iana_number"]) == ("tcp", "6")
    assert isinstance(event["rule"]["id"], str) and "null" not in json.dumps(event)


@pytest.mark.parametrize("format", ["table", "jsonl", "csv", "eve", "ecs"])
def test_nothing_found_is_success(cli, tmp_path, format):
    ran = cli("scan", write(tmp_path / "conn.log", office()), "--format", format)
    assert (ran.code, len(ran.out.splitlines())) == (0, format == "csv")
    assert "No incidents to list" in ran.err


def test_show_prints_every_flow_of_an_incident(cli, log, tmp_path):
    incident = flowvane.scan(log)[0]
    ran = cli("show", incident.id.upper(), "-", stdin=log.read_bytes())
    assert set(re.findall(r"C\d{18}", ran.out)) == {
        f"C{serial}" for serial in port_scan()["serial"]
    }
    assert cli("show", incident.id, log, "-o", tmp_path / "flows.csv").code == 0
    assert len(flowvane.read(tmp_path / "flows.csv")) == incident.flows


def test_a_state_folder_from_the_command_line(cli, log, tmp_path):
    state = ["--state", tmp_path / "state"]
    scan, other = events(cli("scan", log, *state, "--format", "jsonl"))
    assert scan["evidence"][0] in cli("show", scan["id"], *state).out
    assert "now marked benign" in cli("verdict", scan["id"], "benign", *state).out
    assert [each["id"] for each in events(cli("incidents", *state, "--format", "jsonl"))] == [
        other["id"]
    ]
    assert cli("scan", log, *state, "--fail-on", "critical").err.count("1 dismissed") == 1
    assert "now high" in cli("verdict", scan["id"], "undo", *state).out
    assert json.loads(cli("status", *state, "--json").out)["flows"] == len(office()) + 500
    assert "warming up" in cli("status", *state).out
    assert "No versions yet" in cli("models", *state).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["scan", "{empty}"], "empty.log"),
        (["scan", "{tmp}/missing"], "missing"),
        (["scan", "{log}", "--since", "2031-01-01"], "outside --since"),
        (["scan", "{log}", "--output", "{log}"], "is one of the inputs"),
        (["scan", "{log}", "--report", "{tmp}/no/report.html"], "does not exist"),
        (["scan", "{log}", "--new"], "--new needs --state"),
        (["scan", "{log}", "--allow", "{tmp}/none.txt"], "none.txt: No such file"),
        (["scan", "{log}", "--model", "{log}"], "model"),
        (["scan", "{empty}", "--state", "{tmp}/state"], "no flows were read"),
        (["scan", "{log}", "--allow", "{empty}", "-o", "{empty}"], "is one of the inputs"),
        (["scan", "{log}", "-o", "{tmp}/a", "--report", "{tmp}/a"], "the same file"),
        (["scan", "{log}", "--state", "{empty}"], "--state takes a folder"),
        (["scan", "{tmp}", "--state", "{tmp}"], "a folder of its own"),
        (["scan", "{log}", "--state", "{tmp}/state", "--until", "2031-01-01"], "would miss"),
        (["watch", "{log}", "--state", "{tmp}/state", "--filter", "udp"], "only to an interface"),
        (["show", "0123", "{log}", "-o", "{tmp}/flows.txt"], "cannot write flows"),
        (["show", "0123", "{log}"], "no incident 0123"),
        (["show", "0123"], "either the input"),
        (["status", "--state", "{tmp}"], "holds no state"),
        (["watch", "{tmp}/missing", "--state", "{tmp}/state"], "missing"),
        (["watch", "--config", "{log}"], "conn.log: "),
        (["demo", "--output", "{tmp}"], "already holds other files"),
    ],
)
def test_bad_usage_is_exit_2_with_the_cause(cli, log, tmp_path, arguments, message):
    (empty := tmp_path / "empty.log").touch()
    ran = cli(*(each.format(log=log, tmp=tmp_path, empty=empty) for each in arguments))
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err


def test_text_from_the_input_stays_text(cli, tmp_path):
    hostile = "=cmd|[bold]\x1b[2J\x9b<b>\u202e.example"
    logged = zeek.as_logged(pl.concat([office(), beacon()])).with_columns(uid=pl.lit(hostile))
    (tmp_path / "conn.log").write_bytes(zeek.rows(logged, json=True))
    ssl = {
        "ts": 1772413200.0,
        "uid": "C1",
        "id.orig_h": DESK,
        "id.orig_p": 1,
        "id.resp_h": "203.0.113.50",
    }
    ssl |= {
        "id.resp_p": 443,
        "server_name": hostile,
        "version": "TLSv13",
        "cipher": "x",
        "established": True,
    }
    (tmp_path / "ssl.log").write_text(json.dumps(ssl) + "\n")
    (incident,) = flowvane.scan(tmp_path)
    assert "[bold]" in incident.summary and "[bold]" in incident.names["203.0.113.50"][0]
    outputs = {
        name: cli("scan", tmp_path, "--format", name).out
        for name in ("table", "jsonl", "csv", "eve", "ecs")
    }
    outputs["show"] = cli("show", incident.id, tmp_path).out
    for name, text in outputs.items():
        assert "[bold]" in text and not re.search("[\x1b\x9b\u202e]", text), name
    cells = [cell for row in csv.reader(io.StringIO(outputs["csv"])) for cell in row]
    assert not any(cell.startswith("=") for cell in cells)


def test_demo(cli, tmp_path):
    ran = cli(
        "demo", "--output", tmp_path / "demo", "--flows", 20_000, "--state", tmp_path / "state"
    )
    assert "SYNTHETIC" in ran.err
    assert all(
        kind in ran.out
        for kind in ("callback", "port scan", "large upload", "beacon", "password guessing")
    )
    assert {path.name for path in (tmp_path / "demo").iterdir()} >= {
        "logs",
        "report.html",
        "train.csv",
        "test.csv",
    }
    assert json.loads(cli("status", "--state", tmp_path / "state", "--json").out)["drifts"] == 1


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [(["--help"], "numpy polars"), (["scan", "{log}"], "sklearn lightgbm matplotlib ray")],
)
def test_heavy_libraries_are_imported_only_where_needed(log, arguments, absent):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "flowvane",
        *(each.format(log=log) for each in arguments),
    ]
    imported = {
        line.rpartition("|")[2].strip()
        for line in subprocess.run(
            command, capture_output=True, text=True, check=True
        ).stderr.splitlines()
    }
    assert "typer" in imported and imported.isdisjoint(absent.split())


def test_show_reads_a_pipe_twice(cli, log, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[log.read_bytes()], daemon=True).start()
    assert len(set(re.findall(r"C\d{18}", cli("show", flowvane.scan(log)[0].id, pipe).out))) == 300
