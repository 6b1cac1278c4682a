"""The questions that are waiting, and the day's budget for them.

The list is worked out afresh until the analyst gives a verdict. Then it is stored, so that
answering one question, or judging anything else, does not change the others.
"""

import time
from itertools import islice
from typing import NamedTuple

import numpy as np

from flowvane.adaptation.questions import RANDOM_SHARE
from flowvane.incidents.drifts import Drift
from flowvane.incidents.incident import Incident, Severity
from flowvane.incidents.questions import (
    ABOUT_A_DRIFT,
    AT_RANDOM,
    CANDIDATES,
    QUESTIONS_A_DAY,
    Question,
    chosen,
)
from flowvane.store import cases, controls, drifts, incidents
from flowvane.store.database import State, any_of

#: An answer counts against the budget for a day, or for this many hours of traffic if they pass
#: sooner. One night's logs may end a few hours earlier in their day than the last night's did.
_DAY, _TRAFFIC_HOURS = 86_400, 20
#: How many of the latest judged incidents a candidate is compared with.
_JUDGED = 100

_IN = "IN (SELECT value FROM json_each(?))"
_OPEN = f"withdrawn = 0 AND verdict IS NULL AND NOT {cases.CLOSED}"
_POOL = f"FROM incidents WHERE {_OPEN} AND interest > 0 AND id NOT {_IN} AND last_seen >= ?"


class Agenda(NamedTuple):
    questions: list[Question]
    #: Questions a day, and how many of those have not been answered.
    budget: int
    left: int
    #: When the oldest answer stops counting: in seconds by the wall clock, or else at this hour of
    #: the traffic. None without an answer.
    renewal: tuple[float, int] | None


class _Asked(NamedTuple):
    id: str
    why: str
    #: When it was put, or answered: in seconds by the wall clock, and in hours of the traffic.
    time: float
    hour: int
    #: The number of the verdict that answered it.
    answer: int | None = None


def agenda(state: State) -> Agenda:
    """A drift's question comes first, and is put even when the budget has been spent."""
    budget, asked = state.fact("questions_a_day", QUESTIONS_A_DAY), _asked_today(state)
    answered = [each for each in asked if each.answer]
    left = max(budget - len(answered), 0)
    oldest = min(answered, key=lambda each: each.time, default=None)
    renewal = oldest and (oldest.time + _DAY, oldest.hour + _TRAFFIC_HOURS)
    if not budget:
        return Agenda([], budget, left, renewal)
    known = drifts.listed(state)
    hours = {drift.incident: drift.hour for drift in reversed(known) if drift.incident}
    questions = [Question(each, ABOUT_A_DRIFT, hours[each.id]) for each in _open(state, [*hours])]
    whys = {each.id: each.why for each in asked if not each.answer and each.id not in hours}
    put = [Question(each, whys[each.id]) for each in _open(state, [*whys])]
    questions += put[: max(left - len(questions), 0)]
    if (wanted := left - len(questions)) > 0:
        at_random = _random_today(state, budget) - sum(each.why == AT_RANDOM for each in asked)
        questions += _more(state, questions, wanted, max(at_random, 0), known)
    return Agenda(questions, budget, left, renewal)


def note_verdict(state: State, waiting: list[Question], id: str, number: int) -> None:
    """`waiting` are the questions as they stood before it. Only an answer to one is counted."""
    asked, now = _asked_today(state), (time.time(), _traffic_hour(state))
    since = {each.id: (each.time, each.hour) for each in asked if not each.answer}
    standing = [
        _Asked(id, why, *now, number)
        if incident.id == id
        else _Asked(incident.id, why, *since.get(incident.id, now))
        for incident, why, _ in waiting
    ]
    state.note(asked=[*(each for each in asked if each.answer), *standing])


def _more(
    state: State, put: list[Question], wanted: int, at_random: int, known: list[Drift]
) -> list[Question]:
    passed_over = [*(each.incident.id for each in put), *_raised(state, known)]
    best: list[Question] = []
    for listed in (True, False):  # an answer about what is listed saves the analyst more
        if (n := wanted - at_random - len(best)) > 0:
            best += _chosen(state, put + best, passed_over, listed, n)
    if not at_random:
        return best
    passed_over += [each.incident.id for each in best]
    rows = state.rows(f"SELECT id {_POOL} ORDER BY id", any_of(passed_over), _horizon(state))
    drawn = (rows[at]["id"] for at in _chance(state).permutation(len(rows))[: wanted - len(best)])
    return best + [Question(each, AT_RANDOM) for each in incidents.weighed(state, drawn)]


def _chosen(
    state: State, put: list[Question], passed_over: list[str], listed: bool, n: int
) -> list[Question]:
    rows = state.rows(
        f"SELECT id, interest {_POOL} AND (score >= ?) = ? ORDER BY interest DESC, id LIMIT ?",
        *(any_of(passed_over), _horizon(state), Severity.MEDIUM.floor, listed, CANDIDATES + n),
    )
    judged = state.rows(
        "SELECT incident FROM verdicts WHERE undone IS NULL ORDER BY number DESC LIMIT ?", _JUDGED
    )
    known = incidents.as_found(state, (row["incident"] for row in judged))
    best = chosen(
        incidents.weighed(state, (row["id"] for row in rows)),
        [row["interest"] for row in rows],
        known + [each.incident for each in put],
    )
    return list(islice(best, n))


def _raised(state: State, known: list[Drift]) -> list[str]:
    """The crowds that a drift's own question stands for. Once it has been accepted, that is only
    those that are low.
    """
    ids = []
    for verdict, below in ((None, float("inf")), ("benign", Severity.MEDIUM.floor)):
        routes = [route for drift in known if drift.verdict == verdict for route in drift.routes]
        ids += [
            each.incident.id
            for each in incidents.of_routes(state, drifts.signed(routes))
            if each.incident.widespread and each.incident.score < below
        ]
    return ids


def _open(state: State, ids: list[str]) -> list[Incident]:
    rows = state.rows(f"SELECT id FROM incidents WHERE id {_IN} AND +{_OPEN}", any_of(ids))
    waiting = {row["id"] for row in rows}
    return incidents.weighed(state, (id for id in ids if id in waiting))


def _asked_today(state: State) -> list[_Asked]:
    """A question whose answer was taken back is waiting again."""
    hour, asked = _traffic_hour(state), [_Asked(*each) for each in state.fact("asked", [])]
    rows = state.rows(
        f"SELECT number FROM verdicts WHERE undone IS NULL AND number {_IN}",
        any_of(each.answer for each in asked),
    )
    in_force = {row["number"] for row in rows}
    return [
        each if each.answer in in_force else each._replace(answer=None)
        for each in asked
        if time.time() - each.time < _DAY and abs(hour - each.hour) < _TRAFFIC_HOURS
    ]


def _random_today(state: State, budget: int) -> int:
    share = 1 if controls.in_use(state).random_questions else RANDOM_SHARE
    return int(_chance(state).binomial(budget, share))


def _chance(state: State) -> np.random.Generator:
    """The same draws throughout one day of the traffic."""
    return np.random.default_rng([controls.in_use(state).seed, abs(_traffic_hour(state)) // 24])


def _horizon(state: State) -> int:
    """The second at which the retained days begin."""
    return state.fact("horizon", 0) * 3600


def _traffic_hour(state: State) -> int:
    return state.fact("clock", {}).get("now", 0)
