"""Each behaviour is found on top of everyday traffic, and its innocent twin is not."""

import numpy as np
import polars as pl
import pytest
from traffic import (
    DAY,
    DESK,
    HOUR,
    backup,
    beacon,
    every,
    flows,
    hosts,
    office,
    port_scan,
    scan,
    write,
)

import flowvane

rng = np.random.default_rng(0)
OUTSIDER, SERVER = "203.0.113.200", "10.0.0.80"

ATTACKS = {
    "port scan": ("port_scan", "high", lambda: port_scan()),
    "slow port scan": (
        "port_scan",
        "high",
        lambda: flows(every(900, 40), dst=SERVER, port=2000 + np.arange(40), state="S0"),
    ),
    "scan from outside": ("port_scan", "medium", lambda: port_scan(src=OUTSIDER)),
    "sweep inside": (
        "host_sweep",
        "high",
        lambda: flows(every(0.1, 200), dst=hosts("10.9", 200), port=445, state="S0"),
    ),
    "worm going out": (
        "host_sweep",
        "high",
        lambda: flows(every(1, 900), dst=hosts("198.51", 900), port=23, state="S0"),
    ),
    "ping sweep": (
        "host_sweep",
        "medium",
        lambda: flows(
            every(0.1, 99), dst=hosts("10.9", 99), proto=1, src_port=8, port=0, sent=84, received=84
        ),
    ),
    "guessing inside": (
        "password_guessing",
        "high",
        lambda: flows(every(3, 120), dst=SERVER, port=22, sent=2000),
    ),
    "guessing from outside": (
        "password_guessing",
        "medium",
        lambda: flows(every(3, 120), OUTSIDER, SERVER, 3389, sent=2000),
    ),
    "guessing that worked": (
        "password_guessing",
        "high",
        lambda: flows(every(3, 60), OUTSIDER, SERVER, 22, sent=[2000] * 59 + [900_000]),
    ),
    "flood from one source": (
        "flood",
        "medium",
        lambda: flows(every(0.005, 6000), OUTSIDER, SERVER, 80, state="S0"),
    ),
    "flood from spoofed sources": (
        "flood",
        "high",
        lambda: flows(every(0.005, 5000), hosts("198.51", 5000), SERVER, 80, state="S0"),
    ),
    "flood from a few sources": (
        "flood",
        "high",
        lambda: flows(every(0.005, 10_000), hosts("198.51", 50) * 200, SERVER, 80, state="S0"),
    ),
    "flood from one source port": (
        "flood",
        "medium",
        lambda: flows(every(0.005, 3000), OUTSIDER, SERVER, 80, state="S0", src_port=4000),
    ),
    "flood that is served": (
        "flood",
        "medium",
        lambda: flows(every(0.005, 10_000), hosts("198.51", 200) * 50, SERVER, 80),
    ),
    "guessing, then two working sessions": (
        "password_guessing",
        "high",
        lambda: flows(every(3, 302), OUTSIDER, SERVER, 22, sent=[2000] * 300 + [20_000_000] * 2),
    ),
    "beacon from three hosts": (
        "beacon",
        "medium",
        lambda: pl.concat(beacon(HOUR + n, src=f"10.8.0.{n}") for n in (1, 2, 3)),
    ),
    "beacon of two connections": (
        "beacon",
        "medium",
        lambda: flows((every(120, 200)[:, None] + [0, 3]).ravel()),
    ),
    "busy session all day": (
        "long_session",
        "medium",
        lambda: flows([HOUR], duration=10 * HOUR, sent=3_000_000, received=2_000_000),
    ),
    "flood as one flow": (
        "flood",
        "high",
        lambda: flows(
            [HOUR],
            port=80,
            proto=17,
            state="S0",
            sent=10**8,
            received=0,
            packets=10**6,
            duration=60,
        ),
    ),
    "beacon with jitter": ("beacon", "medium", lambda: beacon()),
    "beacon that is given tasks": (
        "beacon",
        "medium",
        lambda: beacon(sent=np.where(rng.random(200) < 0.1, 200_000, 900)),
    ),
    "quick beacon": ("beacon", "medium", lambda: flows(every(1, 2000, jitter=0.1))),
    "beacon inwards": ("beacon", "medium", lambda: beacon(src=OUTSIDER, dst=SERVER)),
    "beacon over DNS to its own server": (
        "beacon",
        "medium",
        lambda: beacon(port=53, proto=17, sent=90, received=120),
    ),
    "live channel without a rhythm": (
        "callback",
        "medium",
        lambda: flows(rng.uniform(0, 9 * HOUR, 200), port=6667),
    ),
    "DNS in bulk to a new server": (
        "tunnel",
        "medium",
        lambda: flows(
            rng.uniform(5 * HOUR, 6 * HOUR, 5000), port=53, proto=17, sent=80, received=120
        ),
    ),
    "callback": ("callback", "high", lambda: beacon(port=4444, state="S0")),
    "upload": ("large_upload", "high", lambda: backup(0)),
    "upload in small pieces": (
        "large_upload",
        "medium",
        lambda: flows(rng.uniform(0, 9 * HOUR, 900), sent=300_000),
    ),
    "reverse shell": (
        "long_session",
        "medium",
        lambda: flows([HOUR], port=4444, duration=9 * HOUR, sent=90_000, received=70_000),
    ),
    "spread": (
        "internal_spread",
        "high",
        lambda: flows(every(40, 8, 6 * HOUR), dst=hosts("10.9", 8), port=445, sent=60_000),
    ),
    "DNS tunnel": (
        "tunnel",
        "medium",
        lambda: flows(
            rng.uniform(0, HOUR, 3000), dst="10.0.0.2", port=53, proto=17, sent=260, received=300
        ),
    ),
}

