"""The pages to investigate with, their API, and the search."""

import re
from dataclasses import replace
from html import unescape

import pytest
from console.browsers import in_both_browsers, press
from console.site import TOKEN, UPLOADER, event, everyday, flow, markup, port_scan, write_log
from playwright.sync_api import expect
from starlette.testclient import TestClient

import flowvane
from flowvane.console import pivots
from flowvane.console.app import create_app
from flowvane.store import State, incidents, lanes
from flowvane.watch import casework

#: Seventy hosts call this server, each in a minute of its own.
BUSY = "198.51.100.200"
CALLERS = [f"10.0.3.{n}" for n in range(1, 71)]


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    logs, folder = (tmp_path_factory.mktemp(name) for name in ("logs", "state"))
    events = [*everyday(), *port_scan(1, ports=500)]
    for n, caller in enumerate(CALLERS):
        name = {"sni": f"{'api' if n % 2 else 'www'}.shop.example"}
        events.append(flow(60 * n, caller, BUSY, 443, sent=1000 + n))
        events.append(event(60 * n, caller, BUSY, 443, event_type="tls", tls=name))
    events.append(flow(120_000, UPLOADER, "192.0.2.77", 8443))
    events.append(
        event(120_000, UPLOADER, "192.0.2.77", 8443, event_type="tls", tls={"sni": markup("name")})
    )
    write_log(logs, events)
    flowvane.scan(logs, state=folder)
    return folder


def section(html, id):
    return unescape(re.search(f'<section[^>]* id="{id}">(.*?)</section>', html, re.DOTALL)[1])


def hosts_in(html):
    return list(dict.fromkeys(re.findall(r'href="/hosts/([^"]+)"', html)))


@pytest.mark.parametrize("path", [f"/hosts/{BUSY}?", "/peers?peer=Shop.Example&"])
def test_every_caller_is_listed_with_its_own_times(client, path):
    pages = [section(client.get(f"{path}callers={n}").text, "callers") for n in range(1, 5)]
    assert "70, the earliest first" in pages[0] and "callers=2#callers" in pages[0]
    assert hosts_in("".join(pages)) == CALLERS
    assert re.search(r"10\.0\.3\.8<(?:(?!</tr>).)*2026-03-02 00:07", pages[0], re.DOTALL)


def test_the_names_behind_an_address_and_the_addresses_of_a_name(client):
    names = section(client.get(f"/hosts/{BUSY}").text, "names")
    assert re.findall(r'href="/peers\?peer=([^"]+)"', names) == [
        "www.shop.example",
        "api.shop.example",
    ]
    html = client.get("/peers?peer=api.shop.example").text
    assert hosts_in(section(html, "addresses")) == [BUSY] and "35 hosts" in html
    assert client.get("/peers?peer=198.51.100.200/32").url.path == f"/hosts/{BUSY}"


def test_a_host_page_tells_what_is_new_and_keeps_names_as_text(client):
    html = client.get(f"/hosts/{UPLOADER}").text
    new = section(html, "new")
    assert "1 channel first seen" in new and hosts_in(new) == ["192.0.2.77"]
    assert "Inside host: device" in html and len(hosts_in(section(html, "channels"))) == 8
    for path in ("/hosts/192.0.2.77", "/search?q=planted", f"/hunt?host={markup('host')}"):
        html = client.get(path).text
        assert "&lt;img class=planted" in html and "<img class=planted" not in html, path


def test_the_api_gives_what_python_gives(client, folder):
    answer = client.get("/api/channels?peer=shop.example&sort=bytes_sent&page=2").json()
    whole = flowvane.hunt(state=folder, peer="shop.example", sort="bytes_sent", all=True)
    assert (answer["total"], answer["pages"], answer["missing"]) == (70, 2, [])
    assert [row["source"] for row in answer["channels"]] == whole["source"][50:].to_list()
    assert answer["channels"][-1]["first_seen"] == "2026-03-02T00:00:00.000000Z"
    pages = (client.get(f"/api/flows?peer=shop.example&page={n}").json()["flows"] for n in (1, 2))
    assert [row["src_ip"] for page in pages for row in page] == CALLERS[::-1]
    names = client.get(f"/api/ends?of=names&peer={BUSY}").json()["ends"]
    assert [(row["name"][:3], row["flows"]) for row in names] == [("www", 35), ("api", 35)]
    (scanner,) = client.get("/api/ends?peer=10.0.0.11").json()["ends"]
    assert (scanner["name"], scanner["service_count"]) == ("10.0.2.1", 499)


@pytest.mark.parametrize(
    "query", ["host=desk", "peer=1.2.3", "port=70000", "port=²", "sort=x", "since=soon"]
)
def test_a_senseless_pivot_is_refused(client, query):
    assert client.get(f"/api/channels?{query}").status_code == 400
    assert client.get(f"/hunt?{query}").status_code == 400


@pytest.mark.parametrize(
    "path",
    [
        "/peers?peer=::/0",
        "/peers?peer=a.example",
        "/search?q=443",
        "/search?q=a",
        "/api/ends",
        "/api/flows?peer=a.example",
    ],
)
def test_a_folder_without_flows(tmp_path, path):
    with State(tmp_path, create=True):
        client = TestClient(create_app(tmp_path, TOKEN, []), "http://localhost")
    assert client.get(f"{path}{'&' if '?' in path else '?'}token={TOKEN}").status_code == 200


