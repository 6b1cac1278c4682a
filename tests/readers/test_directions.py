"""Who began a connection, and what is made of one that the sensor saw only in part."""

import pytest
from readers.written import START, TEXT, Connection, lines, read, zeek_header

import flowvane
from flowvane import addresses
from flowvane.features.summaries import summarise
from flowvane.readers.blind_spots import BLIND_AFTER

CLIENT, SERVER = "10.0.0.5", "203.0.113.9"
WHOLE = {
    "ts": START, "id.orig_h": CLIENT, "id.orig_p": 50_000, "id.resp_h": SERVER, "id.resp_p": 443,
    "proto": "tcp", "duration": 1, "conn_state": "SF", "history": "ShADadFf", "orig_bytes": 500,
    "resp_bytes": 6000, "orig_pkts": 10, "orig_ip_bytes": 900, "resp_pkts": 8,
    "resp_ip_bytes": 6320,
}  # fmt: skip
SILENT = {"resp_bytes": 0, "resp_pkts": 0, "resp_ip_bytes": 0}
NO_REPLIES = {**SILENT, "conn_state": "SH", "history": "SADF"}
LONE_DATAGRAM = {**SILENT, "proto": "udp", "conn_state": "S0", "history": "D"}
BACKWARDS = {"id.orig_h": SERVER, "id.orig_p": 443, "id.resp_h": CLIENT, "id.resp_p": 50_000}


@pytest.fixture
def save(tmp_path):
    def save(content):
        (path := tmp_path / "log").write_bytes(content)
        return path

    return save


def conn_log(*changes):
    rows = [(WHOLE | {"ts": START + n} | each).values() for n, each in enumerate(changes)]
    return zeek_header(fields=list(WHOLE)) + lines(rows, "\t")


def sources(flows):
    return addresses.to_text(flows["src_ip"]).to_list()


def kinds(path):
    return [incident.kind for incident in flowvane.scan(path).incidents]


@pytest.mark.parametrize("write", TEXT)
def test_every_source_turns_round_a_connection_that_it_joined_midway(save, write):
    class Midway(Connection):
        flags = "PA", "PA"

    midway = Midway(START, SERVER, 443, CLIENT, 50_000, "tcp", "OTH", 2.0, 7, 9, 7000, 900)
    flows = read(save(write([midway])))[0]
    assert sources(flows) == [CLIENT]
    assert flows.select("dst_port", "src_bytes", "dst_bytes").row(0) == (443, 900, 7000)


@pytest.mark.parametrize("write", TEXT)
@pytest.mark.parametrize(
    "probe", [("udp", "S0", 0.0, 1, 0, 28, 0), ("tcp", "S0", 0.0, 1, 0, 44, 0)], ids=["udp", "tcp"]
)
def test_no_source_turns_round_a_scan_from_port_53(save, write, probe):
    scan = [Connection(START, CLIENT, 53, SERVER, port, *probe) for port in (22, 2000, 50_000)]
    assert sources(read(save(write(scan)))[0]) == [CLIENT] * 3


@pytest.mark.parametrize(
    ("change", "source", "state"),
    [
        ({"history": "DadAr", "conn_state": "RSTR"}, CLIENT, "RSTO"),
        ({}, SERVER, "SF"),
        ({"history": "DadAFf", "id.orig_p": 20}, SERVER, "SF"),
        (LONE_DATAGRAM, SERVER, "S0"),
        ({"history": "Ar", "conn_state": "RSTRH", "id.resp_p": 8081, "orig_pkts": 1,
          "orig_bytes": 0, "orig_ip_bytes": 40}, SERVER, "RSTRH"),
        ({"proto": "udp", "history": "^d", "conn_state": "SHR", "id.orig_p": 2000, "id.resp_p": 53,
          "orig_pkts": 0, "resp_pkts": 1, "resp_bytes": 0, "resp_ip_bytes": 28}, CLIENT, "S0"),
    ],
    ids=["midway", "SYN seen", "FTP data", "unasked", "ACK scan", "a probe that Zeek turned"],
)  # fmt: skip
def test_flows_from_a_servers_port(save, change, source, state):
    flows = read(save(conn_log(BACKWARDS | change)))[0]
    assert (sources(flows), flows["state"].to_list()) == ([source], [state])


