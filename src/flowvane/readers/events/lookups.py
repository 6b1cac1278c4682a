"""DNS look-ups, and the addresses in their replies."""

import polars as pl
from polars import col

from flowvane import addresses
from flowvane.schema import EVENT, MOST_ANSWERS

_ADDRESS = r"^(?:[0-9]{1,3}(?:\.[0-9]{1,3}){3}|[0-9a-fA-F]{0,4}:[0-9a-fA-F:]{1,38})$"
# The data of other types, such as TXT, may only look like an address.
_TYPES_WITH_ADDRESSES = ["A", "AAAA", "*"]


def with_answers(lookups: pl.DataFrame) -> pl.DataFrame:
    """The `dns` and `answer` events of look-ups whose `answers` are lists of the replies' data."""
    return pl.concat([dns_events(lookups), answer_events(lookups)], how="diagonal")


def dns_events(lookups: pl.DataFrame) -> pl.DataFrame:
    size = col("answers").list.eval(pl.element().str.len_bytes()).list.sum().cast(pl.Int64)
    return lookups.with_columns(
        kind=pl.lit("dns", EVENT["kind"]),
        failed=col("outcome") != "NOERROR",
        size=pl.coalesce(size, pl.when(col("outcome").is_not_null()).then(0)),
    ).drop("answers")


def answer_events(lookups: pl.DataFrame) -> pl.DataFrame:
    has_addresses = col("action").is_in(_TYPES_WITH_ADDRESSES).fill_null(True)
    found = (
        lookups.select("answers", "name", "action")
        .with_row_index("lookup")
        .filter(has_addresses & col("name").is_not_null())
        .select("lookup", "answers")
        .explode("answers", empty_as_null=False)
        .filter(col("answers").str.contains(_ADDRESS))
        .filter((col("lookup") != col("lookup").shift(MOST_ANSWERS)).fill_null(True))
    )
    answers = lookups.select("ts", "src_ip", "uid", "name", "file", "position", "row")
    answers = answers[found["lookup"]]
    return answers.with_columns(
        kind=pl.lit("answer", EVENT["kind"]), dst_ip=addresses.from_text(found["answers"])
    ).drop_nulls("dst_ip")
