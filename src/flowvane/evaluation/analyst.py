"""A simulated analyst, who answers the live engine's questions from the labels."""

from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from flowvane.errors import FlowvaneError
from flowvane.evaluation.labelled_days import LabelledDays
from flowvane.incidents.incident import Incident
from flowvane.incidents.verdicts import Label
from flowvane.store import State, controls, triage
from flowvane.store.controls import Controls

#: A budget that no day's questions reach.
_NO_LIMIT = 1000


class Manner(NamedTuple):
    """How an analyst works, and is asked."""

    #: Questions a day. With None, every question and every listed incident is answered.
    questions: int | None
    #: The days that pass before an answer comes.
    delay: int = 0
    #: The engine's switches, such as the one that draws its questions at random.
    controls: Controls = Controls()


class Taken(NamedTuple):
    """A question that the analyst has taken."""

    asked: date
    incident: Incident
    #: None if the labels say nothing of the incident.
    answer: Label | None


class Analyst:
    """Is never wrong, and looks once a day."""

    def __init__(self, state: State, labels: LabelledDays, manner: Manner) -> None:
        self._state, self._labels, self._manner = state, labels, manner
        self._open: list[Taken] = []
        controls.use(state, manner.controls)

    def take_questions(self, today: date, listed: list[Incident]) -> list[Taken]:
        """Today's questions. Those that still wait for an answer are not taken twice."""
        waiting = {each.incident.id for each in self._open}
        budget = self._manner.questions
        self._state.note(questions_a_day=_NO_LIMIT if budget is None else budget + len(waiting))
        offered = triage.questions(self._state)
        if budget is None:
            offered += [each for each in listed if not each.verdict]
        fresh = {each.id: each for each in offered if waiting.isdisjoint([each.id, *each.aliases])}
        taken = list(fresh.values())[:budget]
        attacks = self._labels.attacks_in(taken)
        questions = [Taken(today, each, _answer(attacks.get(each.id))) for each in taken]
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
