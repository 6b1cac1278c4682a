"""What an analyst's verdicts cover.

A verdict attaches to conduct, not to an incident's id. Dismissing tonight's backup covers
tomorrow's. It does not cover another destination, another kind of incident on the same channel,
or the same channel once it behaves differently.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from polars import col

from flowvane.adaptation.likeness import Likeness
from flowvane.incidents import portraits
from flowvane.incidents.incident import Trace

Label = Literal["benign", "attack"]

# A dismissal ends at ten times the hourly volume that was judged, or at this much if that is more.
_GROWTH = 10
_SMALL = 10_000_000
# It also ends when a beacon's period or request size changes by more than these factors.
_PERIOD_CHANGE, _SIZE_CHANGE = 2, 3
_ANY = 0, float("inf")


class Verdict(NamedTuple):
    label: Label
    trace: Trace


class _Dismissal(NamedTuple):
    """The bounds within which conduct is still what the analyst saw."""

    most_sent: int
    least_period: float
    most_period: float
    least_size: float
    most_size: float

    def holds(self, sent: int, period: float, size: float) -> bool:
        """A period or a size of 0 is not known, and so has not changed."""
        return (
            sent <= self.most_sent
            and (not period or self.least_period <= period <= self.most_period)
            and (not size or self.least_size <= size <= self.most_size)
        )


class Verdicts:
    """The verdicts in force, oldest first. Where two cover the same conduct, the later holds."""

    def __init__(self, verdicts: Iterable[Verdict] = (), relieff: bool = False) -> None:
        self.given = list(verdicts)
        self._relieff = relieff
        self._dismissals: dict[int, list[_Dismissal]] = defaultdict(list)
        self._attacks: set[int] = set()
        self._relatives: set[int] = set()
        for label, trace in self.given:
            if label == "benign":
                most_sent = max(_GROWTH * trace.volume, _SMALL)
                for signature, _, period, size in trace.conducts:
                    bounds = (*_around(period, _PERIOD_CHANGE), *_around(size, _SIZE_CHANGE))
                    self._dismissals[signature].append(_Dismissal(most_sent, *bounds))
                for signature in trace.covered - trace.signatures:
                    self._dismissals[signature].append(_Dismissal(most_sent, *_ANY, *_ANY))
                self._attacks -= trace.keys
                self._relatives |= set(trace.relatives)
            else:
                self._attacks |= trace.signatures
                self._relatives -= set(trace.relatives)

    def dismissed(self, found: pl.DataFrame) -> pl.Series:
        """Whether a benign verdict covers each finding."""
        if not self._dismissals:
            return pl.repeat(False, len(found), eager=True)
        schema = {"judged": pl.UInt64} | dict.fromkeys(_Dismissal._fields, pl.Float64)
        rows = [(key, *each) for key, some in self._dismissals.items() for each in some]
        dismissals = pl.DataFrame(rows, schema, orient="row").lazy()
        covered = (
            found.lazy()
            .with_row_index("place")
            .with_columns(judged=pl.concat_list("signature", "by_address", "relative"))
            .explode("judged", empty_as_null=False)
            .join(dismissals, on="judged")
            .filter(
                col("sent") <= col("most_sent"),
                (col("pace") == 0) | col("pace").is_between("least_period", "most_period"),
                (col("size") == 0) | col("size").is_between("least_size", "most_size"),
            )
            .select("place")
            .collect(engine="in-memory")
        )
        places = pl.int_range(len(found), dtype=pl.UInt32, eager=True)
        attacks = self.confirmed(found["signature"]) | self.confirmed(found["by_address"])
        return places.is_in(covered["place"].implode()) & ~attacks

    def confirmed(self, signatures: pl.Series) -> pl.Series:
        return signatures.is_in(pl.Series(list(self._attacks), dtype=pl.UInt64).implode())

    def label(self, trace: Trace) -> Label | None:
        """An attack if any of it was confirmed, and benign if all of it was dismissed."""
        if not self._attacks.isdisjoint(trace.keys):
            return "attack"
        each_dismissed = all(
            any(self._holds(key, trace.volume, period, size) for key in (signature, by_address))
            for signature, by_address, period, size in trace.conducts
        )
        whole_service = all(self._holds(key, trace.volume, 0, 0) for key in trace.relatives)
        return "benign" if each_dismissed or whole_service else None

    def touch(self, trace: Trace) -> bool:
        """Whether some of it was dismissed, even if it has changed since."""
        return not self._dismissals.keys().isdisjoint(trace.keys)

    def like(self, trace: Trace) -> Label | None:
        """What was said of the conduct that is most like it, or of its neighbours."""
        nearest = 0
        if self.given:
            (nearest,) = self.likeness.verdicts(
                portraits.restored([trace.portrait]), portraits.reaches
            )
        if nearest > 0:
            return "attack"
        return "benign" if nearest or self._relatives.issuperset(trace.relatives) else None

    @cached_property
    def likeness(self) -> Likeness:
        portrayed = (each for each in self.given if each.trace.portrait)
        latest = {frozenset(each.trace.signatures): each for each in portrayed}.values()
        rows = portraits.restored([each.trace.portrait for each in latest])
        is_attack = np.array([each.label == "attack" for each in latest], bool)
        return Likeness.fit(rows, is_attack, self._relieff)

    def _holds(self, key: int, sent: int, period: float, size: float) -> bool:
        return any(each.holds(sent, period, size) for each in self._dismissals.get(key, ()))


def _around(value: float, factor: float) -> tuple[float, float]:
    return (value / factor, value * factor) if value else _ANY
