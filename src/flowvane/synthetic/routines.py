"""Something that made-up hosts do again and again, such as an update check or a beacon.

Harmless software and attacks are drawn by the same code, so neither has a mark that the other
could not have.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from string import ascii_lowercase

import numpy as np
import polars as pl
from polars import col

from flowvane.protocols import TCP
from flowvane.synthetic import lookups
from flowvane.synthetic.draws import HOUR, Floats, Ints, below, fixed, gibberish
from flowvane.synthetic.fleet import is_weekday
from flowvane.synthetic.habits import Habits

#: An end for `Routine.days` that no scenario reaches.
FOREVER = 10_000
_TTL = HOUR


@dataclass(frozen=True)
class Routine:
    """Each of `hosts` calls one party about every `period` seconds, while the host is on."""

    name: str
    hosts: Ints
    period: float
    #: The median payload of a connection each way, in bytes.
    sent: float
    received: float
    #: The party's host name. Without one, the party is called by its address.
    domain: str | None = None
    #: The party's addresses, of which each call takes one. By default it has one on the Internet.
    servers: Ints | None = None
    #: The days after which a party on the Internet has another address.
    moves_after: int = FOREVER
    #: Each call takes one port of a range.
    port: int | range = 443
    #: What the sensor recognises. With `dns`, the calls are look-ups of names under `domain`.
    service: str = "ssl"
    proto: int = TCP
    state: str = "SF"
    #: The share by which a pause may be longer or shorter. With None, calls come at random.
    jitter: float | None = 0.0
    #: The standard deviation of the logarithm of sizes.
    spread: float = 0.05
    seconds: float = 0.4
    #: The number of the program that calls. By default it is each host's browser.
    program: int | None = None
    method: str = "GET"
    path: str = "/"
    days: range = range(FOREVER)
    hours: tuple[float, float] = (0, 24)
    #: Whether it rests at weekends, even on a host that is on.
    weekdays_only: bool = False
    #: The factor by which `sent` grows each day.
    growth: float = 1.0
    is_attack: bool = False

    def draw(self, habits: Habits, day: int, seed: int) -> Iterator[pl.DataFrame]:
        """The flows of the day that `habits` draws, with the look-ups that go before them."""
        if day not in self.days:
            return
        key = zlib.crc32(f"{self.domain or self.name} {seed}".encode())
        hosts, times = self._calls(habits, key)
        if self.service == "dns":
            yield self._queries(habits, hosts, times)
            return
        rng, n = habits.rng, len(times)
        servers = self.servers
        if servers is None:
            servers = habits.internet.anywhere(fixed(key, day // self.moves_after))
        ports = np.atleast_1d(self.port)
        sent, received = rng.lognormal(0, self.spread, (2, n))
        flows = habits.flows(
            times, hosts, servers[below(len(servers), rng.random(n))], rng.choice(ports, n),
            self.service, sent * self.sent * self.growth ** (day - self.days.start),
            received * self.received, self.seconds * rng.lognormal(0, 0.3, n),
            proto=self.proto, state=self.state, name=self.domain, action=self.method,
            target=self.path, outcome="200", detail="text/plain",
            program=habits.fleet.browser[hosts] if self.program is None else self.program,
        )  # fmt: skip
        yield flows
        if self.domain and n:
            yield _lookups_before(habits, flows)

    def _calls(self, habits: Habits, key: int) -> tuple[Ints, Floats]:
        opens, closes = (habits.begins + HOUR * hour for hour in self.hours)
        shape = len(self.hosts), int(2 * (closes - opens) / self.period) + 4
        if self.jitter is None:
            times = opens + habits.rng.exponential(self.period, shape).cumsum(axis=1)
        else:
            pauses = self.period * (1 + self.jitter * habits.rng.uniform(-1, 1, shape))
            phases = (fixed(self.hosts, key) * self.period - opens) % self.period
            times = opens + phases[:, None] + pauses.cumsum(axis=1) - pauses
        hosts, times = np.repeat(self.hosts, shape[1]), times.ravel()
        made = (times >= opens + 1) & (times < closes) & habits.fleet.is_on(hosts, times)
        if self.weekdays_only:
            made &= is_weekday(times)
        return hosts[made], times[made]

    def _queries(self, habits: Habits, hosts: Ints, times: Floats) -> pl.DataFrame:
        """Look-ups that carry `sent` characters each in their names."""
        data = gibberish(habits.rng, len(times), ascii_lowercase + "234567", int(self.sent))
        return lookups.asked(habits, hosts, times, data + f".{self.domain}", "TXT")


def _lookups_before(habits: Habits, flows: pl.DataFrame) -> pl.DataFrame:
    first = flows.filter(pl.struct("host", "dst_ip", col("ts") // _TTL).is_first_distinct())
    hosts, times = first["host"].to_numpy(), first["ts"].to_numpy()
    found, left = lookups.spelled(first["dst_ip"]), np.ceil(_TTL - times % _TTL) + 1
    return lookups.asked(habits, hosts, times - 0.1, first["name"], detail=found, ttl=left)
