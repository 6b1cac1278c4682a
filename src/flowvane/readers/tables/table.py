"""Rows of features, with what is known about each row."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

#: The name and the category of every row that is not an attack.
NORMAL = "normal"
#: The category of an attack whose label says no more than that.
ATTACK = "attack"


@dataclass(frozen=True)
class Table:
    """One row for each row read, in input order.

    Attributes:
        features: `Float64` and `String` columns. What is missing or infinite is null.
        names: Each row's attack, such as `neptune`, or `normal`. None without a label column;
            null in a row whose label is blank or undecided.
        categories: Each row's category, such as `dos`, or `normal`; None and null as in `names`.
        times: When each row began, in UTC, if the input says.
        kind: Whether the features came with the input or were computed from flows.
        dataset: The public data set that was recognised, such as `NSL-KDD`.
        meter: What measured the features. Equal names from two meters mean different things.
        dropped: The columns kept out of the features, each with the reason.
        skipped: How many rows could not be read, for each reason.
        gaps: The places of malformed rows among all rows, from 0. Empty once rows are chosen.
        warnings: Sentences for the user about rows, values and files that could not be read.
        hosts: For flow logs, the digests of the inside hosts that opened connections, in order.
    """

    features: pl.DataFrame
    names: pl.Series | None = None
    categories: pl.Series | None = None
    times: pl.Series | None = None
    kind: Literal["table", "flows"] = "table"
    dataset: str | None = None
    meter: str | None = None
    dropped: Mapping[str, str] = field(default_factory=dict)
    skipped: Mapping[str, int] = field(default_factory=dict)
    gaps: tuple[int, ...] = ()
    warnings: tuple[str, ...] = ()
    hosts: pl.Series | None = None

    def __len__(self) -> int:
        return self.features.height

    def take(self, rows: NDArray[np.integer[Any]]) -> Self:
        """The rows at these positions."""
        names, categories, times = (
            None if column is None else column.gather(rows)
            for column in (self.names, self.categories, self.times)
        )
        return replace(
            self,
            features=self.features[rows],
            names=names,
            categories=categories,
            times=times,
            gaps=(),
        )
