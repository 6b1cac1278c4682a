"""The JSON API, apart from the decisions in `actions`."""

from collections.abc import Callable
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from flowvane.console.actions import case_of
from flowvane.console.asking import Asked, refused_as
from flowvane.incidents.incident import Incident
from flowvane.outputs.questions import as_dict
from flowvane.outputs.views import flow_rows
from flowvane.store import history, listings
from flowvane.store.drifts import listed as stored_drifts
from flowvane.store.listings import Filter, Item, Logged, Page
from flowvane.store.questions import agenda
from flowvane.store.status import status as status_of
from flowvane.text import iso_time

_MOVE = ("measure", "observed", "usual", "where", "hosts")


def status(asked: Asked) -> Response:
    return JSONResponse(status_of(asked.state))


def incidents(asked: Asked) -> Response:
    page, _ = listings.search(asked.state, asked.filter(Filter()), asked.page())
    return paged("incidents", page, Incident.as_dict)


def incident(asked: Asked) -> Response:
    state, found = asked.state, asked.incident()
    dossier = asked.dossier(found)
    return JSONResponse(
        {
            "incident": found.as_dict(),
            "withdrawn": listings.is_withdrawn(state, found.id),
            "timeline": [{"time": iso_time(hour * 3600), "flows": n} for hour, n in found.timeline],
            "verdicts": [_verdict(each) for each in listings.verdicts_on(state, found)],
            "flows": flow_rows(dossier.flows),
            "evidence": dossier.as_dict(),
            **case_of(asked, found),
        }
    )


def verdicts(asked: Asked) -> Response:
    return paged("verdicts", listings.verdict_log(asked.state, asked.page()), _verdict)


def questions(asked: Asked) -> Response:
    return JSONResponse({"questions": list(map(as_dict, agenda(asked.state).questions))})


def drifts(asked: Asked) -> Response:
    listed = [
        {
            "time": iso_time(drift.hour * 3600),
            "summary": drift.summary,
            "moved": [{name: getattr(each, name) for name in _MOVE} for each in drift.moved],
            "incident": drift.incident,
            "verdict": drift.verdict,
        }
        for drift in reversed(stored_drifts(asked.state))
    ]
    return JSONResponse({"drifts": listed})


def models(asked: Asked) -> Response:
    listed = [
        each._asdict() | {"time": iso_time(each.time)} for each in history.versions(asked.state)
    ]
    return JSONResponse({"active": history.active_version(asked.state), "models": listed})


def use_model(asked: Asked) -> Response:
    if (version := asked.field("version")) == "newest":
        history.resume_learning(asked.state)
    elif type(version) is int:
        with refused_as(404):
            history.roll_back(asked.state, version)
    else:
        raise HTTPException(400, 'version must be a whole number, or "newest"')
    return models(asked)


def paged(
    name: str, page: Page[Item], as_dict: Callable[[Item], dict[str, Any]], **more: object
) -> Response:
    place = {"total": page.total, "page": page.number, "pages": page.pages}
    return JSONResponse(place | more | {name: [as_dict(each) for each in page.items]})


def _verdict(logged: Logged) -> dict[str, Any]:
    return logged._asdict() | {
        "time": iso_time(logged.time),
        "undone": logged.undone and iso_time(logged.undone),
    }
