"""Servers on loopback that accept only what the real services document."""

import email
import email.policy
import json
import re
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

SECRET = "Zq7secretXw9"


@contextmanager
def serving(judge, tls=None):
    """`judge` gives a request's status and answer. While `down` is set, the answer is 503."""
    seen = SimpleNamespace(got=[], down=False, tries=0)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.tries += 1
            status, answer = (503, self.path) if seen.down else judge(self, body)
            if status < 300:
                seen.got.append(body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(answer.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        seen.address = f"127.0.0.1:{server.server_port}"
        yield seen
        server.shutdown()


def slack(request, body):
    """An incoming webhook."""
    if request.path != f"/services/T1/B2/{SECRET}":
        return 404, "no_service"
    if not request.headers["Content-Type"].startswith("application/json"):
        return 400, "invalid_payload"
    if not (body.get("text") or any(each.get("text") for each in body.get("attachments", []))):
        return 400, "no_text"
    return 200, "ok"


def teams(request, body):
    """A workflow that posts the Adaptive Card of a webhook request."""
    url = urlsplit(request.path)
    if url.path != "/workflows/flow/triggers/manual/paths/invoke":
        return 404, ""
    if parse_qs(url.query).get("sig") != [SECRET]:
        return 401, ""
    if int(request.headers["Content-Length"]) > 28_000:
        return 413, ""
    (card,) = body["attachments"]
    kinds = (body["type"], card["contentType"], card["content"]["type"])
    sound = kinds == ("message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard")
    return 202 if sound else 400, ""


def splunk(request, body):
    """An HTTP Event Collector whose token uses acknowledgement, and may write to `ids` alone."""
    channel = request.headers.get("X-Splunk-Request-Channel", "")
    known = {"time", "host", "source", "sourcetype", "index", "fields", "event"}
    checks = [
        (request.path == "/services/collector/event", 404, 404),
        (request.headers.get("Authorization", "").startswith("Splunk "), 401, 3),
        (request.headers.get("Authorization") == f"Splunk {SECRET}", 403, 4),
        (re.fullmatch(r"\w{8}(-\w{4}){3}-\w{12}", channel), 400, 10),
        (body.keys() <= known and isinstance(body.get("time", 0), int | float), 400, 6),
        (body.get("index", "ids") == "ids", 400, 7),
        (body.get("event"), 400, 12),
    ]
    status, code = next(((status, code) for sound, status, code in checks if not sound), (200, 0))
    return status, json.dumps({"text": "Failure" if code else "Success", "code": code})


@contextmanager
def mail_server(tls):
    """A real SMTP server that wants STARTTLS and a login, and knows only soc@example.org."""
    seen = SimpleNamespace(got=[])

    class Mailbox:
        async def handle_RCPT(self, server, session, envelope, address, options):
            if address != "soc@example.org":
                return "550 No such user"
            envelope.rcpt_tos.append(address)
            return "250 OK"

        async def handle_DATA(self, server, session, envelope):
            seen.got.append(email.message_from_bytes(envelope.content, policy=email.policy.SMTP))
            return "250 OK"

    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == SECRET.encode(), handled=False)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(
        Mailbox(), "127.0.0.1", port, server_hostname="localhost", tls_context=tls,
        require_starttls=True, auth_required=True, authenticator=check,
    )  # fmt: skip
    server.start()
    seen.address = f"127.0.0.1:{port}"
    try:
        yield seen
    finally:
        server.stop()
