import ipaddress
import json
import os
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from traffic import DESK, HOUR, START, beacon, every, flows, port_scan, scan, write

import flowvane
from flowvane import FlowvaneError, addresses
from flowvane.engine.settings import Settings
from flowvane.incidents.lists import AllowList, Indicators


def listed(tmp_path, text, name="list.txt"):
    (path := tmp_path / name).write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"# the scanner\n{DESK}\n", []),
        ("203.0.113.0/24  # a partner\n", ["port_scan"]),
        (f"\ufeffSRC = {DESK}  Kind=PORT_SCAN\r\n\r\n", ["beacon"]),
        ("dst=203.0.113.50, port=443\n", ["port_scan"]),
        ("dst=203.0.113.50 port=80\n", ["port_scan", "beacon"]),
        ("2001:db8::/32\n", ["port_scan", "beacon"]),
        (f"; {DESK}\n// {DESK}\n", ["port_scan", "beacon"]),
        ("203.0.113.40 - 203.0.113.60\n", ["port_scan"]),
        ("dst=::/0\n", ["port_scan", "beacon"]),
        ("", ["port_scan", "beacon"]),
    ],
)
def test_allow_list(tmp_path, text, left):
    found = scan(tmp_path, beacon(), port_scan(), allow=listed(tmp_path, text))
    assert [incident.kind for incident in found] == left


@pytest.mark.parametrize(
    "text",
    [
        "203.0.113.50\n",
        "203.0.113[.]50\n",
        "10.99.0.0/16\n203.0.0.0/8\n203.0.1.0/24\n",
        'Feed of 2026-03-01\r\n"first seen";"ip"\r\n"2026-03-01 10:00:00";"203.0.113.50"\r\n;\r\n',
    ],
)
def test_one_flow_to_an_indicator_is_critical(tmp_path, text):
    (incident,) = scan(tmp_path, flows([HOUR]), indicators=listed(tmp_path, text))
    assert (incident.kind, incident.severity) == ("indicator", "critical")
    assert incident.destinations == ["203.0.113.50"]


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("allow", "10.0.0.1\n10.0.0.300\n", "line 2"),
        ("allow", "10.0.0.1\nprinter\n", "line 2: no address"),
        ("allow", "src=10.0.0.1 kind=worm\n", "line 1: 'kind=worm'"),
        ("allow", "10.0.0.1 10.0.0.2\n", "two addresses"),
        ("allow", "\x1b[1m10.0.0.1\n10.0.0.2\n", "line 1"),
        ("indicators", "# the feed was down\n", "no address, network or domain found"),
        ("indicators", "<html>\n<p>Not found\n", "no address, network or domain found"),
        ("indicators", "10.0.0.1\n10.0.0.300\n", "line 2"),
        ("indicators", "10.0.0.1\n10.0.0.0/33\n", "line 2"),
        ("indicators", "10.0.0.1\nprinter\n", "line 2: no address"),
        ("indicators", "10.0.0.9 - 10.0.0.1\n", "line 1: the range"),
        ("allow", "10.0.0.1 port 443\n", "line 1: .* more than one address"),
        ("allow", "host,port,why\n10.0.0.1,443,backup\n", "line 2"),
        ("allow", "10.0.0.1:443\n", "line 1"),
        ("allow", "10.0.0.1#53\n", "line 1"),
        ("allow", "https://example.com/only/this\n", "line 1"),
        ("allow", "src=10.0.0.1 src=10.0.0.2\n", "src= comes twice"),
        ("allow", "src=example.com\n", "line 1"),
    ],
)
def test_a_bad_list_is_refused_with_its_line(tmp_path, option, text, message):
    with pytest.raises(FlowvaneError, match=message):
        scan(tmp_path, **{option: listed(tmp_path, text)})


def rows(destinations, **columns):
    numbers = addresses.from_text(pl.Series(destinations))
    source = addresses.from_text(pl.Series([DESK] * len(numbers)))
    return pl.DataFrame({"src_ip": source, "dst_ip": numbers, "port": 443} | columns)


