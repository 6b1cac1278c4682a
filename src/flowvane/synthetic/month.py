"""Four labelled weeks of a made-up campus, for measuring what a detector learns.

It has the browsing and software of `Campus`, on hosts with roles. Harmless jobs that look
suspicious begin all through the month, and attacks begin after the first week.

>>> month = Month(hosts=20, days=3, flows=2000)
>>> month.day(0)["conn"]["label"].unique().to_list()
['normal']
>>> sorted(set(month.roles["role"]))
['camera', 'desktop', 'developer', 'printer', 'server']
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import numpy as np
import polars as pl
from polars import col

from flowvane.synthetic import lookups, plots, zeek
from flowvane.synthetic.draws import DAY, HOUR
from flowvane.synthetic.fleet import busyness
from flowvane.synthetic.habits import DailyHabits
from flowvane.synthetic.internet import Internet
from flowvane.synthetic.roles import Casting, MixedFleet, duties
from flowvane.synthetic.routines import Routine

#: A Monday.
START = datetime(2026, 3, 2, tzinfo=UTC)
#: The shares of `Month.flows` that are people's connections, and look-ups that lead to none.
_PEOPLE_SHARE, _SPARE_LOOKUPS = 0.4, 0.06
#: The timers of widespread software run this many times slower than on `Campus`, to save flows.
_STRETCH = 16
_SITES = 20_000


@dataclass(frozen=True)
class Month:
    """Each day is drawn from the seed alone, so a shorter month is the start of a longer one.

    In conn.log, `label` is `normal` or the name of an attack, and `cause` names the routine behind
    the flow, if there is one. `zeek.write_logs` writes the days to a folder.
    """

    hosts: int = 300
    days: int = 28
    #: Sets how much people do. Timers and routines add about 100 flows a day for each host.
    flows: int = 30_000
    seed: int = 0
    #: Whether there are updaters, backups and a roll-out.
    jobs: bool = True
    attacks: bool = True

    def __iter__(self) -> Iterator[zeek.Logs]:
        return map(self.day, range(self.days))

    def day(self, day: int) -> zeek.Logs:
        """The conn, dns, ssl and http logs of the connections that begin on one day."""
        begins = START.timestamp() + day * DAY
        habits = DailyHabits(self._internet, self._fleet, self.seed, begins, _STRETCH)
        drawn = [self._everyday(habits).with_columns(cause=pl.lit(None, pl.String))]
        for routine in self.routines:
            cause = pl.lit(routine.name)
            drawn += (
                each.with_columns(cause=cause) for each in routine.draw(habits, day, self.seed)
            )
        is_attack = col("cause").is_in([each.name for each in self.routines if each.is_attack])
        flows = self._fleet.completed(pl.concat(drawn, rechunk=True).sort("ts", "serial"))
        flows = flows.with_columns(label=pl.when(is_attack).then("cause").otherwise("label"))
        conn = zeek.conn_log(flows).with_columns(flows["cause"])
        return {"conn": conn.sort(col("ts") + col("duration"), "uid"), **zeek.protocol_logs(flows)}

    @cached_property
    def roles(self) -> pl.DataFrame:
        """The `address` and `role` of each host."""
        numbers = pl.Series(self._fleet.addresses[: self.hosts])
        return pl.DataFrame({"address": lookups.spelled(numbers), "role": list(self._fleet.roles)})

    @cached_property
    def routines(self) -> list[Routine]:
        """The duties of the roles, then the jobs, then the attacks."""
        cast = Casting(self._fleet, self.seed, self.hosts, 3)
        everyday, jobs = list(duties(cast)), [*plots.jobs(cast), *plots.roll_out(cast)]
        attacks = plots.attacks(cast, jobs)
        return everyday + jobs * self.jobs + attacks * self.attacks

    def _everyday(self, habits: DailyHabits) -> pl.DataFrame:
        week = busyness(habits.begins + HOUR * np.arange(7 * 24.0))
        load = self.flows * week[:24].mean() / week.mean()
        made = pl.concat(
            [habits.pushes(), *habits.timed(), *habits.untimed(int(_PEOPLE_SHARE * load))]
        )
        needed = lookups.needed(habits, made)
        return pl.concat(
            [made, needed, *lookups.others(habits, needed, int(_SPARE_LOOKUPS * load))]
        )

    @cached_property
    def _internet(self) -> Internet:
        return Internet(_SITES, self.seed)

    @cached_property
    def _fleet(self) -> MixedFleet:
        return MixedFleet(self.hosts, self._internet, self.seed)
