"""Places to forward announcements to, and how `--forward` names them."""

import hashlib
import os
import re
import socket
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

from flowvane.errors import FlowvaneError
from flowvane.incidents.incident import Incident, Severity
from flowvane.outputs import splunk, webhook
from flowvane.outputs.formats import FORMATS, lines, with_link
from flowvane.outputs.messages import link_to
from flowvane.store.outbox import Announcement, Notice

#: Where `flowvane console` listens unless it is told otherwise.
LOCAL_CONSOLE = "http://127.0.0.1:8470"

_SYSLOG_SECONDS = 10
_LOCAL0 = 16 * 8
_SYSLOG_LEVELS = {Severity.CRITICAL: 2, Severity.HIGH: 3, Severity.MEDIUM: 4, Severity.LOW: 5}
_FLOOR = re.compile(rf"({'|'.join(Severity)})=(.*)", re.IGNORECASE | re.DOTALL)
_VISIBLE_ASCII = re.compile("[!-~]*")
#: This takes only Slack's own messages, so it is not treated as a plain webhook.
_SLACK_WEBHOOK = "https://hooks.slack.com/services/"
_PASSWORD = re.compile(r"(://[^/:@?]*):[^/?]*(?=@)|[?&]pass(word)?=[^&]*")

Line = Callable[[Announcement], bytes]


class Sink(NamedTuple):
    #: Identifies it in the state folder and in messages, so it holds no secret from a URL.
    name: str
    #: Raises OSError unless the announcement has been handed over.
    send: Callable[[Announcement], None]
    floor: Severity = Severity.LOW
    #: Where people read the messages, this sends one about several announcements.
    digest: Callable[[Sequence[Announcement]], None] | None = None

    def wants(self, announcement: Announcement) -> bool:
        """Drift counts as medium. News that traffic is not being judged passes every floor."""
        if isinstance(announcement, Incident):
            return announcement.score >= self.floor.floor
        return announcement.kind != "drift" or self.floor.floor <= Severity.MEDIUM.floor


def sinks(
    targets: Iterable[str], format: str, console: str | None = None, stateful: bool = True
) -> list[Sink]:
    """The sink of each target. One that is named twice keeps the lower of its floors."""
    if format not in FORMATS:
        raise FlowvaneError(f"there is no format {format!r}; known: {', '.join(FORMATS)}")
    console = console and _console(console)
    found = [sink(target, format, console, stateful) for target in targets]
    found.sort(key=lambda each: -each.floor.floor)
    return list({each.name: each for each in found}.values())


def sink(target: str, format: str, console: str | None = None, stateful: bool = True) -> Sink:
    """A path, a URL, or `env:NAME` for a URL in the environment, with a floor such as `high=`.

    A target that takes lines gets JSON lines in place of a format for people. Chats and Splunk
    link to the console of this machine if no other is given and there is a state folder to show.
    """
    floor = Severity.MEDIUM
    if prefixed := _FLOOR.fullmatch(target):
        floor, target = Severity(prefixed[1].lower()), prefixed[2]
    if floor == Severity.LOW:
        raise FlowvaneError("--forward: the lowest floor is medium; low incidents are not sent")
    if not (FORMATS[format].media_type and FORMATS[format].lines):
        format = "jsonl"
    # An error shows only as much of a target as cannot be a secret.
    shown = re.match(r"env:\w+$|[a-zA-Z+]+://|[./].*|", target)[0]  # type: ignore[index]
    try:
        if target.startswith("env:"):
            target = os.environ.get(target.removeprefix("env:"), "").strip()
            if "://" not in target:
                raise FlowvaneError("that variable is not set, or does not hold a URL")
        return _sink(target, format, console, stateful)._replace(floor=floor)
    except FlowvaneError as error:
        raise FlowvaneError(f"--forward {shown}".strip() + f": {error}") from None


