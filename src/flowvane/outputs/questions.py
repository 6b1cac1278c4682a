"""The questions that are waiting, in words and as records."""

from typing import Any

from flowvane.features.summaries import HOUR, SECOND, time_of
from flowvane.incidents.questions import Question
from flowvane.store.questions import Agenda
from flowvane.text import count, moment


def as_dict(question: Question) -> dict[str, Any]:
    """The incident, with `why` it is asked and the time of the `drift` that it is about."""
    incident, why, hour = question
    drift = None if hour is None else time_of(hour * HOUR).isoformat(timespec="seconds")
    return incident.as_dict() | {"why": why, "drift": drift}


def lines(agenda: Agenda) -> list[str]:
    listed = []
    for incident, why, drift in agenda.questions:
        listed.append(f"{incident.id}  {incident.severity:8}  {incident.summary}")
        listed += [f"    - {line}" for line in incident.reasons if drift is not None]
        listed.append(f"    Why: {why}")
    return listed or [why_none(agenda)]


def why_none(agenda: Agenda) -> str:
    """Whether it is the budget or the doubt that has run out, and when more questions come."""
    if not agenda.budget:
        return "No questions: they are switched off by `watch --questions 0`."
    if agenda.left or not agenda.renewal:
        return (
            f"No questions: nothing is in doubt. Today's budget has {agenda.left} left, for the "
            "next drift or doubtful incident."
        )
    seconds, hour = agenda.renewal
    return (
        f"No questions: today's budget of {count(agenda.budget, 'answer')} is spent. More come at "
        f"{moment(time_of(int(seconds * SECOND)))} UTC, or sooner if the traffic reaches "
        f"{moment(time_of(hour * HOUR))} UTC."
    )
