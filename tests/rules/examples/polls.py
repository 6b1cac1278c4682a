import numpy as np
from protocol_logs import requests
from traffic import (
    HOUR,
    chance,
    every,
    flows,
)


def one_connection(period, count, host, size=200):
    each = flows(every(period, count, jitter=0.2), port=80, src_port=50_000)
    whole = flows([HOUR], port=80, src_port=50_000, duration=period * count, sent=400 * count)
    return [whole, requests(each.with_columns(serial=whole["serial"][0]), host, "/news", size=size)]


ATTACKS = {
    "a timer with full jitter": (
        "RETURNING",
        "medium",
        lambda: flows(every(120, 300, jitter=0.99)),
    ),
    "a change of pace": (
        "RETURNING",
        "medium",
        lambda: flows(HOUR + np.cumsum(np.repeat([10, 60, 300, 30, 900], [50, 40, 30, 40, 12]))),
    ),
    "no sleep at all": (
        "RETURNING",
        "medium",
        lambda: flows(every(0.3, 1500, jitter=0.9), port=80),
    ),
    "requests in one connection": (
        "POLLING",
        "medium",
        lambda: one_connection(5, 40, "203.0.113.50"),
    ),
}

TWINS = {
    "irregular browsing": ("RETURNING", lambda: flows(chance().uniform(0, 10 * HOUR, 300))),
    "a stream of video": ("POLLING", lambda: one_connection(5, 400, "203.0.113.50", size=900_000)),
}
