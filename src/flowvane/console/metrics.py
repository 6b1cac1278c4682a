"""A state folder's status in Prometheus's text format."""

from datetime import datetime

from starlette.responses import Response

from flowvane.console.asking import Asked
from flowvane.store.status import status
from flowvane.store.troubles import CAUSES

#: Each metric's name, the member of the status that it gives, and its meaning.
_METRICS = (
    ("flows_total", "flows", "Flows taken in."),
    ("dropped_total", "dropped", "Packets or records that a live source dropped."),
    ("skipped_total", "skipped", "Rows that could not be read."),
    ("late_total", "late", "Flows left out as too old or dated in the future."),
    ("drifts_total", "drifts", "Changes in the network as a whole."),
    ("lag_bytes", "lag_bytes", "Bytes of the source not read yet."),
    ("unreviewed_flows", "unreviewed_flows", "Flows taken in since the last review."),
    ("latest_flow_timestamp_seconds", "latest_flow", "When the latest flow began."),
    ("watching", "watching", "1 while a watcher is running."),
    ("source_silent", "silent_since", "1 while the source is silent."),
    ("trouble", "troubles", "1 for each cause that keeps traffic from being judged."),
    ("warming_up", "warming_up", "1 until the first model of normal is fixed."),
    ("model_version", "model_version", "The model version in use."),
    ("incidents", "incidents", "Incidents that have not been dismissed."),
    ("questions", "questions", "Questions waiting for an answer."),
    ("verdicts", "verdicts", "Verdicts in force."),
    ("unsent_announcements", "unsent", "Announcements waiting to be forwarded."),
    ("refused_announcements_total", "refused", "Announcements that a webhook refused for good."),
)


def metrics(asked: Asked) -> Response:
    now = status(asked.state)
    now["silent_since"] = now["silent_since"] is not None
    present = {each["cause"] for each in now["troubles"]}
    now["troubles"] = {cause: int(cause in present) for cause in CAUSES}
    if now["latest_flow"]:
        now["latest_flow"] = datetime.fromisoformat(now["latest_flow"]).timestamp()
    lines = []
    for suffix, member, meaning in _METRICS:
        name, value = f"flowvane_{suffix}", now[member]
        kind = "counter" if name.endswith("_total") else "gauge"
        lines += [f"# HELP {name} {meaning}", f"# TYPE {name} {kind}"]
        if isinstance(value, dict):
            label = "cause" if member == "troubles" else "severity"
            lines += [f'{name}{{{label}="{key}"}} {n}' for key, n in value.items()]
        elif value is not None:
            lines.append(f"{name} {int(value)}")
    return Response("\n".join(lines) + "\n", media_type="text/plain; version=0.0.4")