def matched(indicators, destinations):
    frame = rows(destinations)
    return frame.select(indicators.match(frame).is_not_null()).to_series().to_list()


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        (
            "198.51.100.0\t198.51.100.255\t24\t900\ta@b.example\n",
            "198.51.100.7",
            "198.51.101.0",
        ),
        ("Start,End\n198.51.100.1,198.51.100.9\n", "198.51.100.7", "198.51.100.10"),
        ("198.51.100.1 - 198.51.100.20\n", "198.51.100.7", "198.51.100.21"),
        ("2001:db8::1-2001:db8::9\n", "2001:db8::5", "2001:db8::a"),
        ("198.51.100.1 198.51.100.20 22\n", "198.51.100.20", "198.51.100.7"),
        ("198.51.100.0 255.255.255.0\n", "198.51.100.7", "255.255.255.0"),
        ("; 192.0.2.1\n198.51.100.0/24 ; SBL1\n", "198.51.100.7", "192.0.2.1"),
        ("hxxp://user@198.51.100[.]7:81/24\n", "198.51.100.7", "198.51.100.8"),
        ("198.51.100.7/a.sh\n", "198.51.100.7", "198.51.100.8"),
        ("http://[2001:db8::5]:81/a\n", "2001:db8::5", "2001:db8::6"),
        ("bad.example\n198.51.100.7:443\n", "198.51.100.7", "198.51.100.8"),
        ("0.0.0.0 bad.example\n198.51.100.7\n", "198.51.100.7", "0.0.0.0"),
        ("::/0\n", "2001:db8::5", "198.51.100.7"),
    ],
)
def test_the_ways_that_feeds_write_addresses(tmp_path, text, inside, outside):
    assert matched(Indicators.read(listed(tmp_path, text)), [inside, outside]) == [True, False]


@given(st.lists(st.tuples(st.integers(0, 1023), st.integers(23, 32)), min_size=1, max_size=8))
def test_networks_match_as_the_standard_library_says(tmp_path_factory, written):
    hosts = list(ipaddress.ip_network("198.18.0.0/22"))
    lines = [f"{hosts[place]}/{prefix}" for place, prefix in written]
    networks = [ipaddress.ip_network(line, strict=False) for line in lines]
    indicators = Indicators.read(listed(tmp_path_factory.mktemp("feed"), "\n".join(lines)))
    expected = [any(host in network for network in networks) for host in hosts]
    assert matched(indicators, list(map(str, hosts))) == expected


@pytest.mark.parametrize(
    ("text", "same_as", "warning"),
    [
        ("*.Bad.Example.\nbücher.example\n", "bad.example\nxn--bcher-kva.example", None),
        ("127.0.0.1 localhost\n0.0.0.0 bad.example\n", "bad.example", None),
        ("2026-03-01 10:00:00,domain,bad.example,malware\n", "bad.example", None),
        (
            "#fields\tindicator\tindicator_type\tmeta.source\n"
            "invoice.zip\tIntel::FILE_NAME\tfeed.example\n"
            "bad.example\tIntel::DOMAIN\tfeed.example\n"
            "worse.example/a.sh\tIntel::URL\tfeed.example\n"
            "192.0.2.44\tIntel::ADDR\tfeed.example\n",
            "bad.example\nworse.example\n192.0.2.44",
            "1 line with no address, domain or URL (the first is line 2)",
        ),
        (
            '# source,tags,url,link\nfeed.example,"a,b","http://bad.example/a",https://feed.example/1\n',
            "bad.example",
            None,
        ),
        ("192.0.2.44,https://feed.example/1\n", "192.0.2.44", "1 line with a domain or URL that"),
        (f"{'a1' * 16}\n192.0.2.44\nwho@bad.example\n", "192.0.2.44", "2 lines with no address"),
        (
            "https://tenant.github.io/a\nhttps://github.com/a/b\nhttps://drive.google.com/uc?id=1\n"
            "https://raw.githubusercontent.com/a\nhttps://s3.amazonaws.com/bucket/a\n",
            "tenant.github.io",
            "4 lines with a URL on a popular or shared site",
        ),
    ],
)
def test_the_ways_that_feeds_write_domains(tmp_path, text, same_as, warning):
    read = Indicators.read(listed(tmp_path, text))
    assert read.fingerprint == Indicators.read(listed(tmp_path, same_as)).fingerprint
    assert [warning in each for each in read.warnings] == [True] * bool(warning)


@pytest.mark.parametrize("line", ["example.com", "dst=Example.com. port=443 kind=beacon"])
def test_an_allowed_domain_covers_its_subdomains_but_no_forged_name(tmp_path, line):
    names = ["example.com", "a.example.com", "notexample.com", "example.com", None]
    frame = rows(["192.0.2.1"] * 5, name=names, forged=[False, False, False, True, None])
    covered = frame.select(AllowList.read(listed(tmp_path, line)).covers(frame, "beacon"))
    assert covered.to_series().to_list() == [True, True, False, False, False]


def test_stored_rows_of_several_kinds_are_covered_each_by_its_own(tmp_path):
    frame = rows(["192.0.2.1", "192.0.2.1", None], kind=["beacon", "port_scan", "beacon"])
    allow = AllowList.read(listed(tmp_path, "dst=192.0.2.1 kind=beacon\n192.0.2.9\n"))
    covered = frame.select(allow.covers(frame, pl.col("kind")))
    assert covered.to_series().to_list() == [True, False, False]


