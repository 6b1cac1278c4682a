"""What the commands print for fixed inputs.

After a deliberate change, run `UPDATE_GOLDEN=1 pytest tests/cli/test_golden.py` and read the diff.
"""

import os
import re
from pathlib import Path

import pytest
from traffic import HOUR, backup, beacon, every, flows, hosts, office, port_scan, write

GOLDEN = Path(__file__).with_name("golden")

SESSIONS = {
    "scan": ["scan logs", "scan logs --fail-on high --format csv"],
    "scan-all": ["scan logs --all --format jsonl"],
    "scan-events": ["scan logs --format eve", "scan logs --format ecs"],
    "show": ["show {upload} logs"],
    "flows": ["flows few.log", "flows few.log --format jsonl"],
    "state": [
        "scan logs --state state --new --format csv",
        "scan logs --state state --new",
        "verdict {upload} benign --state state",
        "incidents --state state --format csv",
        "status --state state",
        "verdict {upload} undo --state state",
    ],
    "refusals": ["scan missing.log", "scan logs --new", "scan logs --home x", "status --state no"],
}


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    attacks = [
        port_scan(),
        beacon(src="10.8.0.9"),
        beacon(src="10.8.0.11", dst="198.51.100.3", port=4444, state="S0"),
        backup(0, src="10.8.0.12"),
        flows(every(3, 120), "203.0.113.200", "10.0.0.80", 3389, sent=2000),
        flows(every(40, 8, 6 * HOUR), "10.8.0.14", hosts("10.9", 8), 445, sent=60_000),
    ]
    write(Path("logs/conn.log"), office(), *attacks)
    write(Path("few.log"), beacon(count=3))


@pytest.mark.parametrize("name", SESSIONS)
def test_output(name, cli, inputs):
    listed = cli("scan", "logs", "--format", "csv").out
    upload = re.search(r"^(\w+),large_upload", listed, re.MULTILINE)[1]
    transcript = ""
    for command in SESSIONS[name]:
        ran = cli(*command.format(upload=upload).split())
        notes = "".join(f"! {line}\n" for line in ran.err.splitlines() if "Compiling" not in line)
        transcript += f"$ flowvane {command}\n{ran.out}{notes}exit {ran.code}\n\n"
    recorded = GOLDEN / f"{name}.txt"
    if os.environ.get("UPDATE_GOLDEN"):
        recorded.write_text(transcript)
    assert transcript == recorded.read_text()
