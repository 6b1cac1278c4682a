"""A simulated analyst, who answers the live engine's questions from the labels."""

from contextlib import suppress
from datetime import date, timedelta
from random import Random
from typing import NamedTuple

from flowvane.errors import FlowvaneError
from flowvane.evaluation.labelled_days import LabelledDays
from flowvane.incidents.incident import Incident
from flowvane.incidents.verdicts import Label
from flowvane.store import State, triage

#: A budget that no day's questions reach.
_NO_LIMIT = 1000


class Manner(NamedTuple):
    """How an analyst works."""

    #: Questions a day. With None, every question and every listed incident is answered.
    questions: int | None
    #: The days that pass before an answer comes.
    delay: int = 0
    #: If given, it seeds a random choice among the incidents that the engine would choose from.
    random_seed: int | None = None


class Question(NamedTuple):
    asked: date
    incident: Incident
    #: None if the labels say nothing of the incident.
    answer: Label | None


class Analyst:
    """Is never wrong, and looks once a day."""

    def __init__(self, state: State, labels: LabelledDays, manner: Manner) -> None:
        self._state, self._labels, self._manner = state, labels, manner
        self._open: list[Question] = []

    def take_questions(self, today: date, listed: list[Incident]) -> list[Question]:
        """Today's questions. Those that still wait for an answer are not taken twice."""
        waiting = {each.incident.id for each in self._open}
        budget = self._manner.questions
        self._state.note(questions_a_day=_NO_LIMIT)
        offered = triage.questions(self._state)
        if self._manner.random_seed is not None:
            Random(f"{self._manner.random_seed} {today}").shuffle(offered)
        if budget is None:
            offered += [each for each in listed if not each.verdict]
        fresh = {each.id: each for each in offered if waiting.isdisjoint([each.id, *each.aliases])}
        taken = list(fresh.values())[:budget]
        attacks = self._labels.attacks_in(taken)
        questions = [Question(today, each, _answer(attacks.get(each.id))) for each in taken]
        self._open += questions
        return questions

    def answer(self, today: date) -> None:
        """Give the verdicts that are due."""
        latest = today - timedelta(self._manner.delay)
        still_open = []
        for question in self._open:
            if question.answer and question.asked <= latest:
                # A low incident may have been dropped while its answer was on the way.
                with suppress(FlowvaneError):
                    triage.give(self._state, question.incident.id, question.answer, "replay")
            else:
                still_open.append(question)
        self._open = still_open


def _answer(attacks: set[str] | None) -> Label | None:
    if attacks is None:
        return None
    return "attack" if attacks else "benign"
