"""The hosts of a made-up campus: how busy each is, when it is on, and what software it runs."""

import ipaddress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from flowvane.addresses import IPV4_BASE
from flowvane.protocols import TCP
from flowvane.synthetic.draws import DAY, HOUR, Floats, Ints, below, gibberish, words
from flowvane.synthetic.internet import Internet

_SERVERS = IPV4_BASE + int(ipaddress.IPv4Address("10.0.0.0"))
RESOLVERS, FILE_SERVERS = _SERVERS + np.array([2, 3]), _SERVERS + np.array([10, 11, 12])
CONTROLLER = _SERVERS + 5
DOMAIN = "corp.example.com"
_DESKS = _SERVERS + (8 << 16)

_WINDOWS = "Mozilla/5.0 (Windows NT 10.0; Win64; x64"
_CHROME = ") AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{0}.0.0.0 Safari/537.36"
_BROWSERS = (
    _WINDOWS + _CHROME,
    _WINDOWS + _CHROME + " Edg/{0}.0.0.0",
    "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7" + _CHROME,
    _WINDOWS + "; rv:{0}.0) Gecko/20100101 Firefox/{0}.0",
)
_NEWEST, _VERSIONS = 140, 30
_LIBRARIES = 40

#: The timers of widespread software: share of hosts, period in seconds, jitter, and service.
#: A `push` connection stays open for its whole period.
_COMMON_TIMERS = (
    (0.9, 3600, 0.2, "http"), (0.9, 1800, 0.0, "ssl"), (0.7, 900, 0.1, "ssl"),
    (0.6, 14_400, 0.3, "http"), (0.5, 300, 0.02, "ssl"), (0.3, 600, 0.5, "ssl"),
    (0.1, 60, 0.01, "ssl"), (0.05, 120, 0.2, "ssl"), (0.03, 300, 0.0, "http"),
    (0.8, 14_400, 0.1, "push"), (0.4, 1680, 0.0, "push"), (0.1, 7200, 0.2, "push"),
)  # fmt: skip
_HOSTS_PER_RARE_TIMER = 25
_RARE_PERIODS = 60, 300, 300, 600, 900, 1800, 3600, 3600, 21_600


