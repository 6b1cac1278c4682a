"""The checks that every rule must pass.

The examples for `flowvane/rules/NAME.py` are in `examples/NAME.py`. Each is laid on top of everyday
traffic. `ATTACKS` gives the rule, the least severity and the traffic; `TWINS`, the rule and
innocent traffic that looks much the same.
"""

import re
import string
from pathlib import Path

import polars as pl
import pytest
from protocol_logs import Log, flattened, log, scan
from rule_examples import ATTACKS, TWINS
from traffic import beacon, port_scan

import flowvane
from flowvane.engine.intake import take_in
from flowvane.features import encoding
from flowvane.incidents import explanation, findings
from flowvane.readers import ReadOptions, plan
from flowvane.rules import CATALOGUE
from flowvane.rules.base import FACTS, PLACES
from flowvane.rules.columns import COLUMNS
from flowvane.rules.techniques import TECHNIQUES
from flowvane.rules.thresholds import THRESHOLDS
from flowvane.text import Wording
from flowvane.workers import LocalWorkers, load

DECLARED = {column.name: column.dtype for column in COLUMNS}
#: These need a model, a list or days of history, and are tested with those.
NEEDS_MORE = {
    f"learned.{name}"
    for name in ("CLASSIFIED", "ODD_CHANNEL", "INDICATOR", "LISTED_DOMAIN", "LISTED_LOOKUP")
}


def fields(template):
    return [name for _, name, _, _ in string.Formatter().parse(template) if name]


def fits(template, text):
    words = (re.escape(literal) for literal, *_ in string.Formatter().parse(template))
    return re.fullmatch(".*".join([*words, ""]), text)


@pytest.mark.parametrize("name", CATALOGUE)
def test_a_rule_is_well_declared(name):
    rule = CATALOGUE[name]
    signs = findings.signs_of(rule)
    places = {*rule.subject, *rule.signature, *rule.relatives}
    expressions = [rule.when, *rule.facts.values(), *(PLACES.get(p, pl.col(p)) for p in places)]
    expressions += [part for sign in signs for part in sign if isinstance(part, pl.Expr)]
    read = {column for each in expressions for column in each.meta.root_names()}
    assert read <= DECLARED.keys() | THRESHOLDS.keys()

    known = {*DECLARED, *FACTS, *rule.facts, *explanation.PHRASES}
    for template in (rule.summary, rule.observation, rule.crowd or "", *(s.reason for s in signs)):
        assert set(fields(template)) <= known
        assert "{" not in Wording().vformat(template, (), dict.fromkeys(known, 2))
    assert len(signs) <= 64
    assert set(rule.compare) <= set(encoding.NAMES)
    assert rule.technique in TECHNIQUES or not rule.corroborated
    for examples in (ATTACKS, TWINS):
        assert name in {each for each, *_ in examples.values()} | NEEDS_MORE


@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_is_the_one_incident_and_its_rule_tells_it(name, tmp_path):
    rule, severity, make = ATTACKS[name]
    attack = [part for part in flattened(make()) if not isinstance(part, Log)]
    ids = {f"C{serial}" for part in attack for serial in part["serial"]}
    found = scan(tmp_path, make(), all=severity == "low")
    (incident,) = [each for each in found if not each.unlisted or ids.intersection(each.evidence)]
    assert fits(CATALOGUE[rule].observation, incident.reasons[0])
    assert incident.kind == CATALOGUE[rule].kind
    assert incident.score >= flowvane.Severity(severity).floor
    assert 0.95 * min(map(len, attack)) <= incident.flows
    assert set(incident.evidence) <= ids or severity == "low"
    assert "unknown" not in incident.summary + "".join(incident.reasons)


@pytest.mark.parametrize("name", TWINS)
def test_an_innocent_twin_is_not_listed(name, tmp_path):
    assert [each.summary for each in scan(tmp_path, TWINS[name][1]())] == []


@pytest.mark.parametrize("name", ["calls: beacon with jitter", "calls: through a proxy"])
def test_the_declared_columns_are_those_that_rules_get(name, tmp_path):
    scan(tmp_path, ATTACKS[name][2]())
    (shard,) = take_in(plan(tmp_path), ReadOptions(), None, LocalWorkers()).survey.shards
    assessed = findings.assess(shard.in_context(load(shard.profiles)), findings.Knowledge())
    assert len(DECLARED) == len(COLUMNS)
    assert {name: assessed.schema[name] for name in DECLARED} == DECLARED


def test_a_site_sets_thresholds_in_python_and_in_its_file(cli, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    assert len(scan(logs, [port_scan(ports=30), beacon(src="10.8.0.9")])) == 2
    assert [each.kind for each in flowvane.scan(logs, thresholds={"scan_ports": 50})] == ["beacon"]
    (config := tmp_path / "site.toml").write_text("keep_days = 3\n[thresholds]\nscan_ports = 50\n")
    assert "port_scan" not in cli("scan", logs, "--config", config, "--format", "csv").out


@pytest.mark.parametrize("line", ["scan_port = 5", "scan_ports = 'many'", "scan_ports = -1"])
def test_a_senseless_threshold_is_refused(cli, tmp_path, line):
    (config := tmp_path / "site.toml").write_text(f"[thresholds]\n{line}\n")
    ran = cli("scan", tmp_path, "--config", config)
    assert ran.code == 2 and "site.toml" in ran.err and "scan_port" in ran.err


def test_every_kind_and_threshold_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "rules.md").read_text(encoding="utf-8")
    assert all(f"| `{rule.kind}` |" in page for rule in CATALOGUE.values())
    assert all(f"| `{name}` | {each.default:,g} |" in page for name, each in THRESHOLDS.items())


def test_every_alert_on_a_channel_is_among_its_reasons(tmp_path):
    calls = beacon(port=80)
    notes = ["TeamCymruMalwareHashRegistry::Match", "FTP::Site_Exec_Success"]
    (incident,) = scan(tmp_path, [calls, log("notice", calls.head(2), note=notes, msg="seen")])
    assert all(note in " ".join(incident.reasons) for note in notes)


def test_an_event_without_a_destination_adds_no_home_network(cli, tmp_path):
    notice = log("notice", beacon().head(1), note="Scan::Address_Scan", msg="seen")
    scan(tmp_path, [Log("notice", notice.rows.drop("id.resp_h", "id.resp_p"))])
    ran = cli("scan", tmp_path)
    assert "1 event" in ran.err and "Home networks: 10.0.0.0/8 (private ranges)" in ran.err


def test_a_certificate_log_needs_no_serial_numbers(cli, tmp_path):
    (tmp_path / "x509.log").write_text(
        "#fields\tts\tid\tcertificate.subject\tcertificate.issuer\n1772409600.0\tF1\tCN=x\tCN=x\n"
    )
    scan(tmp_path, [])
    assert "1 event" in cli("scan", tmp_path).err