def test_lists_are_read_again_when_they_change(tmp_path):
    feeds = [listed(tmp_path, f"192.0.2.{n}\n", f"{n}.txt") for n in (1, 2)]
    first = Settings.parse(allow=listed(tmp_path, "port=22\n"), indicators=feeds)
    assert not changed(first)

    feeds[0].write_text("# the same entries\n192.0.2.2\n192.0.2.1\n")
    assert changed(first)
    second = first.reloaded()
    assert not changed(second)
    assert second.knowledge.indicators.fingerprint == first.knowledge.indicators.fingerprint

    feeds[0].write_text("192.0.2.3\n")
    listed(tmp_path, "port=23\n")
    third = second.reloaded().knowledge
    assert matched(third.indicators, [f"192.0.2.{n}" for n in (1, 2, 3)]) == [False, True, True]
    assert third.allow.fingerprint != first.knowledge.allow.fingerprint

    feeds[1].unlink()
    assert changed(second)
    with pytest.raises(FileNotFoundError):
        second.reloaded()


def test_a_list_from_a_pipe_survives_a_reload():
    reader, writer = os.pipe()
    os.write(writer, b"192.0.2.1\n")
    os.close(writer)
    piped = Settings.parse(indicators=f"/dev/fd/{reader}")
    os.close(reader)
    assert not changed(piped)
    assert matched(piped.reloaded().knowledge.indicators, ["192.0.2.1"]) == [True]


def test_repeated_options_use_every_file(cli, tmp_path):
    calls = [flows([HOUR], dst=f"198.18.0.{n}") for n in range(4)]
    options = []
    for option, numbers in (("--indicators", range(4)), ("--allow", (0, 1))):
        for n in numbers:
            options += [option, listed(tmp_path, f"198.18.0.{n}\n", f"{option[2:]}{n}")]
    listed(tmp_path, "198.18.0.3\nhttps://github.com/a/b\n", "indicators3")
    ran = cli("scan", write(tmp_path / "conn.log", *calls), "--format", "csv", *options)
    assert sorted(pl.read_csv(ran.out.encode())["destinations"]) == ["198.18.0.2", "198.18.0.3"]
    assert "1 line with a URL on a popular or shared site" in ran.err


def changed(settings):
    return settings.lists_on_disk() != (settings.allow_files, settings.indicator_files)


def named_log(folder, looked_up, claimed=None, times=(HOUR,)):
    """An EVE log in which a desk looks a name up and then, at each time, claims a name in TLS."""
    server = "203.0.113.50"

    def record(second, kind, dst, port, proto, body):
        stamp = f"{datetime.fromtimestamp(START + second, UTC):%Y-%m-%dT%H:%M:%S.%f%z}"
        ends = {"src_ip": DESK, "src_port": 40_000 + int(second) % 9999, "dest_ip": dst}
        head = {"timestamp": stamp, "flow_id": int(second), "event_type": kind, "proto": proto}
        return json.dumps(head | ends | {"dest_port": port, kind: body | {"start": stamp}})

    question = {"rrname": looked_up, "rrtype": "A"}
    answer = {"type": "answer", "rcode": "NOERROR", "answers": [question | {"rdata": server}]}
    sizes = {"pkts_toserver": 6, "pkts_toclient": 6, "bytes_toserver": 900, "bytes_toclient": 1500}
    lines = [
        record(HOUR - 9, "dns", "10.0.0.53", 53, "UDP", question | body)
        for body in ({"type": "query"}, answer)
    ]
    lines.append(record(HOUR - 9, "flow", "10.0.0.53", 53, "UDP", sizes))
    for second in times if claimed else ():
        lines.append(record(second, "tls", server, 443, "TCP", {"sni": claimed}))
        lines.append(record(second, "flow", server, 443, "TCP", sizes))
    return listed(folder, "\n".join(lines) + "\n", "eve.json")


@pytest.mark.parametrize(
    ("looked_up", "claimed", "severities"),
    [
        ("www.bad.example", "www.bad.example", ["critical"]),
        ("bad.example", "www.wikipedia.org", ["critical"]),
        ("www.bad.example", None, ["high"]),
        ("notbad.example", "notbad.example", []),
    ],
)
def test_a_listed_domain_is_one_incident(tmp_path, looked_up, claimed, severities):
    feed = listed(tmp_path, "https://bad.example/a.sh\n")
    found = flowvane.scan(named_log(tmp_path, looked_up, claimed), indicators=feed)
    assert [each.severity for each in found] == severities
    assert all("the known bad domain bad.example" in each.summary for each in found)


@pytest.mark.parametrize(
    ("looked_up", "kinds"), [("a.ours.example", []), ("c2.invalid", ["beacon"])]
)
def test_a_beacon_cannot_borrow_an_allowed_name(tmp_path, looked_up, kinds):
    log = named_log(tmp_path, looked_up, "a.ours.example", every(120, 200))
    assert [each.kind for each in flowvane.scan(log)] == ["beacon"]
    found = flowvane.scan(log, allow=listed(tmp_path, "ours.example\n"))
    assert [each.kind for each in found] == kinds
