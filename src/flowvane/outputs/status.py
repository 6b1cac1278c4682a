"""A state folder's status and model history, for the terminal."""

from datetime import UTC, datetime

from flowvane.incidents.drifts import Drift
from flowvane.outputs.questions import why_none
from flowvane.store import State, drifts, history, outbox, questions
from flowvane.store.status import status
from flowvane.text import count, moment, size

_DRIFTS_SHOWN = 3


def lines(state: State) -> list[str]:
    now = status(state)
    watcher = f"watching {now['source']}" if now["watching"] else "not running"
    if now["troubles"]:
        watcher += ", and NOT SEEING all of the traffic"
    rows = {
        "Watcher": watcher,
        "Flows": f"{now['flows']:,}"
        + (f", the latest at {now['latest_flow']}" if now["flows"] else ""),
        "Lag": f"{size(now['lag_bytes'])} unread, {now['unreviewed_flows']:,} flows unreviewed",
        "Lost": f"{now['dropped']:,} dropped, {now['skipped']:,} unreadable, "
        f"{now['late']:,} too old or in the future",
        "Home": now["home"] or "not known yet",
        "Model": "warming up" if now["warming_up"] else f"version {now['model_version']}",
        "Incidents": ", ".join(f"{n:,} {name}" for name, n in reversed(now["incidents"].items())),
        "Verdicts": f"{now['verdicts']:,}",
        "Unsent": count(now["unsent"], "announcement") + _refused(state),
        "Drifts": f"{now['drifts']:,}",
    }
    listed = [f"{name:10} {value}" for name, value in rows.items()]
    listed[1:1] = [
        f"{'Trouble':10} Since {each['since']}: {each['message']}" for each in now["troubles"]
    ]
    for drift in drifts.listed(state)[-_DRIFTS_SHOWN:]:
        listed.append(f"  {_when(drift.hour * 3600)}  {drift.summary}{_standing(drift)}")
        listed += [f"    - {line}" for line in drift.lines if drift.incident]
    agenda = questions.agenda(state)
    listed.append(f"{'Questions':10} {len(agenda.questions)}")
    waiting = [f"  {each.incident.id}  {each.incident.summary}" for each in agenda.questions]
    return listed + (waiting or [f"  {why_none(agenda)}"])


def version_lines(state: State) -> list[str]:
    active = history.active_version(state)
    return [
        f"{'*' if each.version == active else ' '} {each.version:3}  {_when(each.time)}  "
        f"{each.reason}: "
        f"{count(each.behaviours, 'behaviour')}, {count(each.attacks, 'confirmed attack')}"
        for each in history.versions(state)
    ] or ["No versions yet: the first is made when the warm-up ends."]


def _standing(drift: Drift) -> str:
    answer = {"benign": "accepted", "attack": "an attack"}.get(drift.verdict or "", "unanswered")
    return f" ({drift.incident}, {answer})" if drift.incident else ""


def _refused(state: State) -> str:
    if not (refusals := outbox.refusals(state)):
        return ""
    _, destination, subject, reason = refusals[-1]
    total = outbox.refused(state)
    return f"; {total:,} refused and set aside, the latest {subject} by {destination}: {reason}"


def _when(seconds: float) -> str:
    return moment(datetime.fromtimestamp(seconds, UTC))
