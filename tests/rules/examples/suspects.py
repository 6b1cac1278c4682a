from protocol_logs import hellos, requests, resolved
from traffic import HOUR, every, flows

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
}