def test_a_missing_index_is_said_to_be_missing_and_is_built(client, state):
    lanes.give_up(state)
    assert "being built" in client.get("/api/channels").json()["missing"][0]
    with pivots._preparing:
        assert client.get("/api/channels?port=443").json()["total"] == 77 + 70 + 1


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("beacon", "a"), ("port scan", "s"), ("T1071", "a"), ("t1046", "s"), ("T1071.004", ""),
        ("protocols", "a"), ("22", "as"), ("2", ""), ("10.9.0.1 4444", "a"), ("10.9.0.1 80", ""),
        ("10.9.0.1", "a"), ("10.9.0.11", ""), ("10.8.0.0/15", "a"), ("10.0.0.0/8", "as"),
        ("second.example", "a"), ("4444/tcp", "a"), ("100%", ""),
    ],
)  # fmt: skip
def test_a_search_finds_what_is_on_screen(client, state, search, found):
    (scan,) = (each for each in incidents.current(state) if each.kind == "port_scan")
    scan = replace(scan, ports=[22])
    beacon = replace(
        scan,
        **{"id": "a" * 12, "aliases": [], "kind": "beacon", "technique": "T1071.001"},
        **{"sources": ["10.9.0.1"], "destinations": ["192.0.2.1"], "ports": [22, 4444]},
        names={"192.0.2.1": ["first.example", "Second.example"]},
        summary="10.9.0.1 checked in with first.example",
    )
    state.rows("DELETE FROM incidents")
    casework.keep(state, [(scan, 0), (beacon, 0)])
    listed = client.get("/api/incidents", params={"search": search}).json()["incidents"]
    assert sorted({beacon.id: "a", scan.id: "s"}[each["id"]] for each in listed) == list(found)


def test_the_search_box_reads_an_address_as_either_end(client):
    assert client.get("/search?q=::ffff:10.0.1.9").url.path == "/hosts/10.0.1.9"
    assert "Channels from 10.0.1.9 on port 8443" in client.get("/search?q=10.0.1.9+8443").text
    assert f"Channels to {BUSY} on port 443" in client.get(f"/search?q=443/tcp+{BUSY}").text
    assert "peer=api.shop.example" in section(client.get("/search?q=SHOP").text, "names")


@in_both_browsers
def test_from_the_search_box_to_whole_flows_and_back(tab, visit):
    heading, sources = tab.get_by_role("heading", level=1), tab.locator("#page td:nth-child(2) a")
    visit("/hunt")
    press(tab, ["/", *BUSY, "Enter"])
    expect(heading).to_have_text(BUSY)
    tab.locator("#portrait").get_by_role("link", name="channels").click()
    tab.get_by_role("link", name="Sent", exact=True).click()
    expect(sources.first).to_have_text(CALLERS[-1])
    tab.get_by_role("link", name="Next").click()
    expect(sources.last).to_have_text(CALLERS[0])
    tab.get_by_label("Host").fill(CALLERS[4])
    tab.get_by_role("button", name="Show").click()
    expect(tab.get_by_role("heading", level=2).first).to_have_text("1 channel")
    tab.evaluate("history.back()")
    expect(sources).to_have_count(20)
    expect(tab.get_by_label("Host")).to_have_value("")
    expect(tab.locator("[aria-sort]")).to_have_text("Sent")
    tab.evaluate("history.forward()")
    expect(sources).to_have_text([CALLERS[4]])
    expect(tab.get_by_label("Host")).to_have_value(CALLERS[4])
    tab.get_by_role("link", name="Their flows").click()
    expect(tab.locator(".flows tr")).to_have_count(2)
    tab.get_by_role("link", name=CALLERS[4]).click()
    tab.get_by_role("link", name="shop.example").click()
    expect(heading).to_have_text("shop.example")


def test_the_pages_fit_a_phone(tab, visit):
    tab.set_viewport_size({"width": 360, "height": 700})
    for path in ("/hunt", "/flows", "/hosts/10.0.2.1", "/peers?peer=example", "/search?q=443"):
        visit(path)
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_the_pages_tell_the_story_of_a_real_infection(data, tmp_path):
    flowvane.scan(data / "casebook" / "trickbot-week" / "logs", state=tmp_path)
    headers = {"Authorization": f"Bearer {TOKEN}"}
    client = TestClient(create_app(tmp_path, TOKEN, []), "http://localhost", headers=headers)
    first, *later = section(client.get("/hosts/172.16.9.233").text, "story").split("<li>")[1:]
    assert "first sign" in first and "fetched a program" in first
    control, spread = (
        next(each for each in later if stage in each) for stage in ("Control,", "Spread,")
    )
    assert len(hosts_in(control)) > 20 and hosts_in(spread) == ["172.16.9.5"]
    controller = client.get("/hosts/172.16.9.5").text
    assert "domain controller" in controller
    assert hosts_in(section(controller, "story"))[0] == "172.16.9.233"
