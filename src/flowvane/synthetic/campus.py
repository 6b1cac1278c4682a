"""A large, seeded network with heavy tails and no attacks, as Zeek would log it.

>>> logs = Campus(hosts=20, hours=24, flows=20_000, sites=1000).hour(10)
>>> list(logs)
['conn', 'dns', 'ssl', 'http']
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import polars as pl
from polars import col

from flowvane.synthetic import lookups, zeek
from flowvane.synthetic.draws import HOUR
from flowvane.synthetic.fleet import Fleet, busyness
from flowvane.synthetic.habits import LONGEST_HOURS, Habits
from flowvane.synthetic.internet import Internet

_DNS_SHARE = 0.4
#: Timers slow down if they would make more than this share of an average hour's flows.
_TIMED_SHARE = 0.15


@dataclass(frozen=True)
class Campus:
    """About `flows` flows over `hours` hours, or else `rate` flows a second on average.

    Each hour is drawn from the seed alone, so hours can be made in any order.
    """

    hosts: int = 2000
    hours: int = 24
    flows: int | None = None
    rate: float = 200
    sites: int = 200_000
    seed: int = 0
    start: datetime = datetime(2026, 3, 2, tzinfo=UTC)

    def __iter__(self) -> Iterator[zeek.Logs]:
        return map(self.hour, range(self.hours))

    def hour(self, hour: int) -> zeek.Logs:
        """One hour's conn, dns, ssl and http logs.

        A connection is in the hour in which it began, but a push connection's row of conn.log is
        in the hour in which it ends.
        """
        habits, load = self._habits(hour), self._load(hour)
        pushes = habits.pushes()
        timed = pl.concat(habits.timed())
        untimed = max(int((1 - _DNS_SHARE) * load) - len(timed) - len(pushes), 0)
        brief = pl.concat([timed, *habits.untimed(untimed)])
        needed = lookups.needed(habits, pl.concat([pushes, brief]))
        spare = max(int(_DNS_SHARE * load) - len(needed), 0)
        brief = pl.concat([brief, needed, *lookups.others(habits, needed, spare)])

        earlier = range(max(hour - LONGEST_HOURS, 0), hour)
        end = col("ts") + col("duration")
        closed = pl.concat([pushes, *(self._habits(each).pushes() for each in earlier)]).filter(
            end.is_between(habits.begins, habits.begins + HOUR, closed="left")
        )
        ended = self._fleet.completed(pl.concat([brief, closed]).sort(end, "serial"))
        begun = self._fleet.completed(pl.concat([brief, pushes]).sort("ts", "serial"))
        return {"conn": zeek.conn_log(ended).drop("label"), **zeek.protocol_logs(begun)}

    @cached_property
    def _internet(self) -> Internet:
        return Internet(self.sites, self.seed)

    @cached_property
    def _fleet(self) -> Fleet:
        return Fleet(self.hosts, self._internet, self.seed)

    @property
    def _mean_load(self) -> float:
        return self.rate * HOUR if self.flows is None else self.flows / self.hours

    def _load(self, hour: int) -> float:
        """The flows of one hour."""
        times = self.start.timestamp() + HOUR * np.append(np.arange(self.hours), hour)
        busy = busyness(times)
        return self._mean_load * busy[-1] / busy[:-1].mean()

    def _habits(self, hour: int) -> Habits:
        timed = float((HOUR / self._fleet.timers["period"]).sum())
        stretch = max(1, timed / (_TIMED_SHARE * self._mean_load))
        begins = self.start.timestamp() + hour * HOUR
        return Habits(self._internet, self._fleet, self.seed, begins, stretch)
