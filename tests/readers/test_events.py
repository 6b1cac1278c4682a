"""Events from Zeek and Suricata: the same whichever sensor saw them, and however they are cut."""

import random
import re

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from readers.written import (
    START,
    clock,
    connections,
    json_lines,
    lines,
    read,
    suricata,
    zeek,
    zeek_header,
    zeek_json,
)

from flowvane import addresses
from flowvane.readers import Follower, ReadOptions, Tally
from flowvane.schema import EVENT, LONGEST_TEXT, MOST_ANSWERS

CLIENT, SERVER = "10.0.0.5", "192.0.2.1"
SHARE, SUBJECT = r"\\files\ADMIN$", r"CN=example.org,O=Example\, Inc.,C=US"
SVCCTL, DRSUAPI = "367abb81-9844-35f1-ad32-98f038001003", "e3514235-4b06-11d1-ab04-00c04fc2dcd2"


def ids(port):
    ends = {"id.orig_h": CLIENT, "id.orig_p": 50_000, "id.resp_h": SERVER, "id.resp_p": port}
    return {"ts": START, "uid": "C1", **ends}


def eve(kind, port, back=False, flow_id=None, second=0, outer=(), **body):
    ends = [(CLIENT, 50_000), (SERVER, port)]
    (src_ip, src_port), (dest_ip, dest_port) = ends[::-1] if back else ends
    return {
        "timestamp": clock(START + second, "%Y-%m-%dT%H:%M:%S.%f+0000"),
        "flow_id": flow_id or port,
        "event_type": kind,
        **{"src_ip": src_ip, "src_port": src_port, "dest_ip": dest_ip, "dest_port": dest_port},
        "proto": "TCP",
        **dict(outer),
        kind: body,
    }


def smb(command, tree_id, status="STATUS_SUCCESS", **body):
    return eve(
        "smb", 445, command=f"SMB2_COMMAND_{command}", status=status, tree_id=tree_id, **body
    )


QUESTION = {"rrname": "WWW.Example.org", "rrtype": "A"}
RECORDS = [
    {**QUESTION, "rrtype": "CNAME", "rdata": "cdn.test"},
    {"rrname": "cdn.test", "rrtype": "A", "rdata": "192.0.2.9"},
]
QUERY, REPLY = {"id": 7, "type": "query"}, {"id": 7, "type": "answer", "rcode": "NOERROR"}
GROUPED = {"A": ["192.0.2.9"], "CNAME": ["cdn.test"]}
LOOKUPS = {
    "version 1": [
        eve("dns", 53, **QUERY, **QUESTION),
        *(eve("dns", 53, back=True, **REPLY, **record) for record in RECORDS),
    ],
    "version 2": [
        *[eve("dns", 53, **QUERY, **QUESTION)] * 2,
        eve("dns", 53, version=2, **REPLY, **QUESTION, answers=RECORDS, grouped=GROUPED),
    ],
    "replies only": [eve("dns", 53, version=2, **REPLY, **QUESTION, grouped=GROUPED)],
    "version 3": [
        eve("dns", 53, version=3, id=7, type="request", rcode="NOERROR", queries=[QUESTION]),
        eve("dns", 53, True, version=3, **REPLY | {"type": "response"}, queries=[QUESTION],
            answers=RECORDS),
    ],
}  # fmt: skip

