"""A seeded office network: browsing, lookups, file shares and probes, plus a few attacks.

Outside addresses come from the ranges reserved for documentation and benchmarks.
"""

import ipaddress
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from flowvane.addresses import IPV4_BASE
from flowvane.protocols import TCP, UDP
from flowvane.synthetic.draws import HOUR


def _address(text: str) -> int:
    return IPV4_BASE + int(ipaddress.IPv4Address(text))


DESKS, SITES, STRANGERS = map(_address, ("10.8.0.0", "198.18.0.0", "198.19.0.0"))
RESOLVER, FILES, WEBSITE, CHAT = (_address(f"10.0.0.{n}") for n in (2, 10, 80, 44))
CLOCK, TELEMETRY = _address("192.0.2.123"), _address("192.0.2.200")
CONTROLLER, DROP_BOX, DEAD_SERVER, GUESSER = (_address(f"203.0.113.{n}") for n in (66, 9, 140, 77))


@dataclass(frozen=True)
class Office:
    """About `flows` flows over `hours` hours. Attacks and the benign change come in the last half.

    Each hour is drawn from the seed alone, so hours can be made in any order.
    """

    hosts: int = 40
    hours: int = 72
    flows: int = 120_000
    seed: int = 0
    attacks: bool = True
    #: The share of everyday traffic that comes from the first host.
    hot_share: float = 0.0
    start: datetime = datetime(2026, 3, 2, tzinfo=UTC)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return map(self.hour, range(self.hours))

    def hour(self, hour: int) -> pl.DataFrame:
        """One hour's flows, with a `label`, in the order in which they end."""
        draw = _Hour(self, hour)
        kinds = [*draw.everyday(), *draw.change(), *(draw.attacks() if self.attacks else ())]
        flows = pl.concat(kinds, rechunk=True)
        return flows.sort(pl.col("ts") + pl.col("duration"))


