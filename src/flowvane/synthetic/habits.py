"""What the hosts of a made-up campus do in one hour: the connections that they open.

A connection to a site has its `site` and `name`. `lookups` adds the DNS traffic that goes with it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from polars import col

from flowvane.protocols import TCP, UDP
from flowvane.synthetic.draws import DAY, HOUR, Floats, Ints, below, fixed, weighted, words
from flowvane.synthetic.fleet import CONTROLLER, FILE_SERVERS, Fleet, busyness
from flowvane.synthetic.internet import Internet

#: A push connection has ended within this many hours after the one in which it began.
LONGEST_HOURS = 5

_COLUMNS = pl.Schema(
    {
        "ts": pl.Float64, "host": pl.Int64, "dst_ip": pl.Int64, "dst_port": pl.Int64,
        "proto": pl.Int64, "service": pl.String, "state": pl.String, "duration": pl.Float64,
        "sent": pl.Int64, "received": pl.Int64, "src_port": pl.Int64, "serial": pl.Int64,
        "site": pl.Int64, "name": pl.String, "program": pl.Int64, "action": pl.String,
        "target": pl.String, "outcome": pl.String, "detail": pl.String, "ttl": pl.Float64,
    }
)  # fmt: skip
_CONTENT = pl.DataFrame(
    [
        ("/", "text/html"), (".html", "text/html"), (".js", "application/javascript"),
        (".png", "image/png"), (".jpg", "image/jpeg"), (".crl", None), ("?v=2", "text/json"),
    ],
    schema=["ending", "type"], orient="row",
)  # fmt: skip
_CONTROLLER_PORTS = pl.DataFrame(
    {
        "port": [88, 88, 389, 445, 135, 49_667],
        "service": ["krb_tcp", "krb_tcp", "ldap_tcp", "smb", "dce_rpc", "dce_rpc"],
    }
)


class Habits:
    """Draws connections for the hour that `begins` then. Periods are `stretch` times longer."""

    #: The seconds that are drawn at once.
    span = HOUR

    def __init__(
        self, internet: Internet, fleet: Fleet, seed: int, begins: float, stretch: float
    ) -> None:
        self.internet, self.fleet, self.begins, self._stretch = internet, fleet, begins, stretch
        self.rng = np.random.default_rng([seed, int(begins)])

    def pushes(self) -> pl.DataFrame:
        """Connections that stay open. Draw them first, so that a later hour can repeat the draw."""
        return self._calls(self.fleet.timers.filter(service="push"), 1)

    def timed(self) -> Iterator[pl.DataFrame]:
        """Updaters, telemetry and clocks."""
        yield self._calls(self.fleet.timers.filter(col("service") != "push"), self._stretch)
        everyone = np.arange(self.fleet.hosts)
        hosts, times = self._ticks(everyone, -1, np.full(len(everyone), 1024 * self._stretch), 0)
        # A few hosts ask a public time server, which they found before the logs begin.
        public = self.internet.anywhere(fixed(hosts % 7))
        servers = np.where(fixed(hosts, 1) < 0.05, public, CONTROLLER)
        yield self.flows(times, hosts, servers, 123, "ntp", 48, 48, 0.01, proto=UDP)

    def untimed(self, n: int) -> Iterator[pl.DataFrame]:
        """`n` connections that people cause."""
        rng, inside, bare = self.rng, int(0.05 * n), int(0.01 * n)
        yield self._browsing(n - 2 * inside - bare)

        hosts, times = self.people(inside)
        servers = FILE_SERVERS[below(len(FILE_SERVERS), fixed(hosts, rng.random(inside) < 0.1))]
        sizes = self._sizes(inside, 6000, 1.8), self._sizes(inside, 20_000, 2.2)
        yield self.flows(times, hosts, servers, 445, "smb", *sizes, self._seconds(inside, 15))

        hosts, times = self.people(inside)
        port, service = _CONTROLLER_PORTS[rng.integers(0, len(_CONTROLLER_PORTS), inside)]
        sizes = self._sizes(inside, 1800, 0.5), self._sizes(inside, 2200, 0.7)
        yield self.flows(
            times, hosts, CONTROLLER, port, service, *sizes, self._seconds(inside, 0.1)
        )

        # Calls, and programs that were told an address in some other way than by DNS.
        hosts, times = self.people(bare)
        servers = self.internet.anywhere(fixed(rng.zipf(1.3, bare), 2))
        call = servers % 3 == 0
        sent, received = (self._sizes(bare, 2500, 1.2) * np.where(call, 30, 1) for _ in range(2))
        yield self.flows(
            times, hosts, servers, np.where(call, 3478, 443), np.where(call, "-", "ssl"),
            sent, received, self._seconds(bare, 8), proto=np.where(call, UDP, TCP),
            program=self.fleet.browser[hosts],
        )  # fmt: skip

    def people(self, n: int) -> tuple[Ints, Floats]:
        """Hosts that are on, the busy ones more often, and a time for each."""
        return self._people_in(self.begins, n)

    def _people_in(self, hour: float, n: int) -> tuple[Ints, Floats]:
        everyone = np.arange(self.fleet.hosts)
        on = self.fleet.is_on(everyone, np.array([hour + HOUR / 2]))
        mood = fixed(everyone, hour) ** 2
        hosts = weighted(self.fleet.activity * mood * (on + 1e-9), self.rng.random(n))
        # Each host works in a few bursts.
        burst = fixed(hosts, hour, self.rng.integers(0, 6, n)) * HOUR
        return hosts, hour + 1 + (burst + self.rng.exponential(150, n)) % (HOUR - 2)

    def flows(
        self, times: Floats, hosts: Ints, dst: Any, port: Any, service: Any, sent: Any,
        received: Any, duration: Any, **rest: Any,
    ) -> pl.DataFrame:  # fmt: skip
        """Connections, from a value or an array for each column. Sizes are of payloads."""
        columns = {
            "host": hosts, "dst_ip": dst, "dst_port": port, "proto": TCP, "service": service,
            "state": "SF", "duration": duration, "sent": sent, "received": received,
            "src_port": self.rng.integers(49_152, 65_536, len(times)),
            "serial": self.rng.integers(10**17, 10**18, len(times)), **rest,
        }  # fmt: skip
        return pl.DataFrame({"ts": times}).with_columns(
            pl.lit(columns.get(name)).cast(dtype).alias(name)
            for name, dtype in _COLUMNS.items()
            if name != "ts"
        )

    def _browsing(self, n: int) -> pl.DataFrame:
        rng, internet, visits = self.rng, self.internet, n // 2 + 1
        hosts, times = self.people(visits)
        # Everybody also returns to a few sites that hardly anybody else knows.
        favourites = internet.obscure(fixed(hosts, rng.zipf(1.7, visits), 3))
        sites = np.where(
            rng.random(visits) < 0.03, favourites, internet.visited(rng.random(visits))
        )
        # A visit opens several connections, to one or more of the site's names.
        visit = rng.integers(0, visits, n)
        hosts, sites = hosts[visit], sites[visit]
        times = np.minimum(times[visit] + rng.exponential(2, n), self.begins + self.span - 1)
        nature = fixed(sites, 4)
        plain, quic = nature < 0.07, (nature > 0.8) & (rng.random(n) < 0.5)
        upload = np.where((rng.random(n) < 0.002) & (sites < internet.popular) & ~plain, 300, 1)
        ending, content = _CONTENT[rng.integers(0, len(_CONTENT), plain.sum())]
        status = rng.choice(["200", "301", "304", "404"], len(ending), p=[0.8, 0.1, 0.07, 0.03])
        blank, rows = pl.repeat(None, n, dtype=pl.String, eager=True), np.flatnonzero(plain)
        ends = pl.Series(["SF", "RSTO", "RSTR", "S1", "S0"])
        flows = self.flows(
            times, hosts, internet.addresses(sites, times), np.where(plain, 80, 443),
            pl.Series(["ssl", "http", "quic,ssl"]).gather(plain + 2 * quic),
            np.where(plain, 300, 600) + self._sizes(n, 1200, 1.1) * np.where(plain, 0.1, upload),
            np.where(plain, 300, 3000) + self._sizes(n, 7000, 2.1), self._seconds(n, 5),
            proto=np.where(quic, UDP, TCP), site=sites, name=internet.names(sites, rng.random(n)),
            state=ends.gather(weighted([80, 12, 5, 2, 1], rng.random(n)) * ~quic),
            program=self.fleet.browser[hosts], action="GET",
            target=blank.clone().scatter(rows, "/" + words(rng, len(rows)) + ending),
            outcome=blank.clone().scatter(rows, pl.Series(status, dtype=pl.String)),
            detail=blank.clone().scatter(rows, content),
        )  # fmt: skip
        answered = col("state") != "S0"
        return flows.with_columns(
            col("sent", "received", "duration") * answered,
            service=pl.when(answered).then("service").otherwise(pl.lit("-")),
        )

    def _calls(self, timers: pl.DataFrame, stretch: float) -> pl.DataFrame:
        hosts, number, period, jitter = (
            timers[name].to_numpy() for name in ("host", "timer", "period", "jitter")
        )
        rows, times = self._ticks(hosts, number, period * stretch, jitter)
        calls, n = timers[rows], len(rows)
        sites, push = calls["site"].to_numpy(), (calls["service"] == "push").to_numpy()
        seconds = np.where(push, period[rows] * (1 - jitter[rows]) - 1, self._seconds(n, 0.4, 0.5))
        scale = self.rng.lognormal(0, calls["spread"].to_numpy(), (2, n)) * (
            1 + push * seconds / 900
        )
        return self.flows(
            times, hosts[rows], self.internet.addresses(sites, times), calls["port"],
            calls["service"].replace("push", "ssl"), calls["sent"] * scale[0],
            calls["received"] * scale[1], seconds, site=sites,
            name=self.internet.names(sites, fixed(number[rows])), program=calls["program"],
            action=pl.Series(["GET", "POST"]).gather(number[rows] % 2), outcome="200",
            target="/v1/check?product=" + calls["timer"].cast(pl.String), detail="text/json",
        )  # fmt: skip

    def _ticks(self, hosts: Ints, timer: Any, period: Floats, jitter: Any) -> tuple[Ints, Floats]:
        """Which timers fire in this hour, and when. Each keeps its phase from hour to hour."""
        phase = fixed(hosts, timer, 5) * period
        counts = (self.span // period).astype(np.int64) + 3
        rows = np.repeat(np.arange(len(hosts)), counts)
        tick = np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
        tick = tick + ((self.begins - phase) // period)[rows] - 1
        late = np.broadcast_to(jitter, len(hosts))[rows] * fixed(hosts[rows], tick, 6)
        times = phase[rows] + (tick + late) * period[rows]
        fires = (times >= self.begins + 1) & (times < self.begins + self.span)
        fires &= self.fleet.is_on(hosts[rows], times)
        return rows[fires], times[fires]

    def _sizes(self, n: int, median: float, spread: float) -> Floats:
        return self.rng.lognormal(np.log(median), spread, n)

    def _seconds(self, n: int, median: float, spread: float = 1.6) -> Floats:
        return self._sizes(n, median, spread).clip(max=300)


class DailyHabits(Habits):
    """Draws a whole day at once, which costs far less than 24 hours do on a quiet network."""

    span = DAY

    def people(self, n: int) -> tuple[Ints, Floats]:
        hours = self.begins + HOUR * np.arange(24.0)
        counts = np.bincount(weighted(busyness(hours), self.rng.random(n)), minlength=24)
        hosts, times = zip(*map(self._people_in, hours, counts), strict=True)
        return np.concatenate(hosts), np.concatenate(times)
