"""Running the console: its token, its socket and Uvicorn."""

import errno
import logging
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from flowvane.console.app import create_app
from flowvane.console.pivots import prepare
from flowvane.errors import FlowvaneError
from flowvane.store import State

log = logging.getLogger("flowvane")

_TOKEN_FILE = "console.token"
_SHORTEST_TOKEN = 20


def serve(
    folder: Path,
    host: str,
    port: int,
    names: list[str],
    asn_file: Path | None,
    announce: Callable[[str], None],
) -> None:
    """Serve until interrupted. `announce` gets the address to open, once it can be opened."""
    with State(folder):  # a wrong folder is refused before anything is written to it
        token = token_of(folder)
    prepare(folder)
    with _listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        if not ip_address(address).is_loopback:
            log.warning("Other machines can reach this console, and plain HTTP shows its token.")
        if ip_address(address).is_unspecified:
            host, names = "localhost", [*names, socket.gethostname()]
        config = uvicorn.Config(
            create_app(folder, token, [host, *names], asn_file),
            access_log=False,  # it would hold the token
            log_level="error",
            server_header=False,
            http="h11",  # which limits the size of headers
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=5,
        )
        with suppress(KeyboardInterrupt):
            announce(f"http://{f'[{host}]' if ':' in host else host}:{port}/?token={token}")
            log.info("Open that address in a browser. Ctrl-C stops the console.")
            uvicorn.Server(config).run([listener])


def token_of(folder: Path) -> str:
    """Made on first use and then kept, so that bookmarks and Prometheus outlast a restart."""
    path = folder / _TOKEN_FILE
    with suppress(FileExistsError):
        private = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(private, "w") as stream:
            stream.write(secrets.token_hex(24))
    token = path.read_bytes().strip()
    if len(token) < _SHORTEST_TOKEN or not token.isalnum():
        raise FlowvaneError(
            f"{path} must hold at least {_SHORTEST_TOKEN} letters and digits, and nothing else; "
            "delete it to have a new token made"
        )
    return token.decode()


def _listen(host: str, port: int) -> socket.socket:
    if not host:  # to a socket that means every address, but it is more likely an unset variable
        raise FlowvaneError("--host is empty; give an address such as 127.0.0.1")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise FlowvaneError(
                f"port {port} on {host} is taken, perhaps by another console; "
                "choose another with --port, or any free one with --port 0"
            ) from None
        raise FlowvaneError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # asyncio does this only for its own sockets. Without it a small answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