class _Hour:
    def __init__(self, office: Office, hour: int) -> None:
        self.office, self.hour = office, hour
        self.rng = np.random.default_rng([office.seed, hour])
        self.begins = office.start.timestamp() + hour * HOUR
        working = 8 <= hour % 24 < 18
        self.load = office.flows / office.hours * (1.7 if working else 0.5)

    def everyday(self) -> Iterator[pl.DataFrame]:
        rng, hosts = self.rng, self.office.hosts
        everyone = DESKS + 1 + np.arange(hosts)

        visits = int(0.56 * self.load)
        # People return to a few sites, and one visit opens several connections.
        sites = SITES + rng.zipf(1.3, visits // 3 + 1) % 60_000
        again = rng.integers(0, len(sites), visits)
        times = self.anytime(len(sites))[again] + rng.exponential(4, visits)
        desks = self.desks(len(sites))[again]
        yield self.answered(times, desks, sites[again], 443, "ssl", 1800, 20_000, seconds=6)

        lookups = int(0.3 * self.load)
        times, desks = self.anytime(lookups), self.desks(lookups)
        yield self.answered(times, desks, RESOLVER, 53, "dns", 70, 140, spread=0.15, proto=UDP)

        shares = int(0.04 * self.load)
        times, desks = self.anytime(shares), self.desks(shares)
        yield self.answered(times, desks, FILES, 445, "smb", 20_000, 150_000, seconds=20)

        guests = int(0.03 * self.load)
        times, strangers = self.anytime(guests), STRANGERS + rng.integers(0, 60_000, guests)
        yield self.answered(times, strangers, WEBSITE, 443, "ssl", 1500, 30_000, seconds=3)

        probes = int(0.07 * self.load)
        times, strangers = self.anytime(probes), STRANGERS + rng.integers(0, 60_000, probes)
        yield self.failed(times, strangers, WEBSITE, rng.zipf(1.2, probes) % 60_000 + 20, "normal")

        # Periodic and benign: every host has its own phase.
        phase = self.begins + np.arange(hosts) * 7919 % 1800
        times, desks = np.concatenate([phase, phase + 1800]), np.tile(everyone, 2)
        yield self.answered(times, desks, CLOCK, 123, "ntp", 76, 76, spread=0, proto=UDP)
        yield self.answered(times + 3, desks, TELEMETRY, 443, "ssl", 2900, 4100, spread=0.05)

    def change(self) -> Iterator[pl.DataFrame]:
        """Everyone moves to a new chat server."""
        if self.hour >= 0.6 * self.office.hours:
            calls = 2 * self.office.hosts
            desks = DESKS + 1 + self.rng.integers(0, self.office.hosts, calls)
            times = self.anytime(calls)
            yield self.answered(times, desks, CHAT, 7443, "ssl", 90_000, 90_000, 900, spread=0.4)

    def attacks(self) -> Iterator[pl.DataFrame]:
        rng, progress = self.rng, self.hour / self.office.hours
        victim, camera = DESKS + 1 + 6 % self.office.hosts, _address("10.0.3.15")

        def now(share: float) -> bool:
            return self.hour == int(share * self.office.hours)

        if progress >= 0.5:
            times = self.begins + np.arange(20) * 180 + rng.uniform(0, 50, 20)
            beacon = self.answered(times, victim, CONTROLLER, 443, "ssl", 940, 1300, spread=0.02)
            yield beacon.with_columns(label=pl.lit("beacon"))
        if progress >= 0.7:
            times = self.begins + np.arange(24) * 150 + rng.uniform(0, 5, 24)
            yield self.failed(times, camera, DEAD_SERVER, 6697, "callback")
        if now(0.55):
            times = self.begins + np.arange(400) * 4 + rng.uniform(0, 1, 400)
            tries = self.answered(times, GUESSER, WEBSITE, 22, "ssh", 2000, 2600, 2, spread=0.03)
            yield tries.with_columns(label=pl.lit("guessing"))
        if now(0.75):
            times = self.begins + 600 + np.arange(1000) * 0.04
            yield self.failed(times, victim, FILES, 1 + rng.permutation(1000), "scan")
        if now(0.9):
            times = self.begins + np.arange(6) * 500
            loot = self.answered(times, victim, DROP_BOX, 443, "ssl", 4e8, 5e6, 400, spread=0.2)
            yield loot.with_columns(label=pl.lit("upload"))

    def anytime(self, n: int) -> NDArray[np.float64]:
        return self.begins + self.rng.uniform(0, HOUR, n)

    def desks(self, n: int) -> NDArray[np.int64]:
        ordinary = self.rng.random(n) >= self.office.hot_share
        return DESKS + 1 + self.rng.integers(0, self.office.hosts, n) * ordinary

    def answered(
        self,
        times: NDArray[Any],
        src: ArrayLike,
        dst: ArrayLike,
        port: int,
        service: str,
        sent: float,
        received: float,
        seconds: float = 0.05,
        spread: float = 1.0,
        proto: int = TCP,
    ) -> pl.DataFrame:
        scales = self.rng.lognormal(0, spread, (3, len(times)))
        handshake = 5 if proto == TCP else 1
        sizes = (np.array([[sent], [received]]) * scales[:2]).astype(np.int64)
        sizes = np.maximum(sizes, 90 * handshake if proto == TCP else 40)
        packets = handshake + sizes // 1400
        return self._flows(
            times, src, dst, port, proto=proto, service=service, state="SF", label="normal",
            duration=seconds * scales[2], src_packets=packets[0], dst_packets=packets[1],
            src_bytes=sizes[0], dst_bytes=sizes[1],
        )  # fmt: skip

    def failed(
        self,
        times: NDArray[Any],
        src: ArrayLike,
        dst: ArrayLike,
        port: ArrayLike,
        label: str,
    ) -> pl.DataFrame:
        return self._flows(
            times, src, dst, port, proto=TCP, service="-", state="S0", label=label, duration=0.0,
            src_packets=1, dst_packets=0, src_bytes=60, dst_bytes=0,
        )  # fmt: skip

    def _flows(
        self, times: NDArray[Any], src: Any, dst: Any, port: Any, **rest: Any
    ) -> pl.DataFrame:
        n = len(times)
        columns = {
            "src_ip": src,
            "src_port": self.rng.integers(32_768, 61_000, n),
            "dst_ip": dst,
            "dst_port": port,
            "serial": self.rng.integers(10**17, 10**18, n),
        }
        frame = pl.DataFrame({"ts": times, **columns, **rest})
        return frame.with_columns(pl.selectors.integer().cast(pl.Int64))
