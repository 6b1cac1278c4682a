"""What happens in a made-up month: harmless jobs that look suspicious, a roll-out, and attacks.

Days count from 0, which is a Monday. The seed chooses the hosts, names, sizes and periods.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from flowvane.synthetic.draws import HOUR, words
from flowvane.synthetic.fleet import FILE_SERVERS
from flowvane.synthetic.roles import Casting
from flowvane.synthetic.routines import FOREVER, Routine

_PEOPLE = "desktop", "developer"
#: The first day, period, port and service of each updater.
_UPDATERS = (
    (0, 120, 8443, "ssl"), (0, 180, 80, "http"), (0, 300, 7443, "ssl"), (0, 200, 9443, "-"),
    (0, 600, 8080, "http"), (0, 900, 443, "ssl"), (3, 300, 443, "ssl"), (4, 600, 80, "http"),
    (8, 300, 8443, "ssl"), (11, 600, 443, "ssl"), (15, 300, 5938, "-"), (18, 900, 80, "http"),
    (22, 300, 443, "ssl"),
)  # fmt: skip
#: The first day, megabytes a night, port and service of each backup.
_BACKUPS = (
    (0, 900, 443, "ssl"), (0, 400, 22, "ssh"), (0, 1500, 873, "-"), (0, 250, 443, "ssl"),
    (7, 600, 443, "ssl"), (16, 800, 22, "ssh"), (23, 500, 443, "ssl"),
)  # fmt: skip
_ROLL_OUT_DAYS = 14, 15, 16


def jobs(cast: Casting) -> Iterator[Routine]:
    """Updaters and backups of little-known makers. Each party has a new address every day."""
    rng = cast.rng
    for number, (first, period, port, service) in enumerate(_UPDATERS):
        yield Routine(
            f"updater_{number}", cast.hosts(rng.choice([1, 1, 2]), *_PEOPLE), period,
            cast.about(900), cast.about(3000), _domain(cast), moves_after=1, port=port,
            service=service, jitter=rng.choice([0, 0.02, 0.1, 0.2]), program=cast.program(),
            spread=rng.choice([0, 0.03, 0.2]), method=rng.choice(["GET", "POST"]),
            path=_path(cast), days=range(first, FOREVER),
        )  # fmt: skip
    for number, (first, megabytes, port, service) in enumerate(_BACKUPS):
        begins, part = int(rng.integers(0, 4)), cast.about(megabytes * 1e6 / 4)
        yield Routine(
            f"backup_{number}", cast.hosts(1, "server", *_PEOPLE, always_on=True), 900, part,
            part / 200, _domain(cast), moves_after=1, port=port, service=service, spread=0.4,
            seconds=400, program=cast.program(), days=range(first, FOREVER),
            hours=(begins, begins + 1),
        )  # fmt: skip


def roll_out(cast: Casting) -> Iterator[Routine]:
    """Most people get a new agent, in three waves. Each host fetches it, and then it reports."""
    people = cast.hosts(int(0.8 * len(cast.fleet.having(*_PEOPLE))), *_PEOPLE)
    domain, program = _domain(cast), cast.program()
    waves = np.split(people, [len(people) // 10, len(people) // 2])
    for first, hosts in zip(_ROLL_OUT_DAYS, waves, strict=True):
        agent = Routine(
            "roll_out", hosts, HOUR, 2200, 4800, domain, jitter=0.05, program=program,
            days=range(first, FOREVER),
        )  # fmt: skip
        yield agent
        yield replace(agent, received=6e7, seconds=30, days=range(first, first + 1), hours=(11, 12))


def attacks(cast: Casting, harmless: list[Routine]) -> list[Routine]:
    """None begins in the first week. `harmless` has the jobs that some of them imitate."""
    plots = *_plain(cast), *_lookalikes(cast, harmless), *_unnamed(cast), *_patient(cast)
    return [replace(plot, is_attack=True) for plot in plots]


def _plain(cast: Casting) -> Iterator[Routine]:
    yield Routine(
        "beacon", cast.hosts(1, *_PEOPLE), cast.about(120), cast.about(900), cast.about(3000),
        _domain(cast), jitter=0.2, program=cast.program(), days=range(9, 12),
    )  # fmt: skip
    yield Routine(
        "port_scan", cast.hosts(1, *_PEOPLE), 0.4, 0, 0, port=range(1, 10_000), service="-",
        servers=cast.fleet.addresses[cast.hosts(1, "server")], state="S0", seconds=0,
        days=range(15, 16), hours=(14, 14.1),
    )  # fmt: skip
    yield Routine(
        "dns_tunnel", cast.hosts(1, *_PEOPLE), cast.about(30), 48, 0, _domain(cast), service="dns",
        jitter=0.5, days=range(17, 19), hours=(11, 15),
    )  # fmt: skip
    yield Routine(
        "upload", cast.hosts(1, *_PEOPLE), 600, cast.about(1e8), 4e5, jitter=0.3, spread=0.5,
        seconds=300, program=cast.program(), days=range(23, 24), hours=(13, 14),
    )  # fmt: skip


def _lookalikes(cast: Casting, harmless: list[Routine]) -> Iterator[Routine]:
    """Each is a copy of a job that an analyst has had time to dismiss, but for its domain."""
    job = {each.name: each for each in harmless}
    yield replace(
        job["updater_8"], name="like_an_updater", hosts=cast.hosts(1, *_PEOPLE),
        domain=_domain(cast), days=range(21, FOREVER),
    )  # fmt: skip
    yield replace(
        job["updater_6"], name="beside_an_updater", hosts=job["updater_6"].hosts[:1],
        domain=_domain(cast), days=range(18, FOREVER),
    )  # fmt: skip
    yield replace(job["backup_0"], name="beside_a_backup", domain=_domain(cast), days=range(24, 27))


def _unnamed(cast: Casting) -> Iterator[Routine]:
    """Each has no rhythm and little volume. It is odd only for a host of that role."""
    yield Routine(
        "camera_relay", cast.hosts(1, "camera"), 2 * HOUR, cast.about(3e5), cast.about(3e5),
        _domain(cast), jitter=None, spread=1, seconds=240, program=cast.program(),
        days=range(19, FOREVER),
    )  # fmt: skip
    yield Routine(
        "printer_reads_shares", cast.hosts(1, "printer"), HOUR, 30_000, cast.about(8e6), port=445,
        servers=FILE_SERVERS, service="smb", jitter=None, spread=1, seconds=60, days=range(22, 26),
    )  # fmt: skip
    yield Routine(
        "server_shell", cast.hosts(1, "server"), 1.5 * HOUR, cast.about(2e5), cast.about(2e4),
        _domain(cast), jitter=None, spread=1, seconds=600, program=cast.program(),
        days=range(16, 24), hours=(14, 24),
    )  # fmt: skip


def _patient(cast: Casting) -> Iterator[Routine]:
    """An implant that returns on another host and domain, and a leak that grows day by day."""
    first, second = cast.hosts(2, "desktop")[:, None]
    implant = Routine(
        "implant", first, cast.about(900), cast.about(1500), cast.about(500), _domain(cast),
        port=80, service="http", jitter=0.4, spread=0.1, program=cast.program(), method="POST",
        path=_path(cast), days=range(8, 12),
    )  # fmt: skip
    yield implant
    yield replace(
        implant, name="implant_again", hosts=second, domain=_domain(cast), days=range(24, FOREVER)
    )
    yield Routine(
        "slow_ramp", cast.hosts(1, *_PEOPLE, always_on=True), 2 * HOUR, cast.about(1e4), 5000,
        _domain(cast), jitter=None, spread=0.3, seconds=20, program=cast.program(),
        days=range(7, 35), growth=1.45,
    )  # fmt: skip


def _domain(cast: Casting) -> str:
    return cast.domain("api", "cdn", "sync", "update", "eu1", "www")


def _path(cast: Casting) -> str:
    return "/" + str(words(cast.rng, 2).str.join("/").item())
