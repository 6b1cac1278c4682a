import numpy as np
import polars as pl
from protocol_logs import hellos, requests, resolved
from traffic import (
    HOUR,
    OUTSIDER,
    SERVER,
    beacon,
    chance,
    every,
    flows,
    hosts,
)

ATTACKS = {
    "a log that shows only the replies": (
        "BEACON",
        "medium",
        lambda: beacon(port=80, state="SHR").with_columns(pl.col("src_packets", "src_bytes") * 0),
    ),
    "beacon from three hosts": (
        "BEACON",
        "medium",
        lambda: pl.concat(beacon(HOUR + n, src=f"10.8.0.{n}") for n in (1, 2, 3)),
    ),
    "beacon of two connections": (
        "BEACON",
        "medium",
        lambda: flows((every(120, 200)[:, None] + [0, 3]).ravel()),
    ),
    "busy session all day": (
        "LONG_SESSION",
        "medium",
        lambda: flows([HOUR], duration=10 * HOUR, sent=3_000_000, received=2_000_000),
    ),
    "beacon with jitter": ("BEACON", "medium", lambda: beacon()),
    "beacon that is given tasks": (
        "BEACON",
        "medium",
        lambda: beacon(sent=np.where(chance().random(200) < 0.1, 200_000, 900)),
    ),
    "quick beacon": ("BEACON", "medium", lambda: flows(every(1, 2000, jitter=0.1))),
    "beacon inwards": ("BEACON", "medium", lambda: beacon(src=OUTSIDER, dst=SERVER)),
    "beacon over DNS to its own server": (
        "BEACON",
        "medium",
        lambda: beacon(port=53, proto=17, sent=90, received=120),
    ),
    "live channel without a rhythm": (
        "RECONNECTING",
        "medium",
        lambda: flows(chance().uniform(0, 9 * HOUR, 200), port=6667),
    ),
    "callback": ("CALLBACK", "high", lambda: beacon(port=4444, state="S0")),
    "reverse shell": (
        "LONG_SESSION",
        "medium",
        lambda: flows([HOUR], port=4444, duration=9 * HOUR, sent=90_000, received=70_000),
    ),
    "a famous name on another domain's address": (
        "BEACON",
        "high",
        lambda: [
            resolved(beacon(port=80), "c2.example"),
            requests(beacon(port=80), "www.microsoft.com"),
        ],
    ),
    "a tenant of a famous host": (
        "BEACON",
        "medium",
        lambda: resolved(beacon(), "d111111abcdef8.cloudfront.net"),
    ),
    "one domain on many addresses": (
        "BEACON",
        "medium",
        lambda: [rotating := beacon(dst=hosts("198.51", 50) * 4), hellos(rotating, "c2.example")],
    ),
    "through a proxy": (
        "BEACON",
        "medium",
        lambda: [
            proxied := beacon(dst="10.0.0.3", port=3128),
            requests(proxied, "c2.example", "c2.example:443", "CONNECT"),
        ],
    ),
    "a control server inside": ("BEACON", "medium", lambda: beacon(dst="10.8.0.66", port=80)),
}

TWINS = {
    "a clock": (
        "BEACON",
        lambda: flows(every(64, 600), port=123, src_port=123, proto=17, sent=76, received=76),
    ),
    "a pool of update servers": (
        "BEACON",
        lambda: flows(every(100, 400), dst=hosts("198.51", 4) * 100),
    ),
    "software on many hosts, each with its own server": (
        "BEACON",
        lambda: flows(
            np.repeat(every(300, 130), 8),
            [f"10.8.0.{n}" for n in range(1, 9)] * 130,
            hosts("198.51", 8) * 130,
        ),
    ),
    "mail waiting in a queue": (
        "CALLBACK",
        lambda: flows(every(900, 40), "10.0.0.25", port=25, state="S0"),
    ),
    "keep-alives": (
        "LONG_SESSION",
        lambda: flows(every(301, 120), port=8883, state="OTH", src_port=50_000),
    ),
    "monitoring inside": ("BEACON", lambda: flows(every(30, 1200), dst=SERVER, port=9100)),
    "a stale printer address": ("CALLBACK", lambda: beacon(dst="10.0.0.99", port=9100, state="S0")),
    "a timer to a famous domain": ("BEACON", lambda: resolved(beacon(), "www.microsoft.com")),
    "a device that cannot reach its vendor": (
        "CALLBACK",
        lambda: resolved(flows(every(20, 1500), port=9543, state="S0"), "frontdoor.nest.com"),
    ),
    "a game that reconnects": (
        "RECONNECTING",
        lambda: flows(
            chance().uniform(0, 9 * HOUR, 60), port=27_015, sent=chance().integers(500, 9000, 60)
        ),
    ),
    "a game looks for the nearest server": (
        "BEACON",
        lambda: flows(
            np.repeat(every(600, 20), 15),
            dst=hosts("198.51", 15) * 20,
            port=3075,
            proto=17,
            sent=90,
            received=([90] * 12 + [0] * 3) * 20,
        ),
    ),
    "a camera's keep-alives": (
        "LONG_SESSION",
        lambda: flows(
            [5], port=10_001, proto=17, duration=11 * HOUR, sent=200_000, received=150_000
        ),
    ),
    "a controller is polled": (
        "BEACON",
        lambda: flows(every(10, 2000), dst="10.0.0.150", port=502),
    ),
    "an agent on every host": (
        "BEACON",
        lambda: [
            resolved(flows(every(300, 100, n), f"10.8.0.{n}"), "agent.example")
            for n in range(1, 21)
        ],
    ),
}
