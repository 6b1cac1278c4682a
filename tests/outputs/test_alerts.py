"""Alerts to chats, mail and Splunk, from `watch` and from `scan`."""

import json
import re
import socket
import ssl
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import receivers
import trustme
from apprise.plugins import NotifyBase
from apprise.plugins.slack import NotifySlack
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from receivers import SECRET, serving
from traffic import HOUR, append, beacon, office, port_scan, write
from watcher import until, watched

import flowvane
from flowvane.outputs.markup import escaped, inert
from flowvane.outputs.messages import Style, message
from flowvane.outputs.sinks import sink, sinks
from flowvane.store import State, outbox
from flowvane.store.outbox import Notice
from flowvane.watch import couriers

HOSTILE = (
    "<!channel> <@U1> @everyone <at>boss</at> [pay](https://bad.example) <https://bad.example|pay> "
    "www.bad.example &lt;!here&gt; **loud**\r\nBcc: spy@bad.example\r\n\r\n.\r\n"
)
CONSOLE = "https://ids.example.org"
SLACK = f"slack://T1/B2/{SECRET}"


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Any name but loopback fails the test before it is looked up. Nothing waits to retry."""
    strangers, look_up = [], socket.getaddrinfo

    def guarded(host, *rest, **options):
        if host != "127.0.0.1":
            strangers.append(host)
            raise OSError("not loopback")
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setattr(socket, "getfqdn", lambda *_: "ids.example.org")
    monkeypatch.setattr(NotifyBase, "throttle", lambda *_, **__: None)
    monkeypatch.setattr(couriers, "_LAST_PAUSES", (0, 0))
    monkeypatch.setenv("no_proxy", "*")
    yield
    assert strangers == []


@pytest.fixture
def tls(monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.setenv(name, str(tmp_path / "ca.pem"))
    return context


@pytest.fixture
def slack(monkeypatch):
    with serving(receivers.slack) as server:
        monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{server.address}/services")
        server.texts = lambda: [
            "{title}\n{text}".format(**each["attachments"][0]) for each in server.got
        ]
        yield server


@pytest.fixture
def log(tmp_path):
    return write(tmp_path / "conn.log", office(), port_scan())


@pytest.fixture(scope="module")
def incident(tmp_path_factory):
    (found,) = flowvane.scan(write(tmp_path_factory.mktemp("alerts") / "conn.log", port_scan()))
    return found


@pytest.fixture
def hostile(incident):
    return replace(incident, summary=HOSTILE, reasons=[HOSTILE])


def many(incident, number, score=50):
    return [replace(incident, id=f"{n:012x}", score=score) for n in range(number)]


def mailbox(server, password=SECRET, to="soc@example.org"):
    return f"mailtos://ids:{password}@{server.address}?from=ids@example.org&to={to}"


def assert_harmless(text, incident):
    link = f"{CONSOLE}/incidents/{incident.id}"
    assert link in text and "everyone" in text
    assert not re.search(
        r"[@<>]|://|bad\.example|\]\(", text.replace(f"]({link}", "").replace(link, "")
    )


@pytest.mark.parametrize("url", [SLACK, f"https://hooks.slack.com/services/T1/B2/{SECRET}"])
def test_slack(slack, hostile, url):
    sink(url, "table", CONSOLE).send(hostile)
    (text,) = slack.texts()
    assert_harmless(text, hostile)
    assert "&amp;lt;!here" in text and json.dumps(slack.got).count("://") == 1


def test_teams(tls, hostile):
    with serving(receivers.teams, tls) as teams:
        target = sink(f"workflows://{teams.address}/flow/{SECRET}", "table", CONSOLE)
        target.send(hostile)
        target.digest(many(hostile, 500))
    card, _ = (each["attachments"][0]["content"] for each in teams.got)
    title, body = card["body"]
    assert "entities" not in card["msteams"] and "port scan" in title["text"]
    assert_harmless(body["text"], hostile)
    assert set(re.findall(r"<(\w+)", MarkdownIt().render(body["text"]))) == {"p", "a"}


def test_mail(tls, hostile):
    with receivers.mail_server(tls) as server:
        sink(mailbox(server), "table", CONSOLE).send(hostile)
        with pytest.raises(OSError, match="login"):
            sink(mailbox(server, "wrong"), "table").send(hostile)
    (mail,) = server.got
    assert mail["Subject"] == f"Flowvane: {hostile.severity} port scan from {hostile.sources[0]}"
    assert (mail["To"], mail["Bcc"]) == ("soc@example.org", None)
    assert mail.get_content_type() == "text/plain"
    assert_harmless(mail.get_content(), hostile)


def test_one_bad_recipient_does_not_repeat_the_mail_to_the_others(tls, incident):
    with receivers.mail_server(tls) as server:
        target = sink(mailbox(server, to="soc@example.org,gone@example.org"), "table")
        (failure,) = couriers.forward_once([incident], [target])
    assert len(server.got) == 1 and "only some" in failure


def test_splunk(tls, incident, monkeypatch):
    with serving(receivers.splunk, tls) as splunk:
        url = f"splunk+https://{SECRET}@{splunk.address}"
        sink(f"{url}?index=ids", "ecs", CONSOLE).send(incident)
        with pytest.raises(OSError, match="incorrect index") as failure:
            sink(f"{url}?index=other", "ecs").send(incident)
        assert failure.type is OSError  # so it waits, and is not set aside
        monkeypatch.delenv("SSL_CERT_FILE")
        with pytest.raises(ssl.SSLCertVerificationError):
            sink(url, "table").send(incident)
        sink(f"{url}?verify=no", "table").send(incident)
    ecs, plain = splunk.got
    assert ecs["event"]["event"]["url"] == f"{CONSOLE}/incidents/{incident.id}"
    assert ecs["time"] == pytest.approx(incident.last_seen.timestamp(), abs=0.001)
    assert plain["event"]["url"] == f"http://127.0.0.1:8470/incidents/{incident.id}"


@given(st.lists(st.sampled_from([*"[]()<>!*_`\\&#;:/.@|~-+=1 \n", "http", "a", "com"])))
def test_no_text_becomes_markup(pieces):
    text = inert("a " + "".join(pieces) + " a")
    (inline,) = MarkdownIt().enable("strikethrough").parseInline(escaped(text))
    assert [(each.type, each.content) for each in inline.children] == [("text", text)]


def test_floors(incident, tmp_path):
    medium, high = many(incident, 1, 50)[0], replace(incident, score=70)
    drift, silent = (Notice(kind, datetime.now(UTC), "") for kind in ("drift", "source_silent"))
    everything, worst = tmp_path / "everything", tmp_path / "worst"
    targets = sinks([f"critical={everything}", str(everything), f"HIGH={worst}"], "jsonl")
    assert couriers.forward_once([high, silent, drift, medium], targets) == []
    assert len(everything.read_text().splitlines()) == 4
    sent = [json.loads(line) for line in worst.read_text().splitlines()]
    assert [each.get("id") or each["notice"] for each in sent] == [high.id, "source_silent"]


def test_a_burst_shares_one_message_that_counts_it_all(slack, incident):
    burst = [*many(incident, 300), replace(incident, score=90)]
    assert couriers.forward_once(burst, sinks([SLACK], "table", CONSOLE)) == []
    (text,) = slack.texts()
    assert text.startswith("Flowvane: 301 incidents (1 critical, 300 medium)\ncritical port scan")
    assert text.count(f"{CONSOLE}/incidents/") == 20 and "281 more" in text


def test_a_trickle_is_held_back_after_five_messages(slack, incident, tmp_path):
    with State(tmp_path / "state", create=True) as state:
        with couriers.forwarding(state.folder, [sink(SLACK, "table")]):
            for number, each in enumerate(many(incident, 9), start=1):
                outbox.post(state, [each])
                until(lambda number=number: len(slack.got) == min(number, 5))
        assert outbox.backlog(state) == {}
    assert len(slack.got) == 6 and "4 incidents" in slack.texts()[-1]


@pytest.mark.parametrize("room", [160, 400, 2000])
@pytest.mark.parametrize("number", [1, 30])
def test_a_message_fits_its_service_and_keeps_its_link(hostile, room, number):
    title, body = message(many(hostile, number), Style(CONSOLE, False, room))
    assert len(title + body) <= room and f"{CONSOLE}/incidents" in body


def test_watch_sends_to_a_chat(slack, log, tmp_path):
    with watched(log, tmp_path / "state", sink(SLACK, "table")) as heard:
        until(lambda: slack.got and heard)
    assert f"http://127.0.0.1:8470/incidents/{heard[0].id}" in slack.texts()[0]


def test_nightly_runs_neither_repeat_nor_lose_nor_leak(cli, slack, log, tmp_path, monkeypatch):
    monkeypatch.setenv("CHAT", SLACK)
    state = tmp_path / "state"
    nightly = ("scan", log, "--state", state, "--forward", "env:CHAT")
    slack.down = True
    failed, status = cli(*nightly), cli("status", "--state", state)
    assert failed.code == 2 and "1 announcement did not reach slack" in failed.err
    assert "503" in failed.err and "1 announcement" in status.out
    stored = b"".join(each.read_bytes() for each in state.iterdir())
    assert SECRET not in f"{failed}{status}{stored}"

    slack.down = False
    append(log, beacon(HOUR, src="10.8.0.9"))
    assert cli("scan", log, "--state", state).code == 0
    assert [cli(*nightly).code, cli(*nightly).code] == [0, 0]
    assert [text.split()[2] for text in slack.texts()] == ["port", "beacon"]


def test_a_scan_without_state_takes_its_targets_from_a_file(cli, slack, log, tmp_path):
    (config := tmp_path / "flowvane.toml").write_text(f'forward = ["{SLACK}"]')
    assert cli("scan", log, "--config", config, "--format", "csv").code == 0
    (text,) = slack.texts()
    assert "flowvane show" in text and "http" not in text
    slack.down = True
    assert cli("scan", log, "--config", config).code == 2


@pytest.mark.parametrize("command", ["scan", "watch"])
def test_the_test_option_sends_one_message(cli, slack, tmp_path, command):
    line = (command, "nowhere", "--state", tmp_path / "state", "--test-forward", "--forward")
    assert cli(*line, f"critical={SLACK}").code == 0
    wrong = cli(*line, f"{SLACK}x")
    assert wrong.code == 2 and "404" in wrong.err and SECRET not in wrong.err
    assert slack.tries == 2 and "This is a test" in slack.texts()[0]
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    "target",
    [
        f"slack://{SECRET}", f"slack:/T1/B2/{SECRET}", f"slak://T1/B2/{SECRET}", "env:TOKEN",
        f"hooks.example/services/{SECRET}", f"splunk+https://a:{SECRET}@127.0.0.1", "env:UNSET",
        f"splunk+https://127.0.0.1?token={SECRET}", f"splunk+https://{SECRET}@127.0.0.1:x",
        f"low={SLACK}", f"hihg={SLACK}", f"https://127.0.0.1/{SECRET}\x01",
    ],
)  # fmt: skip
def test_a_wrong_target_is_refused_without_its_secret(cli, target, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    ran = cli("scan", "nowhere", "--forward", target)
    assert ran.code == 2 and "--forward" in ran.err and SECRET not in ran.err


def test_neither_a_password_nor_the_consoles_token_is_given_away(incident, tmp_path):
    one, other = (f"mailtos://ids:{each}@example.org?to=soc@example.org" for each in "ab")
    assert sink(one, "table").name == sink(other, "table").name
    assert sink(one, "table").name != sink(one.replace("soc", "noc"), "table").name
    (file,) = sinks([str(tmp_path / "out")], "eve", f"{CONSOLE}/?token={SECRET}")
    file.send(incident)
    event = json.loads((tmp_path / "out").read_text())
    assert event["alert"]["url"] == f"{CONSOLE}/incidents/{incident.id}"


def test_apprise_is_imported_only_for_its_services():
    code = "import sys, flowvane.watch.service, flowvane.api.scan; print('apprise' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
