"""Exporting one incident, from the command line and from Python."""

import json
import shutil
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from traffic import DESK, HOUR, backup, beacon, every, flows, hosts, office, port_scan, write

import flowvane
from flowvane.outputs import markup
from flowvane.outputs.ticket import Step
from flowvane.store import State, cases, segments, triage

HOSTILE = "=1+1 ``` <img src=x> ![a](http://b.example) @all | **c**\n# d\n```\n<script>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two incidents are too wide for a stored incident to trace. All three form a chain."""
    folder = tmp_path_factory.mktemp("tickets")
    sweep = flows(every(0.1, 600, 5 * HOUR), "10.8.0.9", hosts("10.7", 600), 4455, state="REJ")
    attacks = beacon(count=280), port_scan(3 * HOUR, dst="10.0.0.99", ports=700), backup(0), sweep
    flowvane.scan(write(folder / "conn.log", office(), *attacks), state=folder / "state")
    return folder


@pytest.fixture(scope="module")
def ids(folder):
    return {each.kind: each.id for each in flowvane.scan(folder / "conn.log")}


@pytest.fixture
def state(folder, tmp_path):
    with State(shutil.copytree(folder / "state", tmp_path / "state")) as opened:
        yield opened


@pytest.mark.parametrize(
    ("kind", "size"), [("beacon", 280), ("port_scan", 700), ("host_sweep", 600)]
)
def test_a_state_folder_gives_the_same_flows_as_the_logs(folder, ids, kind, size):
    kept = flowvane.show(ids[kind], state=folder / "state")
    read = flowvane.show(ids[kind], folder / "conn.log")
    assert len(kept.flows) == size and kept.flows.equals(read.flows)
    assert kept.caveat is read.caveat is None


def test_it_says_when_not_all_flows_are_kept(cli, state, ids, tmp_path):
    segments.remove(state, [each.id for each in segments.listed(state, segments.FLOWS)])
    files = ("-o", tmp_path / "flows.csv", "--ticket", tmp_path / "ticket.md")
    ran = cli("show", ids["beacon"], "--state", state.folder, *files)
    assert len(pl.read_csv(tmp_path / "flows.csv")) == 200
    for said in (ran.err, (tmp_path / "ticket.md").read_text()):
        assert "keeps 200 of its 280 flows" in said


def test_flows_that_only_share_its_addresses_are_left_out(tmp_path):
    daily = flows(every(200, 200), dst="10.0.0.99", port=443)
    during = flows([2 * HOUR + 5], dst="10.0.0.99", port=443)
    log = write(tmp_path / "conn.log", office(), daily, during, port_scan(dst="10.0.0.99"))
    (found,) = (
        each for each in flowvane.scan(log, state=tmp_path / "s") if each.kind == "port_scan"
    )
    ticket = flowvane.show(found.id, state=tmp_path / "s")
    assert 443 not in ticket.flows["dst_port"] and (len(ticket.flows) == 300 or ticket.caveat)


@pytest.mark.parametrize("name", ["ticket.md", "ticket.html"])
def test_a_ticket_has_the_story_verdicts_notes_and_state(cli, state, ids, tmp_path, name):
    incident = flowvane.show(ids["beacon"], state=state.folder).incident
    triage.give(state, incident.id, "attack", "day shift")
    cases.add_note(state, incident, "Host isolated.\nDisk imaged.", "night shift")
    assert cli("show", incident.id, "--state", state.folder, "--ticket", tmp_path / name).code == 0
    text = (tmp_path / name).read_text()
    wanted = ["confirmed", "Marked attack", "day shift", "Disk imaged.", ids["port_scan"], DESK]
    assert [each for each in wanted if each not in text] == []


def test_indicators_have_every_address_and_say_whose_it_is(cli, folder, ids, tmp_path):
    files = ("--iocs", tmp_path / "iocs.json", "-o", tmp_path / "flows.json")
    assert cli("show", ids["host_sweep"], "--state", folder / "state", *files).code == 0
    swept = json.loads((tmp_path / "iocs.json").read_text())
    assert {each["value"] for each in swept} == {"10.8.0.9", *hosts("10.7", 600)}
    assert len(json.loads((tmp_path / "flows.json").read_text())) == 600

    ticket = flowvane.show(ids["beacon"], state=folder / "state")
    far = ticket.incident.destinations[0]
    for names, rows in (
        ({far: ["a.bad.example"]}, [("a.bad.example", "remote"), (far, "remote")]),
        ({}, [(far, "relay")]),
    ):
        named = replace(
            ticket, incident=replace(ticket.incident, domains=["bad.example"], names=names)
        )
        assert named.indicators["value", "role"].rows() == [
            ("bad.example", "remote"),
            *rows,
            (DESK, "local"),
        ]


def test_input_stays_text(folder, ids):
    plain = flowvane.show(ids["beacon"], state=folder / "state")
    texts = {key: [HOSTILE] for key in ("reasons", "evidence", "domains")} | {"summary": HOSTILE}
    incident = replace(plain.incident, **texts)
    hostile = replace(
        plain,
        incident=incident,
        story=[incident],
        raw_flows=plain.raw_flows.with_columns(uid=pl.lit(HOSTILE)),
        history=[Step(incident.first_seen, HOSTILE, "Note", HOSTILE)],
    )
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(hostile.markdown())
    inline = [child for each in tokens for child in each.children or ()]
    assert not {each.type for each in tokens + inline} & {
        "html_block",
        "html_inline",
        "image",
        "link_open",
    }
    assert sum(each.type == "heading_open" for each in tokens) == 6
    assert not any(
        "@" in each.content or "://" in each.content for each in inline if each.type == "text"
    )
    assert f"{HOSTILE}\n" in [each.content for each in tokens if each.type == "fence"]
    assert "<img" not in hostile.html() and "<script" not in hostile.html()


@given(st.text("`a*<>\\[ ", min_size=1).map(str.strip).filter(bool))
def test_a_code_span_is_exact(text):
    (inline,) = MarkdownIt().parseInline(markup.code(text))
    assert [(each.type, each.content) for each in inline.children] == [("code_inline", text)]


@given(st.text("#-+=>1.) a*_", min_size=1).filter(str.strip))
def test_prose_starts_no_block(text):
    assert MarkdownIt().parse(markup.prose(text))[0].type == "paragraph_open"


@pytest.mark.parametrize(
    "wrong", [("--ticket", "a.pdf"), ("--iocs", "a.parquet"), ("--iocs", "a.csv", "-o", "a.csv")]
)
def test_a_wrong_file_is_refused_before_any_work(cli, wrong, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = cli("show", "0", "nowhere", *wrong)
    assert ran.code == 2 and "nowhere" not in ran.err
