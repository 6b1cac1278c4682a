from protocol_logs import hellos, resolved
from traffic import every, flows, hosts, random_labels

ATTACKS = {
    "hundreds of peers on one port": (
        "SWARM",
        "medium",
        lambda: flows(
            every(1, 200), dst=hosts("198.51", 200), port=21_810, proto=17, sent=90, received=500
        ),
    ),
    "a new name for each connection": (
        "RELAYS",
        "medium",
        lambda: [
            relayed := flows(every(60, 12), dst=hosts("198.51", 12)),
            hellos(relayed, [f"www.{label}.com" for label in random_labels(12, 16)]),
        ],
    ),
    "three relays": (
        "RELAYS",
        "medium",
        lambda: [
            relayed := flows(every(2, 3), dst=hosts("198.51", 3), port=9001, duration=3500),
            hellos(relayed, [f"www.{label}.com" for label in random_labels(3, 16)]),
            [
                resolved(flows([70 + n], dst=f"192.0.2.{n + 9}"), name)
                for n, name in enumerate(["google.com", "bing.com", "apple.com"])
            ],
        ],
    ),
}

TWINS = {
    "a node of a blockchain": (
        "SWARM",
        lambda: flows(every(1, 200), dst=hosts("198.51", 200), port=30_303),
    ),
    "small sites whose look-ups the sensor misses": (
        "RELAYS",
        lambda: [
            visits := flows(every(60, 12), dst=hosts("198.51", 12)),
            hellos(
                visits,
                [
                    f"www.{word}{other}.example"
                    for word in ("garden", "river", "stone")
                    for other in ("house", "market", "press", "center")
                ],
            ),
        ],
    ),
}
