"""The evidence on an incident's page and in the API, against the log that it came from."""

import statistics
from dataclasses import replace
from itertools import pairwise

import pytest
from console.site import (
    CALLER,
    CONTROLLER,
    DOMAIN,
    TOKEN,
    beacon,
    everyday,
    flow,
    markup,
    write_log,
)
from starlette.testclient import TestClient

import flowvane
from flowvane.console.app import create_app
from flowvane.errors import FlowvaneError
from flowvane.incidents.lists import NetworkOwners
from flowvane.outputs.dossier import dossier
from flowvane.store import State, incidents, segments, shelves
from flowvane.watch import casework

DAYS = 86_400


def scanned_beacon(root, events):
    flowvane.scan(write_log(root, [*everyday(), *events]), state=root / "state")
    with State(root / "state") as state:
        (found,) = (each for each in incidents.current(state) if CONTROLLER in each.destinations)
    return root / "state", found


def client_of(folder):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return TestClient(create_app(folder, TOKEN, []), "http://localhost", headers=headers)


@pytest.fixture(scope="module", params=["pending", "settled"])
def site(request, tmp_path_factory):
    """Traffic on a later day makes a checkpoint, which moves the beacon to the shelves."""
    settled = request.param == "settled"
    later = [flow(2 * DAYS, "10.0.1.1", "198.51.100.1", 443)] * 20 * settled
    folder, found = scanned_beacon(tmp_path_factory.mktemp("beacon"), [*beacon(), *later])
    with State(folder) as state:
        assert bool(shelves.rows_held(state)) == settled
    return client_of(folder), found


def test_the_api_gives_every_check_in_and_event(site):
    client, found = site
    evidence = client.get(f"/api/incidents/{found.id}").json()["evidence"]
    check_ins = evidence["check_ins"]
    logged = [each["timestamp"][:19] for each in beacon() if each["event_type"] == "flow"]
    assert [each["time"][:19] for each in check_ins["latest"]] == logged
    assert (check_ins["total"], check_ins["remark"]) == (found.flows, None)
    assert check_ins["gaps"]["least"] == check_ins["gaps"]["most"] == 60
    assert check_ins["sizes"]["median"] == pytest.approx(found.bytes_sent / found.flows, rel=0.05)

    def told(name):
        return evidence[name]["total"], {
            (row["what"], row["how"]) for row in evidence[name]["rows"]
        }

    assert told("alerts") == (1, {("Odd hello", "medium")})
    assert told("requests") == (1, {(f"POST {markup('uri')}", "agent/1")})
    assert told("lookups") == (260, {("A", None)})
    assert told("certificates")[1] == {("CN=harbour", "self-signed")}
    assert {row["source"] for row in evidence["lookups"]["rows"]} == {CALLER}


def test_the_page_draws_them_and_links_every_name(site):
    client, found = site
    html = client.get(f"/incidents/{found.id}").text
    assert "260 connections" in html and "60 s to 65 s: 259 gaps" in html
    assert "keeps its earliest 200 flows" in html and f"Always allow {DOMAIN}" in html
    for path in (f"/peers?peer={DOMAIN}", f"/peers?peer=cdn.{DOMAIN}", "/hosts/10.0.0.53"):
        assert f'href="{path}"' in html
    assert "POST &#34;&#39;&gt;&lt;img" in html and "<img class=planted" not in html


def test_uneven_gaps_and_what_is_left_once_the_days_have_gone(tmp_path):
    seconds = [100 * n + n * n % 11 for n in range(300)]
    folder, found = scanned_beacon(tmp_path, [flow(at, CALLER, CONTROLLER, 8123) for at in seconds])
    gaps = [after - before for before, after in pairwise(seconds)]
    with State(folder) as state:
        check_ins = dossier(state, found, NetworkOwners()).check_ins
        assert check_ins.rows["gap"].to_list()[1:] == gaps
        assert check_ins.spread("gap")["median"] == statistics.median(gaps)

        longer = dossier(state, replace(found, flows=500), NetworkOwners()).check_ins
        assert "counts 500 flows" in longer.remark

        segments.evict(state, segments.PENDING_FLOWS, before_hour=2**31)
        left = dossier(state, found, NetworkOwners()).check_ins
        assert len(left.rows) == 200 and "out of 300 flows" in left.remark


@pytest.mark.parametrize("version", [4, 6])
def test_an_asn_file_comes_before_the_cloud_lists(tmp_path, version):
    writer = pytest.importorskip("mmdb_writer").MMDBWriter(version, ipv4_compatible=version == 6)
    from netaddr import IPSet

    records = {
        "17.0.0.0/24": {"autonomous_system_number": 64500, "autonomous_system_organization": "One"},
        "203.0.113.0/24": {"asn": "AS64501", "name": "Two"},
        "198.51.100.0/24": {"country": "NL"},
    }
    for network, record in records.items():
        writer.insert_network(IPSet([network]), record)
    writer.to_db_file(str(path := tmp_path / "asn.mmdb"))
    hosts = ["17.0.0.1", "17.1.0.1", CONTROLLER, "198.51.100.1", "2606:4700::1", "10.0.0.1"]
    assert NetworkOwners(path).of(hosts) == {
        "17.0.0.1": "AS64500 One",
        "17.1.0.1": "Apple",
        CONTROLLER: "AS64501 Two",
        "2606:4700::1": "Cloudflare",
    }


@pytest.mark.parametrize("content", [b"", b"network,asn\n", b"\xab\xcd\xefMaxMind.com\xe1"])
def test_another_file_is_refused(tmp_path, content):
    pytest.importorskip("maxminddb")
    (path := tmp_path / "asn.mmdb").write_bytes(content)
    with pytest.raises(FlowvaneError, match="is not a MaxMind DB"):
        NetworkOwners(path)


def test_the_owner_is_shown_beside_the_address(client, state, listed):
    casework.keep(state, [(replace(listed[0], destinations=["17.0.0.1"]), 0)])
    assert "Network: Apple" in client.get(f"/incidents/{listed[0].id}").text
    shown = client.get(f"/api/incidents/{listed[0].id}").json()
    assert shown["evidence"]["owners"] == {"17.0.0.1": "Apple"}
