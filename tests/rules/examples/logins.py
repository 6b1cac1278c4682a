from traffic import HOUR, OUTSIDER, SERVER, chance, every, flows, hosts

ATTACKS = {
    "guessing inside": (
        "GUESSING",
        "high",
        lambda: flows(every(3, 120), dst=SERVER, port=22, sent=2000),
    ),
    "guessing from outside": (
        "OUTSIDE_GUESSING",
        "medium",
        lambda: flows(every(3, 120), OUTSIDER, SERVER, 3389, sent=2000),
    ),
    "guessing that worked": (
        "GUESSING",
        "high",
        lambda: flows(every(3, 60), OUTSIDER, SERVER, 22, sent=[2000] * 59 + [900_000]),
    ),
    "guessing, then two working sessions": (
        "GUESSING",
        "high",
        lambda: flows(every(3, 302), OUTSIDER, SERVER, 22, sent=[2000] * 300 + [20_000_000] * 2),
    ),
    "spread": (
        "SPREAD",
        "high",
        lambda: flows(every(40, 8, 6 * HOUR), dst=hosts("10.9", 8), port=445, sent=60_000),
    ),
    "a few guesses on many servers": (
        "SPRAYING",
        "medium",
        lambda: flows(every(5, 80), dst=hosts("198.51", 80), port=22, sent=2000),
    ),
    "a worm from the first minute": (
        "SPREAD",
        "medium",
        lambda: flows(every(2, 60, 0), "10.0.0.77", hosts("10.9", 60), 445, sent=60_000),
    ),
}

TWINS = {
    "an administrator at work from outside": (
        "OUTSIDE_GUESSING",
        lambda: flows(
            chance().uniform(0, 12 * HOUR, 20), OUTSIDER, SERVER, 22, sent=[4000] * 19 + [900_000]
        ),
    ),
    "a scheduled login": (
        "GUESSING",
        lambda: flows(every(60, 600), dst=SERVER, port=22, sent=3000),
    ),
    "an administrator of a dozen servers": (
        "SPRAYING",
        lambda: flows(every(600, 12), dst=hosts("198.51", 12), port=22, sent=4000),
    ),
    "TLS on the port of SSH": (
        "GUESSING",
        lambda: flows(chance().uniform(HOUR, HOUR + 600, 15), port=22, service="ssl"),
    ),
    "a patch server": (
        "SPREAD",
        lambda: [
            flows(every(0.3, 60, hour * HOUR), "10.0.0.77", hosts("10.9", 60), 445, sent=8000)
            for hour in range(3)
        ],
    ),
}
