"""The console's pages: each gathers what its template shows."""

from datetime import UTC, datetime
from functools import partial

from starlette.responses import HTMLResponse, RedirectResponse, Response

from flowvane.console.asking import Asked
from flowvane.console.guard import session_of
from flowvane.console.portrait import portrait
from flowvane.incidents.incident import Severity
from flowvane.outputs.questions import why_none
from flowvane.outputs.views import environment
from flowvane.rules import KINDS
from flowvane.store import drifts, evidence, history, listings
from flowvane.store.listings import Filter, Standing
from flowvane.store.questions import agenda
from flowvane.store.status import status

TEMPLATES = environment("flowvane.console", linked=True)
TEMPLATES.filters |= {
    "from_seconds": partial(datetime.fromtimestamp, tz=UTC),
    "from_iso": datetime.fromisoformat,
    "portrait": portrait,
}
TEMPLATES.globals["kinds"] = [("", "Any kind")] + [
    (kind, kind.replace("_", " ").capitalize()) for kind in KINDS
]

#: How many of the latest hours with traffic the overview draws.
_PERIODS = {"day": 24, "week": 168, "all": 100_000}


def overview(asked: Asked) -> Response:
    period = asked.choice("period", list(_PERIODS), "week")
    return _page(
        asked,
        "overview.html",
        periods=_PERIODS,
        period=period,
        hours=history.hours(asked.state)[-_PERIODS[period] :],
        drifts=drifts.listed(asked.state),
        worst=listings.search(asked.state, Filter())[0],
    )


def queue(asked: Asked) -> Response:
    return _listing(asked, "queue.html", Filter())


def host(asked: Asked) -> Response:
    return _listing(asked, "host.html", Filter(Standing.ALL, Severity.LOW))


def incident(asked: Asked) -> Response:
    found = asked.incident()
    if found.id != asked.request.path_params["id"]:
        return RedirectResponse(f"/incidents/{found.id}")
    waiting = listings.search(asked.state, Filter())[0].items if found.verdict else []
    return _page(
        asked,
        "incident.html",
        following=next(iter(waiting), None),
        incident=found,
        withdrawn=listings.is_withdrawn(asked.state, found.id),
        flows=evidence.flows_of(asked.state, found.id),
        log=listings.verdicts_on(asked.state, found),
    )


def questions(asked: Asked) -> Response:
    waiting = agenda(asked.state)
    return _page(asked, "questions.html", questions=waiting.questions, why_none=why_none(waiting))


def verdicts(asked: Asked) -> Response:
    return _page(asked, "verdicts.html", page=listings.verdict_log(asked.state, asked.page()))


def models(asked: Asked) -> Response:
    versions, changes = history.versions(asked.state), drifts.listed(asked.state)
    return _page(asked, "models.html", versions=versions, drifts=changes)


def _listing(asked: Asked, template: str, usual: Filter) -> Response:
    wanted = asked.filter(usual)
    page, counts = listings.search(asked.state, wanted, asked.page())
    return _page(asked, template, wanted=wanted, usual=usual, page=page, counts=counts)


def _page(asked: Asked, template: str, **shown: object) -> Response:
    html = TEMPLATES.get_template(template).render(
        url=asked.request.url.remove_query_params("token"),
        session=session_of(asked.request),
        status=status(asked.state),
        waiting=listings.waiting(asked.state),
        **shown,
    )
    return HTMLResponse(html.encode(errors="backslashreplace"))
