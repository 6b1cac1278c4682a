"""How an incident that is found again relates to what was known of it."""

from collections.abc import Sequence
from dataclasses import replace

from flowvane.incidents.episodes import LISTED
from flowvane.incidents.incident import Incident

#: The value of `announced` for an incident that has not been.
UNANNOUNCED = -1


def began_before(incident: Incident, hour: int) -> bool:
    return incident.timeline[0][0] < hour


def continued(incident: Incident, past: Incident, horizon: int) -> Incident:
    """Put back the beginning of an incident whose first hours are no longer retained."""
    timeline = [hour for hour in past.timeline if hour[0] < horizon] + incident.timeline
    return replace(
        incident,
        id=past.id,
        aliases=sorted({incident.id, *incident.aliases} - {past.id}),
        first_seen=past.first_seen,
        flows=sum(flows for _, flows in timeline),
        timeline=timeline,
    )


def is_news_again(seen: Incident, earlier: Sequence[Incident], was_dismissed: bool) -> bool:
    """Whether it has outgrown a dismissal, or another inside host has joined it."""
    newcomers = set(seen.sources).difference(*(each.sources for each in earlier))
    # Past the number that is listed, a source that appears may only have become busier.
    spreading = seen.direction != "inbound" and len(seen.sources) < LISTED and bool(newcomers)
    return spreading or (was_dismissed and seen.verdict != "benign")
