"""Portraits: the numbers by which conduct on one channel is like that on another.

A portrait has no host, party or time in it. A difference of 1 in it is a cue that is there or not,
or an amount that is twenty times as great.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from flowvane.algorithms.blocks import Floats
from flowvane.features import encoding
from flowvane.hunting import cues

#: Conduct is like a portrait while their differences add up to less than this share of its cues,
#: within these bounds. An attack that looks ordinary thus claims only what is nearly the same.
_REACH_SHARE, _LEAST_REACH, MOST_REACH = 0.4, 0.5, 1.5

_AMOUNTS = [
    "attempts", "sent_per_flow", "received_per_flow", "packets_per_flow", "ports_tried",
]  # fmt: skip
_SHARES = ["failed_share", "outbound", "inbound", "tcp", "web_port", "admin_port"]
_TWENTYFOLD = np.log(20)
#: Some cues tell more of a channel's age and company than of the program behind it.
_LESSER = {
    **dict.fromkeys(("check_ins", "upload", "rare_party", "rare_client", "newness"), 0.3),
    **dict.fromkeys(("rhythm", "steadiness", "failures", "unvisited"), 0.5),
}
_CUE_SCALES = np.array([_LESSER.get(name, 1) for name in cues.NAMES]) / cues.TOP

WIDTH = len(_AMOUNTS) + len(_SHARES) + len(cues.NAMES)


def of_summaries(rows: pl.DataFrame) -> Floats:
    """For summaries in their context. A rhythm gives the pace, since an hour may be partial."""
    pace = pl.when(pl.col("regularity") >= 0.5).then(3600 / pl.col("period"))
    features = encoding.encode(rows.with_columns(attempts=pace.otherwise("attempts")))
    return _joined(features, cues.matrix(cues.levels(rows)) * _CUE_SCALES)


def reaches(rows: Floats) -> Floats:
    shown = np.nansum(rows[:, -len(cues.NAMES) :], axis=1)
    return (_REACH_SHARE * shown).clip(_LEAST_REACH, MOST_REACH)


def restored(stored: Sequence[Sequence[float]]) -> Floats:
    """Some stored portraits. Release 0.1.0 kept an hour's features instead, which have no cues."""
    rows = np.empty((len(stored), WIDTH), np.float32)
    for row, values in zip(rows, stored, strict=True):
        if len(values) == WIDTH:
            row[:] = values
        elif not len(values):  # a drift is about many channels, and is like none of them
            row[:] = np.inf
        else:
            features = pl.DataFrame([list(values)], encoding.NAMES, orient="row")
            row[:] = _joined(features, np.full((1, len(cues.NAMES)), np.nan))
    return rows


def _joined(features: pl.DataFrame, scaled_cues: np.ndarray) -> Floats:
    amounts = np.log1p(features[_AMOUNTS].to_numpy()) / _TWENTYFOLD
    parts = [amounts, features[_SHARES].to_numpy(), scaled_cues]
    return np.hstack(parts, dtype=np.float32, casting="unsafe")
