"""Hand-placed flows, to put on top of a quiet made-up office."""

from functools import cache

import numpy as np
import polars as pl

import flowvane
from flowvane import addresses
from flowvane.synthetic import zeek
from flowvane.synthetic.office import Office

START = Office.start.timestamp()
HOUR, DAY = 3600, 86_400
DESK, SERVER, OUTSIDER = "10.8.0.5", "10.0.0.80", "203.0.113.200"
_SERVICES = {(443, 6): "ssl", (80, 6): "http", (53, 17): "dns"}


def flows(
    times, src=DESK, dst="203.0.113.50", port=443, *, proto=6, state="SF", sent=900, received=1500,
    duration=0.2, service=None, src_port=None, packets=None, label="attack",
):  # fmt: skip
    """Flows at these seconds after START. Any argument may be a list with a value for each."""
    times = START + np.asarray(times, float)
    rng = np.random.default_rng([len(times), int(times[0])])

    def each(value):
        return np.broadcast_to(value, len(times))

    def numbers(texts):
        return addresses.from_text(pl.Series(each(texts))).cast(pl.Int64)

    if state in ("S0", "REJ") and proto == 6:
        sent, received, packets = 60, 40 * (state == "REJ"), 1
    if service is None:  # as a sensor would recognise it
        service = _SERVICES.get((port, proto), "-") if np.isscalar(port) and state == "SF" else "-"
    opening = 5 if proto == 6 else 1
    frame = pl.DataFrame(
        {
            "ts": times,
            "src_ip": numbers(src),
            "src_port": each(
                rng.integers(32_768, 61_000, len(times)) if src_port is None else src_port
            ),
            "dst_ip": numbers(dst),
            "dst_port": each(port),
            "serial": rng.integers(10**17, 10**18, len(times)),
            "proto": proto,
            "service": service,
            "state": state,
            "label": label,
            "duration": each(duration).astype(float),
            "src_packets": each(packets or opening + each(sent) // 1400),
            "dst_packets": each(
                np.minimum(received, 1) * (packets or opening + each(received) // 1400)
            ),
            "src_bytes": each(sent),
            "dst_bytes": each(received),
        }
    )
    return frame.cast(office().schema)


def every(period, count, start=HOUR, jitter=0.0):
    gaps = period * (1 + jitter * np.random.default_rng(count).uniform(-1, 1, count))
    return start + np.cumsum(gaps)


def chance():
    return np.random.default_rng(0)


def random_labels(count, length):
    letters = chance().choice(list("abcdefghijklmnopqrstuvwxyz234567"), (count, length))
    return ["".join(each) for each in letters]


def hosts(prefix, count):
    """`hosts("10.9", 300)` is 10.9.0.1 and the 299 after it."""
    return [f"{prefix}.{n // 250}.{n % 250 + 1}" for n in range(count)]


@cache
def office(hours=12, seed=0):
    """Everyday traffic. The hour of the benign change is never reached."""
    longer = Office(hosts=20, hours=10 * hours, flows=4000 * hours, seed=seed, attacks=False)
    return pl.concat(map(longer.hour, range(hours)))


def write(path, *parts, **options):
    zeek.write_log(path, [pl.concat(parts).sort("ts")], **options)
    return path


def append(path, *parts):
    with path.open("ab") as log:
        log.write(zeek.rows(zeek.as_logged(pl.concat(parts).sort("ts"))))


def scan(folder, *parts, **options):
    return flowvane.scan(write(folder / "conn.log", office(), *parts), **options)


def records(incidents):
    return [incident.as_dict() for incident in incidents]


def port_scan(start=2 * HOUR, src=DESK, dst="10.0.0.10", ports=300):
    return flows(every(0.05, ports, start), src, dst, 1000 + np.arange(ports), state="REJ")


def beacon(start=HOUR, count=200, **options):
    return flows(every(120, count, start, jitter=0.3), **options)


def backup(night, size=2e9, **options):
    options = {"dst": "192.0.2.50"} | options
    return flows(
        [night * DAY + 2 * HOUR], sent=int(size), received=int(size / 100), duration=900, **options
    )
