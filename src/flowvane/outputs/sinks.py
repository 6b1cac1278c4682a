"""Places to forward announcements to: a file, syslog, a webhook, or the terminal."""

import hashlib
import os
import socket
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

from flowvane.errors import FlowvaneError
from flowvane.incidents.incident import Severity
from flowvane.outputs import webhook
from flowvane.outputs.formats import FORMATS, lines
from flowvane.store.outbox import Announcement, Notice

_SYSLOG_SECONDS = 10
_LOCAL0 = 16 * 8
_SYSLOG_LEVELS = {Severity.CRITICAL: 2, Severity.HIGH: 3, Severity.MEDIUM: 4, Severity.LOW: 5}


class Sink(NamedTuple):
    #: Identifies it in the state folder and in messages, so it holds no secret from a URL.
    name: str
    #: Raises OSError unless the announcement has been handed over.
    send: Callable[[Announcement], None]


def sink(destination: str, format: str) -> Sink:
    """A path, `syslog://HOST[:PORT]` (UDP), `syslog+tcp://HOST[:PORT]`, or an HTTP(S) URL.

    In place of a format for people, it gets JSON lines.
    """
    format = format if FORMATS[format].media_type else "jsonl"
    if "://" not in destination:
        path = Path(destination).resolve()
        if not path.parent.is_dir() or path.is_dir():
            raise FlowvaneError(f"--forward {destination}: not a file in a folder that exists")
        return Sink(str(path), partial(_append, path, format))
    url = _url(destination)
    send = {"syslog": _syslog, "syslog+tcp": _syslog, "http": _post, "https": _post}[url.scheme]
    mark = hashlib.sha256(destination.encode()).hexdigest()[:8]
    return Sink(f"{url.scheme}://{url.netloc} ({mark})", partial(send, url, format))


def standard_output(format: str) -> Sink:
    """Prints each incident. Notices are printed only in a format for people."""

    def send(announcement: Announcement) -> None:
        if FORMATS[format].media_type and isinstance(announcement, Notice):
            return
        # A thread that is stuck inside `sys.stdout` would make Python abort as it exits.
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.write(_line(announcement, format) + b"\n")

    return Sink("standard output", send)


def _url(destination: str) -> SplitResult:
    try:
        url = urlsplit(destination)
        sound = url.hostname and url.port != 0 and not url.username and destination.isascii()
    except ValueError:
        sound = False
    if (
        not sound
        or url.scheme not in ("syslog", "syslog+tcp", "http", "https")
        or " " in destination
    ):
        raise FlowvaneError(
            "--forward takes a file, syslog://HOST:PORT, syslog+tcp://HOST:PORT, "
            "or an http(s) URL without a user name"
        )
    return url


def _append(path: Path, format: str, announcement: Announcement) -> None:
    # Opened each time, so that the file can be rotated.
    with open(path, "a+b", opener=partial(os.open, mode=0o640)) as log:
        torn = log.tell() and os.pread(log.fileno(), 1, log.tell() - 1) != b"\n"
        log.write(b"\n" * bool(torn) + _line(announcement, format) + b"\n")
        log.flush()
        os.fsync(log.fileno())


def _syslog(url: SplitResult, format: str, announcement: Announcement) -> None:
    """RFC 5424, with the event as its message; over TCP, one to a line."""
    severity = Severity.MEDIUM if isinstance(announcement, Notice) else announcement.severity
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    head = f"<{_LOCAL0 + _SYSLOG_LEVELS[severity]}>1 {now} {socket.gethostname()} flowvane - - -"
    line = f"{head} ".encode() + _line(announcement, format) + b"\n"
    kind = socket.SOCK_DGRAM if url.scheme == "syslog" else socket.SOCK_STREAM
    family, _, _, _, address = socket.getaddrinfo(url.hostname, url.port or 514, type=kind)[0]
    with socket.socket(family, kind) as connection:
        connection.settimeout(_SYSLOG_SECONDS)
        connection.connect(address)
        connection.sendall(line)


def _post(url: SplitResult, format: str, announcement: Announcement) -> None:
    webhook.post(url, _line(announcement, format), FORMATS[format].media_type or "")


def _line(announcement: Announcement, format: str) -> bytes:
    return lines([announcement], format)[0].encode(errors="backslashreplace")
