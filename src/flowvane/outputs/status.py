"""A state folder's status and model history, for the terminal."""

from datetime import UTC, datetime

from flowvane.store import State, history, outbox, triage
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
    listed += [
        f"  {_when(drift.hour * 3600)}  {drift.summary}"
        for drift in history.drifts(state)[-_DRIFTS_SHOWN:]
    ]
    listed.append(f"{'Questions':10} {now['questions']}")
    return listed + [f"  {each.id}  {each.summary}" for each in triage.questions(state)]


def version_lines(state: State) -> list[str]:
    active = history.active_version(state)
    return [
        f"{'*' if each.version == active else ' '} {each.version:3}  {_when(each.time)}  "
        f"{each.reason}: "
        f"{count(each.behaviours, 'behaviour')}, {count(each.attacks, 'confirmed attack')}"
        for each in history.versions(state)
    ] or ["No versions yet: the first is made when the warm-up ends."]


def _refused(state: State) -> str:
    if not (refusals := outbox.refusals(state)):
        return ""
    _, destination, subject, reason = refusals[-1]
    total = outbox.refused(state)
    return f"; {total:,} refused and set aside, the latest {subject} by {destination}: {reason}"


def _when(seconds: float) -> str:
    return moment(datetime.fromtimestamp(seconds, UTC))
