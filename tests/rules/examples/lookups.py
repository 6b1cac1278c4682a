from protocol_logs import lookups
from traffic import HOUR, chance, every, flows, random_labels

WORDS = ("garden", "river", "stone", "house", "market", "press")


def under(domain, count, length):
    return [f"{label}.{domain}" for label in random_labels(count, length)]


ATTACKS = {
    "a quick tunnel": (
        "TUNNEL",
        "high",
        lambda: lookups(every(0.2, 500), under("t.c2.example", 500, 60), type="TXT"),
    ),
    "a slow tunnel with short names": (
        "TUNNEL",
        "medium",
        lambda: lookups(every(900, 30, jitter=0.9), under("c2.example", 30, 14)),
    ),
    "an idle implant": (
        "BEACON",
        "medium",
        lambda: lookups(every(60, 100), "a1b2c3d4e5.ns.c2.example"),
    ),
    "random domains": (
        "GENERATED",
        "medium",
        lambda: lookups(
            every(2, 30), [f"{label}.net" for label in random_labels(30, 12)], code="NXDOMAIN"
        ),
    ),
    "domains made of words": (
        "GENERATED",
        "medium",
        lambda: lookups(
            every(2, 36), [f"{a}{b}.example" for a in WORDS for b in WORDS], code="NXDOMAIN"
        ),
    ),
    "something else on the port of DNS": (
        "OWN_RESOLVER",
        "medium",
        lambda: flows(
            chance().uniform(2 * HOUR, 3 * HOUR, 40),
            port=53,
            proto=17,
            service="-",
            sent=chance().integers(60, 140, 40),
        ),
    ),
    "results between an implant's polls": (
        "TUNNEL",
        "medium",
        lambda: [
            lookups(every(60, 60), "id.c2.example"),
            lookups(every(1, 30), under("c2.example", 30, 110)),
        ],
    ),
}

TWINS = {
    "antivirus look-ups": (
        "TUNNEL",
        lambda: lookups(every(5, 500), under("avqs.mcafee.com", 500, 60)),
    ),
    "a small content network": (
        "TUNNEL",
        lambda: [
            lookups(every(60, 40, jitter=0.9), under("cdn.example", 40, 12), answer="203.0.113.50"),
            flows([HOUR + 200]),
        ],
    ),
    "a stale setting": (
        "BEACON",
        lambda: lookups(every(60, 100), "wpad.oldoffice.example", code="NXDOMAIN"),
    ),
    "a crawl in which some domains are gone": (
        "GENERATED",
        lambda: [
            lookups(
                every(2, 108),
                [
                    f"{a}{b}.{end}"
                    for a in WORDS
                    for b in WORDS
                    for end in ("example", "test", "invalid")
                ],
            ),
            lookups(
                every(2, 24),
                [f"old{a}{b}.example" for a in WORDS[:4] for b in WORDS],
                code="NXDOMAIN",
            ),
        ],
    ),
    "a browser's test of its resolver": (
        "GENERATED",
        lambda: lookups(every(60, 60), under("corp.example", 60, 10), code="NXDOMAIN"),
    ),
    "a public resolver": (
        "OWN_RESOLVER",
        lambda: flows(
            chance().uniform(2 * HOUR, 3 * HOUR, 40),
            dst="9.9.9.9",
            port=53,
            proto=17,
            sent=chance().integers(60, 140, 40),
            service="dns",
        ),
    ),
}
