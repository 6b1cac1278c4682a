"""`watch`, on a thread for speed and as a process where it is to be killed."""

import gzip
import json
import random
import shutil
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from traffic import HOUR, append, beacon, office, port_scan, records, write
from watcher import ask, settled, until, watched

import flowvane
from flowvane import FlowvaneError
from flowvane.outputs.sinks import sink
from flowvane.readers import Follower, ReadOptions, Tally
from flowvane.readers.follow.listing import Listing
from flowvane.store import State, history, incidents, segments, triage
from flowvane.store.status import status
from flowvane.synthetic import zeek
from flowvane.synthetic.office import Office
from flowvane.watch import reviewer


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "conn.log", office())


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state"


def test_an_appended_scan_is_announced_once_even_across_a_restart(log, folder):
    with watched(log, folder) as heard:
        until(lambda: settled(folder, len(office())))
        assert heard == []
        append(log, port_scan(11 * HOUR))
        until(lambda: heard)
    with watched(log, folder) as later:
        append(log, beacon(src="10.8.0.9"))
        until(lambda: later)
    assert [each.kind for each in heard + later] == ["port_scan", "beacon"]


def test_a_verdict_reaches_a_running_watcher(log, folder):
    append(log, beacon())
    with watched(log, folder) as heard:
        (incident,) = until(lambda: list(heard))
        ask(folder, triage.give, incident.id, "attack", "test")
        assert until(lambda: ask(folder, history.versions))[0].attacks == 1


def test_bad_rows_are_counted_and_reading_goes_on(log, folder):
    with log.open("ab") as stream:
        stream.write(b"\xff\x00 not a row\n")
    append(log, port_scan())
    with watched(log, folder) as heard:
        until(lambda: heard)
    assert ask(folder, status)["skipped"] == 1


def test_silence_is_announced_and_so_is_its_end(log, folder):
    with watched(log, folder, silence_seconds=2.5) as heard:
        until(lambda: heard)
        assert until(lambda: ask(folder, status)["silent_since"])
        append(log, beacon(count=3))
        until(lambda: len(heard) > 1)
    assert [each.kind for each in heard[:2]] == ["source_silent", "source_resumed"]


def test_a_trickle_is_compacted_without_loss(log, folder, monkeypatch):
    monkeypatch.setattr(reviewer, "_TOO_MANY_SMALL", 4)
    with watched(log, folder, batch_size=400):
        until(lambda: settled(folder, len(office())))
        until(lambda: len(ask(folder, segments.listed, segments.FLOWS)) < 4)
    stored = ask(folder, segments.listed, segments.PENDING_FLOWS)
    assert len(stored) < 4
    assert sum(each()["flows"].sum() for each in stored) == len(office())


def test_a_webhook_gets_everything_once_it_is_back(log, folder, monkeypatch):
    monkeypatch.setenv("FLOWVANE_WEBHOOK_TOKEN", "secret")
    answers, received = iter([500, 302]), []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append((self.headers["Authorization"], body["event"]["id"]))
            self.send_response(next(answers, 204))
            self.end_headers()

        def log_message(self, *_):
            pass

    append(log, port_scan())
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hook = sink(f"http://127.0.0.1:{server.server_port}/key", "ecs")
        with watched(log, folder, hook) as heard:
            until(lambda: heard and not ask(folder, status)["unsent"])
        server.shutdown()
    assert received == [("Bearer secret", heard[0].id)] * 3
    assert "key" not in hook.name


def test_files_and_syslog(log, folder, tmp_path):
    append(log, port_scan())
    (out := tmp_path / "eve.json").write_text('{"torn')
    with (
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(("127.0.0.1", 0)) as tcp,
    ):
        udp.bind(("127.0.0.1", 0))
        places = [
            str(out),
            f"syslog://127.0.0.1:{udp.getsockname()[1]}",
            f"syslog+tcp://127.0.0.1:{tcp.getsockname()[1]}",
        ]
        with watched(log, folder, *(sink(place, "eve") for place in places)) as heard:
            until(lambda: heard and not ask(folder, status)["unsent"])
        with tcp.accept()[0] as connection:
            lines = [udp.recv(65_536), connection.recv(65_536)]
    event = out.read_text().splitlines()[1]
    assert json.loads(event)["alert"]["metadata"]["incident_id"] == [heard[0].id]
    assert all(
        line.startswith(b"<131>1 ") and line.endswith(f"{event}\n".encode()) for line in lines
    )