def _sink(target: str, format: str, console: str | None, stateful: bool) -> Sink:
    line = partial(_line, format=format, console=console)
    scheme, is_url, _ = target.lower().partition("://")
    if not is_url:
        path = Path(target).resolve()
        if not path.parent.is_dir() or path.is_dir():
            raise FlowvaneError("neither a URL nor a file in a folder that exists")
        return Sink(str(path), partial(_append, path, line))
    if scheme in ("syslog", "syslog+tcp"):
        url = _url(target)
        return Sink(_name(url, target), partial(_syslog, url, line))
    if scheme in ("http", "https") and not target.startswith(_SLACK_WEBHOOK):
        url, headers = _url(target), _headers(format)
        return Sink(_name(url, target), lambda each: webhook.post(url, line(each), headers))

    console = console or (LOCAL_CONSOLE if stateful else None)
    if scheme in ("splunk+http", "splunk+https"):
        url = _url(target, with_user=True)
        line = partial(_line, format=format, console=console)
        return Sink(_name(url, target), partial(_collect, splunk.Collector(url), line))

    from flowvane.outputs.chat import Chat

    chat = Chat(target.removeprefix("apprise+"), console)
    # Even the host of such a URL may be a token. A password could be guessed from its hash.
    mark = _mark(_PASSWORD.sub(r"\1", target))
    name = f"{'slack' if scheme == 'https' else scheme} ({mark})"
    return Sink(name, lambda each: chat.send([each]), digest=chat.send)


def standard_output(format: str) -> Sink:
    """Prints each incident. Notices are printed only in a format for people."""

    def send(announcement: Announcement) -> None:
        if FORMATS[format].media_type and isinstance(announcement, Notice):
            return
        # A thread that is stuck inside `sys.stdout` would make Python abort as it exits.
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.write(_line(announcement, format) + b"\n")

    return Sink("standard output", send)


def _url(text: str, with_user: bool = False) -> SplitResult:
    try:
        url = urlsplit(text)
        if url.hostname and url.port != 0 and _VISIBLE_ASCII.fullmatch(text.strip()):
            url.hostname.encode("idna")
            if with_user or "@" not in url.netloc:
                return url
    except ValueError:
        pass
    barred = "spaces" if with_user else "spaces or a user name"
    raise FlowvaneError(f"the URL needs a host and a valid port, and cannot hold {barred}")


def _console(address: str) -> str:
    """The console prints its address with its token, which must not reach a chat."""
    try:
        url = _url(address)
        if url.scheme in ("http", "https"):
            return f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"
    except FlowvaneError:
        pass
    raise FlowvaneError("--console-url takes an address such as https://flowvane.example.org")


def _name(url: SplitResult, target: str) -> str:
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]} ({_mark(target)})"


def _mark(target: str) -> str:
    return hashlib.sha256(target.encode(errors="replace")).hexdigest()[:8]


def _headers(format: str) -> dict[str, str]:
    headers = {"Content-Type": FORMATS[format].media_type or ""}
    if token := os.environ.get("FLOWVANE_WEBHOOK_TOKEN", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise FlowvaneError("FLOWVANE_WEBHOOK_TOKEN must be one line of ASCII")
        headers["Authorization"] = f"Bearer {token}"
    return headers


def _append(path: Path, line: Line, announcement: Announcement) -> None:
    # Opened each time, so that the file can be rotated.
    with open(path, "a+b", opener=partial(os.open, mode=0o640)) as log:
        torn = log.tell() and os.pread(log.fileno(), 1, log.tell() - 1) != b"\n"
        log.write(b"\n" * bool(torn) + line(announcement) + b"\n")
        log.flush()
        os.fsync(log.fileno())


def _syslog(url: SplitResult, line: Line, announcement: Announcement) -> None:
    """RFC 5424, with the event as its message; over TCP, one to a line."""
    severity = Severity.MEDIUM if isinstance(announcement, Notice) else announcement.severity
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    head = f"<{_LOCAL0 + _SYSLOG_LEVELS[severity]}>1 {now} {socket.gethostname()} flowvane - - -"
    record = f"{head} ".encode() + line(announcement) + b"\n"
    kind = socket.SOCK_DGRAM if url.scheme == "syslog" else socket.SOCK_STREAM
    family, _, _, _, address = socket.getaddrinfo(url.hostname, url.port or 514, type=kind)[0]
    with socket.socket(family, kind) as connection:
        connection.settimeout(_SYSLOG_SECONDS)
        connection.connect(address)
        connection.sendall(record)


def _collect(collector: splunk.Collector, line: Line, announcement: Announcement) -> None:
    time = announcement.time if isinstance(announcement, Notice) else announcement.last_seen
    collector.send(line(announcement), time.timestamp())


def _line(announcement: Announcement, format: str, console: str | None = None) -> bytes:
    (line,) = lines([announcement], format)
    if console and isinstance(announcement, Incident):
        line = with_link(line, format, link_to(console, announcement))
    return line.encode(errors="backslashreplace")
