"""The part of the API that decides things: verdicts, notes, closing, and allowed domains."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from flowvane.console.asking import Asked, one_of, refused_as
from flowvane.incidents.effects import describe
from flowvane.incidents.incident import Incident
from flowvane.incidents.verdicts import Label
from flowvane.store import allowed, cases, decisions, incidents, triage
from flowvane.text import iso_time

#: How many incidents or verdicts one request may name.
MOST_AT_ONCE = 200

_LABELS: list[Label] = ["benign", "attack"]


def give_verdict(asked: Asked) -> Response:
    answer = one_of("verdict", asked.field("verdict"), [*_LABELS, "undo"])
    with asked.state.transaction():
        id = _unchanged(asked).id
        if answer == "undo":
            with refused_as(409):
                changed, numbers = triage.undo(asked.state, id, asked.author()), list[int]()
        else:
            label = one_of("verdict", answer, _LABELS)
            changed, numbers = decisions.give(asked.state, {id: None}, label, asked.author())
    outcome = {"incident": changed[0].as_dict(), "numbers": numbers}
    return JSONResponse(outcome | _effects(changed, 1, answer))


def give_verdicts(asked: Asked) -> Response:
    label = one_of("verdict", asked.field("verdict"), _LABELS)
    seen = asked.field("incidents")
    if not (type(seen) is dict and _are_few(list(seen.values()), str, type(None))):
        raise HTTPException(
            400, f"incidents must give from 1 to {MOST_AT_ONCE} ids, each with its stamp or null"
        )
    with refused_as(404):
        named = {incidents.resolve(asked.state, id) for id in seen}
    with refused_as(409):
        changed, numbers = decisions.give(asked.state, seen, label, asked.author())
    judged = [each.as_dict() for each in changed[: len(named)]]
    outcome = {"incidents": judged, "numbers": numbers}
    return JSONResponse(outcome | _effects(changed, len(named), label))


def undo_verdicts(asked: Asked) -> Response:
    numbers = asked.field("numbers")
    if not (type(numbers) is list and _are_few(numbers, int) and max(map(abs, numbers)) < 2**63):
        raise HTTPException(400, f"numbers must list from 1 to {MOST_AT_ONCE} verdicts by number")
    with refused_as(409):
        changed, named = decisions.undo(asked.state, numbers, asked.author())
    outcome = {"incidents": [each.as_dict() for each in changed[:named]]}
    return JSONResponse(outcome | _effects(changed, named, "undo"))


def add_note(asked: Asked) -> Response:
    with refused_as(400), asked.state.transaction():
        incident = asked.incident()
        cases.add_note(asked.state, incident, asked.text("text"), asked.author())
    return JSONResponse(case_of(asked, incident))


def close(asked: Asked) -> Response:
    with refused_as(409), asked.state.transaction():
        cases.close(asked.state, incident := _unchanged(asked), asked.author())
    return JSONResponse(case_of(asked, incident))


def reopen(asked: Asked) -> Response:
    with refused_as(409), asked.state.transaction():
        cases.reopen(asked.state, incident := _unchanged(asked), asked.author())
    return JSONResponse(case_of(asked, incident))


def allowed_domains(asked: Asked) -> Response:
    listed = allowed.listed(asked.state)
    return JSONResponse(
        {"allowed": [each._asdict() | {"time": iso_time(each.time)} for each in listed]}
    )


def allow(asked: Asked) -> Response:
    with refused_as(400):
        allowed.add(asked.state, asked.text("domain"), asked.author())
    return allowed_domains(asked)


def disallow(asked: Asked) -> Response:
    with refused_as(404):
        allowed.remove(asked.state, asked.text("domain"))
    return allowed_domains(asked)


def case_of(asked: Asked, incident: Incident) -> dict[str, Any]:
    journal = cases.journal(asked.state, incident.id)
    return {
        "stamp": decisions.stamp(incident),
        "stage": cases.stage(asked.state, incident),
        "journal": [each._asdict() | {"time": iso_time(each.time)} for each in journal],
    }


def _unchanged(asked: Asked) -> Incident:
    asked.incident()  # an unknown id is a 404, not a conflict
    with refused_as(409):
        id = asked.request.path_params["id"]
        return decisions.unchanged(asked.state, id, asked.optional_text("stamp"))


def _are_few(values: list[Any], *types: type) -> bool:
    return 0 < len(values) <= MOST_AT_ONCE and all(type(each) in types for each in values)


def _effects(changed: list[Incident], named: int, answer: str) -> dict[str, Any]:
    """`changed` begins with the incidents that the request `named`."""
    return {
        "also_changed": [each.id for each in changed[named:]],
        "effects": describe(changed[named - 1 :], answer),
    }
