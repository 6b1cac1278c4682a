from protocol_logs import resolved
from traffic import HOUR, backup, chance, every, flows, hosts

ATTACKS = {
    "pings of many sizes": (
        "PING_TUNNEL",
        "medium",
        lambda: flows(
            [HOUR],
            proto=1,
            src_port=8,
            port=0,
            packets=60,
            sent=20_011,
            received=20_011,
            duration=60,
        ),
    ),
    "DNS in bulk to a new server": (
        "TUNNEL",
        "medium",
        lambda: flows(
            chance().uniform(5 * HOUR, 6 * HOUR, 5000), port=53, proto=17, sent=80, received=120
        ),
    ),
    "upload": ("UPLOAD", "medium", lambda: backup(0)),
    "upload in small pieces": (
        "UPLOAD",
        "medium",
        lambda: flows(chance().uniform(0, 9 * HOUR, 900), sent=300_000),
    ),
    "DNS tunnel": (
        "TUNNEL",
        "medium",
        lambda: flows(
            chance().uniform(0, HOUR, 3000),
            dst="10.0.0.2",
            port=53,
            proto=17,
            sent=260,
            received=300,
        ),
    ),
    "replies larger than their requests": (
        "PING_TUNNEL",
        "medium",
        lambda: flows(
            [HOUR], proto=1, src_port=8, port=0, packets=50, sent=4000, received=30_000, duration=60
        ),
    ),
    "an upload spread over many servers": (
        "SCATTERED",
        "medium",
        lambda: flows(every(60, 30), dst=hosts("198.51", 30), sent=10_000_000, received=100_000),
    ),
}

TWINS = {
    "a resolver forwarding upstream": (
        "TUNNEL",
        lambda: flows(
            chance().uniform(0, 12 * HOUR, 30_000),
            "10.0.0.2",
            port=53,
            proto=17,
            sent=chance().integers(60, 100, 30_000),
            received=150,
        ),
    ),
    "a video call": (
        "UPLOAD",
        lambda: flows(
            [HOUR], port=9000, proto=17, duration=HOUR, sent=900_000_000, received=100_000_000
        ),
    ),
    "a backup inside": ("UPLOAD", lambda: backup(0, dst="10.0.0.20", port=873)),
    "a test with large pings": (
        "PING_TUNNEL",
        lambda: flows(
            [HOUR],
            proto=1,
            src_port=8,
            port=0,
            packets=20,
            sent=30_000,
            received=30_000,
            duration=20,
        ),
    ),
    "a few attachments": (
        "SCATTERED",
        lambda: flows(every(600, 8), dst=hosts("198.51", 8), sent=4_000_000, received=100_000),
    ),
    "a camera's clips": (
        "UPLOAD",
        lambda: resolved(
            flows(
                chance().uniform(0, 12 * HOUR, 60),
                "10.8.0.77",
                sent=chance().integers(500_000, 2_000_000, 60),
                received=9000,
            ),
            "clips.s3.amazonaws.com",
        ),
    ),
}
