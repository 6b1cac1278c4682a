"""What one channel did in one hour: the unit that is merged, stored and scored.

A channel is a source, a destination, a destination port and a protocol. Every field merges by a
sum, an extreme or a union, in integers, so the result cannot depend on the order of rows or on how
they were cut into batches. A late flow simply joins its hour. Events are summarised in the
same columns, by `flowvane.features.topics`.
"""

from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowvane import ports
from flowvane.features import start_words
from flowvane.features.keys import Groups, Ints, digest
from flowvane.features.outcomes import with_outcomes
from flowvane.jit import kernel
from flowvane.protocols import ICMP, ICMP6, TCP
from flowvane.schema import Column

SECOND = 1_000_000
HOUR = 3600 * SECOND

#: What a summary is of: flows, or one sort of event. `flowvane.features.topics` tells them apart.
TOPIC = pl.Enum(
    [
        "connection", "lookup", "answer", "request", "hello", "certificate", "executable", "lease",
        "alert", "service", "task", "execution", "planting", "replication", "secrets",
        "enumeration", "refusal", "ticket", "logon", "netlogon", "coercion", "renaming",
    ]
)  # fmt: skip
#: The protocols that rules tell apart. Where a channel's flows differ, the last of these counts.
SPEECH = pl.Enum(["unknown", "other", "dns", "http", "ssh", "tls"])

#: These are taken from a summary's earliest row.
_EARLIEST = (
    Column("key", pl.UInt64(), "The key of the channel and the hour"),
    Column("channel", pl.UInt64(), "The key of the channel"),
    Column("hour", pl.Int32(), "Hours since 1970"),
    Column("topic", TOPIC, "`connection` for flows, or else the sort of event"),
    Column("src_ip", pl.UInt128(), "The client"),
    Column("dst_ip", pl.UInt128(), "The server, or the address in an answer"),
    Column("port", pl.UInt16(), "The server's port; 0 for ICMP, and where the sensor gives none"),
    Column("proto", pl.UInt8(), "IANA protocol number"),
    Column("evidence", pl.String(), "The earliest row's id"),
    Column("src_port", pl.UInt16(), "Its source port; 0 where the sensor gives none"),
    Column("first", pl.Int64(), "When it began, in microseconds since 1970"),
    Column("domain", pl.String(), "The registrable domain of `name`"),
    Column("name", pl.String(), "The host name that was looked up or asked for"),
    Column("detail", pl.String(), "A URI, certificate subject, operation, file or signature"),
    Column("agent", pl.String(), "The user agent, TLS fingerprint or account"),
    Column("certificate", pl.UInt64(), "The key of the server's certificate, or 0"),
)
_SUMMED = (
    Column("flows", pl.UInt32(), "Flows, or events"),
    Column("failed", pl.UInt32(), "Those that were refused or never answered"),
    Column("empty", pl.UInt32(), "Flows that achieved nothing: failed, or a bare handshake"),
    Column("midstream", pl.UInt32(), "TCP flows whose opening the sensor did not see"),
    Column("notable", pl.UInt32(), "Idle connections, odd pings, or a topic's notable events"),
    Column("sent", pl.Int64(), "Bytes from the client, or characters in its queries or URIs"),
    Column("received", pl.Int64(), "Bytes from the server"),
    Column("packets", pl.Int64(), "Packets from the client"),
)
#: These merge by their greatest value.
_PEAKS = (
    Column("last", pl.Int64(), "When the last flow ended"),
    Column("longest", pl.Int64(), "Microseconds in the longest flow"),
    Column("largest", pl.Int64(), "Bytes in the largest flow, both ways"),
    Column("src_local", pl.Boolean(), "Whether the sensor calls the client local"),
    Column("dst_local", pl.Boolean(), "Whether the sensor calls the server local"),
    Column("login", pl.Boolean(), "Whether the sensor recognised a login protocol"),
    Column("sized", pl.Boolean(), "Whether the sensor counts bytes each way"),
    Column("speaks", SPEECH, "The protocol that the sensor recognised"),
    Column("proxied", pl.Boolean(), "Whether the server was asked to pass a request on"),
    Column("self_signed", pl.Boolean(), "Whether a certificate was signed by itself"),
    Column("mismatched", pl.Boolean(), "Whether a certificate was not for the name asked for"),
    Column("urgency", pl.UInt8(), "A sensor's alert: 3 for its worst, 1 for its least, or 0"),
)
COLUMNS = (
    *_EARLIEST,
    *_SUMMED,
    *_PEAKS,
    Column("starts", pl.List(pl.Int64), "One word for each flow or event; see `start_words`"),
)
SUMMARY = pl.Schema({column.name: column.dtype for column in COLUMNS})
_FROM_EARLIEST, SUMMED, PEAKS = ([c.name for c in part] for part in (_EARLIEST, _SUMMED, _PEAKS))
_TEXTS = ("name", "detail", "agent")

