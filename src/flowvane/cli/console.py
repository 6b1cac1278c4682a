"""`flowvane console`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from flowvane.cli import options as shared


def console(
    state: shared.State,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen; by default, only on this machine.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8470,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Also answer to this name, as behind a proxy. Repeatable."),
    ] = None,
    asn: Annotated[
        Path | None,
        Option(metavar="FILE", help="An ASN database (.mmdb), to name the owner of each network."),
    ] = None,
) -> None:
    """Serve a state folder's incidents to a browser, for triage, and to scripts."""
    from flowvane.watch.heap import limit_pools

    limit_pools()
    from flowvane.console.server import serve

    serve(state, host, port, allow_host or [], asn, announce=lambda url: print(url, flush=True))