# One story as each sensor logs it, and the events that both must give.
ZEEK = [
    ("dns", {**ids(53), "query": "WWW.Example.org", "qtype_name": "A", "rcode_name": "NOERROR",
             "answers": ["cdn.test", "192.0.2.9"]}),
    ("ssl", {**ids(443), "server_name": "example.net", "subject": SUBJECT, "issuer": "CN=CA",
             "ja3": "abc", "cert_chain_fps": ["0a1b", "ffff"], "sni_matches_cert": False}),
    ("quic", {**ids(443), "client_initial_dcid": "00", "server_name": "quic.test"}),
    ("http", {**ids(8080), "method": "GET", "host": "cover.test", "uri": "http://u@real.test:81/a",
              "user_agent": "curl", "status_code": 404, "response_body_len": 9,
              "resp_mime_types": ["application/x-dosexec"]}),
    ("http", {**ids(8080), "method": "CONNECT", "uri": "Tunnel.test:443"}),
    ("files", {**ids(80), "is_orig": False, "filename": "a.png", "seen_bytes": 70,
               "mime_type": "application/x-dosexec"}),
    ("dce_rpc", {**ids(49667), "named_pipe": "49667", "endpoint": "drsuapi",
                 "operation": "DRSGetNCChanges"}),
    ("ntlm", {**ids(445), "username": "ann", "hostname": "PC7", "domainname": "X",
              "success": False}),
    ("smb_mapping", {**ids(445), "path": SHARE, "share_type": "DISK"}),
    ("smb_files", {**ids(445), "action": "SMB::FILE_WRITE", "path": SHARE, "name": "a.exe"}),
    ("kerberos", {**ids(88), "request_type": "AS", "client": "ann/X", "service": "krbtgt/X",
                  "success": False, "error_msg": "KDC_ERR_PREAUTH_FAILED"}),
    ("ssh", {**ids(22), "auth_attempts": 0, "client": "SSH-2.0-OpenSSH_9.6"}),
    ("notice", {**ids(8081), "note": "Intel::Notice"}),
]  # fmt: skip
EVE = [
    *LOOKUPS["version 2"],
    eve("tls", 443, sni="example.net", subject="C=US, O=Example, Inc., CN=example.org",
        issuerdn="CN=CA", ja3={"hash": "abc"}, fingerprint="0a:1b",
        subjectaltname=["*.example.net"]),
    eve("quic", 443, sni="quic.test"),
    eve("http", 8080, http_method="GET", hostname="cover.test", url="http://u@real.test:81/a",
        http_user_agent="curl", status=404, length=9, http_content_type="application/x-msdownload"),
    eve("http", 8080, http_method="CONNECT", url="Tunnel.test:443"),
    eve("fileinfo", 80, back=True, filename="a.png", size=70, magic="PE32+ executable (GUI)"),
    eve("dcerpc", 49667, request="BIND",
        interfaces=[{"uuid": SVCCTL, "ack_result": 2}, {"uuid": DRSUAPI, "ack_result": 0}]),
    eve("dcerpc", 49667, request="REQUEST", req={"opnum": 3}),
    smb("SESSION_SETUP", 0, "STATUS_MORE_PROCESSING_REQUIRED"),
    smb("SESSION_SETUP", 0, "STATUS_LOGON_FAILURE", ntlmssp={"user": "ann", "host": "PC7"}),
    smb("TREE_CONNECT", 5, share=SHARE, share_type="FILE"),
    smb("WRITE", 5, filename="a.exe"),
    eve("krb5", 88, back=True, msg_type="KRB_AS_REQ", cname="ann", realm="X", sname="krbtgt/X"),
    eve("krb5", 88, msg_type="KRB_ERROR", error_code="KDC_ERR_PREAUTH_FAILED", cname="<empty>",
        realm="<empty>", sname="krbtgt/X", encryption="<none>"),
    eve("ssh", 22, client={"proto_version": "2.0", "software_version": "OpenSSH_9.6"}),
    eve("alert", 8081, back=True, outer={"direction": "to_client"}, signature="Intel::Notice",
        category="Intel", severity=2),
]  # fmt: skip
LOOKED_UP = [
    {"kind": "dns", "dst_port": 53, "name": "www.example.org", "action": "A", "outcome": "NOERROR",
     "failed": False, "size": len("cdn.test192.0.2.9")},
    {"kind": "answer", "dst_ip": "192.0.2.9", "name": "www.example.org"},
]  # fmt: skip
EXPECTED = [
    *LOOKED_UP,
    {"kind": "tls", "name": "example.net", "target": SUBJECT, "agent": "abc", "detail": "CN=CA",
     "certificate": "0a1b", "mismatched": True},
    {"kind": "tls", "name": "quic.test"},
    {"kind": "http", "name": "real.test", "action": "GET", "agent": "curl", "outcome": "404",
     "failed": True, "size": 9, "detail": "application/x-dosexec"},
    {"kind": "http", "name": "tunnel.test", "action": "CONNECT", "failed": None},
    {"kind": "file", "action": "download", "target": "a.png", "detail": "application/x-dosexec",
     "size": 70},
    {"kind": "rpc", "action": "DRSGetNCChanges", "target": "drsuapi", "detail": "49667"},
    {"kind": "ntlm", "name": "pc7", "agent": "ann", "failed": True},
    {"kind": "smb_share", "target": SHARE, "detail": "DISK"},
    {"kind": "smb_file", "action": "SMB::FILE_WRITE", "target": "a.exe", "detail": SHARE},
    {"kind": "kerberos", "action": "AS", "agent": "ann/X", "target": "krbtgt/X", "detail": None,
     "outcome": "KDC_ERR_PREAUTH_FAILED", "failed": True},
    {"kind": "ssh", "agent": "SSH-2.0-OpenSSH_9.6"},
    {"kind": "alert", "dst_port": 8081, "action": "Intel::Notice", "detail": "Intel", "level": 2},
]  # fmt: skip


