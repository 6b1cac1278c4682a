"""A made-up fleet whose hosts have roles, and the traffic that each role brings."""

import ipaddress
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from polars import col

from flowvane.addresses import IPV4_BASE
from flowvane.protocols import UDP
from flowvane.synthetic.draws import DAY, HOUR, Ints, words
from flowvane.synthetic.fleet import FILE_SERVERS, Fleet, library_fingerprints
from flowvane.synthetic.internet import Internet
from flowvane.synthetic.routines import Routine

#: Each role's share of the hosts, and its first address. The other hosts are desktops.
_ROLES = {
    "server": (0.05, "10.1.0.10"),
    "camera": (0.05, "10.3.0.10"),
    "printer": (0.03, "10.4.0.10"),
    "developer": (0.1, "10.6.0.10"),
}
FEWEST_HOSTS = 20
_STRANGERS, _PROGRAMS = 2000, 200


class MixedFleet(Fleet):
    """Desktops, developers' machines, servers, cameras and printers.

    `strangers` are numbered after the hosts. They call in from the Internet.
    """

    def __init__(self, hosts: int, internet: Internet, seed: int) -> None:
        if hosts < FEWEST_HOSTS:
            raise ValueError(f"a fleet with roles needs {FEWEST_HOSTS} hosts or more, not {hosts}")
        super().__init__(hosts, internet, seed)
        rng, taken = np.random.default_rng([seed, hosts, 2]), 0
        self.roles = np.full(hosts, "desktop", object)
        for role, (share, first) in _ROLES.items():
            members = np.arange(max(round(share * hosts), 2))
            self.roles[taken + members] = role
            self.addresses[taken + members] = (
                IPV4_BASE + int(ipaddress.IPv4Address(first)) + members
            )
            taken += len(members)

        unattended = self.having("server", "camera", "printer")
        self.activity[unattended], self._always_on[unattended] = 0, True
        is_server = col("host").is_in(self.having("server")) & (col("service") != "push")
        self.timers = self.timers.filter(is_server | ~col("host").is_in(unattended))

        self.strangers = hosts + np.arange(_STRANGERS)
        self.addresses = np.append(self.addresses, internet.anywhere(rng.random(_STRANGERS)))
        self.browser = np.append(self.browser, rng.choice(self.browser, _STRANGERS))
        self._always_on = np.append(self._always_on, np.ones(_STRANGERS, bool))
        self._arrives = np.append(self._arrives, np.zeros(_STRANGERS))

        #: Programs that no timer uses. Half of them have a TLS library that another program has.
        self.spare_programs = len(self.agents) + np.arange(_PROGRAMS)
        libraries = pl.concat([self.fingerprints.tail(40), library_fingerprints(rng)])
        self.agents = pl.concat([self.agents, words(rng, _PROGRAMS).str.to_titlecase() + "/1.0"])
        chosen = libraries.gather(rng.integers(0, len(libraries), _PROGRAMS))
        self.fingerprints = pl.concat([self.fingerprints, chosen])

    def having(self, *roles: str, always_on: bool = False) -> Ints:
        """The hosts with one of these roles. With `always_on`, those that also run at night."""
        is_awake = self._always_on[: self.hosts] | (not always_on)
        return np.flatnonzero(np.isin(self.roles, roles) & is_awake)


class Casting:
    """Draws the hosts, domains and programs of routines."""

    def __init__(self, fleet: MixedFleet, *seeds: int) -> None:
        self.fleet, self.rng = fleet, np.random.default_rng(seeds)

    def hosts(self, n: int, *roles: str, always_on: bool = False) -> Ints:
        """Up to `n` different hosts. A server stands in if none of the roles is on at night."""
        able = self.fleet.having(*roles, always_on=always_on)
        return self.rng.permutation(able if len(able) else self.fleet.having("server"))[:n]

    def domain(self, *prefixes: str) -> str:
        """A host name under a domain that nobody has heard of."""
        ending = self.rng.choice(["com", "com", "com", "net", "io", "org", "cloud", "xyz"])
        return f"{self.rng.choice(prefixes)}.{words(self.rng, 2).str.join().item()[:12]}.{ending}"

    def program(self) -> int:
        return int(self.rng.choice(self.fleet.spare_programs))

    def about(self, value: float) -> float:
        """From two thirds of a value to one and a half times it."""
        return value * 1.5 ** self.rng.uniform(-1, 1)


