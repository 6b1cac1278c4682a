"""Suricata's DNS records. It logs a query and its reply apart, and they are one look-up.

Version 1 of the format has a record for each answer, under that answer's own name. Version 2 has
one record for a reply. Version 3 moves the question into a list.
"""

from datetime import timedelta

import polars as pl
from polars import col

from flowvane.readers.events import lookups
from flowvane.readers.events.eve import EventType, connection, from_server_port
from flowvane.readers.memory import Memory
from flowvane.readers.rows import Rows
from flowvane.schema import LONGEST_TEXT

#: Records further apart than this are not of one look-up. A query sent again sooner is a retry.
PATIENCE = timedelta(seconds=10)

_STRING = r'"((?:[^"\\]|\\.)*)"'
_GROUPS = [f"dns.grouped.{name}" for name in ("A", "AAAA", "CNAME", "MX", "TXT", "NULL")]
_IDENTITY = ["uid", "id", "name"]


def _read(rows: Rows) -> pl.DataFrame:
    is_reply = rows.repeated("dns.type").is_in(["answer", "response"]).fill_null(False)
    question = rows.text("dns.queries")
    kind = rows.repeated("dns.rrtype").fill_null(question.str.extract(_value("rrtype")))
    records = rows.events(
        "dns",
        **connection(rows, is_reply & from_server_port(rows)),
        name=rows.text("dns.rrname").fill_null(question.str.extract(_value("rrname"))),
        action=kind.replace("ANY", "*"),
        # Version 3 prints the header's code for a query too.
        outcome=rows.repeated("dns.rcode").set(~is_reply, None),
        answers=_answers(rows),
        id=rows.count("dns.id"),
        is_reply=is_reply,
    )
    if not len(records):
        return pl.DataFrame()
    is_version_1 = (is_reply.to_numpy() & ~rows.filled("dns.version")).any()
    found = _lookups(records, rows.memory, _IDENTITY[:2] if is_version_1 else _IDENTITY)
    # A look-up whose query was in an earlier block has been counted, but its addresses have not.
    new = found.filter("is_new").drop("is_new")
    return pl.concat([lookups.dns_events(new), lookups.answer_events(found)], how="diagonal")


def _value(key: str) -> str:
    return rf'"{key}":\s*{_STRING}'


def _answers(rows: Rows) -> pl.Series:
    """The data of each reply's answers, with commas between."""
    found = rows.text("dns.rdata")
    if (is_detailed := rows.filled("dns.answers")).any():
        values = rows.text("dns.answers").str.extract_all(_value("rdata")).list.join(",")
        found = found.fill_null(values.str.replace_all(r'"rdata":\s*"|"', ""))
    if (rows.filled(*_GROUPS) & ~is_detailed).any():
        groups = pl.DataFrame({name: rows.text(name) for name in _GROUPS})
        joined = groups.select(pl.concat_str(_GROUPS, separator=",", ignore_nulls=True))
        found = found.fill_null(joined.to_series().str.replace_all(r'[\[\]"\s]', ""))
    return found.set((found == "").fill_null(False), None)


def _lookups(records: pl.DataFrame, memory: Memory, identity: list[str]) -> pl.DataFrame:
    """One row for each run of queries and the replies that follow them."""
    known = pl.concat([*memory.recall("dns"), records.with_columns(is_new=True)], how="diagonal")
    known = known.with_columns(key=known.select(identity).hash_rows()).with_row_index("order")
    ordered = known.select("key", "order", "ts", "is_reply").sort("key", "order")
    begins = (
        (col("key") != col("key").shift())
        | ((col("ts") - col("ts").shift()).abs() > PATIENCE)
        | (~col("is_reply") & col("is_reply").shift())
    )
    runs = ordered.select("order", run=begins.fill_null(True).cum_sum()).sort("order")["run"]
    known = known.with_columns(run=runs)
    recent = known.filter(col("ts") >= pl.lit(records["ts"].max()) - PATIENCE)
    texts = col("uid", "name", "action").str.tail(LONGEST_TEXT)
    memory.keep("dns", recent.select(texts, "id", "ts", "is_reply", is_new=False))
    return _merged(known)


def _merged(records: pl.DataFrame) -> pl.DataFrame:
    """A look-up has the question of its first record, and the code and data of its replies."""
    first = records.unique("run", keep="first", maintain_order=True)
    new = records.filter("is_new")
    replies = (
        new.filter("is_reply")
        .unique(["run", "answers"], maintain_order=True)  # a reply may be sent twice
        .group_by("run")
        .agg(col("outcome").first(), col("answers").drop_nulls())
        .with_columns(col("answers").list.join(",").replace("", None).str.split(","))
    )
    question = ["name", "action", "is_new"]
    return (
        new.unique("run", keep="first", maintain_order=True)
        .drop(*question, "outcome", "answers", "id", "is_reply", "key", "order")
        .join(first.select("run", *question), "run", maintain_order="left")
        .join(replies, "run", "left", maintain_order="left")
        .drop("run")
    )


DNS = EventType(
    _read,
    "dns.version dns.type dns.id dns.rrname dns.rrtype dns.rcode dns.rdata dns.queries dns.answers "
    + " ".join(_GROUPS),
)
