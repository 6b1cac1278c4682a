from traffic import HOUR, OUTSIDER, SERVER, chance, every, flows, hosts

ATTACKS = {
    "flood from one source": (
        "FLOOD",
        "medium",
        lambda: flows(every(0.005, 6000), OUTSIDER, SERVER, 80, state="S0"),
    ),
    "flood from spoofed sources": (
        "FLOOD",
        "high",
        lambda: flows(every(0.005, 5000), hosts("198.51", 5000), SERVER, 80, state="S0"),
    ),
    "flood from a few sources": (
        "FLOOD",
        "high",
        lambda: flows(every(0.005, 10_000), hosts("198.51", 50) * 200, SERVER, 80, state="S0"),
    ),
    "flood from one source port": (
        "FLOOD",
        "medium",
        lambda: flows(every(0.005, 3000), OUTSIDER, SERVER, 80, state="S0", src_port=4000),
    ),
    "flood that is served": (
        "FLOOD",
        "medium",
        lambda: flows(every(0.005, 10_000), hosts("198.51", 200) * 50, SERVER, 80),
    ),
    "flood as one flow": (
        "FLOOD",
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
    "hundreds of idle connections": (
        "HOLDING",
        "medium",
        lambda: flows(every(0.02, 200), OUTSIDER, SERVER, 80, duration=110, received=300),
    ),
    "requests for a quarter of an hour": (
        "HAMMERING",
        "medium",
        lambda: flows(every(0.15, 6000), OUTSIDER, SERVER, 80, received=12_000),
    ),
}

TWINS = {
    "a long ping": (
        "FLOOD",
        lambda: flows(
            [HOUR],
            proto=1,
            src_port=8,
            port=0,
            packets=60_000,
            duration=0,
            sent=84 * 60_000,
            received=84 * 60_000,
        ),
    ),
    "a day of kept-alive visits": (
        "HOLDING",
        lambda: flows(
            chance().uniform(0, 12 * HOUR, 1500),
            OUTSIDER,
            SERVER,
            80,
            duration=60,
            sent=chance().integers(500, 3000, 1500),
        ),
    ),
    "a proxy in front of the server": (
        "HAMMERING",
        lambda: flows(
            chance().uniform(0, 3 * HOUR, 60_000),
            "10.0.0.79",
            SERVER,
            80,
            sent=chance().integers(500, 9000, 60_000),
        ),
    ),
}
