"""The model of channels, calibrated on the network's own history so that it can alert.

An oddity means nothing until it is known how often ordinary traffic reaches it. The history gives
that for all but its oddest few parties, which may be attacks. Beyond those, the tail is continued
as a power law. So nothing has to pass the threshold, and any number of channels may.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowvane.detector.arrays import Arrays, nest, part, take
from flowvane.detector.tail import Tail
from flowvane.hunting import cues
from flowvane.hunting.model import FEWEST, ChannelModel

#: This many of the oddest parties are not trusted to be ordinary.
_UNTRUSTED = 8
#: The bounds of the power by which the oddity grows as the parties that reach it get fewer.
_LEAST_POWER, _MOST_POWER = 0.25, 0.5
#: A small history may be all alike by chance. The tail starts no lower than in a varied network.
_LEAST_ODDITY = 12
#: A shorter history has not shown what the network's timers look like, and so cannot alert.
_FEWEST_HOURS = 6
_HALVINGS = np.arange(1, 31)
#: A channel's cues are put into words if no more than this many parties are as odd.
_WORDED = 100
#: `flowvane.rules.columns` says what each means.
_OPINIONS = pl.Schema(
    {**dict.fromkeys(("as_odd", "expected"), pl.Float32()), "oddities": pl.String()}
)


@dataclass(frozen=True)
class Lookout:
    model: ChannelModel
    #: Minus the log of the share of the history's parties that reach an oddity.
    tail: Tail
    #: The parties in the history, and the hours in which it has traffic.
    parties: float
    hours: int

    @classmethod
    def fit(
        cls, sample: pl.DataFrame, hosts: pl.DataFrame, before: "Lookout | None" = None
    ) -> Self | None:
        """Learn from the sampled parties that no rule has `listed`. None if they are too few.

        What the lookout `before` expects less than once a day is not learnt from, so that one
        attack does not make the next look ordinary. It still counts in the calibration.
        """
        ordinary = history = sample.filter(~col("listed").any().over("party"))
        if before:
            ordinary = history.filter(
                before.opinions(cues.matrix(history), history)["expected"] > 1
            )
        if len(ordinary) < FEWEST:
            return None
        model = ChannelModel.fit(ordinary, hosts)
        parties = (
            history.with_columns(oddity=model.oddity(cues.matrix(history), history))
            .sort("oddity", "stratum", "draw", descending=True)
            .unique("draw", keep="first", maintain_order=True)
        )
        ranks = parties["weight"].cum_sum().to_numpy()
        tail = _tail(parties["oddity"].to_numpy(), ranks)
        return cls(model, tail, float(ranks[-1]), sample["hour"].n_unique())

    def opinions(self, X: cues.Levels, rows: pl.DataFrame) -> pl.DataFrame:
        """The `_OPINIONS` of some cues, given rows that have their hosts' traits."""
        as_odd = self.parties * np.exp(-self.tail.surprise(self.model.oddity(X, rows)).clip(0))
        words = pl.Series(dtype=pl.String).clear(len(X))
        if len(rare := np.flatnonzero(as_odd <= _WORDED)):
            words = words.scatter(
                rare, self.model.reasons(X[rare], rows[["party"]][rare]).list.join(", ")
            )
        a_day = 24 / self.hours if self.hours >= _FEWEST_HOURS else np.inf
        numbers = {"as_odd": as_odd, "expected": a_day * as_odd}
        return pl.DataFrame(numbers).cast(pl.Float32).with_columns(oddities=words)

    def to_arrays(self) -> Arrays:
        return {
            **nest("model", self.model.to_arrays()),
            **nest("tail", self.tail._asdict()),
            "parties": np.array(self.parties),
            "hours": np.array(self.hours, np.int64),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            ChannelModel.from_arrays(part("model", arrays)),
            Tail.from_arrays(part("tail", arrays)),
            take(arrays, "parties", np.float64).item(),
            take(arrays, "hours", np.int64).item(),
        )


def assess(summaries: pl.DataFrame, lookout: Lookout | None) -> pl.DataFrame:
    """What a lookout makes of summaries in their context. Without one, all is null."""
    if lookout is None:
        return _OPINIONS.to_frame().clear(len(summaries))
    return lookout.opinions(cues.matrix(cues.levels(summaries)), summaries)


def _tail(oddities: NDArray[np.float32], ranks: NDArray[np.float64]) -> Tail:
    """From oddities in falling order, and the number of parties that reach each."""
    total = max(ranks[-1], 2 * _UNTRUSTED)
    edge, further = np.interp([_UNTRUSTED, 4 * _UNTRUSTED], ranks, oddities).clip(1e-3)
    power = np.clip(math.log(edge / further, 4), _LEAST_POWER, _MOST_POWER)
    seen = np.geomspace(total, _UNTRUSTED, 24)
    beyond = max(edge, _LEAST_ODDITY) * 2.0 ** (power * _HALVINGS)
    values, firsts = np.unique(
        np.r_[np.interp(seen, ranks, oddities), beyond].round(3), return_index=True
    )
    return Tail(values, np.log(total / np.r_[seen, _UNTRUSTED / 2.0**_HALVINGS])[firsts])
