"""Who is blamed for a bad setting, and what a command leaves behind when it is stopped."""

import signal
import subprocess
import sys
import time

import pytest
from readers import written


@pytest.mark.parametrize(
    ("setting", "flag"),
    [
        ("timezone = 'Mars'", "--timezone"),
        ("since = 'soon'", "--since"),
        ("silence = 'long'", "--silence"),
        ("fail_on = 'dire'", "--fail-on"),
        ("home = ['nowhere']", "--home"),
        ("[columns]\nsender = 'A'", "--column"),
    ],
)
def test_a_bad_value_in_the_file_is_blamed_on_the_file(setting, flag, cli, tmp_path):
    (tmp_path / "site.toml").write_text(setting)
    ran = cli("scan", tmp_path, "--config", tmp_path / "site.toml")
    assert ran.code == 2
    assert "site.toml: " in ran.err and flag not in ran.err


def test_a_bad_flag_is_not_blamed_on_the_file(cli, tmp_path):
    (tmp_path / "site.toml").write_text("timezone = 'UTC'")
    ran = cli("scan", tmp_path, "--config", tmp_path / "site.toml", "--timezone", "Mars")
    assert "--timezone Mars" in ran.err and "site.toml" not in ran.err


def test_being_terminated_leaves_no_half_written_file(tmp_path):
    command = [sys.executable, "-m", "flowvane", "flows", "-", "--output", tmp_path / "f.parquet"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(written.zeek(written.connections(4)))
        process.stdin.flush()
        while not any(tmp_path.iterdir()) and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.5)  # by now it waits for more input
        process.terminate()
        assert process.wait(10) == -signal.SIGTERM
    assert not any(tmp_path.iterdir())
