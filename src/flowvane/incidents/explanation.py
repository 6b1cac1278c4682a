"""Putting incidents into words: who, what was seen, and what is usual here."""

import math
from typing import Any

import numpy as np
import polars as pl

from flowvane import ports
from flowvane.addresses import spell
from flowvane.features import encoding
from flowvane.features.summaries import time_of
from flowvane.incidents import portraits
from flowvane.incidents.baseline import Baseline, Floats
from flowvane.incidents.findings import signs_of
from flowvane.incidents.incident import Comparison, Conduct, Example, Incident, Trace
from flowvane.incidents.signatures import vaguer
from flowvane.rules import CATALOGUE
from flowvane.rules.base import FACTS
from flowvane.text import Wording, count

Case = dict[str, Any]

#: What a template may name besides columns and facts: words made here, and an episode's totals.
PHRASES = (
    "source", "destination", "service", "who", "whom", "what", "port_count", "domain_count",
    "listed", "likeness_to_training", "total_flows", "total_sent", "total_received",
)  # fmt: skip

_COUNTED = {
    "channel_attempts": "a try that is repeated from the same port counts once",
    "check_ins": "flows that begin together or repeat a try count once",
}
_WORDING = Wording()
_MOST_NAMES = 3
_STANDING_OUT = 3
_WORTH_SAYING = 0.25  # as a difference of logarithms


def incidents(cases: pl.DataFrame, features: Floats, baseline: Baseline | None) -> list[Incident]:
    """One incident for each row, which holds an episode's totals and its most telling summary."""
    facts = dict(FACTS)
    for name in cases["rule"].unique():
        facts |= {f"{name} {fact}": value for fact, value in CATALOGUE[name].facts.items()}
    cases = cases.with_columns(**facts, vaguer=vaguer(cases))
    comparisons = _comparisons(cases["rule"], features, baseline)
    return [
        _incident(case, row.astype(float).round(3).tolist(), compared)
        for case, row, compared in zip(
            cases.iter_rows(named=True), portraits.of_summaries(cases), comparisons, strict=True
        )
    ]


def _incident(case: Case, portrait: list[float], comparisons: list[Comparison]) -> Incident:
    rule = CATALOGUE[case["rule"]]
    facts = case | {fact: case[f"{case['rule']} {fact}"] for fact in rule.facts} | _phrases(case)
    signs = [sign for bit, sign in enumerate(signs_of(rule)) if case["signs"] >> bit & 1]
    reasons = [
        _WORDING.vformat(template, (), facts)
        for template in (rule.observation, *(sign.reason for sign in signs))
    ]
    reasons[1:1] = _reconciled(case, rule.observation)
    if comparisons:
        against = (f"{c.measure}: {c.observed}, usually {c.usual}" for c in comparisons)
        reasons.append(f"Against what is usual here, {'; '.join(against)}.")
    crowd = case["crowded"] and rule.crowd
    conducts = sorted(Conduct(*each.values()) for each in case["conducts"])
    if crowd:  # a verdict on a change that many hosts share covers all hosts
        conducts = [Conduct(key, key, 0, 0) for key in case["relatives"]]
    return Incident(
        id=short(case["id"]),
        kind=rule.kind,
        score=case["score"],
        first_seen=time_of(case["first_seen"]),
        last_seen=time_of(case["last_seen"]),
        flows=case["total_flows"],
        sources=[spell(address) for address in case["sources"]],
        destinations=[spell(address) for address in case["destinations"]],
        ports=[port for port in case["ports"] if port],
        summary=_WORDING.vformat(crowd or rule.summary, (), facts),
        reasons=reasons,
        evidence=case["evidence_ids"],
        direction=case["direction"],
        technique=rule.technique,
        bytes_sent=case["total_sent"],
        bytes_received=case["total_received"],
        comparisons=comparisons,
        aliases=[short(alias) for alias in case["aliases"] if alias != case["id"]],
        example=Example(
            spell(case["src_ip"]),
            case["src_port"],
            facts["destination"],
            case["port"],
            case["proto"],
        ),
        timeline=list(zip(case["hours"], case["hourly_flows"], strict=True)),
        trace=Trace(
            case["keys"],
            conducts,
            case["relatives"],
            case["volume"],
            portrait,
            case["vaguer"],
        ),
        domains=case["domains"],
        names=_names(case),
        widespread=bool(crowd) and case["direction"] != "inbound",
    )


def _reconciled(case: Case, observation: str) -> list[str]:
    """Why the tries or check-ins that a rule counts are not as many as the incident's flows."""
    counted = next((name for name in _COUNTED if f"{{{name}:" in observation), None)
    if not counted or round(case[counted]) == case["total_flows"]:
        return []
    flows = count(case["total_flows"], "flow")
    if case["channel_flows"] == case["total_flows"]:
        return [f"The sensor logged them as {flows}: {_COUNTED[counted]}."]
    return [f"Those are counted on one channel. The incident has {flows} in all."]


