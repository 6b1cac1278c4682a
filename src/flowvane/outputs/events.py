"""Incidents as events for other tools: Suricata's EVE alerts and the Elastic Common Schema."""

import zlib
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

import polars as pl

from flowvane import addresses, protocols
from flowvane.capture.community_id import community_id
from flowvane.incidents.incident import Incident, Severity
from flowvane.store.outbox import Announcement, Notice

Event = dict[str, Any]

ECS_VERSION = "8.17.0"

_OBSERVER = {"type": "ids", "product": "Flowvane"}
_WITH_PORTS = (protocols.TCP, protocols.UDP, protocols.SCTP)
_EVE_PROTOCOLS = {4: "IP-in-IP", 41: "IPv6", protocols.ICMP6: "IPv6-ICMP"}
_EVE_SEVERITY = {Severity.CRITICAL: 1, Severity.HIGH: 1, Severity.MEDIUM: 2, Severity.LOW: 3}
_ECS_SEVERITY = {Severity.CRITICAL: 99, Severity.HIGH: 73, Severity.MEDIUM: 47, Severity.LOW: 21}


def eve(announcements: Sequence[Announcement]) -> list[Event]:
    """One EVE alert for each incident or notice."""
    return _events(announcements, _eve, _eve_notice)


def ecs(announcements: Sequence[Announcement]) -> list[Event]:
    """One ECS document for each incident or notice."""
    return _events(announcements, _ecs, _ecs_notice)


def _events(
    announcements: Sequence[Announcement],
    of_incident: Callable[[Incident, str | None], Event],
    of_notice: Callable[[Notice], Event],
) -> list[Event]:
    ids = iter(_community_ids([each for each in announcements if isinstance(each, Incident)]))
    return [
        _pruned(of_incident(each, next(ids))) if isinstance(each, Incident) else of_notice(each)
        for each in announcements
    ]


def _eve_notice(notice: Notice) -> Event:
    alert = _eve_alert(notice.kind, Severity.MEDIUM, {"summary": [notice.message]})
    return {"timestamp": _eve_time(notice.time), "event_type": "alert", "alert": alert}


def _ecs_notice(notice: Notice) -> Event:
    return {
        "@timestamp": notice.time.isoformat(),
        "ecs": {"version": ECS_VERSION},
        "message": notice.message,
        "event": {
            "kind": "alert",
            "category": ["network"],
            "type": ["info"],
            "action": notice.kind,
        },
        "observer": _OBSERVER,
    }


def _eve(incident: Incident, community: str | None) -> Event:
    example, has_ports = incident.example, incident.example.proto in _WITH_PORTS
    proto = _protocol(incident)
    details = {
        "incident_id": [incident.id],
        "kind": [incident.kind],
        "severity": [incident.severity.value],
        "score": [str(incident.score)],
        "flows": [str(incident.flows)],
        "summary": [incident.summary],
        "reasons": incident.reasons,
        "evidence": incident.evidence,
        "sources": incident.sources,
        "destinations": incident.destinations,
        "mitre_technique_id": incident.technique and [incident.technique],
    }
    return {
        "timestamp": _eve_time(incident.first_seen),
        "flow_id": int(incident.id, 16),
        "event_type": "alert",
        "src_ip": example.src_ip,
        "src_port": example.src_port if has_ports else None,
        "dest_ip": example.dst_ip,
        "dest_port": example.dst_port if has_ports else None,
        "proto": _EVE_PROTOCOLS.get(proto, protocols.name(proto).upper()),
        "community_id": community,
        "alert": _eve_alert(incident.kind, incident.severity, details),
        "flow": {
            "bytes_toserver": incident.bytes_sent,
            "bytes_toclient": incident.bytes_received,
            "start": _eve_time(incident.first_seen),
            "end": _eve_time(incident.last_seen),
        },
    }


def _eve_alert(kind: str, severity: Severity, metadata: Event) -> Event:
    title = kind.replace("_", " ")
    return {
        "action": "allowed",
        "gid": 1,
        "signature_id": _rule_id(kind),
        "rev": 1,
        "signature": f"Flowvane {title}",
        "category": title.capitalize(),
        "severity": _EVE_SEVERITY[severity],
        "metadata": metadata,
    }


def _ecs(incident: Incident, community: str | None) -> Event:
    example, record = incident.example, incident.as_dict()
    lasted = incident.last_seen - incident.first_seen
    proto = _protocol(incident)
    return {
        "@timestamp": record["first_seen"],
        "ecs": {"version": ECS_VERSION},
        "message": incident.summary,
        "event": {
            "kind": "alert",
            "category": ["intrusion_detection", "network"],
            "type": ["info"],
            "id": incident.id,
            "start": record["first_seen"],
            "end": record["last_seen"],
            "duration": round(lasted.total_seconds() * 1e6) * 1000,
            "severity": _ECS_SEVERITY[incident.severity],
            "risk_score": incident.score,
            "risk_score_norm": incident.score,
            "reason": " ".join(incident.reasons),
        },
        "rule": {"id": str(_rule_id(incident.kind)), "name": incident.title, "ruleset": "flowvane"},
        "observer": _OBSERVER,
        "source": {
            "ip": example.src_ip,
            "port": example.src_port or None,
            "bytes": incident.bytes_sent,
        },
        "destination": {
            "ip": example.dst_ip,
            "port": example.dst_port or None,
            "bytes": incident.bytes_received,
            "domain": next(iter(incident.names.get(example.dst_ip, ())), None),
        },
        "network": {
            "transport": protocols.keyword(proto),
            "iana_number": str(proto),
            "direction": {"transit": "external", "broadcast": "internal"}.get(
                incident.direction, incident.direction
            ),
            "community_id": community,
        },
        "related": {"ip": list(dict.fromkeys(incident.sources + incident.destinations))},
        "threat": _threat(incident.technique) if incident.technique else None,
        "flowvane": {name: record[name] for name in ("kind", "severity", "flows", "evidence")},
    }


def _protocol(incident: Incident) -> int:
    """An incident that was stored keeps its protocol's name, which is `icmp` over IPv6 too."""
    example = incident.example
    is_icmp6 = example.proto == protocols.ICMP and ":" in example.src_ip
    return protocols.ICMP6 if is_icmp6 else example.proto


def _threat(technique: str) -> Event:
    """ECS has a sub-technique such as T1071.004 in a field of its own, under its technique."""
    parent, dot, _ = technique.partition(".")
    ids = {"id": [parent], "subtechnique": {"id": [technique]} if dot else None}
    return {"framework": "MITRE ATT&CK", "technique": ids}


def _rule_id(kind: str) -> int:
    """In the range that Suricata leaves for local rules."""
    return 1_000_000 + zlib.crc32(kind.encode()) % 1_000_000


def _eve_time(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%S.%f%z}"


def _community_ids(incidents: Sequence[Incident]) -> list[str | None]:
    """Of each incident's example flow, where its ports are known."""
    schema = {"src_ip": pl.String, "src_port": pl.UInt16, "dst_ip": pl.String}
    schema |= {"dst_port": pl.UInt16, "proto": pl.UInt8}
    examples = pl.DataFrame([tuple(each.example) for each in incidents], schema, orient="row")
    flows = examples.with_columns(
        addresses.from_text(examples["src_ip"]),
        addresses.from_text(examples["dst_ip"]),
        pl.col("src_port", "dst_port").replace(0, None),
    )
    return community_id(flows).to_list()


def _pruned(event: Event) -> Event:
    """Neither format has a null: what is unknown is left out."""
    return {
        key: _pruned(value) if isinstance(value, dict) else value
        for key, value in event.items()
        if value is not None
    }
