"""From what a user typed to a live source."""

import re
import socket
import sys
from pathlib import Path

from flowvane.errors import FlowvaneError
from flowvane.readers.inputs import STDIN
from flowvane.readers.live.interface import Interface
from flowvane.readers.live.listener import Listener
from flowvane.readers.live.live_source import LiveSource
from flowvane.readers.live.pipe import Pipe
from flowvane.readers.options import ReadOptions

_LOOPBACK = "127.0.0.1"
_LISTENERS = ("udp", "netflow", "ipfix")
_SCHEME = re.compile(rf"(iface|{'|'.join(_LISTENERS)}):(?://)?(.*)", re.IGNORECASE | re.DOTALL)
_ENDPOINT = re.compile(r"(?:(?:\[([\w:.%]+)\]|([\w.-]*)):)?(\d{1,5})/?", re.ASCII)


def is_live(text: str) -> bool:
    """Whether `text` names a live source. A file or folder of the same name comes first."""
    if text == STDIN:
        return True
    interfaces = {"any", *(name for _, name in socket.if_nameindex())}
    return bool(_SCHEME.match(text) or text in interfaces) and not Path(text).exists()


def open_source(text: str, options: ReadOptions, capture_filter: str | None = None) -> LiveSource:
    """Open `-`, `iface:NAME` or a bare name, `udp:PORT`, `netflow:PORT` or `udp://HOST:PORT`."""
    scheme, rest = found.groups() if (found := _SCHEME.match(text)) else ("iface", text)
    listens = scheme.lower() in _LISTENERS
    if capture_filter and (listens or text == STDIN):
        raise FlowvaneError(f"{text}: a capture filter applies only to an interface")
    if text == STDIN:
        return Pipe("standard input", sys.stdin.buffer, options)
    if listens:
        return Listener(*_endpoint(rest, text), options)
    if not rest:
        raise FlowvaneError(f"{text}: name the interface, as in iface:eth0")
    return Interface(rest, capture_filter, options)


def _endpoint(address: str, text: str) -> tuple[str, int]:
    """
    >>> _endpoint("2055", ""), _endpoint("[::1]:4739", "")
    (('127.0.0.1', 2055), ('::1', 4739))
    """
    found = _ENDPOINT.fullmatch(address)
    if not found or int(found[3]) > 65_535:
        raise FlowvaneError(
            f"{text}: write udp:2055, or with an address, udp://0.0.0.0:2055 or udp://[::]:2055"
        )
    return found[1] or found[2] or _LOOPBACK, int(found[3])