def _names(case: Case) -> dict[str, list[str]]:
    """A query says nothing of the resolver that it was put to, nor a request of its proxy."""
    names: dict[str, list[str]] = {}
    if case["topic"] != "lookup" and not case["proxied"]:
        for each in case["names"]:
            if each["dst_ip"] in case["destinations"]:
                known = names.setdefault(spell(each["dst_ip"]), [])
                if each["name"] not in known and len(known) < _MOST_NAMES:
                    known.append(each["name"])
    if case["host_name"]:
        names[spell(case["src_ip"])] = [case["host_name"]]
    return names


def _party(case: Case) -> str:
    """The far end of the telling summary, with the others that the episode has."""
    address, name = spell(case["dst_ip"]), case["name"]
    if case["topic"] == "lookup" or case["proxied"]:
        party = f"{case['domain']} through {address}" if case["domain"] else address
    elif name and case["contradicted"]:
        party = f"{address} (posing as {name})"
    else:
        party = f"{name} ({address})" if name else address
    if case["n_destinations"] > 1 and case["n_domains"] == 1 and case["domain"]:
        return (
            f"{party} and {count(case['n_destinations'] - 1, 'other address', 'other addresses')}"
        )
    total = case["n_destinations"]
    if case["hides_hosts"] and CATALOGUE[case["rule"]].kind == "host_sweep":
        total = max(total, min(case["sweep_channels"], case["total_flows"]))
    return _and_others(party, total, "host", case["hides_hosts"])


def _and_others(first: str, total: int, noun: str, at_least: bool) -> str:
    if total == 1:
        return first
    return f"{first} and {'at least ' * at_least}{count(total - 1, 'other ' + noun)}"


def _phrases(case: Case) -> dict[str, str]:
    """`source`, `destination` and `service` are the telling summary's; the rest, the episode's."""
    source, destination = spell(case["src_ip"]), spell(case["dst_ip"])
    service = ports.describe(case["proto"], case["port"])
    tried = case["pair_fruitless"] or 0
    if case["partial"] and CATALOGUE[case["rule"]].kind == "port_scan":
        # Not every port was kept in detail, and those that were found open count too.
        tried = min(case["pair_channels"], case["total_flows"])
    return {
        "source": f"{source} ({case['host_name']})" if case["host_name"] else source,
        "domain_count": "at least " * case["partial"] + count(case["n_domains"], "domain"),
        "destination": destination,
        "service": service,
        "who": _and_others(source, case["n_sources"], "host", case["partial"]),
        "whom": _party(case),
        "what": _and_others(service, case["n_ports"], "port", case["partial"]),
        "port_count": "at least " * (case["partial"] and case["n_ports"] > tried)
        + count(max(case["n_ports"], tried), "port"),
        "likeness_to_training": "like a known attack"
        if case["known_attack"]
        else "unlike the model's normal traffic",
        "listed": "" if case["indicator"] is None else spell(case["indicator"]),
    }


def _comparisons(
    rules: pl.Series, features: Floats, baseline: Baseline | None
) -> list[list[Comparison]]:
    """A rule's own measures against their medians; otherwise, against the nearest ordinary kind."""
    if baseline is None or not len(features):
        return [[] for _ in rules]
    nearest = baseline.model.usual(features)
    standing_out = np.argsort(-np.abs(baseline.model.deviations(features)).round(2), kind="stable")
    compared: list[list[Comparison]] = []
    for row, rule in enumerate(CATALOGUE[name] for name in rules):
        if "connection" not in rule.topics:
            compared.append([])
            continue
        chosen = [encoding.NAMES.index(name) for name in rule.compare]
        usual = baseline.typical if chosen else nearest[row].clip(0)
        pairs = (
            compare(encoding.FEATURES[j], features[row, j], usual[j])
            for j in chosen or standing_out[row, :_STANDING_OUT]
            if apart(features[row, j], usual[j])
        )
        compared.append([pair for pair in pairs if pair.observed != pair.usual])
    return compared


def apart(observed: float, usual: float) -> bool:
    return abs(math.log1p(observed) - math.log1p(max(usual, 0))) > _WORTH_SAYING


def compare(feature: encoding.Feature, observed: float, usual: float) -> Comparison:
    worded = (_WORDING.format_field(float(value), feature.unit) for value in (observed, usual))
    return Comparison(feature.label, *worded)


def short(key: int) -> str:
    """The id that people see for a key."""
    return f"{key >> 16:012x}"
