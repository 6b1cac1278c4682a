"""Spending a label budget on the rows, or the incidents, that are worth asking about.

A row's doubt is its fuzziness times its gap from the nearest labelled row. A question is worth
the doubt that it would clear among the recent rows, by becoming their nearest labelled row. So it
goes to a fuzzy or novel row with many like it, early in a burst, and not twice to one place.
"""

from collections.abc import Iterator, Sequence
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


class Doubts:
    """The chooser of questions. It holds each item's fuzziness, and its gap from the labelled.

    `between` has a row for each item that may be asked about, of its gaps to all the items.

    >>> places = np.float32([0, 0.1, 0.2, 5, 9])
    >>> doubts = Doubts(np.array([1, 1, 1, 1, 0.1]), gaps(np.full(5, 100, np.float32)))
    >>> [at for at, _ in doubts.most_useful(gaps((places[:, None] - places) ** 2))][:2]
    [1, 3]
    """

    def __init__(self, fuzziness: NDArray[np.float64], gaps: Floats) -> None:
        self.fuzziness, self.gaps = fuzziness, gaps

    def worths(self, between: Floats) -> NDArray[np.float64]:
        return np.maximum(self.gaps - between, 0) @ self.fuzziness

    def clear(self, gaps: Floats) -> None:
        """Count an item as labelled, given its gaps to all the items."""
        self.gaps = np.minimum(self.gaps, gaps)

    def most_useful(
        self, between: Floats, asked: Sequence[int] = ()
    ) -> Iterator[tuple[int, float]]:
        """Each item with its worth, best first. Going on to the next counts it as labelled."""
        chosen = list(asked)
        while len(chosen) < len(between):
            worths = self.worths(between)
            worths[chosen] = -1
            chosen.append(best := int(worths.argmax()))
            yield best, worths[best]
            self.clear(between[best])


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
        self._doubts = Doubts(np.empty(0), np.empty(0, np.float32))
        self._worths = np.empty(0)

    def ask(self, scaled: Floats, fuzziness: NDArray[np.float64]) -> Questions:
        """Choose among the next rows of the stream."""
        self.budget.rows += len(scaled)
        drawn = self._sampler.ask(scaled, fuzziness).rows[: self.budget.left]
        self._take_in(scaled, fuzziness)
        between, doubts = gaps(squared_distances(self._recent, scaled).T), self._doubts
        chosen = drawn.tolist()
        for row in chosen:
            doubts.clear(between[row])
        self.budget.spent += len(chosen)
        self._worths = np.r_[self._worths, doubts.worths(between)][-2 * _RECENT_ROWS :]
        if self.budget.left > 0:
            for row, worth in doubts.most_useful(between, chosen):
                if self.budget.left <= 0 or worth < self._price():
                    break
                chosen.append(row)
                self.budget.spent += 1
        rows = np.sort(np.array(chosen, np.intp))
        self._asked = np.r_[self._asked, scaled[rows]][-_REMEMBERED_QUESTIONS:]
        return Questions(rows, np.isin(rows, drawn))

    def _take_in(self, scaled: Floats, fuzziness: NDArray[np.float64]) -> None:
        nearest = [
            squared_distances(known, scaled).min(axis=0, initial=1e6)
            for known in (self._labelled, self._asked)
        ]
        self._recent = np.r_[self._recent, scaled][-_RECENT_ROWS:]
        self._doubts = Doubts(
            np.r_[self._doubts.fuzziness, fuzziness + _LEAST_FUZZINESS][-_RECENT_ROWS:],
            np.r_[self._doubts.gaps, gaps(np.minimum(*nearest))][-_RECENT_ROWS:],
        )

    def _price(self) -> float:
        """The least worth at which a question is asked. It falls as unused budget builds up."""
        share = self.budget.rate * self.budget.left / _RESERVE
        return float(np.quantile(self._worths, 1 - share)) if share < 1 else 0.0


def gaps(squares: Floats) -> Floats:
    """Take the fourth root of each distance, so that ten rows together outweigh one outlier."""
    return np.sqrt(np.sqrt(np.sqrt(squares)))
