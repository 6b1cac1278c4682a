"""A made-up Suricata log in which every field of free text holds markup."""

import json
from datetime import UTC, datetime, timedelta

TOKEN = "0123456789abcdef0123456789abcdef"
START = datetime(2026, 3, 2, tzinfo=UTC)
UPLOADER, SERVER = "10.0.1.9", "203.0.113.9"
CALLER, CONTROLLER, DOMAIN = "10.0.1.4", "203.0.113.66", "quietharbour.example"
FIELDS = ("uid", "service", "name", "alert", "file")


def markup(field):
    return f"\"'><img class=planted src={field} onerror=alert(1)>"


def event(second, src, dst, port, **members):
    time = (START + timedelta(seconds=second)).strftime("%Y-%m-%dT%H:%M:%S.%f%z")
    ends = {"src_ip": src, "src_port": 50_000, "dest_ip": dst, "dest_port": port, "proto": "TCP"}
    return {"timestamp": time, **ends, **members}


def flow(second, src, dst, port, sent=2000, received=9000, **members):
    made = event(second, src, dst, port, event_type="flow", **members)
    counts = {
        "pkts_toserver": 1 + sent // 400,
        "pkts_toclient": received // 400,
        "bytes_toserver": sent,
        "bytes_toclient": received,
    }
    flags = {"tcp_flags_ts": "1b" if received else "02", "tcp_flags_tc": "1b" if received else "00"}
    times = dict.fromkeys(("start", "end"), made["timestamp"])
    return made | {"flow": counts | times, "tcp": flags}


def everyday():
    return [
        flow(n * 97, f"10.0.1.{n % 11}", f"198.51.100.{n % 7}", 443, flow_id=n) for n in range(200)
    ]


def port_scan(number, ports):
    scanner, target, start = f"10.0.2.{number}", f"10.0.0.{10 + number}", 3700 * number
    return [flow(start + port / 50, scanner, target, port, 74, 0) for port in range(1, ports)]


def upload():
    ends, odd = (UPLOADER, SERVER, 443), {"flow_id": markup("uid"), "app_proto": markup("service")}
    return [
        *(flow(9000 + n * 70, *ends, sent=900_000_000, **odd) for n in range(3)),
        flow(9400, *ends, sent=900_000_000),  # known by its file, having no id
        event(9000, *ends, event_type="tls", tls={"sni": markup("name")}),
        event(9000, *ends, event_type="alert", alert={"signature": markup("alert") + "\u202e"}),
    ]


def beacon(check_ins=260):
    """One a minute, each after a look-up and with a hello. One of them also makes a request."""
    ends, name = (CALLER, CONTROLLER, 443), f"cdn.{DOMAIN}"
    answer = {"version": 2, "type": "answer", "rrname": name, "rrtype": "A", "rcode": "NOERROR"}
    answer["answers"] = [{"rrname": name, "rrtype": "A", "rdata": CONTROLLER}]
    hello = {"sni": name, "subject": "CN=harbour", "issuerdn": "CN=harbour"}
    request = {"hostname": name, "url": markup("uri"), "http_method": "POST"}
    events = [
        event(70, *ends, event_type="http", http=request | {"http_user_agent": "agent/1"}),
        event(70, *ends, event_type="alert", alert={"signature": "Odd hello", "severity": 2}),
    ]
    for n in range(check_ins):
        second, own = 10 + 60 * n, {"src_port": 40_000 + n, "flow_id": 10_000 + n}
        events += [
            event(second - 1, CALLER, "10.0.0.53", 53, event_type="dns", proto="UDP", dns=answer),
            event(second, *ends, event_type="tls", tls=hello, **own),
            flow(second, *ends, sent=900, received=1200, **own),
        ]
    return events


def write_log(folder, events):
    path = folder / f"{markup('file')}.json"
    path.write_text("".join(json.dumps(each) + "\n" for each in events))
    return path
