from protocol_logs import requests, resolved
from traffic import HOUR, flows


def fetch(host, uri):
    fetching = flows([HOUR], port=80, received=400_000)
    kinds = [["application/x-dosexec"]]
    return [resolved(fetching, host), requests(fetching, host, uri, resp_mime_types=kinds)]


ATTACKS = {
    "a camera fetches a small program": (
        "DOWNLOAD",
        "low",
        lambda: flows([5 * HOUR], "10.0.3.3", port=80, received=90_000),
    ),
    "a program named as a picture": (
        "EXECUTABLE",
        "medium",
        lambda: fetch("qzshop.example", "/logo.png"),
    ),
}

TWINS = {
    "a camera fetches its vendor's update": (
        "DOWNLOAD",
        lambda: resolved(
            flows([5 * HOUR], "10.0.3.3", port=80, received=90_000), "download.axis.com"
        ),
    ),
    "an update": ("EXECUTABLE", lambda: fetch("download.windowsupdate.com", "/patch.exe")),
}
