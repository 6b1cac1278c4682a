import numpy as np
from traffic import (
    DAY,
    DESK,
    HOUR,
    OUTSIDER,
    SERVER,
    every,
    flows,
    hosts,
    port_scan,
)

ATTACKS = {
    "port scan": ("PORT_SCAN", "high", lambda: port_scan()),
    "slow port scan": (
        "PORT_SCAN",
        "high",
        lambda: flows(every(900, 40), dst=SERVER, port=2000 + np.arange(40), state="S0"),
    ),
    "scan from outside": ("OUTSIDE_PORT_SCAN", "medium", lambda: port_scan(src=OUTSIDER)),
    "sweep inside": (
        "HOST_SWEEP",
        "high",
        lambda: flows(every(0.1, 200, 9 * HOUR), dst=hosts("10.9", 200), port=445, state="S0"),
    ),
    "worm going out": (
        "HOST_SWEEP",
        "high",
        lambda: flows(every(1, 900), dst=hosts("198.51", 900), port=23, state="S0"),
    ),
    "ping sweep": (
        "HOST_SWEEP",
        "medium",
        lambda: flows(
            every(0.1, 99), dst=hosts("10.9", 99), proto=1, src_port=8, port=0, sent=84, received=84
        ),
    ),
    "a small scan across midnight": (
        "PORT_SCAN",
        "high",
        lambda: flows(every(30, 20, DAY - 315), dst=SERVER, port=2000 + np.arange(20), state="S0"),
    ),
    "a sweep from outside": (
        "OUTSIDE_SWEEP",
        "medium",
        lambda: flows(every(0.1, 200), OUTSIDER, hosts("10.9", 200), 22, state="S0"),
    ),
    "the background of the Internet": (
        "PROBES",
        "low",
        lambda: flows(every(8, 400), hosts("198.51", 400), SERVER, 23, state="S0"),
    ),
}

TWINS = {
    "a monitor checking ports": (
        "HOST_SWEEP",
        lambda: flows(
            np.repeat(every(300, 130), 30),
            "10.0.0.5",
            hosts("10.9", 30) * 130,
            22,
            sent=200,
            received=120,
        ),
    ),
    "a traceroute": (
        "PORT_SCAN",
        lambda: flows(every(0.1, 60), port=33434 + np.arange(60), proto=17, state="S0", received=0),
    ),
    "ICMP errors to probers": (
        "HOST_SWEEP",
        lambda: flows(
            every(20, 400),
            dst=hosts("198.51", 400),
            proto=1,
            src_port=3,
            port=3,
            sent=90,
            received=0,
        ),
    ),
    "replies whose requests were missed": (
        "PORT_SCAN",
        lambda: flows(
            every(1, 300),
            "10.0.0.2",
            DESK,
            40_000 + np.arange(300),
            src_port=53,
            proto=17,
            state="S0",
            received=0,
        ),
    ),
    "a line that is down": (
        "HOST_SWEEP",
        lambda: flows(every(2, 600), dst=hosts("198.51", 30) * 20, state="S0"),
    ),
    "a few stray probes of one port": (
        "OUTSIDE_SWEEP",
        lambda: flows(every(60, 30), OUTSIDER, hosts("10.9", 30), 22, state="S0"),
    ),
    "a few stray probes of one host": (
        "OUTSIDE_PORT_SCAN",
        lambda: port_scan(src=OUTSIDER, ports=20),
    ),
    "visitors who are served": (
        "PROBES",
        lambda: flows(every(8, 400), hosts("198.51", 400), SERVER, 443),
    ),
    "BitTorrent": (
        "HOST_SWEEP",
        lambda: [
            flows(
                every(1, 400),
                dst=hosts("198.51", 400),
                port=np.r_[[6881] * 150, 20_000 + np.arange(250)],
                proto=17,
                received=np.where(np.arange(400) % 5, 0, 300),
                sent=130,
            )
        ],
    ),
    "a call that tries every address": (
        "HOST_SWEEP",
        lambda: flows(
            every(0.1, 60),
            dst=hosts("192.168", 10) * 6,
            port=50_000 + np.arange(60),
            proto=17,
            state="S0",
            received=0,
        ),
    ),
}
