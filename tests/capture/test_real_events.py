"""The events of real captures, against those that Wireshark and Suricata find in them."""

import hashlib
import os
import shutil
import subprocess
from collections import Counter

import polars as pl
import pytest
from capture.wires import events

from flowvane.readers import ReadOptions, Tally, read_batches

#: With FLOWVANE_ALL_CAPTURES=1, every sample capture is compared.
SAMPLES = (
    "nfstream/alexa-app.pcapng", "nfstream/iphone.pcap", "nfstream/smtp-starttls.pcap",
    "zeek-other/http_bro.org.pcap", "zeek-pairs/wikipedia.pcap",
)  # fmt: skip
CASES = (
    "dns-dns2tcp", "dns-dnscat2-txt", "dns-iodine-android-mx", "ndpi-netflix", "ndpi-opera-vpn",
    "slowloris", "tinba-dga",
)  # fmt: skip
FILTER = (
    "!icmp && !icmpv6 && !tcp.analysis.retransmission && "
    "(dns || tcp && (tls.handshake.type == 1 || http.request))"
)
FIELDS = {
    "query": "dns.qry.name", "is_reply": "dns.flags.response", "code": "dns.flags.rcode",
    "answers": "dns.count.answers", "types": "dns.resp.type", "a": "dns.a", "aaaa": "dns.aaaa",
    "method": "http.request.method", "host": "http.host", "uri": "http.request.uri",
    "agent": "http.user_agent", "name": "tls.handshake.extensions_server_name",
    "version": "tls.handshake.version", "versions": "tls.handshake.extensions.supported_version",
    "ciphers": "tls.handshake.ciphersuite", "extensions": "tls.handshake.extension.type",
    "signatures": "tls.handshake.sig_hash_alg", "alpn": "tls.handshake.extensions_alpn_str",
}  # fmt: skip


def ja4(hello):
    """From Wireshark's reading of the hello, and independent of our own decoder."""

    def codes(field):
        numbers = (int(each, 0) for each in hello[field].split("\x1f") if each)
        return [f"{n:04x}" for n in numbers if n not in range(0x0A0A, 0x10000, 0x1010)]

    def digest(text):
        return hashlib.sha256(text.encode()).hexdigest()[:12] if text else "0" * 12

    ciphers, extensions, signatures = map(codes, ("ciphers", "extensions", "signatures"))
    highest = max(codes("versions") or codes("version"))
    version = {"0300": "s3", "0301": "10", "0302": "11", "0303": "12", "0304": "13"}.get(highest)
    alpn = hello["alpn"].split("\x1f")[0] or "0"
    others = ",".join(sorted(code for code in extensions if code not in ("0000", "0010")))
    return (
        f"t{version or '00'}{'d' if '0000' in extensions else 'i'}"
        f"{len(ciphers):02}{len(extensions):02}{alpn[0]}{alpn[-1]}_"
        f"{digest(','.join(sorted(ciphers)))}_"
        f"{digest('_'.join(filter(None, [others, ','.join(signatures)])))}"
    )


def wiresharks(path):
    fields = [f"-e{field}" for field in FIELDS.values()]
    command = ["tshark", "-nr", path, "-Y", FILTER, "-Tfields", "-Eaggregator=\x1f", *fields]
    for line in subprocess.run(command, capture_output=True, text=True).stdout.split("\n")[:-1]:
        row = dict(zip(FIELDS, line.split("\t"), strict=True))
        if row["ciphers"]:
            yield "tls", row["name"], ja4(row)
        elif row["method"]:
            yield "http", row["method"], row["host"], row["uri"][:255], row["agent"][:255]
        elif row["query"]:
            yield "dns", row["query"]
            found = {
                kind: iter(row[name].split("\x1f")) for kind, name in (("1", "a"), ("28", "aaaa"))
            }
            for kind in row["types"].split("\x1f")[: int(row["answers"])]:
                if kind in found:
                    yield "answer", row["query"], next(found[kind])


def ours(path):
    columns = {
        "dns": ["name"], "answer": ["name", "dst_ip"], "tls": ["name", "agent"],
        "http": ["action", "name", "target", "agent"],
    }  # fmt: skip
    for event in events(path.read_bytes())[0].iter_rows(named=True):
        yield event["kind"], *(event[name] or "" for name in columns[event["kind"]])


def counted(found):
    """Wireshark lists each DNS message and we list look-ups, so those are counted once a name."""
    found = Counter(found)
    return Counter({key: n if key[0] in ("tls", "http") else 1 for key, n in found.items()})


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_events_agree_with_wiresharks(data):
    paths = [data / "captures" / name for name in SAMPLES]
    if os.environ.get("FLOWVANE_ALL_CAPTURES"):
        paths = [path for path in sorted(data.glob("captures/*/*")) if ".pcap" in path.suffix]
    totals, missed, extra = Counter(), Counter(), Counter()
    for path in paths:
        theirs, found = counted(wiresharks(path)), counted(ours(path))
        totals.update(key[0] for key in theirs.elements())
        missed.update((path.name, *key) for key in (theirs - found).elements())
        extra.update((path.name, *key) for key in (found - theirs).elements())
    print(totals, f"{missed.total()} missed:", *missed, f"{extra.total()} more:", *extra, sep="\n")
    assert min(totals[kind] for kind in ("dns", "answer", "tls", "http")) > 30
    assert missed.total() + extra.total() <= 0.003 * totals.total()


@pytest.mark.parametrize("case", CASES)
def test_events_agree_with_suricatas(data, case):
    def read(folder):
        batches = read_batches([data / "casebook" / case / folder], ReadOptions(), Tally())
        found = pl.concat(batch.events for batch in batches).with_columns(
            pl.when(kind="http").then(pl.col("target", "agent")),
            pl.when(pl.col("kind") != "tls").then("outcome"),
        )
        columns = "kind", "src_ip", "dst_ip", "name", "action", "target", "agent", "outcome"
        return Counter(found.filter(pl.col("kind") != "file").select(columns).rows())

    theirs, found = read("logs"), read("capture")
    assert found.total() > 50
    assert not found - theirs
    # Suricata also logs a reply whose request was not captured.
    assert all("request_uri_not_seen" in str(event) for event in theirs - found)
