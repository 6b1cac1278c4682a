"""Live sources. Everything stays on loopback, on ports that the tests themselves hold."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time

import polars as pl
import pytest
from capture import exports, messages, wires
from capture.wires import (
    CLIENT,
    CLIENT6,
    SERVER,
    SERVER6,
    ethernet,
    ip,
    pcap,
    readable,
    session,
    udp,
)
from polars.testing import assert_frame_equal

from flowvane.errors import FlowvaneError
from flowvane.readers import ReadOptions, Tally
from flowvane.readers.live import inbox, is_live, open_source
from flowvane.schema import FLOW

LOOPBACK = "127.0.0.1"
OPTIONS = ReadOptions()


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def gather(batches):
    return readable(pl.concat([pl.DataFrame(schema=FLOW), *(batch.flows for batch in batches)]))


def poll_until(source, tally, done):
    """Batches until `done(batches)`. The limit only keeps a failing test from hanging."""
    batches, limit = [], time.monotonic() + 60
    while not done(batches):
        assert time.monotonic() < limit
        batches += source.poll(tally)
    return batches


@pytest.fixture
def stdin(monkeypatch):
    """The writing end of a pipe that is standard input."""
    reading, writing = os.pipe()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(os.fdopen(reading, "rb")))
    with os.fdopen(writing, "wb", buffering=0) as pipe:
        yield pipe


@pytest.fixture
def sender():
    with socket.socket(type=socket.SOCK_DGRAM) as sending:
        sending.bind((LOOPBACK, 0))
        yield sending


def test_a_stream_stopped_early_gives_the_flows_of_the_same_packets_in_a_file(stdin):
    capture = pcap([f for port in range(50) for f in session("S sa A D d", port=port, start=port)])
    source, tally = open_source("-", OPTIONS), Tally()
    assert not list(source.poll(tally))
    stdin.write(capture)
    batches = poll_until(source, tally, lambda _: tally.packets == 250)
    assert not source.finished
    flows = gather([*batches, *source.close(tally)])
    assert_frame_equal(flows.drop("file"), wires.meter(capture)[0])
    assert (source.finished, source.dropped, tally.flows) == (True, 0, 50)


def test_an_unanswered_attempt_comes_out_while_the_pipe_is_silent(stdin):
    source, tally = open_source("-", OPTIONS), Tally()
    stdin.write(pcap([*session("S", start=0.9), *session("S sa A", port=2, start=4.9)]))
    assert gather(poll_until(source, tally, len))["state"].to_list() == ["S0"]
    assert gather(source.close(tally))["state"].to_list() == ["S1"]


def test_events_come_out_while_the_pipe_is_silent_and_the_rest_at_its_end(stdin):
    source, tally = open_source("-", OPTIONS), Tally()
    hello = [(4.9, frame) for frame in messages.dialogue(messages.hello(b"Last.Test."))]
    stdin.write(pcap([(0.9, messages.ask(messages.query("first.test"))), *hello]))
    early = poll_until(source, tally, lambda _: tally.events)
    names = [
        pl.concat(batch.events for batch in batches)["name"].to_list()
        for batches in (early, list(source.close(tally)))
    ]
    assert names == [["first.test"], ["last.test"]]


def test_a_fast_writer_waits_and_loses_nothing(stdin, monkeypatch):
    monkeypatch.setattr(inbox, "CAPACITY", 1000)
    capture = pcap(session("S sa" + " A" * 20_000))
    source, tally = open_source("-", OPTIONS), Tally()
    writer = threading.Thread(target=lambda: (stdin.write(capture), stdin.close()))
    writer.start()
    writer.join(0.2)
    assert writer.is_alive()
    flows = gather(poll_until(source, tally, lambda _: source.finished))
    assert flows["src_packets"].to_list() == [20_001]


@pytest.mark.parametrize(
    ("content", "flows"),
    [
        (b'{"ts":1,"id.orig_h":"10.0.0.1","id.orig_p":1,"id.resp_h":"10.0.0.2","id.resp_p":2,'
         b'"proto":"tcp","conn_state":"S0"}\n', 1),
        (pcap(session("S")) + b"\xff" * 20, 1),
        (b"\0\1\2" * 9, 0),
        (b"", 0),
    ],
    ids=["log", "damaged capture", "junk", "nothing"],
)  # fmt: skip
def test_a_pipe_finishes_whatever_it_held(stdin, content, flows):
    source, tally = open_source("-", OPTIONS), Tally()
    stdin.write(content)
    stdin.close()
    assert len(gather(poll_until(source, tally, lambda _: source.finished))) == flows
    assert bool(tally.problems) != content.startswith(b"{")


def test_the_listener_hands_on_flows_as_it_runs_and_counts_junk(sender):
    source, tally = open_source("udp:0", OPTIONS), Tally()
    assert source.address[0] == LOOPBACK
    for datagram in (b"junk", exports.v5([80, 81]), exports.message(9, exports.data(exports.FLOW))):
        sender.sendto(datagram, source.address)
    assert gather(poll_until(source, tally, len))["state"].to_list() == ["S0", "S0"]
    assert not list(source.close(tally))
    assert [unit for unit, _ in tally.skipped] == ["datagram", "record set"]


def test_a_slow_consumer_loses_only_what_is_counted(sender, monkeypatch):
    monkeypatch.setattr(inbox, "CAPACITY", 20_000)
    source, tally = open_source("netflow:0", OPTIONS), Tally()
    for port in range(5000):
        sender.sendto(exports.v5([port]), source.address)
    flows = gather(source.close(tally))
    assert 0 < len(flows) < 5000
    assert len(flows) + source.dropped == 5000 or sys.platform != "linux"


def through_softflowd(capture, how, folder):
    (folder / "a.pcap").write_bytes(capture)
    source, tally = open_source("udp:0", OPTIONS), Tally()
    command = f"softflowd -d -a -r a.pcap -c none -p none -n {LOOPBACK}:{source.address[1]} {how}"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True, timeout=60)
    flows = gather(source.close(tally))
    assert not tally.skipped
    return flows


@needs("softflowd")
@pytest.mark.parametrize("how", ["-v 5", "-v 9", "-v 10", "-v 10 -A milli", "-v 10 -A nano -b"])
def test_softflowd_gives_the_flows_that_the_meter_does(how, tmp_path):
    frames = [
        *(
            f
            for n in range(90)
            for f in session("S sa A D d FA fa A", port=40000 + n, start=n / 10)
        ),
        *session("S ra", service=23, start=10),
        *session("S", service=24, start=11),
        (12, ethernet(ip(CLIENT, SERVER, 17, udp(40000, 53)))),
        (12.1, ethernet(ip(SERVER, CLIENT, 17, udp(53, 40000, b"answer")))),
        (13, ethernet(ip(CLIENT, SERVER, 1, b"\x08" + bytes(7)))),
        *session("S sa A" * (how != "-v 5"), start=14, client=CLIENT6, server=SERVER6),
    ]
    columns = ["dst_ip", "dst_port", "src_ip", "src_port", "proto", "state"]
    columns += ["src_packets", "dst_packets", "src_bytes", "dst_bytes"]
    heard = through_softflowd(pcap(frames), how, tmp_path).sort(columns)
    metered = wires.meter(pcap(frames))[0].sort(columns)
    assert_frame_equal(heard.select(columns), metered.select(columns))
    assert (heard["ts"] - metered["ts"]).abs().max().total_seconds() <= 1


@needs("softflowd")
@pytest.mark.parametrize("version", [9, 10])
@pytest.mark.parametrize("name", ["wikipedia.pcap", "ftp_ipv4.pcap"])
def test_softflowd_on_real_traffic(data, name, version, tmp_path):
    capture = (data / "captures" / "zeek-pairs" / name).read_bytes()
    heard, metered = through_softflowd(capture, f"-v {version}", tmp_path), wires.meter(capture)[0]
    # Where both ports are ephemeral, NetFlow does not tell who began.
    ends = pl.concat_list("src_port", "dst_port").list.sort()
    summary = ends, "proto", pl.sum_horizontal("src_packets", "dst_packets")
    assert sorted(heard.select(summary).rows()) == sorted(metered.select(summary).rows())


def open_loopback(capture_filter):
    name = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    try:
        return open_source(name, OPTIONS, capture_filter)
    except FlowvaneError as error:
        if "cap_net_raw" in str(error):
            pytest.skip("not permitted to capture")
        raise


@needs("tcpdump")
def test_tcpdump_on_loopback():
    with socket.create_server((LOOPBACK, 0)) as server:
        port = server.getsockname()[1]
        source, tally = open_loopback(f"tcp port {port} and host {LOOPBACK}"), Tally()
        with socket.create_connection((LOOPBACK, port)) as client, server.accept()[0] as accepted:
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            accepted.recv(100)
            client.sendall(hello := messages.hello())
            accepted.recv(len(hello), socket.MSG_WAITALL)
            accepted.sendall(bytes(5000))
            client.recv(5000, socket.MSG_WAITALL)
        batches = poll_until(source, tally, len)
        batches += source.close(tally)
    (flow,) = gather(batches).to_dicts()
    assert (flow["dst_port"], flow["state"], flow["service"]) == (port, "SF", "http")
    events = pl.concat(batch.events for batch in batches).select("kind", "agent", "uid")
    assert events.rows() == [("http", None, flow["uid"]), ("tls", messages.JA4, flow["uid"])]
    assert flow["dst_bytes"] > 5000 > flow["src_bytes"]
    assert flow["src_packets"] + flow["dst_packets"] == tally.packets
    assert (source.dropped, source.finished, tally.problems) == (0, True, {})


@needs("tcpdump")
def test_what_tcpdump_drops_for_a_slow_consumer_is_counted(sender, monkeypatch):
    monkeypatch.setattr(inbox, "CAPACITY", 1000)
    monkeypatch.setattr("flowvane.readers.live.interface._KERNEL_BUFFER_KB", 64)
    own = sender.getsockname()
    source, tally = open_loopback(f"udp port {own[1]} and host {LOOPBACK}"), Tally()
    for _ in range(5000):
        sender.sendto(bytes(400), own)
    batches = poll_until(source, tally, lambda _: source.dropped)
    flows = gather([*batches, *source.close(tally)])
    assert 0 < flows["src_packets"].sum() == tally.packets < 5000 <= tally.packets + source.dropped


@needs("tcpdump")
def test_tcpdumps_refusal_is_passed_on():
    with pytest.raises(FlowvaneError, match=r"cannot capture on lo.*syntax error"):
        open_loopback("port port")


def test_tcpdump_missing_or_not_permitted(tmp_path, monkeypatch):
    mock = tmp_path / "tcpdump"
    mock.write_text("#!/bin/sh\necho 'tcpdump: eth9: You do not have permission' >&2; exit 1\n")
    mock.chmod(0o755)
    for found, advice in [(None, "install tcpdump"), (mock, "cap_net_raw")]:
        monkeypatch.setattr(shutil, "which", lambda *_, found=found, **__: found)
        with pytest.raises(FlowvaneError, match=advice):
            open_source("iface:eth9", OPTIONS)


def test_a_tcpdump_that_stops_is_reported_after_its_flows(tmp_path, monkeypatch):
    (tmp_path / "a.pcap").write_bytes(pcap(session("S sa")))
    mock = tmp_path / "tcpdump"
    script = f"trap '' USR1; echo listening on eth9 >&2; cat {tmp_path}/a.pcap"
    mock.write_text(f"#!/bin/sh\n{script}; echo 'tcpdump: it went down' >&2; exit 1\n")
    mock.chmod(0o755)
    monkeypatch.setattr(shutil, "which", lambda _: mock)
    source, tally = open_source("iface:eth9", OPTIONS), Tally()
    assert len(gather(poll_until(source, tally, lambda _: source.finished))) == 1
    assert tally.problems == {"eth9": "tcpdump stopped: it went down"}


def test_a_port_that_is_taken(sender):
    with pytest.raises(FlowvaneError, match=r"cannot listen on 127\.0\.0\.1"):
        open_source(f"udp://{LOOPBACK}:{sender.getsockname()[1]}", OPTIONS)


@pytest.mark.parametrize("text", ["udp:", "udp:99999", "udp://::1:2055", "netflow:x", "iface:"])
def test_a_misspelt_source_is_refused(text):
    assert is_live(text)
    with pytest.raises(FlowvaneError, match=text):
        open_source(text, OPTIONS)


def test_a_file_comes_before_an_interface_of_the_same_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert is_live("any")
    (tmp_path / "any").mkdir()
    assert not is_live("any")
    assert not is_live("conn.log")


def test_watch_reports_a_scan_in_a_capture_on_standard_input(cli, tmp_path):
    scan = [
        frame for port in range(1, 600) for frame in session("S", service=port, start=port / 100)
    ]
    ran = cli("watch", "-", "--state", tmp_path / "state", "--format", "jsonl", stdin=pcap(scan))
    assert ran.code == 0
    assert json.loads(ran.out.splitlines()[-1])["sources"] == [CLIENT]