INNOCENT = {
    "nothing": lambda: office().clear(),
    "a clock": lambda: flows(
        every(64, 600), port=123, src_port=123, proto=17, sent=76, received=76
    ),
    "irregular browsing": lambda: flows(rng.uniform(0, 10 * HOUR, 300)),
    "a pool of update servers": lambda: flows(every(100, 400), dst=hosts("198.51", 4) * 100),
    "software on many hosts, each with its own server": lambda: flows(
        np.repeat(every(300, 130), 8),
        [f"10.8.0.{n}" for n in range(1, 9)] * 130,
        hosts("198.51", 8) * 130,
    ),
    "a resolver forwarding upstream": lambda: flows(
        rng.uniform(0, 12 * HOUR, 30_000),
        "10.0.0.2",
        port=53,
        proto=17,
        sent=rng.integers(60, 100, 30_000),
        received=150,
    ),
    "an administrator at work from outside": lambda: flows(
        rng.uniform(0, 12 * HOUR, 20), OUTSIDER, SERVER, 22, sent=[4000] * 19 + [900_000]
    ),
    "a video call": lambda: flows(
        [HOUR], port=9000, proto=17, duration=HOUR, sent=900_000_000, received=100_000_000
    ),
    "a monitor checking ports": lambda: flows(
        np.repeat(every(300, 130), 30),
        "10.0.0.5",
        hosts("10.9", 30) * 130,
        22,
        sent=200,
        received=120,
    ),
    "mail waiting in a queue": lambda: flows(every(900, 40), "10.0.0.25", port=25, state="S0"),
    "keep-alives": lambda: flows(every(301, 120), port=8883, state="OTH", src_port=50_000),
    "a scheduled login": lambda: flows(every(60, 600), dst=SERVER, port=22, sent=3000),
    "monitoring inside": lambda: flows(every(30, 1200), dst=SERVER, port=9100),
    "a backup inside": lambda: backup(0, dst="10.0.0.20", port=873),
    "a stale printer address": lambda: beacon(dst="10.0.0.99", port=9100, state="S0"),
    "a traceroute": lambda: flows(
        every(0.1, 60), port=33434 + np.arange(60), proto=17, state="S0", received=0
    ),
    "ICMP errors to probers": lambda: flows(
        every(20, 400), dst=hosts("198.51", 400), proto=1, src_port=3, port=3, sent=90, received=0
    ),
    "replies whose requests were missed": lambda: flows(
        every(1, 300),
        "10.0.0.2",
        DESK,
        40_000 + np.arange(300),
        src_port=53,
        proto=17,
        state="S0",
        received=0,
    ),
    "a line that is down": lambda: flows(every(2, 600), dst=hosts("198.51", 30) * 20, state="S0"),
}