def table(path, record):
    def cell(value):
        if isinstance(value, bool):
            return "FT"[value]
        return ",".join(value) if isinstance(value, list) else str(value).replace("\\", "\\\\")

    return zeek_header(path, list(record)) + lines([map(cell, record.values())], "\t")


FORMS = {
    "joined tables": zeek(connections(2)) + b"".join(table(*log) for log in ZEEK),
    "joined JSON": zeek_json(connections(30)) + json_lines(record for _, record in ZEEK),
    "EVE": suricata(connections(2)) + json_lines(EVE),
}


def events_in(tmp_path, content):
    (path := tmp_path / "log").write_bytes(content)
    _, events, tally = read(path)
    assert events.schema == EVENT
    assert tally.warnings() == []
    return events


def check(events, expected):
    rows = events.with_columns(map(addresses.to_text, events.select("src_ip", "dst_ip"))).to_dicts()
    expected = [{"src_ip": CLIENT, "dst_ip": SERVER} | each for each in expected]
    assert [{k: row[k] for k in each} for row, each in zip(rows, expected, strict=True)] == expected


@pytest.mark.parametrize("form", FORMS)
def test_both_sensors_give_the_same_events(tmp_path, form):
    check(events_in(tmp_path, FORMS[form]), EXPECTED)


@pytest.mark.parametrize("write", [table, lambda _, record: json_lines([record])])
def test_each_zeek_log_is_recognised_alone(tmp_path, write):
    for number, log in enumerate(ZEEK):
        (tmp_path / f"{number:02}.log").write_bytes(write(*log))
    flows, events, tally = read(tmp_path)
    check(events, EXPECTED)
    assert (len(flows), tally.lines()) == (0, ["Read 14 events from 13 files."])


def test_a_zeek_log_reads_as_parquet(tmp_path):
    pl.DataFrame([ZEEK[0][1]]).write_parquet(tmp_path / "dns.parquet")
    check(read(tmp_path)[1], LOOKED_UP)


@pytest.mark.parametrize("version", LOOKUPS)
def test_a_query_and_its_reply_are_one_look_up(tmp_path, version):
    check(events_in(tmp_path, json_lines(LOOKUPS[version])), LOOKED_UP)


def test_a_question_that_is_asked_again_later_is_another_look_up(tmp_path):
    records = [eve("dns", 53, second=60 * n, **QUERY, **QUESTION) for n in range(3)]
    assert events_in(tmp_path, json_lines(records))["outcome"].to_list() == [None] * 3


