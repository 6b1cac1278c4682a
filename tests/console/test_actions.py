"""Verdicts that name what they mean, and case work, through the API and the command line."""

import math
from dataclasses import replace
from datetime import timedelta

import pytest
from console.site import DOMAIN, beacon, everyday, write_log

import flowvane
from flowvane.engine.settings import Settings
from flowvane.store import State, allowed, cases, decisions, incidents, listings, triage
from flowvane.watch import casework
from flowvane.watch.reviewer import Reviewer
from flowvane.workers import LocalWorkers


def post(client, incident, action, **body):
    return client.post(f"/api/incidents/{incident.id}/{action}", json=body)


def shown(client, incident):
    return client.get(f"/api/incidents/{incident.id}").json()


def ids(client, standing):
    found = client.get("/api/incidents", params={"standing": standing}).json()["incidents"]
    return [each["id"] for each in found]


def in_force(state):
    return [
        (each.label, each.author) for each in listings.verdict_log(state).items if not each.undone
    ]


def folded(state, *parts):
    """Store one incident, under a new id, in place of these."""
    whole = replace(
        parts[0],
        id="abcdefabcdef",
        aliases=[each.id for each in parts],
        flows=sum(each.flows for each in parts),
        last_seen=max(each.last_seen for each in parts),
    )
    casework.keep(state, [(whole, 0)])
    return whole


def test_a_stale_stamp_is_refused_and_none_is_needed(client, state, listed):
    stamp = shown(client, listed[0])["stamp"]
    given = post(client, listed[0], "verdict", verdict="attack", stamp=stamp, analyst=" day shift ")
    assert "look-alikes" in given.json()["effects"][0]
    for verdict in ("benign", "undo"):
        refused = post(client, listed[0], "verdict", verdict=verdict, stamp=stamp)
        assert refused.status_code == 409 and "attack by day shift" in refused.json()["error"]
    assert post(client, listed[0], "close", stamp=stamp).status_code == 409
    assert post(client, listed[0], "verdict", verdict="benign").status_code == 200
    assert in_force(state) == [("benign", "api")]


def test_a_stamp_outlasts_growth_but_not_new_conduct_or_folding(client, state, listed):
    first, second = listed[:2]
    stamp = decisions.stamp(first)
    assert decisions.stamp(replace(first, flows=first.flows + 1, score=50)) == stamp
    wider = first.trace._replace(conducts=first.trace.conducts + second.trace.conducts)
    assert decisions.stamp(replace(first, trace=wider)) != stamp
    whole = folded(state, first, second)
    assert whole.id in post(client, first, "verdict", verdict="benign", stamp=stamp).json()["error"]


def test_a_new_verdict_keeps_an_earlier_one_on_other_conduct(state, listed):
    triage.give(state, listed[1].id, "benign", "first")
    triage.give(state, folded(state, listed[0], listed[1]).id, "attack", "second")
    assert in_force(state) == [("attack", "second"), ("benign", "first")]


def test_a_group_is_judged_whole_or_not_at_all(client, state, listed):
    seen = {each.id: decisions.stamp(each) for each in listed[:3]}
    triage.give(state, listed[2].id, "attack", "night shift")
    assert (
        client.post("/api/verdicts", json={"verdict": "benign", "incidents": seen}).status_code
        == 409
    )
    assert in_force(state) == [("attack", "night shift")]

    del seen[listed[2].id]
    given = client.post("/api/verdicts", json={"verdict": "benign", "incidents": seen}).json()
    assert [each["id"] for each in given["incidents"]] == ids(client, "benign") == list(seen)
    undo = {"numbers": given["numbers"]}
    assert len(client.post("/api/verdicts/undo", json=undo).json()["incidents"]) == 2
    assert client.post("/api/verdicts/undo", json=undo).status_code == 409
    assert in_force(state) == [("attack", "night shift")]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("verdicts", '{"verdict": "benign", "incidents": {}}'),
        ("verdicts", '{"verdict": "benign", "incidents": ["ID"]}'),
        ("verdicts", '{"verdict": "undo", "incidents": {"ID": null}}'),
        ("verdicts/undo", '{"numbers": [true]}'),
        ("verdicts/undo", '{"numbers": [99999999999999999999]}'),
        ("incidents/ID/verdict", '{"verdict": "benign", "analyst": "a\\nb"}'),
        ("incidents/ID/verdict", '{"verdict": "benign", "stamp": 7}'),
        ("incidents/ID/notes", '{"text": " "}'),
        ("incidents/ID/notes", '{"text": "\\ud800"}'),
        ("incidents/ID/notes", '{"text": "%s"}' % ("x" * 4001)),
        ("allowed", '{"domain": "co.uk"}'),
        ("allowed", '{"domain": "10.0.0.1"}'),
        ("allowed", '{"domain": "a.example b.example"}'),
    ],
    ids=lambda value: value[:50],
)
def test_a_bad_request_changes_nothing(client, state, listed, path, body):
    path, body = (each.replace("ID", listed[0].id) for each in (path, body))
    assert client.post(f"/api/{path}", content=body).status_code == 400
    assert (in_force(state), cases.journal(state, listed[0].id)) == ([], [])


