from protocol_logs import hellos, requests, resolved
from traffic import DESK, HOUR, chance, every, flows, hosts

WORDS = ("garden", "river", "stone", "market", "harbour", "meadow")


def browsing():
    """Enough look-ups to show that the sensor sees this host's."""
    return [
        resolved(flows([60 + n], dst=f"198.51.100.{n + 1}"), f"{word}.example")
        for n, word in enumerate(WORDS)
    ]


def at_many_sites(uri, **fields):
    visits = flows(every(20, 6), dst=hosts("198.51", 6), port=80)
    return [visits, requests(visits, [f"{word}.example" for word in WORDS], uri, **fields)]


def with_paths(times, alphabet):
    paths = ["/" + "".join(each) for each in chance().choice(list(alphabet), (len(times), 200))]
    visits = flows(times, port=80)
    return [resolved(visits, "bakery.example"), requests(visits, "bakery.example", paths)]


def inside_session():
    return flows([HOUR], dst="10.8.0.66", port=7443, duration=900, sent=30_000, received=90_000)


ATTACKS = {
    "a short reverse shell": (
        "SUSPECT",
        "medium",
        lambda: flows([HOUR], port=7443, duration=200, sent=40_000, received=6000),
    ),
    "dynamic DNS and an odd port": (
        "SUSPECT",
        "medium",
        lambda: resolved(flows([HOUR], port=5552), "me.duckdns.org"),
    ),
    "a self-signed server without a name": (
        "SUSPECT",
        "medium",
        lambda: [session := flows([HOUR], duration=600), hellos(session, None, "CN=x", "CN=x")],
    ),
    "a stealer that mails out": (
        "SUSPECT",
        "medium",
        lambda: [
            resolved(flows([HOUR], dst="198.51.100.1"), "api.ipify.org"),
            resolved(flows([HOUR + 5], port=587, sent=9000), "mail.qzshop.example"),
        ],
    ),
    "posts to a bare address": (
        "REPORTING",
        "medium",
        lambda: [
            posts := flows([HOUR, HOUR + 9], port=8082),
            requests(posts, "203.0.113.50", "/up", "POST"),
        ],
    ),
    "an unknown protocol on the port of HTTPS": (
        "SUSPECT",
        "medium",
        lambda: [
            flows([HOUR], service="-", duration=900, sent=30_000, received=600_000),
            browsing(),
        ],
    ),
    "a shell back to the inside host that broke in": (
        "INSIDE_SHELL",
        "medium",
        lambda: [flows([HOUR - 3], "10.8.0.66", DESK, 445), inside_session()],
    ),
    "one message to many decoys": (
        "DECOYS",
        "medium",
        lambda: at_many_sites("/a1b2/?id=" + "x" * 60, status_code=404),
    ),
    "data in the path": (
        "ENCODED_PATHS",
        "medium",
        lambda: with_paths(every(300, 4), "abcdefgABCDEFG12"),
    ),
    "a large payload from a self-signed server": (
        "SUSPECT",
        "medium",
        lambda: [
            session := flows([HOUR], duration=900, sent=400_000, received=20 * 10**6),
            hellos(session, None, "CN=x", "CN=x"),
        ],
    ),
}

TWINS = {
    "a small site on an odd port": (
        "SUSPECT",
        lambda: resolved(flows([HOUR], port=8444), "www.bakery.example"),
    ),
    "a form on a small site": (
        "REPORTING",
        lambda: [
            resolved(visits := flows(every(9, 4), port=80), "bakery.example"),
            requests(visits, "bakery.example", "/order.php", ["GET", "GET", "GET", "POST"]),
        ],
    ),
    "a messenger's own protocol": (
        "SUSPECT",
        lambda: [
            flows(
                [HOUR],
                dst="149.154.167.50",
                service="-",
                duration=900,
                sent=30_000,
                received=600_000,
            ),
            browsing(),
        ],
    ),
    "Internet radio": (
        "SUSPECT",
        lambda: [
            resolved(
                radio := flows(
                    [HOUR], port=8000, duration=4 * HOUR, sent=4 * 10**6, received=230 * 10**6
                ),
                "radio.example",
            ),
            requests(radio, "radio.example", "/live"),
        ],
    ),
    "a router asks for its own address": (
        "SUSPECT",
        lambda: resolved(flows(every(600, 8), port=80), "checkip.dyndns.org"),
    ),
    "a session with an appliance": ("INSIDE_SHELL", inside_session),
    "announcements to several trackers": (
        "DECOYS",
        lambda: at_many_sites("/announce?info_hash=" + "x" * 60),
    ),
    "long paths of words": ("ENCODED_PATHS", lambda: with_paths(every(300, 4), "abcdefg-/")),
    "a chat program's keep-alives": (
        "SUSPECT",
        lambda: [
            flows(
                [HOUR], service="-", duration=7 * HOUR, sent=60_000, received=50_000, packets=500
            ),
            browsing(),
        ],
    ),
}