class Fleet:
    """A host is known by its number, from 0, and so is a program."""

    def __init__(self, hosts: int, internet: Internet, seed: int) -> None:
        rng = np.random.default_rng([seed, hosts, 1])
        self.hosts = hosts
        subnet, place = np.divmod(np.arange(hosts), 200)
        self.addresses = _DESKS + 256 * subnet + 10 + place
        self.activity = rng.lognormal(0, 1.2, hosts)
        self._always_on = rng.random(hosts) < 0.4
        self._arrives = rng.normal(8.3, 1, hosts) * HOUR

        browsers = [text.format(_NEWEST - age) for text in _BROWSERS for age in range(_VERSIONS)]
        age = (rng.zipf(2.2, hosts) - 1) % _VERSIONS
        family = rng.choice(len(_BROWSERS), hosts, p=[0.5, 0.3, 0.12, 0.08])
        #: The program that each host browses with.
        self.browser = family * _VERSIONS + age
        #: A row for each timer on each host.
        self.timers = _timers(rng, hosts, internet).with_columns(
            program=len(browsers) + col("timer")
        )
        others = len(_COMMON_TIMERS) + hosts // _HOSTS_PER_RARE_TIMER
        versions = pl.Series(rng.integers(10, 99, others) / 10).cast(pl.String)
        #: Each program's user agent, and the JA4 of the TLS library that it is built on.
        self.agents = pl.concat(
            [pl.Series(browsers), words(rng, others).str.to_titlecase() + "/" + versions]
        )
        engines = [("Firefox" in text) * 4 + n % _VERSIONS // 8 for n, text in enumerate(browsers)]
        libraries = 8 + (rng.zipf(1.5, others) - 1) % (_LIBRARIES - 8)
        self.fingerprints = library_fingerprints(rng).gather(np.concatenate([engines, libraries]))

    def is_on(self, hosts: Ints, times: Floats) -> NDArray[np.bool_]:
        at_work = (times - self._arrives[hosts]) % DAY < 9.5 * HOUR
        return self._always_on[hosts] | (at_work & is_weekday(times))

    def completed(self, flows: pl.DataFrame) -> pl.DataFrame:
        """Add what follows from a flow's host, program and payload."""
        tcp, answered = col("proto") == TCP, col("state") != "S0"
        handshake, header = 1 + 3 * (tcp & answered), pl.when(tcp).then(52).otherwise(28)
        sent, received = col("sent") // 1400, col("received") // 1400
        return flows.with_columns(
            src_ip=self.addresses[flows["host"].to_numpy()],
            agent=self.agents.gather(flows["program"]),
            fingerprint=self.fingerprints.gather(flows["program"]),
            src_packets=handshake + sent + received // 4,
            dst_packets=(handshake + received + sent // 4) * answered,
            label=pl.lit("normal"),
        ).with_columns(
            src_bytes=col("sent") + header * col("src_packets"),
            dst_bytes=col("received") + header * col("dst_packets"),
        )


def busyness(times: Floats) -> Floats:
    """How much people do at each time. It is 1 at night, and 5 on a weekday afternoon."""
    return 1 + 4 * np.exp(-(((times % DAY / HOUR - 12.5) / 4.5) ** 4)) * is_weekday(times)


def is_weekday(times: Floats) -> NDArray[np.bool_]:
    return (times // DAY + 3) % 7 < 5  # 1970 began on a Thursday


def _timers(rng: np.random.Generator, hosts: int, internet: Internet) -> pl.DataFrame:
    """Common software calls popular sites, but for one product. Half of rare software does not."""
    common: list[tuple[Any, ...]] = [
        (np.flatnonzero(rng.random(hosts) < share), *rest, number == 2)
        for number, (share, *rest) in enumerate(_COMMON_TIMERS)
    ]
    rare: list[tuple[Any, ...]] = [
        (
            np.unique(rng.integers(0, hosts, rng.integers(1, 3))),
            rng.choice(_RARE_PERIODS),
            rng.choice([0, 0.02, 0.1, 0.3]),
            rng.choice(["ssl", "http", "push"], p=[0.75, 0.15, 0.1]),
            rng.random() < 0.5,
        )
        for _ in range(hosts // _HOSTS_PER_RARE_TIMER)
    ]
    timers = []
    for number, (owners, period, jitter, service, obscure) in enumerate(common + rare):
        known = internet.popular if number >= len(common) else min(internet.popular, 1000)
        site = internet.obscure(rng.random(1)) if obscure else below(known, rng.random(1))
        ports = {"http": [80], "ssl": [443] * 9 + [8443], "push": [443, 443, 5223, 8883]}[service]
        timer = {
            "timer": number, "site": site.item(), "service": str(service), "jitter": float(jitter),
            "period": float(max(period, 1500) if service == "push" else period),
            "port": int(rng.choice(ports)), "sent": rng.lognormal(7.3, 0.6),
            "received": rng.lognormal(8.2, 0.6), "spread": rng.choice([0.0, 0.03, 0.3]),
        }  # fmt: skip
        timers.append(pl.DataFrame({"host": owners}).join(pl.DataFrame([timer]), how="cross"))
    return pl.concat(timers)


def library_fingerprints(rng: np.random.Generator) -> pl.Series:
    """The JA4 fingerprints of made-up TLS libraries."""
    starts = rng.choice(["t13d1516h2", "t13d1715h2", "t12d1909h2", "t13d3112h1"], _LIBRARIES)
    ciphers, extensions = (gibberish(rng, _LIBRARIES, "0123456789abcdef", 12) for _ in range(2))
    return pl.Series(starts) + "_" + ciphers + "_" + extensions