def one_way_table(count, replies):
    rows = [["time,proto,src_ip,src_port,dst_ip,dst_port,packets,bytes"]]
    for n in range(count):
        rows.append([START + n, 6, CLIENT, 40_000 + n, SERVER, 443, 10, 900])
        rows += [[START + n, 6, SERVER, 443, CLIENT, 40_000 + n, 8, 6000]] * replies
    return lines(rows)


@pytest.mark.parametrize(("replies", "received"), [(True, 6000), (False, None)])
def test_a_table_is_paired_if_its_rows_come_in_pairs(save, replies, received):
    flows = read(save(one_way_table(20, replies)))[0]
    assert (sources(flows), flows["dst_bytes"].to_list()) == ([CLIENT] * 20, [received] * 20)


def test_a_scan_from_port_53_in_a_table_without_flags(save):
    rows = [
        row
        for port in range(1000, 60_000, 500)
        for row in (
            [START, 6, SERVER, 53, CLIENT, port, 1, 44],
            [START + 0.02, 6, CLIENT, port, SERVER, 53, 1, 40],
        )
    ]
    assert set(sources(read(save(one_way_table(0, True) + lines(rows)))[0])) == {SERVER}


@pytest.mark.parametrize("batch_size", [3, 1000])
def test_unseen_replies_are_missing_and_reported_and_are_not_failures(save, batch_size):
    unanswered = {**SILENT, "conn_state": "S0", "history": "S", "orig_bytes": 0, "orig_pkts": 15}
    log = [LONE_DATAGRAM, *[NO_REPLIES] * BLIND_AFTER, LONE_DATAGRAM, unanswered, {}, LONE_DATAGRAM]
    flows, _, tally = read(save(conn_log(*log)), batch_size=batch_size)
    assert flows["dst_packets"].to_list() == [0, *[None] * (BLIND_AFTER + 1), 0, 8, 0]
    assert summarise(flows)["failed"].sum() == 3
    (notice,) = tally.warnings()
    assert "the replies of 10 connections are missing" in notice
    assert "both directions" in notice


def test_a_few_unseen_replies_are_no_news(save):
    assert read(save(conn_log(*[NO_REPLIES, *[{}] * 20] * 10)))[2].warnings() == []


def test_without_replies_a_download_is_no_flood_and_an_upload_is_still_found(save):
    stream = {**NO_REPLIES, "duration": 300, "orig_pkts": 600_000}
    assert kinds(save(conn_log(stream | {"orig_ip_bytes": 600_000 * 52}))) == []
    assert kinds(save(conn_log(stream | {"orig_ip_bytes": 600_000 * 1500}))) == ["large_upload"]


def test_a_host_whose_packets_zeek_dropped_is_named(save):
    dropped = {"conn_state": "SHR", "history": "^hCadf", "orig_pkts": 0, "orig_ip_bytes": 0}
    flows, _, tally = read(save(conn_log(*[dropped] * 12, {"history": "ShADCadFf"})))
    assert flows["src_bytes"].to_list() == [None] * 12 + [900]
    (notice,) = tally.warnings()
    assert f"{CLIENT} for their checksums, in 12 flows. Run it with -C" in notice


@pytest.mark.parametrize(
    ("payload", "sent"), [(300_000, 300_400), (1000, 900), (2**31, 900), ("-", 900)]
)
def test_the_credible_one_of_payload_and_ip_bytes_is_used(save, payload, sent):
    assert read(save(conn_log({"orig_bytes": payload})))[0]["src_bytes"].to_list() == [sent]


def test_mended_flows_read_back_as_they_were_written(save, tmp_path, cli):
    log = save(conn_log(*[NO_REPLIES] * BLIND_AFTER, LONE_DATAGRAM, BACKWARDS, {}))
    assert cli("flows", log, "--output", tmp_path / "flows.csv").code == 0
    assert flowvane.read(tmp_path / "flows.csv").equals(flowvane.read(log))