def test_the_command_line_takes_a_name_and_replaces_a_verdict(cli, folder, state, listed):
    cli("verdict", listed[0].id, "benign", "--state", folder)
    cli("verdict", listed[0].id, "attack", "--state", folder, "--analyst", "night shift")
    assert in_force(state) == [("attack", "night shift")]


def test_a_confirmed_attack_stays_in_view_until_closed_and_returns_if_it_goes_on(
    client, state, listed
):
    attack = listed[0]
    assert shown(client, attack)["stage"] == "open"
    triage.give_all(state, [each.id for each in listed], "attack", "day shift")
    assert all(each.id in client.get("/").text for each in listed)
    assert post(client, attack, "close").json()["stage"] == "closed"
    assert post(client, attack, "close").status_code == 409
    assert ids(client, "closed") == [attack.id] and attack.id not in client.get("/").text

    later = attack.last_seen + timedelta(days=1)
    casework.keep(state, [(replace(attack, flows=attack.flows + 1, last_seen=later), 0)])
    assert attack.id in ids(client, "confirmed")
    assert "still going on" in client.get("/").text
    assert "grown since it was closed" in client.get(f"/incidents/{attack.id}").text


def test_each_tab_counts_what_it_lists(client, state, listed):
    for each in listed[:3]:
        post(client, each, "close")
    for each, label in zip(listed[1:4], ("benign", "attack", "attack"), strict=True):
        triage.give(state, each.id, label, "day shift")
    _, counts = listings.search(state, listings.Filter())
    assert counts == {standing: len(ids(client, standing)) for standing in counts}
    assert [counts[stage] for stage in ("open", "confirmed", "closed")] == [1, 1, 3]


def test_closing_without_a_verdict_leaves_the_queue_and_the_questions(client, state, listed):
    question = triage.questions(state)[0]
    post(client, question, "close")
    assert question.id not in ids(client, "open") + [each.id for each in triage.questions(state)]
    assert post(client, question, "reopen").json()["stage"] == "open"
    assert post(client, question, "reopen").status_code == 409


@pytest.mark.parametrize(("closed", "stage"), [(1, "open"), (2, "closed")])
def test_notes_and_closing_follow_a_folding(client, state, listed, closed, stage):
    for number, each in enumerate(listed[:2]):
        post(client, each, "notes", text=f"note {number}", analyst="day shift")
    for each in listed[:closed]:
        post(client, each, "close")
    now = shown(client, folded(state, *listed[:2]))
    assert [each["text"] for each in now["journal"][:2]] == ["note 0", "note 1"]
    assert now["stage"] == stage


def test_an_incident_that_someone_worked_on_is_never_pruned(client, state, listed):
    post(client, listed[0], "notes", text="Keep this.")
    post(client, listed[1], "close")
    post(client, listed[2], "verdict", verdict="benign")
    whole = folded(state, listed[2])
    incidents.prune(state, before=math.inf, below=math.inf, most=0)
    assert {each.id for each in incidents.current(state)} == {listed[0].id, listed[1].id, whole.id}


def test_an_allowed_domain_holds_for_later_scans_until_it_is_removed(cli, tmp_path):
    log, folder = write_log(tmp_path, [*everyday(), *beacon()]), tmp_path / "state"

    def listed_domains():
        flowvane.scan(log, state=folder)
        with State(folder) as state:
            return [domain for each in incidents.current(state) for domain in each.domains]

    assert listed_domains() == [DOMAIN]
    cli("allow", DOMAIN.upper(), "--state", folder, "--analyst", "day shift")
    assert cli("allow", "--state", folder).out.startswith(f"{DOMAIN}  # day shift")
    assert listed_domains() == []
    cli("allow", DOMAIN, "--remove", "--state", folder)
    assert listed_domains() == [DOMAIN]


def test_a_running_watcher_takes_up_an_allowed_domain(tmp_path):
    flowvane.scan(write_log(tmp_path, [*everyday(), *beacon()]), state=tmp_path / "state")
    with State(tmp_path / "state") as state:
        reviewer = Reviewer(state, Settings(), LocalWorkers())
        reviewer.finish()
        assert any(each.domains for each in incidents.current(state))
        allowed.add(state, DOMAIN, "day shift")
        reviewer.finish()
        reviewer.use(Settings())  # as when the files of its lists are read again
        reviewer.finish()
        assert not any(each.domains for each in incidents.current(state))


def test_allowed_domains_are_listed_and_removed(client):
    body = {"domain": "bücher.example", "analyst": "day shift"}
    (entry,) = client.post("/api/allowed", json=body).json()["allowed"]
    assert (entry["domain"], entry["author"]) == ("xn--bcher-kva.example", "day shift")
    assert entry["domain"] in client.get("/verdicts").text
    assert client.post("/api/allowed/remove", json=body).json() == {"allowed": []}
    assert client.post("/api/allowed/remove", json=body).status_code == 404
