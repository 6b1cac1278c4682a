"""Who gets in."""

import re

import pytest
from console.site import TOKEN

from flowvane.console.app import _HANDLERS
from flowvane.store import verdicts

BENIGN = {"verdict": "benign"}


@pytest.mark.parametrize("line", _HANDLERS)
def test_every_address_needs_the_token(stranger, listed, line):
    method, path = line.format(id=listed[0].id, file="flows.csv", host="10.0.2.0").split()
    response = stranger.request(method, path, json=BENIGN)
    assert response.status_code == 401
    assert "10.0." not in response.text


@pytest.mark.parametrize("wrong", ["", TOKEN[:-1], TOKEN + "0", TOKEN.upper(), "é"])
def test_a_wrong_token_is_refused_wherever_it_is_put(stranger, wrong):
    for attempt in (
        {"params": {"token": wrong}},
        {"headers": {"Authorization": f"Bearer {wrong}".encode()}},
        {"headers": {"Cookie": f"flowvane-8470={wrong}".encode()}},
    ):
        assert stranger.get("/", **attempt).status_code == 401


def test_signing_in_gives_a_session_key_and_no_cookie(stranger, state, listed):
    response = stranger.get(f"/incidents?order=newest&token={TOKEN}")
    assert response.status_code == 200 and "set-cookie" not in response.headers
    assert TOKEN not in response.text
    key = re.search(r'name="session" content="(\w+)"', response.text)[1]

    path = f"/api/incidents/{listed[0].id}/verdict"
    as_cookie = {"Cookie": f"flowvane-8470={key}", "Origin": "http://127.0.0.1:8470"}
    assert stranger.get("/", headers=as_cookie).status_code == 401
    assert stranger.post(path, json=BENIGN, headers=as_cookie).status_code == 401
    assert stranger.post(f"{path}?token={TOKEN}", json=BENIGN).status_code == 401
    assert verdicts.revision(state) == 0
    taken = stranger.post(path, json=BENIGN, headers={"Authorization": f"Bearer {key}"})
    assert (taken.status_code, verdicts.revision(state)) == (200, 1)


def test_a_refusal_holds_no_session_key(stranger):
    assert 'name="session"' not in stranger.get("/?token=wrong").text


@pytest.mark.parametrize(
    ("host", "code"),
    [
        ("localhost:9000", 200),
        ("[::1]:8470", 200),
        ("Sensor.Example", 200),
        ("other.example:8470", 400),
        ("localhost.other.example", 400),
        ("[", 400),
        ("", 400),
    ],
)
def test_only_known_host_names_are_answered(client, host, code):
    assert client.get("/", headers={"Host": host}).status_code == code


@pytest.mark.parametrize("path", ["/", "/api/status", "/nowhere", "/console.js"])
def test_every_answer_carries_the_policy(client, stranger, path):
    for response in (client.get(path), stranger.get(path)):
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        assert response.headers["cache-control"] == "no-store"


def test_large_requests_are_refused(client):
    assert client.post("/api/models/active", content=b" " * 5000).status_code == 413
    assert client.post("/api/models/active", content=iter([b" " * 5000])).status_code == 413
    assert client.get("/incidents", params={"search": "x" * 3000}).status_code == 414


def test_the_health_check_is_open_and_tells_nothing(stranger):
    assert stranger.get("/healthz").text == "ok\n"
