"""The JSON API. The pages make their changes through it too."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from flowvane.console.asking import Asked, one_of, refused_as
from flowvane.incidents.incident import Incident
from flowvane.incidents.verdicts import Label
from flowvane.outputs.questions import as_dict
from flowvane.outputs.views import flow_rows
from flowvane.store import evidence, history, listings, triage
from flowvane.store.drifts import listed as stored_drifts
from flowvane.store.listings import Filter, Item, Logged, Page
from flowvane.store.questions import agenda
from flowvane.store.status import status as status_of

_MOVE = ("measure", "observed", "usual", "where", "hosts")


def status(asked: Asked) -> Response:
    return JSONResponse(status_of(asked.state))


def incidents(asked: Asked) -> Response:
    page, _ = listings.search(asked.state, asked.filter(Filter()), asked.page())
    return _paged("incidents", page, Incident.as_dict)


def incident(asked: Asked) -> Response:
    state, found = asked.state, asked.incident()
    return JSONResponse(
        {
            "incident": found.as_dict(),
            "withdrawn": listings.is_withdrawn(state, found.id),
            "timeline": [{"time": _iso(hour * 3600), "flows": n} for hour, n in found.timeline],
            "verdicts": [_verdict(each) for each in listings.verdicts_on(state, found)],
            "flows": flow_rows(evidence.flows_of(state, found.id)),
        }
    )


def give_verdict(asked: Asked) -> Response:
    answer = one_of("verdict", asked.field("verdict"), ["benign", "attack", "undo"])
    id, author = asked.incident().id, asked.request.state.author
    if answer == "undo":
        with refused_as(409):
            changed = triage.undo(asked.state, id, author)
    else:
        label: Label = "attack" if answer == "attack" else "benign"
        changed = triage.give(asked.state, id, label, author)
    return JSONResponse(
        {"incident": changed[0].as_dict(), "also_changed": [each.id for each in changed[1:]]}
    )


def verdicts(asked: Asked) -> Response:
    return _paged("verdicts", listings.verdict_log(asked.state, asked.page()), _verdict)


def questions(asked: Asked) -> Response:
    return JSONResponse({"questions": list(map(as_dict, agenda(asked.state).questions))})


def drifts(asked: Asked) -> Response:
    listed = [
        {
            "time": _iso(drift.hour * 3600),
            "summary": drift.summary,
            "moved": [{name: getattr(each, name) for name in _MOVE} for each in drift.moved],
            "incident": drift.incident,
            "verdict": drift.verdict,
        }
        for drift in reversed(stored_drifts(asked.state))
    ]
    return JSONResponse({"drifts": listed})


def models(asked: Asked) -> Response:
    listed = [each._asdict() | {"time": _iso(each.time)} for each in history.versions(asked.state)]
    return JSONResponse({"active": history.active_version(asked.state), "models": listed})


def use_model(asked: Asked) -> Response:
    if type(version := asked.field("version")) is not int:
        raise HTTPException(400, "version must be a whole number")
    with refused_as(404):
        history.roll_back(asked.state, version)
    return models(asked)


def _paged(name: str, page: Page[Item], as_dict: Callable[[Item], dict[str, Any]]) -> Response:
    place = {"total": page.total, "page": page.number, "pages": page.pages}
    return JSONResponse(place | {name: [as_dict(each) for each in page.items]})


def _verdict(logged: Logged) -> dict[str, Any]:
    return logged._asdict() | {
        "time": _iso(logged.time),
        "undone": logged.undone and _iso(logged.undone),
    }


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
