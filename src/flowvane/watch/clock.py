"""Event time for a state folder: how far the traffic has come, and what is too old to take in.

Everything that depends on the past (freezing the baseline, refitting it, forgetting old context)
happens at a checkpoint, and a checkpoint falls on a row that the rows alone determine. So the
result does not depend on batch sizes, restarts or the speed of the machine.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from flowvane.features.keys import Ints
from flowvane.features.summaries import HOUR
from flowvane.jit import kernel

#: The warm-up ends as its last hour begins, so that one day's log is enough.
WARM_UP_HOURS = 24
KEEP_DAYS = 7

#: Time has reached an hour once this many flows in a row have. One wrong date moves nothing.
_WITNESSES = 16
_BEFORE_ALL, _AFTER_ALL = -(2**31), 2**31


@dataclass
class Clock:
    """All fields are hours since 1970."""

    now: int = _BEFORE_ALL
    #: Flows that ended before this are counted as late, and left out.
    horizon: int = _BEFORE_ALL
    next_checkpoint: int = _AFTER_ALL
    recent: list[int] = field(default_factory=lambda: [_BEFORE_ALL] * (_WITNESSES - 1))

    @property
    def due(self) -> bool:
        return self.now >= self.next_checkpoint

    def stretches(
        self, flows: pl.DataFrame, keep_days: int, stop_when_due: bool
    ) -> Iterator[pl.DataFrame]:
        """Advance over some flows, in stretches that end where a checkpoint is due."""
        hours = pl.Series(
            np.concatenate([self.recent, flows["ts"].dt.epoch("us").to_numpy() // HOUR])
        )
        self.recent = hours[1 - _WITNESSES :].to_list()
        lows, highs = (
            extreme(_WITNESSES)[_WITNESSES - 1 :].to_numpy(writable=True)
            for extreme in (hours.rolling_min, hours.rolling_max)
        )
        start = 0
        while start < len(flows):
            rows, self.now, self.next_checkpoint = _advance(
                lows[start:],
                highs[start:],
                self.now,
                self.next_checkpoint,
                24 * keep_days,
                stop_when_due,
            )
            yield flows[start : start + rows]
            start += rows

    def pass_checkpoint(self, keep_days: int) -> None:
        # However far time has jumped, forget only a day more than was planned: it may jump back.
        trusted = min(self.now, self.next_checkpoint + 24)
        self.horizon = max(self.horizon, trusted - 24 * keep_days)
        self.next_checkpoint = self.now + max(12 * keep_days, WARM_UP_HOURS)


@kernel
def _advance(
    lows: Ints, highs: Ints, now: int, next_checkpoint: int, kept: int, stop_when_due: bool
) -> tuple[int, int, int]:
    """The rows passed and the time, from the least and greatest hour of each row's witnesses."""
    for row in range(len(lows)):
        if lows[row] == _BEFORE_ALL:
            continue
        if now == _BEFORE_ALL or highs[row] < now - kept:  # the start, or a clock put right
            now = lows[row]
            next_checkpoint = min(next_checkpoint, now + WARM_UP_HOURS - 1)
        now = max(now, lows[row])
        if stop_when_due and now >= next_checkpoint:
            return row + 1, now, next_checkpoint
    return len(lows), now, next_checkpoint
