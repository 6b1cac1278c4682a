"""When a channel checked in, how far apart, and with how many bytes."""

from typing import Any, NamedTuple

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.features.start_words import SIZE_STEPS, plain
from flowvane.features.summaries import HOUR, SECOND
from flowvane.incidents.incident import Incident
from flowvane.text import count

#: The kinds of incident whose rhythm is evidence.
_RHYTHMIC = {
    "beacon", "callback", "control_channel", "indicator", "learned_attack", "odd_channel", "tunnel",
}  # fmt: skip
_FEWEST = 4
#: What a check-in can be, with its noun and what its size measures.
_TOPICS = {
    "connection": ("connection", "bytes sent"),
    "request": ("request", "bytes in the URI"),
    "lookup": ("look-up", "bytes in the subdomain"),
}
_QUANTILES = {"least": 0, "p10": 0.1, "median": 0.5, "p90": 0.9, "most": 1}


class CheckIns(NamedTuple):
    #: In time order: `source`, `time`, `size`, and the `gap` in seconds since that source's last.
    rows: pl.DataFrame
    noun: str
    size_measures: str
    #: Why their number is not the incident's count of flows, if it is not.
    remark: str | None

    def spread(self, column: str) -> dict[str, float]:
        values = self.rows[column].drop_nulls()
        return {name: values.quantile(at) or 0 for name, at in _QUANTILES.items()}

    def as_dict(self, most: int) -> dict[str, Any]:
        latest = self.rows.tail(most).with_columns(
            addresses.to_text(self.rows["source"].tail(most)).alias("source"),
            col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"),
        )
        return {
            "each_is": self.noun,
            "size_is": self.size_measures,
            "total": len(self.rows),
            "remark": self.remark,
            "gaps": self.spread("gap"),
            "sizes": self.spread("size"),
            "latest": latest.to_dicts(),
        }


def check_ins(incident: Incident, summaries: pl.DataFrame, kept: pl.DataFrame) -> CheckIns | None:
    """From the incident's stored summaries, or from its `kept` flows if those are more by now."""
    if incident.kind not in _RHYTHMIC:
        return None
    own = summaries.filter(
        col("hour").is_in([hour for hour, _ in incident.timeline]),
        (col("topic") == "lookup") | col("port").is_in(incident.ports or [0]),
    )
    by_topic = {topic: own.filter(col("topic") == topic) for topic in _TOPICS}
    counts = {topic: int(rows["flows"].sum()) for topic, rows in by_topic.items()}
    topic = min(counts, key=lambda each: abs(counts[each] - incident.flows))
    if topic == "connection" and counts["request"] > 2 * counts["connection"]:
        topic = "request"  # a few connections that stay open carry the check-ins
    if from_kept := counts[topic] < len(kept):
        topic, rows = "connection", kept.select(source="src_ip", time="ts", size="src_bytes")
    else:
        rows = _unpacked(by_topic[topic])
    gap = col("time").diff().over("source").dt.total_milliseconds() / 1000
    rows = rows.sort("time").with_columns(gap=gap)
    if rows["gap"].count() < _FEWEST - 1:
        return None
    noun, size_measures = _TOPICS[topic]
    if topic == "connection" and not from_kept and not by_topic[topic]["sized"].any():
        size_measures = "bytes, as the sensor counts them"
    return CheckIns(rows, noun, size_measures, _remark(incident, len(rows), noun, from_kept))


def _unpacked(summaries: pl.DataFrame) -> pl.DataFrame:
    """One row for each word of `starts`. A size comes back as the middle of its step."""
    word = plain(col("starts"))
    microseconds = col("hour").cast(pl.Int64) * HOUR + word // (1 << 24) * (SECOND // 1000)
    return (
        summaries.select("src_ip", "hour", "starts")
        .explode("starts", empty_as_null=False)
        .select(
            source="src_ip",
            time=microseconds.cast(pl.Datetime("us", "UTC")),
            size=(2 ** ((word % 256 + 0.5) / SIZE_STEPS) - 1).round().cast(pl.Int64),
        )
    )


def _remark(incident: Incident, shown: int, noun: str, from_kept: bool) -> str | None:
    if shown == incident.flows:
        return None
    flows = count(incident.flows, "flow")
    if from_kept:
        return f"These are the flows that it kept, out of {flows}. The rest have left the folder."
    if noun != "connection":
        return f"Each is a {noun}, and the incident counts the {flows} that carried them."
    if shown < incident.flows:
        return (
            f"The incident counts {flows}. The rest are from before the retained days, or "
            "between hosts or on ports beyond the busiest that it lists."
        )
    return (
        f"The incident counts {flows}. The rest passed between the same hosts in the same hours, "
        "but have not been reviewed yet or were judged apart."
    )
