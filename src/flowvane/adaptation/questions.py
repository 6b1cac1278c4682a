"""Spending a label budget on the rows that are worth asking about.

A row's doubt is its fuzziness times its gap from the nearest labelled row. A question is worth
the doubt that it would clear among the recent rows, by becoming their nearest labelled row. So it
goes to a fuzzy or novel row with many like it, early in a burst, and not twice to one place.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowvane.algorithms.blocks import Floats
from flowvane.algorithms.distances import squared_distances

#: Spent on rows drawn at random, whose answers give an unbiased view of the errors.
RANDOM_SHARE = 0.1
_RECENT_ROWS = 1000
_REMEMBERED_QUESTIONS = 2000
#: While little is in doubt, about this many questions are saved for the next burst.
_RESERVE = 2
#: Even a confident prediction may be wrong.
_LEAST_FUZZINESS = 0.05


class Questions(NamedTuple):
    rows: NDArray[np.intp]
    #: Which of them were drawn at random.
    at_random: NDArray[np.bool_]


class Budget:
    """Allows a fixed share of the rows seen so far to be asked about."""

    def __init__(self, rate: float) -> None:
        self.rate, self.rows, self.spent = rate, 0, 0

    @property
    def left(self) -> int:
        return int(self.rate * self.rows + 1e-9) - self.spent


class RandomAsker:
    """Asks about rows drawn at random."""

    def __init__(self, rate: float, rng: np.random.Generator) -> None:
        self.budget, self._rng = Budget(rate), rng

    def ask(self, scaled: Floats, fuzziness: NDArray[np.float64]) -> Questions:
        self.budget.rows += len(scaled)
        rows = np.sort(self._rng.permutation(len(scaled))[: self.budget.left])
        self.budget.spent += len(rows)
        return Questions(rows, np.ones(len(rows), bool))


class Asker:
    """Asks about the rows that clear most doubt. `labelled` rows, like all others, are scaled."""

    def __init__(self, rate: float, rng: np.random.Generator, labelled: Floats) -> None:
        self._sampler = RandomAsker(rate * RANDOM_SHARE, rng)
        self.budget = Budget(rate)
        self._labelled = np.asfortranarray(labelled)
        self._asked = self._recent = self._labelled[:0]
        self._fuzziness, self._gaps, self._worths = np.empty((3, 0), np.float32)

    def ask(self, scaled: Floats, fuzziness: NDArray[np.float64]) -> Questions:
        """Choose among the next rows of the stream."""
        self.budget.rows += len(scaled)
        drawn = self._sampler.ask(scaled, fuzziness).rows[: self.budget.left]
        self._take_in(scaled, fuzziness)
        between = _gaps(squared_distances(self._recent, scaled).T)
        chosen = drawn.tolist()
        for row in chosen:
            self._spend(between[row])
        worths = self._worth(between)
        self._worths = np.r_[self._worths, worths][-2 * _RECENT_ROWS :]
        while self.budget.left > 0 and len(chosen) < len(scaled):
            worths[chosen] = -1
            best = int(worths.argmax())
            if worths[best] < self._price():
                break
            chosen.append(best)
            self._spend(between[best])
            worths = self._worth(between)
        rows = np.sort(np.array(chosen, np.intp))
        self._asked = np.r_[self._asked, scaled[rows]][-_REMEMBERED_QUESTIONS:]
        return Questions(rows, np.isin(rows, drawn))

    def _take_in(self, scaled: Floats, fuzziness: NDArray[np.float64]) -> None:
        nearest = [
            squared_distances(known, scaled).min(axis=0, initial=1e6)
            for known in (self._labelled, self._asked)
        ]
        gaps = _gaps(np.minimum(*nearest))
        self._recent = np.r_[self._recent, scaled][-_RECENT_ROWS:]
        self._fuzziness = np.r_[self._fuzziness, fuzziness + _LEAST_FUZZINESS][-_RECENT_ROWS:]
        self._gaps = np.r_[self._gaps, gaps][-_RECENT_ROWS:]

    def _worth(self, between: Floats) -> NDArray[np.float64]:
        return np.maximum(self._gaps - between, 0) @ self._fuzziness

    def _spend(self, distances: Floats) -> None:
        self.budget.spent += 1
        np.minimum(self._gaps, distances, out=self._gaps)

    def _price(self) -> float:
        """The least worth at which a question is asked. It falls as unused budget builds up."""
        share = self.budget.rate * self.budget.left / _RESERVE
        return float(np.quantile(self._worths, 1 - share)) if share < 1 else 0.0


def _gaps(squares: Floats) -> Floats:
    """Take the fourth root of each distance, so that ten rows together outweigh one outlier."""
    return np.sqrt(np.sqrt(np.sqrt(squares)))
