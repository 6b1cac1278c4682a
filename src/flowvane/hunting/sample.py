"""A small sample that stands for any number of channels, and holds nearly all the odd ones.

Channels are sorted into *strata* by their rough shape, and each stratum keeps the parties with the
smallest hashes. A rare shape is thus kept whole. For a common one, the largest hash that was kept
tells how many parties there are. Sampling samples of parts gives the sample of the whole.
"""

import polars as pl
from polars import col

from flowvane import ports
from flowvane.features.keys import Groups, digest
from flowvane.features.summaries import IS_CONNECTION, SECOND
from flowvane.hunting import cues, roles

_IN_A_STRATUM = 48
#: The columns that decide what is kept.
PLACE = ["stratum", "draw", "channel"]


def _rough(value: pl.Expr, base: float) -> pl.Expr:
    return value.cast(pl.Float32).clip(1).log(base).cast(pl.UInt8)


_SHAPE = [
    *(col(name).to_physical() for name in ("topic", "direction", "standing")),
    *(ports.ODD, col("self_signed") | col("forged") | col("gibberish"), col("looked_up")),
    _rough(col("check_ins"), 4),
    pl.max_horizontal("regularity", "cadence") >= 0.7,
    col("steadiness") >= 0.8,
    2 * col("channel_failed") > col("channel_flows"),
    _rough(col("channel_longest") / (60 * SECOND), 8),
    pl.when(IS_CONNECTION)
    .then(_rough((col("channel_sent") - col("channel_received")) / 3e3, 30))
    .otherwise(_rough(col("channel_sent") / col("channel_flows").clip(1), 3)),
]


def candidates(profiles: pl.DataFrame) -> pl.DataFrame:
    """The sample of some profiles, with the columns of `PLACE`."""
    opening = profiles.lazy().with_row_index("row").filter("opens_channel", cues.IS_RANKED)
    shapes = (each.alias(f"shape {n}") for n, each in enumerate(_SHAPE))
    rows = opening.select("row", "channel", "party", "port", "proto", *shapes).collect(
        engine="in-memory"
    )
    places = rows[["row", "channel"]].hstack(
        [
            digest("stratum", *rows.select("^shape .*$")),
            digest("draw", *rows[["party", "port", "proto"]]),
        ]
    )
    chosen = kept(places)
    return profiles[chosen["row"]].hstack(chosen[["stratum", "draw"]])


def kept(rows: pl.DataFrame) -> pl.DataFrame:
    """One channel for each party that a stratum keeps, in a fixed order."""
    parties = Groups(digest("party", rows["stratum"], rows["draw"]))
    rows = rows[parties.argmin(rows["channel"], ties=rows["channel"])].sort("draw", "stratum")
    return rows.filter(pl.int_range(pl.len()).over("stratum") < _IN_A_STRATUM)


def describe(chosen: pl.DataFrame) -> pl.DataFrame:
    """What a model learns from, for the whole sample with its context attached."""
    return weighed(chosen[[*PLACE, "party", "hour", *roles.TRAITS]].hstack(cues.levels(chosen)))


def merged(samples: list[pl.DataFrame], horizon: int) -> pl.DataFrame:
    """The sample of all their retained rows. The last that has a channel says how it stands."""
    rows = pl.concat(samples, how="diagonal_relaxed").filter(col("hour") >= horizon)
    return weighed(kept(rows.unique("channel", keep="last")))


def weighed(sample: pl.DataFrame) -> pl.DataFrame:
    """Add the `weight` of each row of a whole sample: how many parties it stands for."""
    count, reach = pl.len().over("stratum"), col("draw").max().over("stratum") / 2.0**64
    weight = pl.when(count == _IN_A_STRATUM).then((count - 1) / count / reach).otherwise(1)
    return sample.with_columns(weight=weight.clip(1))
