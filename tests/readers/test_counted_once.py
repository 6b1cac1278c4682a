"""One connection counts once, however it is logged."""

import random
from functools import partial
from itertools import pairwise

import polars as pl
import protocol_logs
import pytest
from readers import written
from readers.written import START, WRITERS, Connection, lines, read
from watcher import settled, until, watched

import flowvane
from flowvane.features import channels, parties
from flowvane.features.home import Home
from flowvane.features.summaries import merge, summarise
from flowvane.watch import clock

DESK, FAR, HOUR = "10.0.0.5", "203.0.113.9", 3600
COUNTS = "src_packets", "dst_packets", "src_bytes", "dst_bytes"
_FLAGS = {"S1": ("SPA", "SPA"), "OTH": ("PA", "PA"), "SH": ("FSPA", "")}


class Part(Connection):
    """A connection of which a record shows only some."""

    @property
    def flags(self):
        return _FLAGS.get(self.state) or super().flags


def call(at, port, sent=900, received=1500, seconds=0, src=DESK, dst=FAR, service=443, **more):
    packets = 5 + sent // 1400, 5 + received // 1400
    ends = src, port, dst, service
    return Part(START + at, *ends, "tcp", "SF", seconds, *packets, sent, received)._replace(**more)


def traffic(seed):
    """Browsing, a scan, a beacon, a beacon from one port, an upload and a long session."""
    rng = random.Random(seed)
    ports = iter(rng.sample(range(32_768, 61_000), 1000))
    browsing = [
        call(rng.randrange(10 * HOUR), next(ports), rng.randrange(900, 9000), 40_000,
             rng.randrange(20), f"10.0.1.{rng.randrange(9)}", f"198.51.100.{rng.randrange(9)}")
        for _ in range(200)
    ]  # fmt: skip
    refused = {"state": "REJ", "src_packets": 1, "dst_packets": 1, "dst": "10.0.0.80"}
    scan = [call(n // 20, next(ports), 60, 40, service=1000 + n, **refused) for n in range(200)]
    beacons = [
        call(180 * n + rng.randrange(9), port or next(ports), src=src, dst=dst)
        for n in range(150)
        for src, dst, port in [("10.0.0.6", "192.0.2.6", 0), ("10.0.0.7", "192.0.2.7", 62_000)]
    ]
    upload = call(HOUR + 30, next(ports), rng.randrange(2, 4) * 10**9, 10**7, 900, "10.0.0.8")
    session = call(90, next(ports), 4 * 10**6, 6 * 10**6, 10 * HOUR, "10.0.0.9", "192.0.2.9")
    return sorted([*browsing, *scan, *beacons, upload, session])


def in_status_records(flows, interval=300):
    for flow in flows:
        count = max(flow.duration // interval, 1)
        share = {name: getattr(flow, name) // count for name in COUNTS}
        for n in range(count):
            part = {"ts": flow.ts + n * interval, "duration": interval - 1, **share}
            yield flow._replace(**part, state="OTH" if n else "S1") if count > 1 else flow


def in_running_totals(flow, interval):
    for seconds in range(interval, flow.duration, interval):
        so_far = {name: getattr(flow, name) * seconds // flow.duration for name in COUNTS}
        yield flow._replace(duration=seconds, state="S1", **so_far)


def by_time(flows, seconds):
    files = {}
    for flow in sorted(flows):
        files.setdefault(flow.ts // seconds, []).append(flow)
    return list(files.values())


def backwards(flow):
    """As a sensor that joined midway would log it, if it is long enough for that."""
    if flow.duration < 10:
        return flow
    ends = flow.dst_ip, flow.dst_port, flow.src_ip, flow.src_port
    counts = flow.dst_packets, flow.src_packets, flow.dst_bytes, flow.src_bytes
    return Part(flow.ts, *ends, "tcp", "OTH", flow.duration, *counts)


def one_sided(flow):
    return flow._replace(state="SH" if flow.state == "SF" else "S0", dst_packets=0, dst_bytes=0)


def skewed(flows):
    """A refused call that comes again some seconds later cannot be told from a retry."""
    return [flow._replace(ts=flow.ts + 3) for flow in flows if flow.state == "SF"]


#: Each gives the connections of each of its files.
WAYS = {
    "plain": lambda flows: [flows],
    "exported twice": lambda flows: [sorted(2 * flows)],
    "two clocks": lambda flows: [flows, skewed(flows)],
    "status records": lambda flows: by_time(in_status_records(flows), 2 * HOUR),
    "reversed": lambda flows: [[*map(backwards, flows)]],
    "one-sided": lambda flows: [[*map(one_sided, flows)]],
}
EXPECTED = {
    ("port_scan", DESK), ("beacon", "10.0.0.6"), ("beacon", "10.0.0.7"),
    ("large_upload", "10.0.0.8"), ("long_session", "10.0.0.9"),
}  # fmt: skip


def saved(folder, files, write=written.zeek):
    folder.mkdir(exist_ok=True)
    for number, flows in enumerate(files):
        (folder / f"{number:03}").write_bytes(write(flows))
    return folder


def profiles(flows):
    return channels.profile(parties.name(summarise(flows), Home.parse(["10.0.0.0/8"])).summaries)


def totals(path):
    return profiles(read(path)[0]).select(pl.col("sent", "received").sum()).row(0)


def listed(incidents):
    return {(each.kind, *each.sources): each.bytes_sent for each in incidents}


@pytest.mark.parametrize("write", WRITERS)
def test_every_form_gives_the_same_bytes_and_incidents(tmp_path, write):
    """Each way of logging is given a network of its own, so that one scan judges them all."""
    expected = {}
    for number, (name, way) in enumerate(WAYS.items()):

        def moved(address, number=number):
            first, second, third, last = address.split(".")
            return f"{first}.{second}.{(int(third) + 2 * number)}.{last}"

        flows = traffic(seed=f"{write.__name__} {name}")
        flows = [
            each._replace(src_ip=moved(each.src_ip), dst_ip=moved(each.dst_ip)) for each in flows
        ]
        sent, received = totals(saved(tmp_path / name, way(flows), write))
        assert sent == pytest.approx(sum(each.src_bytes for each in flows), rel=0.01), name
        if name != "one-sided":
            assert received == pytest.approx(sum(each.dst_bytes for each in flows), rel=0.01), name
        for kind, host in EXPECTED:
            own = [each for each in flows if each.src_ip == moved(host)]
            expected[kind, moved(host)] = sum(each.src_bytes for each in own)
    assert listed(flowvane.scan(tmp_path).incidents) == pytest.approx(expected, rel=0.01)


def test_a_log_of_long_connections_adds_nothing(tmp_path):
    upload = call(0, 50_000, 13 * 10**6, 10**5, 5400)
    folder = saved(tmp_path, [[upload], in_running_totals(upload, 600)])
    found = profiles(read(folder)[0])
    assert found.select("flows", "sent", "received").row() == pytest.approx((1, 13e6, 1e5), 1e-4)


def test_order_and_batches_change_nothing(tmp_path):
    flows = traffic(0)
    totals_so_far = [part for flow in flows for part in in_running_totals(flow, 1000)]
    whole = read(saved(tmp_path, [in_status_records(flows), skewed(flows), totals_so_far]))[0]
    shuffled = whole.sample(fraction=1, shuffle=True, seed=0)
    merged = merge(pl.concat(map(summarise, shuffled.iter_slices(300))))
    again = channels.profile(parties.name(merged, Home.parse(["10.0.0.0/8"])).summaries)
    assert again.sort("key").equals(profiles(whole).sort("key"))
    assert again["sent"].sum() == pytest.approx(sum(each.src_bytes for each in flows), rel=0.01)


@pytest.mark.parametrize("proto", ["tcp", "udp"])
@pytest.mark.parametrize("period", [3, 30, 300])
def test_a_beacon_from_one_port_keeps_every_check_in(tmp_path, proto, period):
    beacon = [call(period * n, 50_000, proto=proto) for n in range(50)]
    for files in ([beacon], [beacon, beacon]):
        assert profiles(read(saved(tmp_path, files))[0])["channel_flows"][0] == 50


def test_two_questions_from_one_port_are_not_copies(tmp_path):
    questions = [call(at, 50_000, 75, 130, service=53, proto="udp") for at in (0, 1)]
    assert totals(saved(tmp_path, [questions])) == (150, 260)


@pytest.mark.parametrize("sizes", [[400_000], [400_000, 90_000]])
def test_a_download_that_is_logged_as_a_request_and_a_file(tmp_path, sizes):
    host, program = "qzshop.example", "application/x-dosexec"
    fetching = protocol_logs.flows([3600], port=80, received=sum(sizes))
    parts = [protocol_logs.resolved(fetching, host)]
    for number, size in enumerate(sizes):
        asked = fetching.with_columns(pl.col("ts") + 5 * number)
        answered = asked.with_columns(pl.col("ts") + 0.2)
        parts += [
            protocol_logs.requests(asked, host, "/a.png", size=size, resp_mime_types=[[program]]),
            protocol_logs.log("files", answered, fuid="F1", mime_type=program, seen_bytes=size),
        ]
    (found,) = protocol_logs.scan(tmp_path, parts)
    assert (found.kind, found.bytes_received) == ("download", sum(sizes))


def test_a_flood_from_one_port_is_still_a_flood(tmp_path):
    syn = {"state": "S0", "src_packets": 1, "dst_packets": 0, "src": FAR, "dst": DESK}
    flood = [call(n // 200, 50_000, 44, 0, **syn) for n in range(12_000)]
    (incident,) = flowvane.scan(saved(tmp_path, [flood])).incidents
    assert (incident.kind, incident.flows) == ("flood", 12_000)


def test_a_row_for_each_packet(tmp_path):
    there, back = (DESK, 50_000, FAR, 443), (FAR, 443, DESK, 50_000)
    rows = [(START + n // 2 * 20, *ends, "tcp", 500) for n in range(60) for ends in (there, back)]
    header = ["time,src_ip,src_port,dst_ip,dst_port,proto,bytes"]
    (path := tmp_path / "packets.csv").write_bytes(lines([header, *rows]))
    assert read(path)[0].select("src_bytes", "dst_bytes", "duration").rows() == [
        (30_000, 30_000, 580)
    ]


def test_two_meters_with_different_clocks_in_one_file(tmp_path):
    flows = [call(0, 50_000), call(0, 50_001, seconds=8), call(0, 50_002, seconds=900)]
    for write in (written.aws, written.nfdump_csv):
        found = read(saved(tmp_path, [sorted(flows + skewed(flows))], write))[0]
        assert found["src_bytes"].to_list() == [900] * 3


def test_an_upload_through_a_nat_gateway(tmp_path):
    gateway = "10.0.0.220"
    legs = [
        ("eni-host", DESK, FAR, 44_000, DESK), ("eni-nat", DESK, gateway, 44_000, DESK),
        ("eni-nat", gateway, FAR, 23_000, gateway),
    ]  # fmt: skip
    rows = [
        (interface, *ends, START, START + 50, 6)
        for interface, near, far, port, host in legs
        for ends in [
            (near, far, host, FAR, port, 443, 900, 10**6),
            (far, near, FAR, host, 443, port, 400, 20_000),
        ]
    ]
    header = "interface-id srcaddr dstaddr pkt-srcaddr pkt-dstaddr srcport dstport packets bytes"
    (path := tmp_path / "vpc.log").write_bytes(lines([[header, "start end protocol"], *rows], " "))
    assert flowvane.read(path).select("src_ip", "src_bytes", "dst_bytes").rows() == [
        (DESK, 10**6, 20_000)
    ]


@pytest.fixture
def frequent_checkpoints(monkeypatch):
    monkeypatch.setattr(clock, "MOST_PENDING", 250)


def test_a_state_folder_follows_connections_from_run_to_run(tmp_path, frequent_checkpoints):
    flows = traffic(1)
    upload = max(flows, key=lambda each: each.src_bytes)._replace(duration=7 * HOUR)
    others = in_status_records(each for each in flows if each.src_ip != upload.src_ip)
    logged = sorted([*others, *in_running_totals(upload, HOUR), upload], key=_end)
    third = len(logged) // 3 + 70
    files = [logged[:third], logged[third : 2 * third], logged[2 * third :]]
    logs = tmp_path / "logs"
    for count in range(1, len(files) + 1):
        stepwise = flowvane.scan(saved(logs, files[:count]), state=tmp_path / "state")
    assert listed(stepwise) == pytest.approx(listed(flowvane.scan(logs)), rel=0.01)
    assert set(listed(stepwise)) == EXPECTED
    assert listed(stepwise)["large_upload", upload.src_ip] == pytest.approx(upload.src_bytes, 0.01)


def test_a_watcher_gives_the_same_incidents_across_a_restart(tmp_path, frequent_checkpoints):
    flows = traffic(2)
    logged = sorted([*in_status_records(flows), *skewed(flows[-50:])], key=_end)
    found = []
    for stops in ([len(logged)], [len(logged) * 2 // 3, len(logged)]):
        log, folder = tmp_path / f"conn.{len(stops)}.log", tmp_path / f"state.{len(stops)}"
        log.write_bytes(written.zeek_header())
        for start, stop in pairwise([0, *stops]):
            with log.open("ab") as stream:
                stream.write(written.zeek_rows(logged[start:stop]))
            with watched(log, folder):
                until(partial(settled, folder, stop))
        found.append(listed(flowvane.scan(log, state=folder)))
    assert set(found[0]) == EXPECTED
    assert found[0] == found[1]


def _end(flow):
    return flow.ts + flow.duration


@pytest.fixture
def faults(data):
    if not (folder := data.parent / "faults").is_dir():
        pytest.skip("the samples of faults are not beside this checkout")
    return folder


@pytest.mark.parametrize(
    ("name", "flows", "sent"),
    [("conn-long-counted-twice", 1, 13_500_000), ("aws-through-nat", 1, 12_000_000),
     ("asa-teardown-doubled", 1, 14_000_000), ("ipfix-running-totals", 1, 5_000_000),
     ("aws-long-connection/five-minute-files", 1, 3_606_900)],
)  # fmt: skip
def test_samples_that_were_counted_twice(faults, name, flows, sent):
    largest = profiles(read(faults / name)[0]).sort("channel_sent")[-1]
    assert largest.select("channel_flows", "channel_sent").row(0) == (flows, sent)


def test_other_samples(faults):
    def kinds(name):
        return [(each.kind, each.sources) for each in flowvane.scan(faults / name).incidents]

    control = kinds("aws-long-connection/control.log")
    assert kinds("aws-long-connection/five-minute-files") == control
    assert control == [("long_session", ["10.0.1.5"])]
    first, usual = (
        flowvane.read(faults / "ipfix-data-first" / f"{n}.ipfix") for n in ("x", "control")
    )
    assert (len(first), sorted(first.rows())) == (2, sorted(usual.rows()))
    for path in (faults / "udp-scan-from-53").iterdir():
        assert kinds(path) == [("port_scan", ["10.1.0.66"])]
    assert (len(read(faults / "nfdump-custom-csv")[0]), kinds("nfdump-custom-csv")) == (150, [])
    flows, alerts, _ = read(faults / "eve-alert-from-server")
    ends = "src_ip", "src_port", "dst_ip", "dst_port"
    assert len(alerts.join(flows, on=ends, how="semi")) == len(alerts) == 2
    assert kinds("one-sided-download") == []
    assert "replies" in read(faults / "one-sided-download")[2].blind_spots()