def test_records_that_arrive_one_at_a_time_give_the_same_events(tmp_path):
    follower, found = Follower(tmp_path, None, ReadOptions()), []
    for record in EVE:
        with (tmp_path / "eve.json").open("ab") as file:
            file.write(json_lines([record]))
        found += [batch.events for batch in follower.poll(Tally())]
    unanswered = {"kind": "dns", "name": "www.example.org", "outcome": None}
    check(pl.concat(found), [unanswered, *EXPECTED[1:]])


def test_a_call_over_smb_has_its_pipe_and_interface(tmp_path):
    records = [
        smb("TREE_CONNECT", 1, named_pipe=r"\files\IPC$", service={"response": "IPC"}),
        smb("CREATE", 1, filename="svcctl"),
        smb("WRITE", 1, dcerpc={"request": "BIND", "interfaces": [{"uuid": SVCCTL}]}),
        smb("IOCTL", 1, dcerpc={"opnum": 12, "response": "FAULT"}),
    ]
    expected = [
        {"kind": "smb_share", "target": r"\\files\IPC$", "detail": "PIPE"},
        {"action": "SMB::PIPE_OPEN", "target": "svcctl"},
        {"action": "CreateServiceW", "target": "svcctl", "detail": r"\pipe\svcctl", "failed": True},
    ]
    check(events_in(tmp_path, json_lines(records)), expected)


@pytest.mark.parametrize(
    ("port", "back", "outer"),
    [
        (60_000, True, {"flow": {"src_ip": CLIENT, "src_port": 50_000}}),
        (60_000, False, {"flow": {"src_ip": CLIENT, "src_port": 50_000}}),
        (443, True, {"flow": {"pkts_toclient": 3}}),
        (443, False, {}),
    ],
)
def test_an_alert_has_the_ends_of_its_flow_and_not_of_its_packet(tmp_path, port, back, outer):
    record = eve("alert", port, back, outer=outer, signature="x")
    check(events_in(tmp_path, json_lines([record])), [{"dst_port": port}])


def test_a_lease_has_the_address_that_the_client_got(tmp_path):
    request = {"src_ip": "0.0.0.0", "src_port": 68, "dest_ip": "255.255.255.255"}
    by_suricata = [
        eve("dhcp", 67, outer=request, client_mac="m", hostname="PC7", dhcp_type="request"),
        eve("dhcp", 67, True, client_mac="m", assigned_ip="10.0.0.77", dhcp_type="ack"),
    ]
    lease = {"server_addr": SERVER, "assigned_addr": "10.0.0.77", "host_name": "PC7"}
    by_zeek = [{"ts": START, "uids": ["C1"], **lease}, {"ts": START, "msg_types": ["DISCOVER"]}]
    for records in (by_suricata, by_zeek):
        check(events_in(tmp_path, json_lines(records)), [{"src_ip": "10.0.0.77", "name": "pc7"}])


def test_zeek_records_without_a_connection(tmp_path):
    hosts = {"tx_hosts": [SERVER], "rx_hosts": [CLIENT], "conn_uids": ["C9"], "is_orig": False}
    records = [
        {"ts": START, "fuid": "F1", **hosts, "seen_bytes": 5},
        {"ts": START, "id": "F2", "certificate.subject": SUBJECT, "san.dns": ["A.test", "b.test"]},
        {"ts": START, "note": "SSH::Password_Guessing", "src": CLIENT},
        {"ts": START, "note": "CaptureLoss::Too_Much_Loss"},
    ]
    expected = [
        {"kind": "file", "uid": "C9"},
        {"src_ip": None, "dst_ip": None, "name": "a.test", "certificate": "F2"},
        {"kind": "alert", "dst_ip": None, "level": 2},
    ]
    check(events_in(tmp_path, json_lines(records)), expected)


def test_a_json_log_may_begin_with_records_that_have_no_fields_of_their_own(tmp_path):
    records = [{"@stream": "kerberos", **ids(445)}] * 30 + [dict(ZEEK)["kerberos"]]
    check(events_in(tmp_path, json_lines(records)), [{"kind": "kerberos"}])