IS_CONNECTION = col("topic") == "connection"

#: The `port`, `proto` and `hour` of a flow or an event.
PLACE = (
    pl.when(ports.IS_ICMP).then(0).otherwise("dst_port").fill_null(0).cast(pl.UInt16).alias("port"),
    col("proto").fill_null(0).replace(ICMP6, ICMP),
    (col("ts").dt.epoch("us") // HOUR).cast(pl.Int32).alias("hour"),
)

_SPEECHES = {"dns": "dns", "http": "http", "ssh": "ssh", "ssl": "tls", "tls": "tls", "quic": "tls"}
_LOGINS = ["ssh", "ftp", "rdp", "rfb", "telnet"]
_OPENING = (
    pl.when((col("src_bytes").fill_null(0) == 0) & (col("dst_bytes") > 0))
    .then(start_words.REPLY)
    .when("midstream")
    .then(start_words.MIDSTREAM)
    .when((col("proto") == TCP) & col("state").is_not_null())
    .then(start_words.OPENED)
    .otherwise(start_words.UNSURE)
)

# A counter that a sensor has wrapped or garbled must not overflow a sum or a date.
MOST_BYTES = 1 << 44
_MOST_SECONDS = 366 * 86_400


def time_of(microseconds: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds)


def start_word(item: pl.Expr, size: pl.Expr) -> pl.Expr:
    """The word of a row that began at `first`."""
    return start_words.start_word(col("first") % HOUR // 1000, item, size)


def identify(flows: pl.DataFrame) -> pl.DataFrame:
    """Each flow's channel and hour, and the key of the summary that it belongs to."""
    rows = flows.select("src_ip", "dst_ip", *PLACE)
    channel = digest("channel", *rows.drop("hour"))
    return rows.with_columns(channel, digest("key", channel, rows["hour"]))


def pair_of(summaries: pl.DataFrame) -> pl.Series:
    """The key of each summary's two hosts."""
    return digest("pair", summaries["src_ip"], summaries["dst_ip"])


def summarise(flows: pl.DataFrame) -> pl.DataFrame:
    """One summary for each channel and hour among some flows."""
    rows = pl.concat([identify(flows), _measure(flows)], how="horizontal")
    return combine(rows, rows["start"])


def merge(summaries: pl.DataFrame) -> pl.DataFrame:
    """Join the summaries that share a channel and an hour."""
    return combine(summaries, summaries["starts"].explode(empty_as_null=False))


def completed(summaries: pl.DataFrame) -> pl.DataFrame:
    """Give blank values to the columns that some summaries lack, such as those of version 1."""
    blanks = (_blank(name, len(summaries)) for name in SUMMARY if name not in summaries)
    return summaries.hstack(list(blanks))[SUMMARY.names()]


def evidence_ids(flows: pl.DataFrame) -> pl.Expr:
    """What to grep for: the sensor's id, or else the flow's file and position."""
    if not flows["uid"].null_count():
        return col("uid")
    return col("uid").fill_null(pl.format("{}:{}", "file", "position"))


def _measure(flows: pl.DataFrame) -> pl.DataFrame:
    """Each flow as a summary of itself."""
    sent, received = (col(f"{end}_bytes").clip(0, MOST_BYTES) for end in ("src", "dst"))
    length = (col("duration").fill_nan(0).clip(0, _MOST_SECONDS) * SECOND).cast(pl.Int64)
    measures = with_outcomes(flows.lazy()).with_columns(
        evidence=evidence_ids(flows),
        src_port=col("src_port").fill_null(0),
        first=col("ts").dt.epoch("us"),
        flows=1,
        sent=sent.fill_null(0),
        received=received.fill_null(0),
        packets=col("src_packets").clip(0, MOST_BYTES).fill_null(0),
        longest=length.fill_null(0),
        src_local=col("src_local").fill_null(False),
        dst_local=col("dst_local").fill_null(False),
        **_recognised(flows["service"]),
    )
    # Where the sensor misses the requests, their replies show how alike they are.
    size = pl.when(col("src_bytes").is_null()).then("received").otherwise("sent")
    measures = measures.with_columns(
        last=col("first") + col("longest"),
        largest=col("sent") + col("received"),
        start=start_word(col("src_port"), size)
        + start_words.flow_parts(size, _OPENING, col("empty"), col("longest") / SECOND),
    )
    kept = pl.selectors.by_name("evidence", "src_port", "first", *SUMMED, *PEAKS, require_all=False)
    return measures.select(kept, "start").collect(engine="in-memory")


def _recognised(services: pl.Series) -> dict[str, pl.Series]:
    """Each flow's `speaks` and `login`. A sensor may name several protocols, with commas."""
    order, texts = SPEECH.categories.to_list(), services.unique().drop_nulls()
    codes = services.cast(pl.Enum(texts)).to_physical()
    spoken = [
        max((_SPEECHES.get(part, "other") for part in text.split(",")), key=order.index)
        for text in texts
    ]
    return {
        "speaks": pl.Series(spoken, dtype=SPEECH).gather(codes).fill_null("unknown"),
        "login": texts.is_in(_LOGINS).gather(codes).fill_null(False),
    }


def combine(rows: pl.DataFrame, starts: pl.Series) -> pl.DataFrame:
    """Merge the rows that share a `key`. A column that they lack is blank."""
    if rows.is_empty():
        return SUMMARY.to_frame()
    groups = Groups(rows["key"])
    used = {column.name for column in rows if not _is_blank(column)}
    ties = rows["evidence"].hash()
    for name in used.intersection(_TEXTS):
        ties ^= rows[name].hash() * rows[name].is_not_null()
    earliest = groups.argmin(rows["first"], ties)
    merged = rows[[name for name in _FROM_EARLIEST if name in used]][earliest].hstack(
        [
            *(groups.sum(rows[name]).cast(SUMMARY[name]) for name in used.intersection(SUMMED)),
            *(_as_peak(groups.max(rows[name])) for name in used.intersection(PEAKS)),
        ]
    )
    owners, regrouped = _regroup(
        groups.ids,
        rows["flows"].cast(pl.Int64).to_numpy(writable=True),
        starts.to_numpy(writable=True),
        merged["flows"].to_numpy(writable=True),
    )
    lists = pl.DataFrame({"owner": pl.Series(owners).set_sorted(), "starts": regrouped})
    gathered = lists.group_by("owner", maintain_order=True).agg("starts")["starts"]
    return completed(merged.hstack([gathered]))


def _as_peak(numbers: pl.Series) -> pl.Series:
    if isinstance(dtype := SUMMARY[numbers.name], pl.Enum):
        return pl.Series(numbers.name, dtype.categories, dtype).gather(numbers)
    return numbers.cast(dtype)


def _blank(name: str, rows: int) -> pl.Series:
    """No text, the first of an enumeration, or zero."""
    return _one_blank(name).new_from_index(0, rows)


def _is_blank(column: pl.Series) -> bool:
    return not column.any() if column.dtype == pl.Boolean else not column.count()


@cache
def _one_blank(name: str) -> pl.Series:
    if isinstance(dtype := SUMMARY[name], pl.Enum):
        return pl.Series(name, dtype.categories[:1], dtype)
    return pl.Series(name, [None if dtype == pl.String else 0]).cast(dtype)


@kernel
def _regroup(ids: Ints, counts: Ints, words: Ints, totals: NDArray[np.uint32]) -> tuple[Ints, Ints]:
    """Move each row's `counts` words next to the others of its group; say whose each word is."""
    free = np.empty(len(totals), np.int64)
    taken = 0
    for group in range(len(totals)):
        free[group] = taken
        taken += totals[group]
    owners, regrouped = np.empty(len(words), np.int64), np.empty(len(words), np.int64)
    word = 0
    for row in range(len(ids)):
        group = ids[row]
        for _ in range(counts[row]):
            owners[free[group]], regrouped[free[group]] = group, words[word]
            free[group] += 1
            word += 1
    return owners, regrouped
