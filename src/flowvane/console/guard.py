"""Who may ask, and what a browser may do with the answer."""

import secrets
from collections.abc import Callable, Iterable
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LONGEST_QUERY = 2048
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Guard(BaseHTTPMiddleware):
    """Lets through only requests for a known host name that carry the token or a session key.

    There is no cookie, because a browser sends a host's cookies to all of its ports, and a server
    there could replay them. A page opened with the token is given the session key instead. Its
    script keeps the key in local storage, which belongs to one port, and sends it as a header.
    No other site can make a browser send that header, so none can forge a request either.
    """

    def __init__(
        self,
        app: ASGIApp,
        token: str,
        names: Iterable[str],
        public: Iterable[str],
        refuse: Callable[[Request, HTTPException], Response],
    ) -> None:
        """`public` are the paths that need no token."""
        super().__init__(app)
        self._token = token
        # Another program may take this port later, so what a browser keeps must end with us.
        self._session = secrets.token_hex(24)
        self._names = {*_LOOPBACK, *(name.lower() for name in names)}
        self._public = set(public)
        self._refuse = refuse

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        try:
            self._check_address(request)
            if request.scope["path"] not in self._public:
                request.state.author = self._author(request)
            response = await call_next(request)
        except HTTPException as refusal:
            response = self._refuse(request, refusal)
        response.headers.update(_HEADERS)
        return response

    def _check_address(self, request: Request) -> None:
        """Another site can point a name of its own at this machine, so others are refused."""
        try:
            name = urlsplit("//" + request.headers.get("host", "")).hostname
        except ValueError:
            name = None
        if name not in self._names and name != request.scope["server"][0]:
            raise HTTPException(
                400, "The console does not answer to this host name. --allow-host adds one."
            )
        if len(request.scope["query_string"]) > _LONGEST_QUERY:
            raise HTTPException(414, f"A query may have at most {_LONGEST_QUERY:,} bytes.")

    def _author(self, request: Request) -> str:
        """Who asks, as the log of verdicts will say."""
        if request.method == "GET" and _same(request.query_params.get("token"), self._token):
            request.state.session = self._session
            return "console"
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        for secret, author in ((self._token, "api"), (self._session, "console")):
            if scheme.lower() == "bearer" and _same(credentials.strip(), secret):
                return author
        raise HTTPException(
            401,
            "This console needs its token. Open the address that it printed as it started.",
            {"WWW-Authenticate": "Bearer"},
        )


def session_of(request: Request) -> str | None:
    """The key for a page to hand to the browser, if this request signed in."""
    return getattr(request.state, "session", None)


def _same(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(), secret.encode())
