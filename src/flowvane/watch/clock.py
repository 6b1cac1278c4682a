"""Event time for a state folder: how far the traffic has come, and what is too old to take in.

Everything that depends on the past (settling rows, refitting the baseline, forgetting old days)
happens at a checkpoint, and a checkpoint falls on a row that the rows alone determine. So the
result does not depend on batch sizes, restarts or the speed of the machine.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from flowvane.features.keys import Ints
from flowvane.features.summaries import HOUR
from flowvane.jit import kernel

#: The warm-up ends as its last hour begins, so that one day's log is enough.
WARM_UP_HOURS = 24
KEEP_DAYS = 7
#: Besides the daily checkpoint, there is one as an hour begins with this many flows pending, and
#: one whenever `MOST_PENDING` are.
ENOUGH_PENDING = 300_000
MOST_PENDING = 500_000

#: The hours before and after all others.
DAWN, _DUSK = -(2**31), 2**31
#: Time has reached an hour once this many flows in a row have. One wrong date moves nothing.
_WITNESSES = 16


class Checkpoint(NamedTuple):
    """The flows up to the segment `through` are to be settled."""

    through: int
    now: int
    #: The first hour that is retained afterwards.
    horizon: int
    #: Whether the baseline is refitted too.
    daily: bool
    #: The events up to this second since 1970 are settled with them.
    second: int = 2**62


@dataclass
class Clock:
    """`now`, `horizon` and `next_checkpoint` are hours since 1970."""

    now: int = DAWN
    #: Flows that ended before this are counted as late, and left out.
    horizon: int = DAWN
    #: The next daily checkpoint.
    next_checkpoint: int = _DUSK
    recent: list[int] = field(default_factory=lambda: [DAWN] * (_WITNESSES - 1))
    #: Flows since the last checkpoint.
    pending: int = 0

    @property
    def due(self) -> bool:
        return self.now >= self.next_checkpoint or self.pending >= ENOUGH_PENDING

    def stretches(
        self, rows: pl.DataFrame, keep_days: int, by_time: bool
    ) -> Iterator[tuple[pl.DataFrame, bool]]:
        """Advance over some rows, in stretches. Each comes with whether a checkpoint ends it.

        Without `by_time`, only `MOST_PENDING` makes a checkpoint.
        """
        hours = pl.Series(
            np.concatenate([self.recent, rows["ts"].dt.epoch("us").to_numpy() // HOUR])
        )
        self.recent = hours[1 - _WITNESSES :].to_list()
        lows, highs = (
            extreme(_WITNESSES)[_WITNESSES - 1 :].to_numpy(writable=True)
            for extreme in (hours.rolling_min, hours.rolling_max)
        )
        start = 0
        while start < len(rows):
            end = start + max(MOST_PENDING - self.pending, 1)
            passed, self.now, self.next_checkpoint, stopped = _advance(
                *(lows[start:end], highs[start:end], self.now, self.next_checkpoint),
                *(24 * keep_days, ENOUGH_PENDING - self.pending, by_time),
            )
            self.pending += passed
            yield rows[start : start + passed], stopped or self.pending >= MOST_PENDING
            start += passed

    def checkpoint(self, keep_days: int, may_be_daily: bool) -> Checkpoint:
        """Its `through` and `second` are left for the caller to fill in."""
        if daily := may_be_daily and self.now >= self.next_checkpoint:
            # However far time has jumped, forget only a day more than was planned, since it may
            # jump back.
            trusted = min(self.now, self.next_checkpoint + 24)
            self.horizon = max(self.horizon, (trusted // 24 - keep_days) * 24)
            self.next_checkpoint = self.now + 24
        self.pending = 0
        return Checkpoint(0, self.now, self.horizon, daily)


@kernel
def _advance(
    lows: Ints, highs: Ints, now: int, next_checkpoint: int, kept: int, enough: int, by_time: bool
) -> tuple[int, int, int, bool]:
    """The rows passed and the time, from the least and greatest hour of each row's witnesses."""
    for row in range(len(lows)):
        if lows[row] == DAWN:
            continue
        if now == DAWN or highs[row] < now - kept:  # the start, or a clock put right
            now = lows[row]
            next_checkpoint = min(next_checkpoint, now + WARM_UP_HOURS - 1)
        hour_begins = lows[row] > now
        now = max(now, lows[row])
        if by_time and (now >= next_checkpoint or (hour_begins and row >= enough)):
            return row + 1, now, next_checkpoint, True
    return len(lows), now, next_checkpoint, False
