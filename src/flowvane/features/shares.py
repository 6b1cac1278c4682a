"""Dividing a summary among the domains that its flows claimed.

One address of a content network, or one proxy, serves many domains. A hello or a request has the
same source port as its flow, and summaries keep every source port, so the flows can be told apart.
Their sizes are kept only roughly, so the sums are shared out in proportion.
"""

import polars as pl
from polars import col

from flowvane.features.keys import digest
from flowvane.features.start_words import SIZE_STEPS, plain
from flowvane.features.summaries import HOUR, SUMMED

_WORD = col("starts")
_WORD_PARTS = {"millisecond": plain(_WORD) // (1 << 24), "item": _WORD // (1 << 8) % (1 << 16)}


def split(rows: pl.DataFrame, claims: pl.DataFrame) -> pl.DataFrame:
    """Set each row's `claim` to that of the `claims` with its `flow_key`, or to 0 without one.

    A row with several becomes one row for each, under a key of its own.
    """
    counted = claims.group_by("flow_key").agg(col("claim").first(), several=col("claim").n_unique())
    joined = rows.drop("claim").join(counted, on="flow_key", how="left")
    joined = joined.with_columns(col("claim", "several").fill_null(0))
    whole, mixed = joined.filter(col("several") <= 1), joined.filter(col("several") > 1)
    if mixed.is_empty():
        return whole.select(rows.columns)
    relevant = claims.filter(col("flow_key").is_in(mixed["flow_key"].implode()))
    parts = _divide(mixed.drop("claim"), _matched(mixed, relevant))
    return pl.concat([whole.select(rows.columns), parts.select(rows.columns)])


def _matched(rows: pl.DataFrame, claims: pl.DataFrame) -> pl.DataFrame:
    """For each row and claim, the words of the flows that made it."""

    def words(frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
        each = frame.select("flow_key", "starts", *columns).explode("starts", empty_as_null=False)
        return each.with_columns(**_WORD_PARTS).sort(plain(_WORD), _WORD, columns[0])

    made = words(claims, "claim", "evidence").drop("starts")
    return (
        words(rows, "key")
        .join_asof(
            made,
            on="millisecond",
            by=["flow_key", "item"],
            strategy="nearest",
            check_sortedness=False,
        )
        .group_by("key", col("claim").fill_null(0))
        .agg(
            words=_WORD,
            count=pl.len(),
            weight=(2 ** (_WORD % 256 / SIZE_STEPS)).round().cast(pl.Int64).sum(),
            began=col("millisecond").first(),
            ended=col("millisecond").last(),
            first_port=col("item").first().cast(pl.UInt16),
            first_evidence=col("evidence").first(),
        )
    )


def _divide(rows: pl.DataFrame, matched: pl.DataFrame) -> pl.DataFrame:
    """The longest and the largest flow are put down to the part that sent most."""
    parts = matched.join(rows, on="key").sort("key", "weight", "claim")
    heaviest = col("key").is_last_distinct()
    hour = col("hour").cast(pl.Int64) * HOUR

    def share(name: str, by: str) -> pl.Expr:
        # Rounding the running total makes the parts add up to the whole.
        upto, total = col(by).cum_sum().over("key"), col(by).sum().over("key")
        before, after = ((col(name) * (n / total)).round() for n in (upto - col(by), upto))
        return (after - before).cast(rows.schema[name]).alias(name)

    by_size = ("sent", "received", "packets")
    parts = parts.with_columns(
        *(
            share(name, "weight" if name in by_size else "count")
            for name in SUMMED
            if name != "flows"
        ),
        col("longest", "largest") * heaviest,
        flows="count",
        starts="words",
        first=pl.max_horizontal("first", hour + 1000 * col("began")),
        last=pl.when(heaviest).then("last").otherwise(hour + 1000 * col("ended") + 999),
        src_port="first_port",
        evidence=pl.coalesce("first_evidence", "evidence"),
    )
    return parts.with_columns(digest("key", parts["key"], parts["claim"]))
