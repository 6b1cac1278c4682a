"""Joining one-way records, as NetFlow and cloud logs have them, into two-way flows.

A record has `ts`, the addresses, the ports, `proto`, `duration`, `position`, and in `src_packets`
and `src_bytes` what its sender sent. It may have `tcp_flags`, counts of its own for the way back,
`file`, `label`, and `is_total` if it is known whether its counts are totals or deltas.
ICMP has `type * 256 + code` in `dst_port`, as in NetFlow.
"""

import time
from collections import deque

import polars as pl
from polars import col

from flowvane.capture.icmp import ANSWERS
from flowvane.capture.tcp import ACK, FIN, SYN
from flowvane.protocols import TCP
from flowvane.readers.icmp import icmp_ports
from flowvane.readers.records import HINTS
from flowvane.readers.restatements import without_restatements
from flowvane.readers.tcp_flags import hints, state
from flowvane.schema import FLOW

#: Records between the same endpoints are one flow unless this many seconds part them.
IDLE_SECONDS = 60
#: The other direction is looked for among this many later records, or for this long when live.
WINDOW = 100_000
LIVE_SECONDS = 3.0

# A scan may leave most records without a reply.
_LEAST_REVERSED = 0.02
_RECORD = {
    **{name: FLOW[name] for name in FLOW if name not in ("state", "src_local", "dst_local")},
    "tcp_flags": pl.UInt8(),
    "is_total": pl.Boolean(),
}
_QUESTIONS = [proto * 256 + kind for proto, answers in ANSWERS.items() for kind in answers]


def pair(records: pl.DataFrame) -> pl.DataFrame:
    """The flows that some records make up, in the order of their first records."""
    return _join(_conversations(_complete(records)))


def has_both_directions(records: pl.DataFrame) -> bool:
    """Whether enough rows of a table are the reverse of another for its rows to be one-way.

    Peers that use the same port, as in NTP, reverse each other's rows in any table.
    """
    ends = "src_ip", "src_port", "dst_ip", "dst_port"
    if not set(ends) <= set(records.columns):
        return False
    sample = records[:WINDOW].filter(col("src_port") != col("dst_port")).select(ends)
    reverse = sample.select(*ends[2:], *ends[:2]).hash_rows()
    return bool(sample.hash_rows().is_in(reverse.implode()).sum() > _LEAST_REVERSED * len(sample))


class Pairer:
    """`pair` for a stream of records, in bounded memory. Records of two files are never joined."""

    def __init__(self, live: bool = False) -> None:
        self._live = live
        self._held: list[pl.DataFrame] = []
        self._arrivals: deque[tuple[float, int]] = deque()

    def add(self, records: pl.DataFrame) -> pl.DataFrame:
        """Take in some records, or none, and give the flows that have waited long enough."""
        if len(records):
            self._held.append(_complete(records))
        held = sum(map(len, self._held))
        waiting = WINDOW if held >= 4 * WINDOW else held
        if self._live:
            self._arrivals.append((time.monotonic(), len(records)))
            while self._arrivals[0][0] < self._arrivals[-1][0] - LIVE_SECONDS:
                self._arrivals.popleft()
            waiting = min(waiting, sum(count for _, count in self._arrivals))
        return self._release(held - waiting)

    def flush(self) -> pl.DataFrame:
        """The flows of every record still held."""
        return self._release(sum(map(len, self._held)))

    def _release(self, oldest: int) -> pl.DataFrame:
        if not oldest:
            return pl.DataFrame()
        held = pl.concat(self._held, how="diagonal")
        records = _conversations(held)
        due = records.select(col("order").min().over("conversation") < oldest).to_series()
        self._held = [records.filter(~due).sort("order").select(held.columns)]
        return _join(records.filter(due))


