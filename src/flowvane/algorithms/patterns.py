"""A probabilistic neural network's pattern units, class by class, as plain arrays."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flowvane.algorithms.blocks import Floats, columns_of
from flowvane.algorithms.clustering import fuzzy_c_means
from flowvane.algorithms.density import log_density


class Patterns(NamedTuple):
    units: Floats
    #: The number of training rows that each unit stands for.
    weights: NDArray[np.float64]
    classes: NDArray[np.int64]

    @classmethod
    def of_rows(cls, X: Floats, y: NDArray[np.integer]) -> Self:
        """Every training row is a unit, as in Specht's network."""
        return cls(X.astype(np.float32), np.ones(len(X)), y.astype(np.int64))

    @classmethod
    def of_centres(
        cls, X: Floats, y: NDArray[np.integer], per_class: int, m: float, rng: np.random.Generator
    ) -> Self:
        """Each class's fuzzy c-means centres are its units, weighted by their membership."""
        present = np.unique(y).astype(np.int64)
        found = [fuzzy_c_means(X[y == c], per_class, rng, m=m, max_iter=30) for c in present]
        return cls(
            np.concatenate([clusters.centres for clusters in found]),
            np.concatenate([clusters.masses for clusters in found]),
            np.repeat(present, [len(clusters.centres) for clusters in found]),
        )

    def posteriors(self, X: ArrayLike, n_classes: int, sigma: float) -> NDArray[np.float64]:
        """Each class's share of the summed density at each row."""
        rows = columns_of(X).T
        logs = np.full((len(rows), n_classes), -np.inf)
        for c in np.unique(self.classes):
            own = self.classes == c
            logs[:, c] = log_density(rows, self.units[own], self.weights[own], sigma)
        densities = np.exp(logs - logs.max(axis=1, keepdims=True))
        return densities / densities.sum(axis=1, keepdims=True)
