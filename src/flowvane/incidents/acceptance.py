"""What the changes that an analyst accepted have taught the baseline."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowvane.adaptation.anchor import Anchor
from flowvane.adaptation.transfer import FEWEST_SOURCES, Lessons
from flowvane.detector.arrays import Arrays, nest, part, take
from flowvane.features import encoding
from flowvane.incidents.baseline import Baseline


class Accepted(NamedTuple):
    lessons: Lessons
    #: A row for each service that a change brought: the service, and the key of the change.
    services: NDArray[np.uint64]

    @classmethod
    def nothing(cls) -> Self:
        return cls(Lessons.none(len(encoding.NAMES)), np.empty((0, 2), np.uint64))

    def added_to(self, anchor: Baseline) -> Baseline:
        return replace(
            anchor,
            model=self.lessons.added_to(anchor.as_anchor()).model,
            services=np.union1d(anchor.services, self.services[:, 0].astype(np.int32)),
        )

    def learn(self, anchor: Baseline, rows: pl.DataFrame, cause: int) -> Self:
        """Take in one change, given as inside hosts' rows of the sample of ordinary summaries."""
        if rows.is_empty():
            return self
        features, hosts = encoding.matrix(rows), rows["host"].to_numpy()
        shared = rows.filter(col("host").n_unique().over("service") >= FEWEST_SOURCES)
        used = [(service, cause) for service in shared["service"].drop_nulls().unique()]
        return self._replace(
            lessons=self.lessons.learn(
                Anchor(anchor.model, anchor.threshold), features, hosts, cause
            ),
            services=np.unique(
                np.r_[self.services, np.array(used, np.uint64).reshape(-1, 2)], axis=0
            ),
        )

    def only(self, causes: Collection[int]) -> Self:
        kept = np.isin(self.services[:, 1], np.array(list(causes), np.uint64))
        return self._replace(lessons=self.lessons.only(causes), services=self.services[kept])

    def to_arrays(self) -> Arrays:
        return {"services": self.services, **nest("lessons", self.lessons.to_arrays())}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            Lessons.from_arrays(part("lessons", arrays), len(encoding.NAMES)),
            take(arrays, "services", np.uint64, None, 2),
        )
