"""Which features drove a row's score, for any method.

A row is compared with the most similar normal row that the model remembers. A feature's weight is
the mean of two changes in the score: the fall when the row takes the usual value, and the rise
when the usual row takes the observed one. That is its Shapley value, had it come last or first.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.algorithms.blocks import Floats, over_spans
from flowvane.algorithms.distances import squared_distances
from flowvane.detector.model import Model
from flowvane.detector.scaling import Scaling

_SPAN = 2048


def explain(model: Model, X: Floats, top: int = 3) -> pl.DataFrame:
    """Each row's weightiest features: `row`, `feature`, `observed`, `usual` and `weight`."""
    normal = model.memory.normal
    scaling = Scaling.fit(normal)
    scaled = scaling.apply(normal)

    def weigh_span(start: int, stop: int) -> tuple[Floats, NDArray[np.float64]]:
        rows = X[start:stop]
        usual = normal[squared_distances(scaling.apply(rows), scaled).argmin(axis=1)]
        return usual, (_swaps(model, usual, rows) - _swaps(model, rows, usual)) / 2

    usual, weights = map(np.concatenate, zip(*over_spans(weigh_span, len(X), _SPAN), strict=True))
    shown = (weights > 0) & (np.argsort(-weights, kind="stable").argsort() < top)
    parts = [
        pl.DataFrame(
            {
                "row": rows,
                "feature": pl.repeat(name, len(rows), eager=True),
                "observed": model.encoding.spell(at, X[rows, at]),
                "usual": model.encoding.spell(at, usual[rows, at]),
                "weight": weights[rows, at],
            }
        )
        for at, name in enumerate(model.encoding.names)
        for rows in [np.flatnonzero(shown[:, at])]
    ]
    return pl.concat(parts).sort("row", "weight", descending=[False, True], maintain_order=True)


def reasons(model: Model, X: Floats, wanted: NDArray[np.intp]) -> pl.Series:
    """`explain` as one line of text for each of the `wanted` rows, and null for the others."""
    lines = (
        explain(model, X[wanted])
        .group_by("row", maintain_order=True)
        .agg(text=pl.format("{} {} (usual {})", "feature", "observed", "usual").str.join("; "))
    )
    column = pl.repeat(None, len(X), dtype=pl.String, eager=True).alias("reasons")
    return column.scatter(wanted[lines["row"].to_numpy()], lines["text"])


def _swaps(model: Model, rows: Floats, donors: Floats) -> NDArray[np.float64]:
    """How each row's score changes when one feature at a time takes its donor's value."""
    changes = np.zeros(rows.shape)
    if not len(rows):
        return changes
    trial = np.array(rows, order="F")
    before = model.method.scores(trial)
    for at in np.flatnonzero((rows != donors).any(axis=0)):
        trial[:, at] = donors[:, at]
        changes[:, at] = model.method.scores(trial) - before
        trial[:, at] = rows[:, at]
    return changes


def predictions(model: Model, features: pl.DataFrame, explain: bool) -> pl.DataFrame:
    """`score`, `attack`, `category` and, to `explain`, `reasons`."""
    scored = model.score(features)
    if not explain:
        return scored
    X, flagged = model.encoding.apply(features), np.flatnonzero(scored["attack"])
    return scored.with_columns(reasons(model, X, flagged))
