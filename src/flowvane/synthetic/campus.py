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

from flowvane.protocols import TCP
from flowvane.synthetic import lookups, zeek
from flowvane.synthetic.draws import DAY, HOUR
from flowvane.synthetic.fleet import Fleet, is_weekday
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
        ended = self._completed(pl.concat([brief, closed]).sort(end, "serial"))
        begun = self._completed(pl.concat([brief, pushes]).sort("ts", "serial"))
        history = pl.when(proto="udp").then(pl.lit("Dd")).otherwise("history")
        conn = zeek.as_logged(ended).drop("label").with_columns(history=history)
        return {"conn": conn, **zeek.protocol_logs(begun)}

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
        """The flows of one hour. A weekday afternoon has five times as many as a night."""
        times = self.start.timestamp() + HOUR * np.append(np.arange(self.hours), hour)
        busy = 1 + 4 * np.exp(-(((times % DAY / HOUR - 12.5) / 4.5) ** 4)) * is_weekday(times)
        return self._mean_load * busy[-1] / busy[:-1].mean()

    def _habits(self, hour: int) -> Habits:
        timed = float((HOUR / self._fleet.timers["period"]).sum())
        stretch = max(1, timed / (_TIMED_SHARE * self._mean_load))
        begins = self.start.timestamp() + hour * HOUR
        return Habits(self._internet, self._fleet, self.seed, begins, stretch)

    def _completed(self, flows: pl.DataFrame) -> pl.DataFrame:
        """Add what follows from a flow's host, program and payload."""
        fleet, tcp, answered = self._fleet, col("proto") == TCP, col("state") != "S0"
        handshake, header = 1 + 3 * (tcp & answered), pl.when(tcp).then(52).otherwise(28)
        sent, received = col("sent") // 1400, col("received") // 1400
        return flows.with_columns(
            src_ip=fleet.addresses[flows["host"].to_numpy()],
            agent=fleet.agents.gather(flows["program"]),
            fingerprint=fleet.fingerprints.gather(flows["program"]),
            src_packets=handshake + sent + received // 4,
            dst_packets=(handshake + received + sent // 4) * answered,
            label=pl.lit("normal"),
        ).with_columns(
            src_bytes=col("sent") + header * col("src_packets"),
            dst_bytes=col("received") + header * col("dst_packets"),
        )
