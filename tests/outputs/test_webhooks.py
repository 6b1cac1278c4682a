"""Forwarding to receivers that refuse, postpone or dawdle."""

import json
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from flowvane.outputs import status as status_lines
from flowvane.outputs.sinks import Sink, sink
from flowvane.store import State, outbox
from flowvane.store.status import status
from flowvane.watch.couriers import forwarding


@pytest.fixture
def state(tmp_path):
    with State(tmp_path, create=True) as opened:
        yield opened


def announce(state, *messages):
    outbox.post(state, [outbox.Notice("drift", datetime.now(UTC), each) for each in messages])


@contextmanager
def receiver(*answers, seconds=0):
    """A webhook that gives these answers and then 204, and the time and text of what it gets."""
    answers, received = iter(answers), []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            if (length := int(self.headers["Content-Length"])) > 1e6:
                return self.send_error(413)
            received.append((time.monotonic(), json.loads(self.rfile.read(length))["summary"]))
            time.sleep(seconds)
            code, retry_after = next(answers, (204, None))
            self.send_response(code)
            if retry_after:
                self.send_header("Retry-After", retry_after)
            return self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield sink(f"http://127.0.0.1:{server.server_port}/", "jsonl"), received
        server.shutdown()


def deliver(state, hook, *messages):
    with forwarding(state.folder, [hook]):
        announce(state, *messages)
        deadline = time.monotonic() + 30
        while status(state)["unsent"]:
            assert time.monotonic() < deadline
            time.sleep(0.02)


def test_a_refused_message_is_set_aside_and_the_rest_go_on(state):
    with receiver((400, None), (401, None)) as (hook, received):
        deliver(state, hook, "bad", "x" * 20_000_000, "good")
    assert [text for _, text in received] == ["bad", "good", "good"]
    assert status(state)["refused"] == 2
    assert [each.reason for each in outbox.refusals(state)] == [
        "it answered 400",
        "it answered 413",
    ]
    assert "2 refused and set aside" in "\n".join(status_lines.lines(state))


@pytest.mark.parametrize("code", [429, 413])
def test_retry_after_is_honoured(state, code):
    with receiver((code, "1")) as (hook, received):
        deliver(state, hook, "later")
    (first, _), (second, _) = received
    assert second - first >= 1 and status(state)["refused"] == 0


def test_a_run_that_ends_by_itself_waits_for_a_slow_receiver(state):
    with (
        receiver(seconds=2) as (hook, received),
        forwarding(state.folder, [hook], threading.Event()),
    ):
        announce(state, "slow")
    assert (len(received), status(state)["unsent"]) == (1, 0)


def test_stuck_destinations_neither_hold_up_a_stop_nor_lose_anything(state):
    stop, never = threading.Event(), threading.Event()
    with forwarding(state.folder, [Sink(name, lambda _: never.wait()) for name in "abcd"], stop):
        announce(state, "one", "two")
        stop.set()
        stopped = time.monotonic()
    assert time.monotonic() - stopped < 4

    heard = []
    with forwarding(state.folder, [Sink(name, heard.append) for name in "abcd"], threading.Event()):
        pass
    assert sorted(each.message for each in heard) == ["one"] * 4 + ["two"] * 4
