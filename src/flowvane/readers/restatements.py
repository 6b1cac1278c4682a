"""One-way records that say again what another record of their file has said.

They are dropped before the records of a connection are added up. What is repeated in another file,
or in a two-way log, is found later by `features.repeats`.
"""

import numpy as np
import polars as pl
from polars import col

from flowvane.capture.tcp import ACK, SYN

# Times are in microseconds.
_SAME_START, _SKEW, _SHORTEST_STATUS = 50_000, 5_000_000, 4_000_000
#: More records than this with the same counts are a steady stream, not one seen by several meters.
_MOST_ALIKE = 4
#: Deltas may grow by chance, so it takes this many records to show that counts are totals.
_FEWEST_TOTALS = 3

_COUNTS = "src_packets", "src_bytes", "dst_packets", "dst_bytes"
_LENGTH = col("end") - col("start")
_APART = col("start") - col("start").shift()
_HANDSHAKE = (col("tcp_flags") & (SYN | ACK)) == SYN | ACK
_IS_LONG = _LENGTH >= _SHORTEST_STATUS
_LASTS_AS_LONG = (_LENGTH - _LENGTH.shift()).abs() < _SHORTEST_STATUS
_OVERLAPS = _IS_LONG & _LASTS_AS_LONG & (4 * _APART < 3 * _LENGTH)
_IS_SKEWED = (_APART <= _SKEW) & (~_IS_LONG | (_APART < _LENGTH)) & (col("src_packets") > 2)
_IS_NEAR = _LASTS_AS_LONG & ((_APART <= _SAME_START) | _IS_SKEWED | _HANDSHAKE & _HANDSHAKE.shift())
_IS_COPY = (
    (col("alike") == col("alike").shift())
    # A row without a duration may be one packet, and two packets can be the same in every way.
    & col("duration").is_not_null()
    & (_OVERLAPS | (_IS_NEAR & (pl.len().over("alike") <= _MOST_ALIKE)))
).fill_null(False)

_STRETCH = "way", "start"
_SIZE = pl.sum_horizontal("src_bytes", "dst_bytes")
_GROWS = (_SIZE.diff() >= 0) & (col("end").diff() > 0)
_ARE_TOTALS = pl.coalesce(
    col("is_total").last(), _GROWS.all() & (pl.len() >= _FEWEST_TOTALS) & (_SIZE.diff() > 0).any()
)


def without_restatements(records: pl.DataFrame) -> pl.DataFrame:
    """The records have the columns that `pairs` gives them to number their conversations."""
    ways = 2 * records["conversation"].to_numpy().astype(np.int64) + records["up"].to_numpy()
    is_several = np.bincount(ways)[ways] > 1
    if not is_several.any():
        return records
    several = (
        records.select("start", "end", "duration", "tcp_flags", "is_total", "order", *_COUNTS)
        .with_columns(way=ways, row=np.arange(len(records)))
        .filter(is_several)
    )
    several = several.with_columns(alike=several.select("way", *_COUNTS).hash_rows())
    several = several.sort("alike", "start", "end", "is_total", "order")
    is_copy = several.select(_IS_COPY & ~col("is_total").fill_null(False)).to_series()
    dropped = several["row"].filter(is_copy).append(_superseded(several.filter(~is_copy)))
    return records.filter(pl.ones(len(records), pl.Boolean, eager=True).scatter(dropped, False))


def _superseded(records: pl.DataFrame) -> pl.Series:
    """The rows of the records that a later total, from the same start, includes."""
    shared = records.filter(records.select(_STRETCH).hash_rows().is_duplicated())
    stretches = (
        shared.sort("end", "is_total", _SIZE, "order")
        .group_by(_STRETCH)
        .agg(col("row").head(pl.len() - 1), are_totals=_ARE_TOTALS)
    )
    return stretches.filter("are_totals")["row"].explode(empty_as_null=False)
