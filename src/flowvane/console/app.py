"""The console as an ASGI application: its addresses, and its answer when something is wrong."""

from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from flowvane.console import actions, api, exports, pages, pivot_api, pivot_pages
from flowvane.console.asking import Asked, refused_as
from flowvane.console.guard import Guard, session_of
from flowvane.console.metrics import metrics
from flowvane.console.pages import TEMPLATES
from flowvane.incidents.lists import NetworkOwners
from flowvane.store import State
from flowvane.store.listings import snapshot

Handler = Callable[[Asked], Response]

_LARGEST_BODY = 4096
#: A note, or a list of incidents, may have this many bytes.
_ROOMY_BODY = 65_536
_ROOMY = (actions.add_note, actions.give_verdicts)
_HANDLERS: dict[str, Handler] = {
    "GET /": pages.overview,
    "GET /incidents": pages.queue,
    "GET /incidents/{id}": pages.incident,
    "GET /hosts/{host}": pivot_pages.host,
    "GET /peers": pivot_pages.peer,
    "GET /hunt": pivot_pages.hunt,
    "GET /flows": pivot_pages.flows,
    "GET /search": pivot_pages.search,
    "GET /questions": pages.questions,
    "GET /verdicts": pages.verdicts,
    "GET /models": pages.models,
    "GET /metrics": metrics,
    "GET /api/status": api.status,
    "GET /api/incidents": api.incidents,
    "GET /api/incidents/{id}": api.incident,
    "GET /api/incidents/{id}/export/{file}": exports.export,
    "POST /api/incidents/{id}/verdict": actions.give_verdict,
    "POST /api/incidents/{id}/notes": actions.add_note,
    "POST /api/incidents/{id}/close": actions.close,
    "POST /api/incidents/{id}/reopen": actions.reopen,
    "POST /api/verdicts": actions.give_verdicts,
    "POST /api/verdicts/undo": actions.undo_verdicts,
    "GET /api/allowed": actions.allowed_domains,
    "POST /api/allowed": actions.allow,
    "POST /api/allowed/remove": actions.disallow,
    "GET /api/channels": pivot_api.channels,
    "GET /api/ends": pivot_api.ends,
    "GET /api/flows": pivot_api.flows,
    "GET /api/verdicts": api.verdicts,
    "GET /api/questions": api.questions,
    "GET /api/drifts": api.drifts,
    "GET /api/models": api.models,
    "POST /api/models/active": api.use_model,
}
_ASSETS = {
    "session.js": "text/javascript",
    "console.css": "text/css",
    "live.js": "text/javascript",
    "actions.js": "text/javascript",
    "exports.js": "text/javascript",
    "console.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


def create_app(
    folder: Path, token: str, names: list[str], asn_file: Path | None = None
) -> Starlette:
    """`names` are the host names to answer to, besides this machine's own addresses."""
    # Compiled now, so that the first visit to a page is as quick as the next.
    templates = {name: TEMPLATES.get_template(name) for name in TEMPLATES.list_templates()}
    public = [
        Route("/healthz", lambda _: Response("ok\n", media_type="text/plain")),
        *(_asset(name, templates[name].render(), kind) for name, kind in _ASSETS.items()),
    ]
    private = [_route(folder, line, handle) for line, handle in _HANDLERS.items()]
    guard = Middleware(Guard, token, names, [route.path for route in public], _refuse)
    app = Starlette(
        routes=[*public, *private],
        middleware=[guard],
        exception_handlers={HTTPException: _refuse},
    )
    app.state.owners = NetworkOwners(asn_file)
    return app


def _asset(name: str, text: str, kind: str) -> Route:
    return Route(f"/{name}", lambda _: Response(text, media_type=kind))


def _route(folder: Path, line: str, handle: Handler) -> Route:
    method, path = line.split()

    def answer(request: Request, body: bytes) -> Response:
        with refused_as(503), snapshot(folder) if method == "GET" else State(folder) as state:
            return handle(Asked(request, body, state))

    async def endpoint(request: Request) -> Response:
        return await run_in_threadpool(answer, request, await request.body())

    largest = _ROOMY_BODY if handle in _ROOMY else _LARGEST_BODY
    return Route(path, endpoint, methods=[method], max_body_size=largest)


def _refuse(request: Request, error: Any) -> Response:
    if request.scope["path"].startswith(("/api/", "/metrics")):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    html = TEMPLATES.get_template("refusal.html").render(
        code=error.status_code,
        phrase=HTTPStatus(error.status_code).phrase,
        detail=error.detail,
        session=session_of(request),
        wrong_token="token" in request.query_params,
    )
    return HTMLResponse(html, error.status_code, error.headers)
