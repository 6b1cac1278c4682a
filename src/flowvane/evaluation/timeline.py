"""How a replay went over time: its figures window by window, and its drifts."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.adaptation.row_alarms import Alarm
from flowvane.detector.encoding import Encoding
from flowvane.evaluation.measures import IS_ATTACK, outcomes_of
from flowvane.readers.tables import Table

_SHORTEST_WINDOW, _MOST_WINDOWS = 100, 100
#: Recovery is being right on the next `_AFTER` rows nearly as often as on the `_BEFORE` rows.
_BEFORE, _AFTER, _NEARLY = 1000, 250, 0.02


def windows(rows: pl.DataFrame) -> list[dict[str, Any]]:
    size = _SHORTEST_WINDOW * -(-len(rows) // (_SHORTEST_WINDOW * _MOST_WINDOWS))
    return [
        {
            "end": min(start + size, len(rows)),
            **outcomes_of(rows[start : start + size].drop_nulls("true_category")).rates(),
            "labels": rows["asked"][start : start + size].sum(),
        }
        for start in range(0, len(rows), size)
    ]


def describe_drifts(
    drifts: list[Alarm], rows: pl.DataFrame, table: Table, encoding: Encoding
) -> list[dict[str, Any]]:
    right = rows.select(pl.col("attack").cast(bool) == IS_ATTACK).to_series().fill_null(True)
    return [
        {
            "row": drift.row,
            "time": _time(table, drift.row),
            "signal": drift.signal,
            "recovery_rows": recovery(right.to_numpy(), drift.row),
            "moved": [
                {"feature": encoding.names[at], "before": before, "after": after}
                for at, *values in drift.moved
                for before, after in [encoding.spell(at, np.array(values, np.float32))]
            ],
        }
        for drift in drifts
    ]


def recovery(right: NDArray[np.bool_], row: int) -> int | None:
    """The rows from a drift until accuracy is back, or None if the stream ends first.

    >>> recovery(np.arange(3000) // 500 != 3, 1510)
    485
    """
    # The rows just before an alarm have already drifted.
    settled = max(row - _AFTER, row // 2 + 1)
    usual = right[max(settled - _BEFORE, 0) : settled].mean()
    totals = np.r_[0, right[row:].cumsum()]
    back = np.flatnonzero(totals[_AFTER:] - totals[:-_AFTER] >= (usual - _NEARLY) * _AFTER)
    return int(back[0]) if len(back) else None


def _time(table: Table, row: int) -> str | None:
    time = None if table.times is None else table.times[row]
    return time and time.isoformat()
