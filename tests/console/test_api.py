"""The JSON API and the metrics."""

import json

import pytest
from console.site import SERVER, UPLOADER
from prometheus_client.parser import text_string_to_metric_families

from flowvane.store import history, listings


def ids(client, **query):
    return [each["id"] for each in client.get("/api/incidents", params=query).json()["incidents"]]


def answer(client, id, verdict):
    return client.post(f"/api/incidents/{id}/verdict", json={"verdict": verdict})


def test_it_says_what_the_command_line_says(client, cli, folder):
    printed = cli("incidents", "--state", folder, "--format", "jsonl").out.splitlines()
    assert client.get("/api/incidents").json()["incidents"] == list(map(json.loads, printed))
    status = cli("status", "--state", folder, "--json").out
    assert client.get("/api/status").json() == json.loads(status)


def test_filters(client, listed):
    (upload,) = (each.id for each in listed if UPLOADER in each.sources)
    for query in (
        {"kind": "large_upload"},
        {"host": SERVER},
        {"host": f"::ffff:{SERVER}"},
        {"search": " SENT "},
        {"search": upload.upper()},
    ):
        assert ids(client, **query) == [upload], query
    assert ids(client, search="%") == ids(client, search="' OR 1 --") == []
    assert ids(client, severity="CRITICAL") == [each.id for each in listed if each.score >= 80]
    newest = sorted(listed, key=lambda each: each.last_seen, reverse=True)
    assert ids(client, order="newest") == [each.id for each in newest]


def test_pages_hold_each_incident_once(client, listed, monkeypatch):
    monkeypatch.setattr(listings, "PAGE_SIZE", 2)
    pages = [ids(client, page=number) for number in (1, 2, 3)]
    assert [id for page in pages for id in page] == [each.id for each in listed]
    assert (ids(client, page=-4), ids(client, page=10**30)) == (pages[0], pages[-1])


def test_one_incident_comes_with_its_flows(client, listed):
    (upload,) = (each for each in listed if UPLOADER in each.sources)
    found = client.get(f"/api/incidents/{upload.id}").json()
    assert [flow["dst_ip"] for flow in found["flows"]] == [SERVER] * 4
    assert found["timeline"] == [{"time": "2026-03-02T02:00:00+00:00", "flows": 4}]


def test_verdicts_move_incidents_and_stay_in_the_log(client, listed):
    first, second = (each.id for each in listed[:2])
    assert answer(client, first, "benign").json()["incident"]["verdict"] == "benign"
    answer(client, second, "attack")
    assert (ids(client, standing="benign"), ids(client, standing="attack")) == ([first], [second])
    assert not {first, second} & set(ids(client))

    assert answer(client, first, "undo").json()["incident"]["verdict"] is None
    assert first in ids(client)
    assert answer(client, first, "undo").status_code == 409
    log = client.get("/api/verdicts").json()["verdicts"]
    assert [(each["incident"], each["undone_by"]) for each in log] == [
        (second, None),
        (first, "api"),
    ]
    assert client.get(f"/api/incidents/{first}").json()["verdicts"] == log[1:]


def test_answers_use_up_the_questions(client, state):
    state.note(questions_a_day=1)
    (question,) = client.get("/api/questions").json()["questions"]
    answer(client, question["id"], "attack")
    assert client.get("/api/questions").json() == {"questions": []}


def test_rolling_back(client, state):
    for reason in ("older", "newer"):
        history.add_version(state, history.Models(reason, 1, 0, {}))
    newer, older, *_ = (each["version"] for each in client.get("/api/models").json()["models"])
    assert client.post("/api/models/active", json={"version": older}).json()["active"] == older
    assert client.post("/api/models/active", json={"version": newer + 1}).status_code == 404
    assert client.post("/api/models/active", json={"version": True}).status_code == 400
    assert history.active_version(state) == older


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"null", b"\xff", b"[" * 4000, b'{"verdict": []}', b'{"verdict": "no"}']
)
def test_a_bad_body_is_explained(client, listed, body):
    response = client.post(f"/api/incidents/{listed[0].id}/verdict", content=body)
    assert response.status_code == 400
    assert "verdict" in response.json()["error"]


@pytest.mark.parametrize("name", ["page", "standing", "severity", "kind", "order", "host"])
def test_a_bad_parameter_is_explained(client, name):
    response = client.get("/api/incidents", params={name: "odd"})
    assert response.status_code == 400
    assert response.json()["error"].startswith((f"{name} must be", "odd is not"))


def test_prometheus_reads_the_metrics(client, state):
    state.note(counts={"flows": 12, "dropped": 3, "latest": 1_772_409_600})
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    }
    assert samples["flowvane_flows_total",] == 12
    assert samples["flowvane_dropped_total",] == 3
    assert samples["flowvane_source_silent",] == 0
    assert samples["flowvane_latest_flow_timestamp_seconds",] == 1_772_409_600
    high = client.get("/api/status").json()["incidents"]["high"]
    assert samples["flowvane_incidents", "high"] == high