@pytest.mark.parametrize("name", ATTACKS)
def test_attack_is_the_one_listed_incident(name, tmp_path):
    kind, severity, make = ATTACKS[name]
    attack = make()
    (incident,) = scan(tmp_path, attack)
    assert incident.kind == kind
    assert incident.score >= flowvane.Severity(severity).floor
    assert incident.flows >= 0.95 * len(attack)
    assert set(incident.evidence) <= {f"C{serial}" for serial in attack["serial"]}
    assert incident.technique.startswith("T1")
    assert "{" not in incident.summary + "".join(incident.reasons)


@pytest.mark.parametrize("name", INNOCENT)
def test_innocent_traffic_is_not_listed(name, tmp_path):
    assert list(scan(tmp_path, INNOCENT[name]())) == []


def test_attacks_are_found_over_ipv6(tmp_path):
    log = write(tmp_path / "conn.log", office(), beacon(), port_scan(src="10.8.0.9"), ipv6=True)
    found = flowvane.scan(log)
    assert [incident.kind for incident in found] == ["port_scan", "beacon"]
    assert found[1].destinations[0].startswith("2001:db8:")


def test_thousands_of_probes_are_one_low_incident(tmp_path):
    probes = flows(
        every(8, 4000, 0), hosts("198.51", 4000), SERVER, rng.integers(1, 9999, 4000), state="S0"
    )
    (noise,) = [
        each
        for each in scan(tmp_path, probes, all=True)
        if each.direction == "inbound" and each.flows > 99
    ]
    assert (noise.kind, noise.severity, len(noise.sources)) == ("internet_probes", "low", 20)
    assert noise.flows >= 4000


def test_an_attack_that_is_most_of_the_log_from_its_first_second(tmp_path):
    storm = flows(every(1, 40_000, 0, jitter=0.9), port=50, state="S0")
    found = scan(tmp_path, storm)
    assert found[0].kind == "callback" and found[0].score > 70
    assert "unlike this network's ordinary traffic" in " ".join(found[0].reasons)


def test_a_host_calling_out_outranks_noise_from_outside(tmp_path):
    found = scan(tmp_path, port_scan(src=OUTSIDER, ports=5000), beacon())
    assert [incident.direction for incident in found] == ["outbound", "inbound"]


def test_what_many_hosts_have_always_polled_is_low(tmp_path):
    everyone = [beacon(start=n, src=f"10.8.0.{n}") for n in range(1, 15)]
    assert list(scan(tmp_path, *everyone)) == []


def test_an_id_survives_growth_and_a_change_of_kind(tmp_path):
    (early,) = scan(tmp_path, beacon(count=60))
    (late,) = scan(tmp_path, beacon(count=60), beacon(start=4 * HOUR, count=2000, state="S0"))
    assert (early.kind, late.kind) == ("beacon", "callback")
    assert early.id == late.id


def test_a_return_after_a_quiet_week_is_a_new_incident(tmp_path):
    first, second = scan(tmp_path, port_scan(), port_scan(start=8 * DAY))
    assert first.id != second.id


def test_a_weak_sign_is_raised_on_a_host_in_trouble(tmp_path):
    fetch = flows([5 * HOUR], "10.0.3.3", "203.0.113.7", 80, received=90_000)
    assert list(scan(tmp_path, fetch)) == []
    found = scan(tmp_path, fetch, beacon(src="10.0.3.3", port=4444, state="S0"))
    assert [incident.kind for incident in found] == ["callback", "download"]


def test_a_second_sensor_does_not_double_the_evidence(tmp_path):
    traffic = [office(), beacon(), backup(0, src="10.8.0.9")]
    alone = flowvane.scan(write(tmp_path / "one.log", *traffic))
    copies = [part.with_columns(part["ts"] + 0.003, part["serial"] + 1) for part in traffic]
    write(tmp_path / "two.log", *copies, json=True)
    both = flowvane.scan(tmp_path)
    assert [(i.id, i.flows, i.bytes_sent) for i in both] == [
        (i.id, i.flows, i.bytes_sent) for i in alone
    ]