def _complete(records: pl.DataFrame) -> pl.DataFrame:
    typed = records.select(
        *((col(n) if n in records else pl.lit(None)).cast(t).alias(n) for n, t in _RECORD.items()),
        col("^label$"),
    )
    # Exporters write no flags as zero.
    flags = pl.when(col("proto") == TCP, col("tcp_flags") > 0).then("tcp_flags")
    return typed.with_columns(flags, *icmp_ports(col("dst_port") // 256, col("dst_port") % 256))


def _conversations(records: pl.DataFrame) -> pl.DataFrame:
    """Number the runs of records between the same ends. `up` marks those from the lower end."""
    up = (col("src_ip") < col("dst_ip")) | (
        (col("src_ip") == col("dst_ip")) & (col("src_port") <= col("dst_port")).fill_null(True)
    )
    ends = {
        f"{end}_{part}": _either("up", part, end == "low")
        for end in ("low", "high")
        for part in ("ip", "port")
    }
    start = col("ts").dt.epoch("us")
    end = start + (col("duration").fill_null(0) * 1e6).round().cast(pl.Int64)
    keyed = records.with_row_index("order").with_columns(up=up, start=start, end=end)
    keys = keyed.select("file", "proto", **ends).hash_rows()
    ordered = keyed.with_columns(key=keys).sort("key", "start", "order")
    return ordered.with_columns(conversation=_runs(ordered, "key", IDLE_SECONDS * 10**6).cum_sum())


def _runs(records: pl.DataFrame, group: str, gap: int) -> pl.Series:
    """Whether each record is its group's first, or starts more than `gap` after all before it."""
    first = (records[group] != records[group].shift()).fill_null(True)
    # Lifting each group above the last lets one running maximum serve them all.
    lift = first.cum_sum().cast(pl.Int128) * pl.Series([1 << 60], dtype=pl.Int128)
    return first | (records["start"] - gap + lift > (records["end"] + lift).cum_max().shift())


def _join(records: pl.DataFrame) -> pl.DataFrame:
    records = without_restatements(records)
    low, opened = _first_speakers(records)
    records = records.with_columns(opened, out=col("up") == low)
    records = records.sort("conversation", "start", ~col("out"), "order")
    # A SYN after the last record's end is a new connection from the same port.
    opens = col("out") & ((col("tcp_flags") & SYN) > 0) & _runs(records, "conversation", 0)
    flow = col("conversation") + opens.fill_null(False).cum_sum()
    sides = {
        f"{side}_{part}": _either("out", part, side == "src")
        for side in ("src", "dst")
        for part in ("ip", "port", "packets", "bytes")
    }
    turned = records.with_columns(
        **sides,
        flow=flow,
        src_flags=pl.when("out").then("tcp_flags").otherwise(0),
        dst_flags=pl.when(~col("out")).then("tcp_flags").otherwise(0),
    )
    counts = col("src_packets", "dst_packets", "src_bytes", "dst_bytes")
    flows = turned.group_by("flow").agg(
        col("ts", "src_ip", "dst_ip", "src_port", "dst_port", "proto", "file").first(),
        col("service", "uid", "opened").first(),
        col("^label$").first(),
        col("position", "order", "start").min(),
        col("end", "duration").max(),
        counts.sum(),
        col("src_flags", "dst_flags").bitwise_or(),
        records=pl.len(),
        replied=(~col("out")).any(),
        has_packets=pl.coalesce("src_packets", "dst_packets").is_not_null().any(),
        has_bytes=pl.coalesce("src_bytes", "dst_bytes").is_not_null().any(),
    )
    return _finish(flows.sort("order"))


def _first_speakers(records: pl.DataFrame) -> pl.DataFrame:
    """For each record, whether its conversation's lower end spoke first, and if that is sure.

    A bare SYN or an ICMP question settles it. Where nothing does, `originators` has the last word.
    """
    flags = col("tcp_flags").fill_null(0)
    asks = (col("proto").cast(pl.Int64) * 256 + col("src_port")).is_in(_QUESTIONS)
    signs = {
        "sure": ((flags & (SYN | ACK)) == SYN) | asks.fill_null(False),
        "syn": (flags & SYN) > 0,
        "earlier": -col("start"),
        "higher_port": col("src_port").fill_null(0),
    }
    best = (
        records.select("conversation", low="up", **signs)
        .sort("conversation", *signs, "low")
        .filter(col("conversation") != col("conversation").shift(-1, fill_value=0))
    )
    opened = pl.when("sure").then(True).when(~col("syn")).then(False)
    return best.select("low", opened=opened)[records["conversation"].rle_id()]


def _finish(flows: pl.DataFrame) -> pl.DataFrame:
    answered = col("replied") | (col("dst_packets") > 0) | (col("dst_bytes") > 0)
    # An exporter that counts the way back in the same record gives no flags for it.
    dst_flags = (
        pl.when(answered & (col("dst_flags") == 0))
        .then(col("src_flags") & (SYN | ACK | FIN))
        .otherwise("dst_flags")
    )
    counts = [
        pl.when(col(f"has_{unit}")).then(f"{side}_{unit}")
        for side in ("src", "dst")
        for unit in ("packets", "bytes")
    ]
    # Rows without durations, such as one for each packet, show the duration by their times.
    flows = flows.with_columns(
        state(col("proto"), col("src_flags"), dst_flags, answered),
        *counts,
        acknowledged=hints(col("src_flags"), dst_flags)[1],
        duration=pl.when(col("duration").is_not_null() | (col("records") > 2)).then(
            ((col("end") - col("start")) / 1e6).round(6)
        ),
    )
    return flows.select(name for name in [*FLOW, *HINTS, "label"] if name in flows)


def _either(forward: str, part: str, from_source: bool) -> pl.Expr:
    near, far = (f"src_{part}", f"dst_{part}") if from_source else (f"dst_{part}", f"src_{part}")
    return pl.when(forward).then(near).otherwise(far)
