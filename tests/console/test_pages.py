"""What the pages say."""

import time
from dataclasses import replace

import pytest
from console.site import SERVER, TOKEN, UPLOADER, markup
from markupsafe import escape
from starlette.testclient import TestClient

from flowvane.console.app import create_app
from flowvane.incidents.drifts import Drift
from flowvane.incidents.moves import Move
from flowvane.store import State, drifts, history, incidents, triage, troubles
from flowvane.watch import casework

PAGES = ["/", "/incidents", f"/hosts/{SERVER}", "/questions", "/verdicts", "/models"]


@pytest.mark.parametrize("path", [*PAGES, "/metrics"])
def test_a_folder_without_flows(tmp_path, path):
    with State(tmp_path, create=True):
        client = TestClient(create_app(tmp_path, TOKEN, []), "http://localhost")
    assert client.get(path, params={"token": TOKEN}).status_code == 200


def test_an_incident_shows_its_evidence(client, listed):
    scan = next(each for each in listed if each.kind == "port_scan")
    html = client.get(f"/incidents/{scan.id}").text
    for shown in (scan.summary, scan.reasons[0], scan.evidence[0], "Network Service Discovery"):
        assert escape(shown) in html
    assert f'href="/hosts/{scan.sources[0]}"' in html


def test_an_alias_leads_to_the_incident(client, state, listed):
    casework.keep(state, [(replace(listed[0], aliases=["abcdefabcdef"]), 0)])
    assert client.get("/incidents/ABCDEFABCDEF").url.path == f"/incidents/{listed[0].id}"
    assert client.get("/incidents/000000000000").status_code == 404


def test_a_withdrawn_incident_says_so_and_leaves_the_queue(client, state, listed):
    incidents.withdraw(state, [listed[0].id])
    assert "Withdrawn" in client.get(f"/incidents/{listed[0].id}").text
    assert "Withdrawn" not in client.get(f"/incidents/{listed[1].id}").text
    assert listed[0].id not in client.get("/incidents?standing=all").text


def test_an_inherited_verdict_names_where_it_was_given(client, state, listed):
    casework.keep(state, [(replace(listed[0], id="abcdefabcdef", aliases=[]), 0)])
    triage.give(state, listed[0].id, "benign", "night shift")
    html = client.get("/incidents/abcdefabcdef").text
    assert "night shift" in html and f'href="/incidents/{listed[0].id}"' in html


def test_a_host_page_has_only_that_hosts_incidents(client, listed):
    html = client.get(f"/hosts/{SERVER}").text
    assert [each.sources for each in listed if each.id in html] == [[UPLOADER]]
    assert "Source in 0, destination in 1" in html


def test_trouble_at_the_source_is_shown(client, state):
    now = time.time()
    pulse = {"time": now, "source": "udp:2055", "lag": 0, "stopped": False}
    state.note(pulse=pulse, counts={"flows": 9, "dropped": 1234})
    troubles.report(state, "source_silent", "udp:2055 has sent no flows")
    assert all("udp:2055 has sent no flows" in client.get(path).text for path in PAGES)
    assert "1,234 dropped" in client.get("/").text


def test_drift_is_marked_on_the_chart(client, state):
    drift = Drift(history.hours(state)[1].hour, "It changed.", [Move("a", "2", "1")])
    drifts.write(state, drift)
    assert '<g class="mark"><title>It changed.</title>' in client.get("/").text
    (told,) = client.get("/api/drifts").json()["drifts"]
    assert told["moved"] == [
        {"measure": "a", "observed": "2", "usual": "1", "where": "", "hosts": 0}
    ]


def test_markup_stays_text_on_every_page(client, state, listed):
    pulse = {"time": time.time(), "source": markup("source"), "stopped": False}
    state.note(pulse=pulse)
    troubles.report(state, "file_refused", markup("file"))
    (upload,) = (each for each in listed if UPLOADER in each.sources)
    triage.give(state, upload.id, "attack", markup("author"))
    asked = [f"/incidents/{markup('id')}", f"/hosts/{markup('host')}"]
    for path in (*PAGES, f"/incidents/{upload.id}", *asked):
        html = client.get(path, params={"search": markup("search"), markup("key"): 1}).text
        assert "&lt;img class=planted" in html, path
        assert "<img class=planted" not in html and "\u202e" not in html, path


def test_pages_do_not_wait_for_a_writer_or_see_its_unfinished_work(client, state, listed):
    with state.transaction():
        state.rows("DELETE FROM incidents")
        assert listed[0].id in client.get("/incidents").text


def test_a_folder_that_has_gone_is_explained(client, folder):
    folder.rename(folder.with_name("moved"))
    response = client.get("/")
    assert response.status_code == 503 and "holds no state" in response.text