def duties(cast: Casting) -> Iterator[Routine]:
    """What hosts do because of their roles."""
    yield from _servers(cast)
    yield from _devices(cast)
    yield from _developers(cast)


def _servers(cast: Casting) -> Iterator[Routine]:
    fleet = cast.fleet
    servers, people = fleet.having("server"), fleet.having("desktop", "developer")
    website, database, *_ = fleet.addresses[servers, None]
    visitors = fleet.strangers[: 2 * fleet.hosts]
    casual = Routine(
        "intranet", people, 3 * HOUR, 3000, 60_000, servers=fleet.addresses[servers[::3]],
        jitter=None, spread=1.2, seconds=5, hours=(8, 18), weekdays_only=True,
    )  # fmt: skip
    yield casual
    yield Routine(
        "visitors", visitors, DAY, 1500, 30_000, servers=website, jitter=None, spread=1.2, seconds=3
    )
    yield Routine(
        "probes", fleet.strangers[-fleet.hosts :], DAY, 0, 0, servers=website, port=range(20, 9000),
        service="-", state="S0", jitter=None, seconds=0,
    )  # fmt: skip
    yield Routine(
        "database", servers[::3], 900, 4000, 40_000, servers=database, port=5432, service="-",
        jitter=None, spread=1.3, seconds=2,
    )  # fmt: skip
    yield Routine(
        "server_copies", servers, DAY, 1e8, 4e5, servers=FILE_SERVERS[:1], port=445, service="smb",
        spread=0.5, seconds=200,
    )  # fmt: skip
    yield Routine(
        "monitoring", servers[-1:], 400, 90, 400, port=161, service="snmp", proto=UDP,
        servers=fleet.addresses[fleet.having("camera", "printer")], seconds=0.01,
    )  # fmt: skip


def _devices(cast: Casting) -> Iterator[Routine]:
    fleet = cast.fleet
    cameras, printers = fleet.having("camera"), fleet.having("printer")
    recorder = fleet.addresses[fleet.having("server")[-1:]]
    yield Routine(
        "camera_clips", cameras, HOUR, 6e6, 4e4, servers=recorder, port=554, service="-",
        jitter=None, spread=0.7, seconds=40,
    )  # fmt: skip
    yield Routine(
        "camera_cloud", cameras, 1800, 900, 3500, cast.domain("devices"), port=8883,
        program=cast.program(),
    )  # fmt: skip
    yield Routine(
        "printing", fleet.having("desktop", "developer"), 10 * HOUR, 4e5, 300, port=9100,
        servers=fleet.addresses[printers], service="-", jitter=None, spread=1.4, seconds=6,
        hours=(8, 18), weekdays_only=True,
    )  # fmt: skip
    yield Routine(
        "printer_supplies", printers, 6 * HOUR, 2500, 4500, cast.domain("supplies"),
        program=cast.program(),
    )  # fmt: skip


def _developers(cast: Casting) -> Iterator[Routine]:
    fleet = cast.fleet
    developers = fleet.having("developer")
    code = Routine(
        "code", developers, 1.5 * HOUR, 9000, 40_000, "github.com", port=22, service="ssh",
        jitter=None, spread=1.5, seconds=2, hours=(8, 19), weekdays_only=True,
        program=cast.program(),
    )  # fmt: skip
    yield code
    yield replace(
        code, name="packages", domain="pypi.org", port=443, service="ssl", sent=2500, received=8e5
    )
    for port in (3000, 5432, 6379, 9200):
        yield replace(
            code, name=f"inside_{port}", hosts=cast.hosts(len(developers) // 3 + 1, "developer"),
            domain=None, servers=fleet.addresses[cast.hosts(2, "server")], port=port, service="-",
            period=HOUR, seconds=30,
        )  # fmt: skip
    # Developers rent test machines, call them by address, and replace them every week or two.
    for number, host in enumerate(cast.hosts(len(developers) // 5 + 1, "developer")):
        rented = replace(
            code, name=f"test_machine_{number}", hosts=np.array([host]), domain=None,
            moves_after=int(cast.rng.integers(7, 15)), period=3 * HOUR, seconds=600,
        )  # fmt: skip
        yield rented
        port = int(cast.rng.choice([3000, 5000, 8000, 8081, 8888, 9090]))
        yield replace(
            rented, port=port, service="http", period=1800, sent=600, received=9000, seconds=1,
            program=None,
        )  # fmt: skip
