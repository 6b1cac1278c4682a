"""The console's pages: each gathers what its template shows."""

import math
from collections import defaultdict
from datetime import UTC, datetime
from functools import partial
from urllib.parse import parse_qsl

from starlette.responses import HTMLResponse, RedirectResponse, Response

from flowvane import text
from flowvane.console.asking import Asked
from flowvane.console.guard import session_of
from flowvane.hunting.leads import DESCENDING
from flowvane.incidents.incident import Incident, Severity
from flowvane.outputs import plots
from flowvane.outputs.questions import why_none
from flowvane.outputs.views import environment
from flowvane.rules import KINDS
from flowvane.store import allowed, cases, decisions, drifts, history, incidents, listings, triage
from flowvane.store.listings import Filter, Order, Standing
from flowvane.store.questions import agenda
from flowvane.store.status import status, unwatched_since


def _groups(listed: list[Incident]) -> list[list[Incident]]:
    """The sets of two or more unjudged incidents that share a kind and a severity."""
    alike = defaultdict(list)
    for each in listed:
        if not each.verdict:
            alike[each.kind, each.severity].append(each)
    return [group for group in alike.values() if len(group) > 1]


TEMPLATES = environment("flowvane.console", linked=True)
TEMPLATES.filters |= {
    "from_seconds": partial(datetime.fromtimestamp, tz=UTC),
    "from_iso": datetime.fromisoformat,
    "query": lambda query: defaultdict(str, parse_qsl(query)),
    "stamp": decisions.stamp,
    "groups": _groups,
}
TEMPLATES.globals |= {"plots": plots, "words": text, "descending": DESCENDING}
TEMPLATES.globals["kinds"] = [("", "Any kind")] + [
    (kind, kind.replace("_", " ").capitalize()) for kind in KINDS
]

#: How many hours the overview draws, back from the latest with traffic.
_PERIODS = {"day": 24, "week": 168, "all": math.inf}
_CONFIRMED = Filter(Standing.CONFIRMED, Severity.LOW, order=Order.NEWEST)


def overview(asked: Asked) -> Response:
    period = asked.choice("period", list(_PERIODS), "week")
    hours = history.hours(asked.state)
    return render(
        asked,
        "overview.html",
        periods=_PERIODS,
        period=period,
        hours=[each for each in hours if hours[-1].hour - each.hour < _PERIODS[period]],
        drifts=drifts.listed(asked.state),
        worst=listings.search(asked.state, Filter())[0],
        confirmed=listings.search(asked.state, _CONFIRMED)[0],
    )


def queue(asked: Asked) -> Response:
    wanted = asked.filter(usual := Filter())
    page, counts = listings.search(asked.state, wanted, asked.page())
    return render(asked, "queue.html", wanted=wanted, usual=usual, page=page, counts=counts)


def incident(asked: Asked) -> Response:
    found = asked.incident()
    if found.id != asked.request.path_params["id"]:
        return RedirectResponse(f"/incidents/{found.id}")
    waiting = listings.search(asked.state, Filter())[0].items
    others = [each for each in waiting if each.id != found.id]
    later = [each for each in others if each.rank > found.rank]
    return render(
        asked,
        "incident.html",
        following=next(iter(later + others), None),
        incident=found,
        withdrawn=listings.is_withdrawn(asked.state, found.id),
        dossier=asked.dossier(found),
        story=incidents.weighed(asked.state, found.story),
        stage=cases.stage(asked.state, found),
        journal=cases.journal(asked.state, found.id),
        longest_note=cases.LONGEST_NOTE,
        standing=found.verdict and triage.standing(asked.state, found),
        allowed=[each.domain for each in allowed.listed(asked.state)],
        log=listings.verdicts_on(asked.state, found),
    )


def questions(asked: Asked) -> Response:
    waiting = agenda(asked.state)
    return render(asked, "questions.html", questions=waiting.questions, why_none=why_none(waiting))


def verdicts(asked: Asked) -> Response:
    log = listings.verdict_log(asked.state, asked.page())
    return render(asked, "verdicts.html", page=log, allowed=allowed.listed(asked.state))


def models(asked: Asked) -> Response:
    versions, changes = history.versions(asked.state), drifts.listed(asked.state)
    lessons = listings.lessons(asked.state, versions)
    return render(asked, "models.html", versions=versions, lessons=lessons, drifts=changes)


def render(asked: Asked, template: str, **shown: object) -> Response:
    html = TEMPLATES.get_template(template).render(
        url=asked.request.url.remove_query_params("token"),
        session=session_of(asked.request),
        status=status(asked.state),
        waiting=listings.waiting(asked.state),
        closed=cases.closed_ids(asked.state),
        unwatched_since=unwatched_since(asked.state),
        **shown,
    )
    return HTMLResponse(html.encode(errors="backslashreplace"))
