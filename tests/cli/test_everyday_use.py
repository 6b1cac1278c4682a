"""The command among cron, pipes and untidy folders."""

import gzip
import json
import os
import subprocess
import sys

import pytest
from traffic import office, port_scan, write


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "conn.log", office(), port_scan())


@pytest.fixture
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("state")


def run(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "flowvane", *arguments], check=False, **options)


def test_help_describes_each_command_in_full(cli):
    commands = cli("-h").out.partition("Commands:\n")[2].splitlines()
    assert commands and all(line.endswith(".") and "..." not in line for line in commands)


def test_results_are_utf8_in_any_locale(log):
    ran = run("scan", log, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert ran.returncode == 0 and "─" in ran.stdout.decode()


def test_a_closed_pipe_is_not_mistaken_for_a_finding(log):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed:
        ran = run("scan", log, stdout=closed, stderr=subprocess.PIPE)
    assert ran.returncode == 141 and b"Error" not in ran.stderr


@pytest.mark.parametrize(
    ("name", "options", "start"),
    [("a.JSONL", [], '{"id"'), ("a.csv", [], "id,"), ("a.csv", ["--format", "table"], "#")],
)
def test_the_name_of_the_output_gives_its_format(cli, log, name, options, start):
    cli("scan", log, "-o", log.with_name(name), *options)
    assert log.with_name(name).read_text().startswith(start)


def test_a_dash_is_standard_output(cli, log):
    assert "scanned 300 ports" in cli("scan", log, "-o", "-").out


def test_the_summary_names_a_stream(cli, log):
    assert "flows from standard input." in cli("scan", "-", stdin=log.read_bytes()).err
    assert "from 1 file and standard input." in cli("flows", log, "-", stdin=log.read_bytes()).err


def test_no_result_takes_the_place_of_the_state(cli, log, state):
    cli("scan", log, "--state", state)
    assert cli("incidents", "--state", state, "-o", state / "state.sqlite").code == 2
    assert cli("status", "--state", state).code == 0


def test_a_rerun_fails_only_for_what_is_newly_unreadable(cli, log, state):
    log.with_name("cut.log.gz").write_bytes(gzip.compress(log.read_bytes())[:20_000])
    log.with_name("notes.txt").write_text("notes\n")
    nightly = "scan", log.parent, "--state", state
    assert [cli(*nightly).code for _ in range(2)] == [0, 0]
    log.with_name("tonight.log").write_text("not a log\n")
    assert [cli(*nightly).code for _ in range(2)] == [2, 2]


def test_a_state_folder_among_the_logs_is_not_read(cli, log):
    ran = cli("scan", log.parent, "--state", log.with_name("state"))
    assert ran.code == 0 and "sqlite" not in ran.err and "writer.lock" not in ran.err


def test_a_scan_past_the_warm_up_leaves_nothing_unreviewed(cli, tmp_path, state):
    cli("scan", write(tmp_path / "conn.log", office(30)), "--state", state)
    status = json.loads(cli("status", "--state", state, "--json").out)
    assert (status["warming_up"], status["unreviewed_flows"]) == (False, 0)


def test_a_verdict_given_twice_needs_one_undo(cli, log, state):
    id = json.loads(cli("scan", log, "--state", state, "--format", "jsonl").out)["id"]
    said = [cli("verdict", id, each, "--state", state) for each in ("benign", "benign", "undo")]
    assert "now marked benign" in said[1].out and "now high" in said[2].out


def test_a_first_watch_does_not_repeat_what_scans_reported(cli, log, state):
    assert "scanned 300 ports" in cli("scan", log, "--state", state).out
    more = write(log.with_name("more.log"), port_scan(src="10.8.0.9")).read_bytes()
    ran = run("watch", "-", "--state", state, input=more, capture_output=True)
    assert b"10.8.0.9 scanned" in ran.stdout and b"10.8.0.5" not in ran.stdout


def test_watch_fails_when_its_source_breaks_off(log, state):
    cut = gzip.compress(log.read_bytes())[:-2000]
    ran = run("watch", "-", "--state", state, input=cut, capture_output=True)
    assert ran.returncode == 2 and b"cut short" in ran.stderr
