"""What the pages say."""

import re
import time
from dataclasses import replace

import pytest
from console.site import SERVER, TOKEN, UPLOADER, markup
from markupsafe import escape
from starlette.testclient import TestClient

import flowvane
from flowvane.console.app import create_app
from flowvane.incidents.drifts import Drift
from flowvane.incidents.moves import Move
from flowvane.outputs.questions import why_none
from flowvane.store import (
    State,
    cases,
    drifts,
    evidence,
    history,
    incidents,
    segments,
    triage,
    troubles,
)
from flowvane.store.questions import agenda
from flowvane.watch import casework

PAGES = ["/", "/incidents", f"/hosts/{SERVER}", "/questions", "/verdicts", "/models"]
PAGES += ["/hunt", "/flows", "/search"]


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


def test_the_addresses_in_a_headline_are_links(client, listed):
    upload = next(each for each in listed if each.sources == [UPLOADER])
    headline = re.search("<h1.*</h1>", client.get(f"/incidents/{upload.id}").text)[0]
    assert re.findall('href="/hosts/(.*?)"', headline) == [UPLOADER, *upload.destinations]
    assert re.sub("<.*?>", "", headline) == escape(upload.summary)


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


def test_trouble_at_the_source_is_shown(client, state):
    now = time.time()
    pulse = {"time": now, "source": "udp:2055", "lag": 0, "stopped": False}
    state.note(pulse=pulse, counts={"flows": 9, "dropped": 1234})
    troubles.report(state, "source_silent", "udp:2055 has sent no flows")
    assert all("udp:2055 has sent no flows" in client.get(path).text for path in PAGES)
    assert "1,234 dropped" in client.get("/").text


@pytest.mark.parametrize("stopped", [False, True], ids=["killed", "stopped"])
def test_a_watcher_that_has_gone_is_an_alert(client, state, stopped):
    then = time.time() - 60
    assert 'id="unwatched"' not in client.get("/").text
    state.note(pulse={"time": then, "source": "logs", "lag": 0, "stopped": stopped}, heard=then)
    assert all('critical" id="unwatched"' in client.get(path).text for path in PAGES)
    assert "Unknown how much is unread" in client.get("/").text
    state.note(heard=time.time())  # nightly scans have taken over
    assert 'id="unwatched"' not in client.get("/").text


def test_each_tile_leads_to_as_many_rows_as_it_counts(client, state, listed):
    for number, score in enumerate((10, 45, 65, 85)):
        copy = replace(listed[0], id=f"{number:012}", aliases=[], score=score)
        casework.keep(state, [(copy, 0)])
    tiles = re.findall(r'card tile.*href="(.*?)".*<b>(\d+)</b>', client.get("/").text)
    assert len(tiles) == 4
    for path, count in tiles:
        assert client.get(path).text.count("data-incident=") == int(count) > 0


def test_a_model_version_names_the_verdicts_that_it_learnt(client, state, listed):
    for each in listed[:2]:
        triage.give(state, each.id, "attack", "day shift")
        history.add_version(state, history.Models("Verdicts changed", 1, 1, {}))
    newest, older, *_ = client.get("/models").text.split('id="version-')[1:]
    assert listed[1].id in newest and listed[0].id not in newest and listed[0].id in older


def test_no_questions_says_why_and_when_more_come(client, state):
    state.note(questions_a_day=1)
    triage.give(state, triage.questions(state)[0].id, "attack", "day shift")
    said = why_none(agenda(state))
    assert "budget" in said and "UTC" in said and escape(said) in client.get("/questions").text


def test_years_apart_the_axis_has_both_dates_and_a_day_is_a_day(client, state):
    history.add_hours(state, [(425_000, 7, 1, 0, 0, 0)], settled=True)
    assert "2018" not in client.get("/?period=day").text
    labels = re.findall(r'dy="17">(.*?)<', client.get("/?period=all").text)
    assert {"2018-06-26", "2026-03-02"} <= set(labels)


def test_every_listed_incident_keeps_its_flows(client, state, listed, monkeypatch):
    monkeypatch.setattr(evidence, "_MOST_LOW", 0)
    monkeypatch.setattr(evidence, "_AT_ONCE", 2)
    state.rows("UPDATE records SET flows = NULL")
    assert 'class="flows"' in client.get(f"/incidents/{listed[0].id}").text
    evidence.gather(state, listed[1:])
    segments.evict(state, segments.FLOWS, before_hour=2**31)
    assert all(len(evidence.flows_of(state, each.id)) for each in listed[1:])
    assert "No flows are kept" in client.get(f"/incidents/{listed[0].id}").text


def test_a_nightly_run_keeps_flows_until_its_incidents_have_them(logs, tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "RECENT_FLOWS", 0)
    found = flowvane.scan(logs, state=tmp_path).incidents
    with State(tmp_path) as state:
        assert found and all(len(evidence.flows_of(state, each.id)) for each in found)
        assert not segments.listed(state, segments.FLOWS)


def test_drift_is_marked_on_the_chart(client, state):
    drift = Drift(history.hours(state)[1].hour, "It changed.", [Move("a", "2", "1")])
    drifts.write(state, drift)
    assert '<g class="mark"><title>It changed.</title>' in client.get("/").text
    (told,) = client.get("/api/drifts").json()["drifts"]
    assert told["moved"] == [
        {"measure": "a", "observed": "2", "usual": "1", "where": "", "hosts": 0}
    ]


def test_a_drift_lists_its_places_and_links_to_its_incident(client, state, listed):
    moves = [Move("a", "2", "1", where, 9) for where in ("10.0.0.5 on TCP 445", "TCP 8443")]
    drift = Drift(history.hours(state)[1].hour, "Two places changed.", moves, listed[0].id)
    drifts.write(state, drift)
    for path in ("/", "/models"):
        html = client.get(path).text
        assert f'<a href="/incidents/{listed[0].id}">Two places changed.</a>' in html
        assert all(re.search(f"<li>[^<]*{move.where}[^<]*</li>", html) for move in moves)


def test_markup_stays_text_on_every_page(client, state, listed):
    pulse = {"time": time.time(), "source": markup("source"), "stopped": False}
    state.note(pulse=pulse)
    troubles.report(state, "file_refused", markup("file"))
    (upload,) = (each for each in listed if UPLOADER in each.sources)
    triage.give(state, upload.id, "attack", markup("author"))
    cases.add_note(state, upload, markup("note") + "\u202e", markup("author"))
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
