"""Lists change while a state folder is in use."""

import json
import signal
import subprocess
import sys

from traffic import DAY, HOUR, beacon, flows, office, write
from watcher import ask, settled, until, watched

import flowvane
from flowvane.engine.settings import Settings
from flowvane.store import incidents, troubles


def listed(folder):
    return [each.kind for each in ask(folder, incidents.current) if not each.unlisted]


def test_an_edited_list_applies_to_the_retained_days(tmp_path):
    log = write(tmp_path / "conn.log", office(24), beacon(), flows([HOUR], dst="198.51.100.9"))
    (allow := tmp_path / "allow.txt").write_text("")
    (feed := tmp_path / "feed.txt").write_text("192.0.2.222")
    folder, settings = tmp_path / "state", Settings.parse(allow=allow, indicators=feed)
    with watched(log, folder, settings=settings):
        until(lambda: listed(folder) == ["beacon"])
        feed.write_text("198.51.100.9")
        until(lambda: listed(folder) == ["indicator", "beacon"])
        allow.write_text("kind=beacon dst=203.0.113.50")
        until(lambda: listed(folder) == ["indicator"])
        allow.write_text("10.0.0.300")
        (trouble,) = until(lambda: ask(folder, troubles.current))
        assert "allow.txt, line 1" in trouble.message and listed(folder) == ["indicator"]
        allow.write_text("")
        until(lambda: listed(folder) == ["indicator", "beacon"])
        assert ask(folder, troubles.current) == []


def test_an_incident_stays_when_its_address_leaves_the_feed(tmp_path):
    folder, feed = tmp_path / "state", tmp_path / "feed.txt"
    log = write(tmp_path / "conn.log", office(24), flows([HOUR]))
    feed.write_text("203.0.113.50")
    (before,) = flowvane.scan(log, state=folder, indicators=feed)
    feed.write_text("192.0.2.222")
    later = write(tmp_path / "later.log", flows([DAY + HOUR]))
    assert list(flowvane.scan(later, state=folder, indicators=feed)) == [before]

    feed.write_text("203.0.113.50")
    (allow := tmp_path / "allow.txt").write_text("203.0.113.50")
    assert list(flowvane.scan(later, state=folder, indicators=feed, allow=allow)) == []


def test_sighup_reads_the_lists_again(tmp_path):
    log, folder = write(tmp_path / "conn.log", office(), flows([HOUR])), tmp_path / "state"
    (feed := tmp_path / "feed.txt").write_text("192.0.2.222")
    command = [sys.executable, "-m", "flowvane", "watch", log, "--state", folder]
    command += ["--indicators", feed, "--format", "jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watcher:
        try:
            until(lambda: settled(folder, len(office())))
            watcher.send_signal(signal.SIGHUP)
            while b"indicators again" not in watcher.stderr.readline():
                assert watcher.poll() is None
            feed.write_text("203.0.113.50")
            assert json.loads(watcher.stdout.readline())["kind"] == "indicator"
        finally:
            watcher.terminate()
            watcher.communicate()
    assert watcher.returncode == 0