def test_a_firewall_table_with_a_column_named_like_zeeks_holds_flows(tmp_path):
    rows = [["time,src,dst,uid,action,note"], [START, CLIENT, SERVER, 1, "allow", "ok"]]
    (tmp_path / "table.csv").write_bytes(lines(rows))
    assert [len(frame) for frame in read(tmp_path)[:2]] == [1, 0]


def test_answers_are_bounded_and_text_is_never_taken_for_an_address(tmp_path):
    lookup = dict(ZEEK)["dns"]
    many = lookup | {"answers": [f"198.51.100.{n}" for n in range(200)]}
    text = lookup | {"qtype_name": "TXT", "answers": ["TXT 11 a,192.0.2.7"]}
    events = events_in(tmp_path, json_lines([many, text]))
    assert events["kind"].to_list() == ["dns", *["answer"] * MOST_ANSWERS, "dns"]


HOSTILE = [
    None, True, -1, 1e300, 2**70, "", "-", "é\0\"\\,\t" * 200, "a" * 5000, "\ud800", "::", [], [[]],
    [None, 1, {"rdata": 2}], {}, {"hash": {}}, "0.0.0.0", "CONNECT", "KRB_ERROR",
]  # fmt: skip


def mutated(record, rng):
    changed = {k: mutated(v, rng) if isinstance(v, dict) else v for k, v in record.items()}
    for key in rng.sample(list(changed), min(rng.randrange(3), len(changed))):
        changed[key] = rng.choice(HOSTILE)
    return {key: value for key, value in changed.items() if value is not None}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", FORMS)
def test_no_record_breaks_the_schema_or_harms_the_records_before_it(tmp_path, form, seed):
    rng = random.Random(seed)
    sound = events_in(tmp_path, FORMS[form])
    if form == "joined tables":
        bad = [table(*log) for log in ZEEK * 2]
        bad = [bytes(rng.randrange(256) if rng.random() < 0.01 else b for b in log) for log in bad]
    else:
        records = EVE if form == "EVE" else [record for _, record in ZEEK]
        elsewhere = {"flow_id": 1}
        bad = [json_lines([mutated(each | elsewhere, rng)]) for each in records * 10 ** (seed % 3)]
    (path := tmp_path / "log").write_bytes(FORMS[form] + b"".join(bad))
    events = read(path, batch_size=97)[1]
    assert_frame_equal(events[: len(sound)], sound)
    assert events.select("ts", "kind", "file", "position").null_count().row(0) == (0, 0, 0, 0)
    assert not events.filter(pl.col("kind") != "certificate")["src_ip"].has_nulls()
    longest = events.select(pl.col(pl.String).str.len_chars().max()).max_horizontal().item()
    assert longest <= LONGEST_TEXT


@pytest.mark.parametrize("key", ["ts", "timestamp"])
def test_a_log_whose_every_time_is_unreadable_is_skipped_and_counted(tmp_path, key):
    records = EVE if key == "timestamp" else [record for _, record in ZEEK]
    (tmp_path / "log").write_bytes(json_lines(each | {key: "soon"} for each in records))
    _, events, tally = read(tmp_path)
    assert (len(events), tally.rows_skipped + tally.other_records) == (0, len(records))


@pytest.mark.parametrize(
    "record",
    [
        dict(ZEEK)["dns"],
        {"ts": START, "uids": ["C1"], "assigned_addr": CLIENT, "host_name": "PC7"},
        {"ts": START, "id": "F1", "certificate.serial": "01", "certificate.subject": SUBJECT},
        {"ts": START, "note": "Scan::Address_Scan", "src": CLIENT, "suppress_for": 60},
    ],
    ids=["dns", "dhcp", "x509", "notice"],
)
def test_a_folder_with_one_log_of_events_can_be_scanned(tmp_path, cli, record):
    (tmp_path / "only.log").write_bytes(json_lines([record]))
    ran = cli("scan", tmp_path)
    assert ran.code == 0
    assert re.search(r"Read \d events? from 1 file", ran.err)
