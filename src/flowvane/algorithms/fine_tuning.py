"""The arithmetic of `TransferNetwork`: a network that is trained once and then fine-tuned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from flowvane.algorithms.learner import Codes, Matrix, by_spans
from flowvane.algorithms.network import Network
from flowvane.algorithms.unit_scaling import UnitScaling

_RATE = 0.003
#: Rows that are scaled at a time. One column for each nominal value makes them wide.
_SLAB = 200_000


@dataclass
class FineTuningLearner:
    scaling: UnitScaling
    network: Network
    rounds: int

    @classmethod
    def start(
        cls,
        scaling: UnitScaling,
        seed: int,
        hidden_layers: Sequence[int] = (32, 28),
        rounds: int = 10,
    ) -> Self:
        return cls(scaling, Network.start([scaling.width, *hidden_layers, 1], _RATE, seed), rounds)

    def widen(self, n_classes: int) -> None:
        self.network.widen(n_classes)

    def learn(self, rows: Matrix, codes: Codes) -> None:
        n_slabs = -(-len(rows) // _SLAB)
        for first in range(n_slabs):  # every n-th row, so that a slab is not all one class
            slab = slice(first, None, n_slabs)
            self.network.train(self.scaling.apply(rows[slab]), codes[slab], self.rounds)

    def probabilities(self, rows: Matrix) -> Matrix:
        return by_spans(lambda span: self.network.probabilities(self.scaling.apply(span)), rows)
