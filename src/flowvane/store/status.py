"""How a state folder and its watcher are doing."""

import time
from typing import Any

from flowvane.incidents.incident import Severity
from flowvane.store import history, outbox, triage, troubles
from flowvane.store.database import FORMAT_VERSION, State
from flowvane.text import iso_time

#: A watcher writes its pulse every few seconds; one this old has stopped.
_STALE_SECONDS = 20


def status(state: State) -> dict[str, Any]:
    counts, pulse = state.fact("counts", {}), state.fact("pulse", {})
    wrong = troubles.current(state)
    silence = next((each for each in wrong if each.cause == "source_silent"), None)
    version = history.active_version(state)
    open_above = {
        severity: state.value(
            """SELECT count(*) FROM incidents
            WHERE withdrawn = 0 AND score >= ? AND verdict IS NOT 'benign'""",
            severity.floor,
        )
        for severity in Severity
    }
    above = [*open_above.values(), 0]
    return {
        "flows": counts.get("flows", 0),
        "events": counts.get("events", 0),
        "skipped": counts.get("skipped", 0),
        "late": counts.get("late", 0),
        "dropped": counts.get("dropped", 0),
        "lag_bytes": pulse.get("lag", 0),
        "unreviewed_flows": counts.get("flows", 0) - state.fact("flows_reviewed", 0),
        "latest_flow": _iso(counts.get("latest")),
        "source": pulse.get("source"),
        "watching": _is_alive(pulse),
        "silent_since": _iso(state.fact("heard", silence.since)) if silence else None,
        "troubles": [
            {"cause": each.cause, "since": _iso(each.since), "message": each.message}
            for each in wrong
        ],
        "home": state.fact("home"),
        "incidents": {s.value: above[n] - above[n + 1] for n, s in enumerate(Severity)},
        "questions": len(triage.questions(state)),
        "verdicts": state.value("SELECT count(*) FROM verdicts WHERE undone IS NULL"),
        "drifts": state.value("SELECT count(*) FROM drifts"),
        "model_version": version,
        "warming_up": state.fact("anchor") is None,
        "unsent": state.value("SELECT count(*) FROM outbox") if state.fact("delivered") else 0,
        "refused": outbox.refused(state),
        "format_version": FORMAT_VERSION,
    }


def unwatched_since(state: State) -> float | None:
    """When a watcher was last heard from, if it has gone and nothing has taken in flows since."""
    pulse = state.fact("pulse", {})
    if _is_alive(pulse) or "time" not in pulse:
        return None
    taken_over = state.fact("heard", 0) > pulse["time"] + (
        0 if pulse["stopped"] else _STALE_SECONDS
    )
    return None if taken_over else pulse["time"]


def _is_alive(pulse: dict[str, Any]) -> bool:
    return not pulse.get("stopped", True) and time.time() - pulse["time"] < _STALE_SECONDS


def _iso(seconds: float | None) -> str | None:
    return None if seconds is None else iso_time(seconds)
