"""Shortening a long list by grouping like incidents. No severity changes, and nothing is hidden."""

from collections import Counter
from collections.abc import Iterable

from flowvane.incidents.incident import Incident

#: Of one kind and severity, this many are told in full for one host, and this many in all.
_FOR_ONE_HOST, _IN_ALL = 3, 5


def grouped(ranked: Iterable[Incident]) -> list[list[Incident]]:
    """Groups in the order of their worst members. A group of one is to be told in full."""
    groups: dict[object, list[Incident]] = {}
    told = Counter[object]()
    for incident in ranked:
        sort = (incident.kind, incident.severity, incident.verdict)
        own = (sort, incident.example.src_ip)
        if told[own] < _FOR_ONE_HOST and told[sort] < _IN_ALL:
            told.update([own, sort])
            groups[incident.id] = [incident]
        else:
            groups.setdefault(sort, []).append(incident)
    return list(groups.values())
