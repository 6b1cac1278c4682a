"""Whatever keeps traffic from being judged. Each is announced as it begins and as it ends."""

import logging
import time
from datetime import UTC, datetime
from typing import Literal, NamedTuple, get_args

from flowvane.store import outbox
from flowvane.store.database import State

log = logging.getLogger("flowvane")

Cause = Literal[
    "source_silent", "source_gone", "file_refused", "flows_late", "review_failed", "block_damaged",
    "list_unreadable",
]  # fmt: skip
CAUSES: tuple[Cause, ...] = get_args(Cause)

#: A loss that is over, such as a damaged block, stays in view for this many seconds.
A_DAY = 86_400


class Trouble(NamedTuple):
    cause: Cause
    message: str
    #: When it began, and when it was last reported.
    since: float
    noted: float
    #: When it stops being shown. None while it goes on.
    until: float | None


def current(state: State) -> list[Trouble]:
    known = (Trouble(*each) for each in state.fact("troubles", []))
    return [each for each in known if each.until is None or each.until > time.time()]


def report(state: State, cause: Cause, message: str, lasting: float | None = None) -> None:
    """A trouble that goes on is announced once. One with `lasting` seconds, with each new loss."""
    now = time.time()
    with state.transaction():
        known = {each.cause: each for each in current(state)}
        earlier = known.get(cause)
        if earlier and earlier.message == message:
            return
        known[cause] = Trouble(
            cause, message, earlier.since if earlier else now, now, lasting and now + lasting
        )
        state.note(troubles=list(known.values()))
        if lasting or not earlier:
            _announce(state, cause, message)


def review_failed(state: State, error: BaseException) -> None:
    report(
        state,
        "review_failed",
        f"Judging the traffic failed, and will be tried again: {error!r:.300}",
    )


def clear(state: State, cause: Cause, message: str) -> None:
    if any(each.cause == cause for each in current(state)):
        with state.transaction():
            state.note(troubles=[each for each in current(state) if each.cause != cause])
            _announce(state, "source_resumed" if cause == "source_silent" else "recovered", message)


def _announce(state: State, kind: str, message: str) -> None:
    outbox.post(state, [outbox.Notice(kind, datetime.now(UTC), message)])
    log.warning(message)
