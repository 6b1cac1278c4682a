"""The figures of a pass through the live engine, counted in incidents."""

from collections.abc import Iterable, Mapping
from datetime import date
from itertools import groupby
from typing import Any

from flowvane.evaluation.live_run import Day
from flowvane.features.summaries import HOUR, time_of
from flowvane.incidents.incident import Incident

Figures = dict[str, Any]


def measure(days: list[Day], attacks: Mapping[str, Mapping[date, int]]) -> Figures:
    """`attacks` has the flows of each attack on each day."""
    waiting = [[], *(day.after.false for day in days)]
    # Each day comes with the number of its false incidents that did not wait the day before.
    counted = [
        (day, len(_apart_from(_false_of(day), left)))
        for day, left in zip(days, waiting, strict=False)
    ]
    weeks = groupby(counted, lambda each: (each[0].day - days[0].day).days // 7)
    by_beginning = sorted(attacks, key=lambda name: (min(attacks[name]), name))
    return {
        **_period(counted),
        "weeks": [_period(list(week)) for _, week in weeks],
        "days": [_period([each]) for each in counted],
        "attacks": [_attack(name, attacks[name], days) for name in by_beginning],
        "asked": [
            {"day": str(day.day), **_gist(question.incident), "answer": question.answer}
            for day in days
            for question in day.questions
        ],
        "left_waiting": list(map(_gist, days[-1].after.false)),
        "changes": [
            {"time": time_of(drift.hour * HOUR).isoformat(), "summary": drift.summary}
            for day in days
            for drift in day.drifts
        ],
    }


def lost_to_learning(run: Figures, frozen: Figures) -> list[str]:
    """The attacks that the frozen detector lists on one of their days, and this run does not."""
    return [
        ours["name"]
        for ours, theirs in zip(run["attacks"], frozen["attacks"], strict=True)
        if set(theirs["listed_on"]) - set(ours["listed_on"])
    ]


def _period(counted: list[tuple[Day, int]]) -> Figures:
    days = [day for day, _ in counted]
    return {
        "first_day": str(days[0].day),
        "last_day": str(days[-1].day),
        "false": _distinct(map(_false_of, days)),
        "false_new": sum(new for _, new in counted),
        "false_waiting": len(days[-1].after.false),
        "unlabelled": _distinct(day.before.unlabelled for day in days),
        "attacks_listed": len({name for day in days for name in _attacks_of(day)}),
        "questions": sum(len(day.questions) for day in days),
        "drifts": sum(len(day.drifts) for day in days),
    }


def _attack(name: str, flows: Mapping[date, int], days: list[Day]) -> Figures:
    """An attack is lost if it goes on, and is off the list, after it has been on it."""
    listed = [day for day in days if name in _attacks_of(day)]
    standing = {day.day for day in days if name in day.after.attacks}
    lost = (day for day in flows if listed and day >= listed[0].day and day not in standing)
    return {
        "name": name,
        "flows": sum(flows.values()),
        "first_day": str(min(flows)),
        "last_day": str(max(flows)),
        "first_listed": str(listed[0].day) if listed else None,
        "kind": _attacks_of(listed[0])[name].kind if listed else None,
        "listed_on": [str(day) for day in sorted(standing & flows.keys())],
        "lost_on": next(map(str, lost), None),
    }


def _false_of(day: Day) -> list[Incident]:
    """An answer can put incidents on the list, as well as take them off."""
    return day.before.false + _apart_from(day.after.false, day.before.false)


def _attacks_of(day: Day) -> dict[str, Incident]:
    return day.after.attacks | day.before.attacks


def _distinct(lists: Iterable[list[Incident]]) -> int:
    seen: list[Incident] = []
    for incidents in lists:
        seen += _apart_from(incidents, seen)
    return len(seen)


def _apart_from(incidents: list[Incident], known: list[Incident]) -> list[Incident]:
    """Those that are not among the known ones, under their ids or any earlier one."""
    ids = {each.id for each in known}
    return [each for each in incidents if ids.isdisjoint([each.id, *each.aliases])]


def _gist(incident: Incident) -> Figures:
    return {name: getattr(incident, name) for name in ("id", "kind", "score", "summary")}