@pytest.mark.parametrize(
    "place",
    ["ftp://127.0.0.1", "http://", "http://a:b@127.0.0.1", "syslog://127.0.0.1:x", "/no/such/file"],
)
def test_a_bad_destination_is_refused_at_the_start(place):
    with pytest.raises(FlowvaneError, match="--forward"):
        sink(place, "eve")


def survives_kills(files, flows, kills, tmp_path):
    """Write hourly files as Zeek does, killing the watcher at random; compare with one calm run."""
    rng, logs, killed = random.Random(0), tmp_path / "live", tmp_path / "killed"
    logs.mkdir()
    command = [
        sys.executable,
        "-m",
        "flowvane",
        "watch",
        logs,
        "--state",
        killed,
        "--keep-days",
        "1",
    ]
    command += ["--forward", tmp_path / "out.jsonl"]

    def start():
        watcher = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        while b"Watching" not in watcher.stderr.readline():
            assert watcher.poll() is None
        return watcher

    watcher, fatal = start(), set(rng.sample(range(len(files)), kills))
    try:
        for number, file in enumerate(files):
            text, current = gzip.decompress(file.read_bytes()), logs / "conn.log"
            cut = rng.randrange(len(text))
            current.write_bytes(text[:cut])
            if number in fatal:
                time.sleep(rng.uniform(0, 1.2))
                watcher.kill()
                watcher.communicate()
            with current.open("ab") as stream:
                stream.write(text[cut:])
            current.rename(rotated := logs / f"conn.{number:03}.log")
            shutil.copy(file, f"{rotated}.gz")
            rotated.unlink()
            if number in fatal:
                watcher = start()
        until(lambda: settled(killed, flows))
    finally:
        watcher.terminate()
        watcher.communicate()
    assert watcher.returncode == 0
    with watched(logs, calm := tmp_path / "calm", keep_days=1):
        until(lambda: settled(calm, flows))

    found = ask(killed, incidents.current)
    assert ask(killed, status)["flows"] == flows
    horizon = ask(killed, State.fact, "horizon", 0)
    judged = sum(each.flows for each in ask(killed, history.hours) if each.hour >= horizon)
    assert flowvane.hunt(state=killed, all=True)["flows"].sum() == judged
    assert records(found) == records(ask(calm, incidents.current))
    forwarded = {
        json.loads(line).get("id") for line in (tmp_path / "out.jsonl").read_text().splitlines()
    }
    assert all(forwarded & {each.id, *each.aliases} for each in found if not each.unlisted)
    return found


def test_kills_lose_and_repeat_nothing(tmp_path):
    hours = list(Office(flows=20_000, hours=60))
    zeek.write_rotated(tmp_path / "made", hours)
    survives_kills(sorted((tmp_path / "made").rglob("*.gz")), sum(map(len, hours)), 4, tmp_path)


def test_twenty_kills_over_three_real_days(data, tmp_path):
    files = sorted((data / "labelled/file-level/rita-beacon-3days").rglob("*.gz"))
    found = survives_kills(files, 105_918, 20, tmp_path)
    assert [each.kind for each in found if each.sources == ["73.54.23.243"]] == ["beacon"]


def test_standard_input_to_its_end_with_a_settings_file(log, tmp_path):
    append(log, port_scan())
    (tmp_path / "flowvane.toml").write_text(
        'source = "-"\nstate = "s"\nFormat = "eve"\nhome = ["10.0.0.0/8"]\nkeep-days = 3\n'
    )
    command = [sys.executable, "-m", "flowvane", "watch", "--config", "flowvane.toml"]
    done = subprocess.run(
        command, input=log.read_bytes(), capture_output=True, cwd=tmp_path, check=True
    )
    assert json.loads(done.stdout)["alert"]["signature"] == "Flowvane port scan"
    assert ask(tmp_path / "s", status)["home"] == "10.0.0.0/8 (as given)"


def test_files_that_rotate_during_a_poll_are_still_read_in_order(tmp_path, monkeypatch):
    hours = [beacon(n * HOUR, count=10) for n in range(3)]
    write(tmp_path / "conn.0.log", hours[0])
    current = write(tmp_path / "conn.log", hours[1])
    follower, files = Follower([tmp_path], None, ReadOptions()), Listing.files

    def rotate_after_listing(listing):
        listed = files(listing)
        if not (tmp_path / "conn.1.log.gz").exists():
            write(tmp_path / "conn.1.log.gz", hours[1])
            write(current, hours[2])  # the same inode, as after a copy and a truncation
        return listed

    monkeypatch.setattr(Listing, "files", rotate_after_listing)
    read = [uid for _ in range(3) for batch in follower.poll(Tally()) for uid in batch.flows["uid"]]
    assert read == [f"C{serial}" for hour in hours for serial in hour["serial"]]
