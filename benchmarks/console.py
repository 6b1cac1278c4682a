"""Every console page over real HTTP: on three days' incidents, then on 100,000 with 500 verdicts.
Then every pivot, with 20 million flows held and a watcher taking in 200 more a second.

    python benchmarks/console.py [--pivots [STATE]]

`--pivots` does only the last part. STATE is a folder that has the first 30 hours of `watch.BUSY`;
it is made if it is missing, and only a copy of it is changed.

Memory and CPU time are the console's.
"""

import argparse
import http.client
import random
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import psutil
from harness import WORK, Timing, report, time_command
from watch import BUSY, SETTLING_SECONDS, Watcher, files_of, watching

from flowvane.api.demo import fill_state
from flowvane.hunting.leads import SORTS
from flowvane.incidents.incident import Conduct, Incident
from flowvane.store import State, history, incidents, triage
from flowvane.synthetic.office import Office
from flowvane.synthetic.zeek import write_rotated
from flowvane.watch import casework

INCIDENTS, VERDICTS, DAYS = 100_000, 500, 90
#: A public server, at the other end of every third incident.
BUSY_HOST = "10.0.0.80"
FOLDER = WORK / "console"
HOURS_HELD, QUIET_SECONDS = 30, 60


def variant(of: Incident, number: int, chance: random.Random) -> Incident:
    """Like a real incident, with another id, host, score, day and behaviour."""
    host = f"10.9.{chance.randrange(20)}.{chance.randrange(250)}"
    earlier = timedelta(hours=chance.randrange(24 * DAYS))
    keys = [chance.getrandbits(64) for _ in range(3)]
    return replace(
        of,
        id=f"{chance.getrandbits(48):012x}",
        aliases=[],
        score=round(chance.uniform(1, 99), 1),
        sources=[host],
        destinations=[BUSY_HOST] if number % 3 == 0 else of.destinations,
        summary=of.summary.replace(of.example.src_ip, host),
        first_seen=of.first_seen - earlier,
        last_seen=of.last_seen - earlier,
        trace=of.trace._replace(
            summaries=keys,
            conducts=[Conduct(key, key, 0, 0) for key in keys[:2]],
            relatives=keys[2:],
        ),
    )


def enlarge(real: list[Incident]) -> None:
    chance = random.Random(0)
    with State(FOLDER / "state") as state, state.transaction():
        made = [variant(chance.choice(real), n, chance) for n in range(INCIDENTS - len(real))]
        casework.keep(state, [(incident, 0) for incident in made])
        first = history.hours(state)[0]
        earlier = range(first.hour - 24 * DAYS, first.hour)
        history.add_hours(state, ((hour, *first[1:], 0, 0) for hour in earlier), settled=True)
        for start, label in enumerate(("benign", "attack")):
            judged = [each.id for each in made[start:VERDICTS:2]]
            triage.give_all(state, judged, label, "benchmark")
        # As if given over the weeks, so that today's questions are still to be chosen.
        state.rows("UPDATE verdicts SET time = time - 86400 - number * 3600")


def ask(link: http.client.HTTPConnection, token: str, path: str, *bodies: str) -> None:
    for body in bodies or [None]:
        link.request("POST" if body else "GET", path, body, {"Authorization": f"Bearer {token}"})
        response = link.getresponse()
        if not response.read() or response.status != 200:
            sys.exit(f"{path} answered {response.status}")


def requests(id: str) -> dict[str, list[str]]:
    """For each job a path, and any bodies to post to it."""
    return {
        "overview of all hours": ["/?period=all"],
        "queue": ["/incidents"],
        "queue, last page": ["/incidents?standing=all&severity=low&page=2000"],
        "queue, newest first, last page": ["/incidents?severity=low&order=newest&page=2000"],
        "queue, one kind": ["/incidents?kind=beacon&order=newest"],
        "queue, a common word": ["/incidents?severity=low&search=tcp&page=2000"],
        "queue, a common word, newest first": [
            "/incidents?severity=low&search=tcp&order=newest&page=2000"
        ],
        "queue, a search that finds nothing": ["/incidents?severity=low&search=nowhere"],
        "incident with 200 flows": [f"/incidents/{id}"],
        "host": ["/hosts/10.9.3.7"],
        "host of a third of the incidents": [f"/hosts/{BUSY_HOST}?page=2000"],
        "questions": ["/questions"],
        "verdict log": ["/verdicts"],
        "models": ["/models"],
        "metrics": ["/metrics"],
        "API, a page of incidents": ["/api/incidents"],
        "API, a verdict and its undoing": [
            f"/api/incidents/{id}/verdict",
            '{"verdict": "benign"}',
            '{"verdict": "undo"}',
        ],
    }


@contextmanager
def serving(folder: Path, size: str) -> Iterator[Callable[..., Timing]]:
    """Gives a way to time a request. Reports the console's start and its peak memory."""
    command = [sys.executable, "-m", "flowvane", "console", "--port", "0", "--state", folder]
    began = time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        try:
            url = urlsplit(run.stdout.readline().strip())
            link, token = http.client.HTTPConnection(url.netloc), url.query.removeprefix("token=")
            ask(link, token, "/api/channels?host=192.0.2.0")  # which waits for the index
            started = time.perf_counter() - began

            def timed(*request: str) -> Timing:
                wall, cpu = time.perf_counter(), sum(run.cpu_times()[:2])
                ask(link, token, *request)
                return Timing(time.perf_counter() - wall, sum(run.cpu_times()[:2]) - cpu)

            yield timed
            peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())[0]
        finally:
            run.terminate()
    report(f"console, {size}: start", Timing(started, 0, int(peak_kb) / 1000))


def measure(size: str, id: str, each_page: bool) -> None:
    with serving(FOLDER / "state", size) as get:
        cold = [get(*what) for what in requests(id).values()]
        warm = {job: min(get(*what) for _ in range(3)) for job, what in requests(id).items()}
    report(f"console, {size}: slowest first visit", max(cold), under_seconds=0.2)
    for job, timing in (warm if each_page else {"slowest page": max(warm.values())}).items():
        report(f"console, {size}: {job}", timing, under_seconds=0.2)


def pivot_requests(logs: dict[str, pl.DataFrame]) -> dict[str, str]:
    """The commonest and the middling values of one hour stand for the hard and the usual case."""

    def ranked(values: pl.Series) -> tuple[str, str]:
        order = values.value_counts().sort("count", values.name, descending=True)[values.name]
        return order[0], order[len(order) // 2]

    busy_host, host = ranked(logs["conn"]["id.orig_h"])
    resolver, _ = ranked(logs["conn"]["id.resp_h"])
    busy_address, address = ranked(logs["ssl"]["id.resp_h"])
    busy_domain, domain = ranked(
        logs["ssl"]["server_name"].str.extract(r"([^.]+\.com)$").drop_nulls()
    )
    return {
        "overview": "/",
        "queue": "/incidents",
        **{f"hunt by {sort}": f"/hunt?sort={sort}" for sort in SORTS},
        "hunt, page 1,000": "/hunt?page=1000",
        "hunt, port 443": "/hunt?port=443",
        "hunt, port 123 by flows": "/hunt?port=123&sort=flows",
        "hunt, first seen in the last hour": f"/hunt?since={int(logs['dns']['ts'][0]) - 3600}",
        "a host": f"/hosts/{host}",
        "the busiest host": f"/hosts/{busy_host}",
        "the resolver of every host": f"/hosts/{resolver}",
        "an outside address": f"/hosts/{address}",
        "the busiest outside address": f"/hosts/{busy_address}",
        "a domain": f"/peers?peer={domain}",
        "the busiest domain": f"/peers?peer={busy_domain}",
        "an outside /16": f"/peers?peer={busy_address}/16",
        "search for a word": "/search?q=cloud",
        "search for a host and a port": f"/search?q={host}+443",
        "flows of a host": f"/flows?host={host}",
        "flows to port 443": "/flows?port=443",
        "flows to a domain": f"/flows?peer={domain}",
        "flows to the busiest domain": f"/flows?peer={busy_domain}",
        "API, channels of a host": f"/api/channels?host={host}",
        "API, names behind an address": f"/api/ends?of=names&peer={busy_address}",
    }


def feed(watcher: Watcher, logs: dict[str, pl.DataFrame], stop: threading.Event) -> None:
    """Write an hour's logs at 200 flows a second."""
    before = 0.0
    for flows in logs["conn"].iter_slices(200):
        end = max(before, np.max(flows["ts"].to_numpy()))
        watcher.append("conn", flows)
        for name in ("dns", "ssl", "http"):
            watcher.append(name, logs[name].filter(pl.col("ts").is_between(before, end, "right")))
        before = end
        if stop.wait(1):
            return


def pivots(held: Path) -> None:
    if not held.exists():
        with watching("pivots") as watcher:
            watcher.take_in(files_of(BUSY, range(HOURS_HELD)))
            time_command("backup", "--state", watcher.folder, "--output", WORK / "held.sqlite")
        held.mkdir()
        shutil.move(WORK / "held.sqlite", held / "state.sqlite")
    logs, stop, size = BUSY.hour(HOURS_HELD), threading.Event(), "20M flows"
    paths = pivot_requests(logs)
    with watching("pivots", held) as watcher:
        state = watcher.state
        counts, flows = state.fact("counts"), state.fact("flows_reviewed")
        stored = state.value("SELECT sum(length(data)) FROM segments WHERE kind LIKE '%lanes'")
        print(
            f"The index has {stored / 1e6:.0f} MB: {stored / counts['flows']:.1f} B for each flow"
        )
        feeder = threading.Thread(target=feed, args=(watcher, logs, stop))
        feeder.start()
        try:
            # The new hour begins with a checkpoint.
            watcher.until(lambda: state.fact("flows_reviewed") > flows + 2000)
            watcher.until(lambda: not state.fact("checkpoints") and state.fact("indexed_through"))
            # A folder that was judged by other rules is swept, which is no part of an idle watcher.
            print(f"Cancelled a sweep of {len(state.fact('sweep', []))} shares")
            state.note(sweep=[])
            time.sleep(SETTLING_SECONDS)
            cpu = watcher.cpu
            time.sleep(QUIET_SECONDS)
            share = (watcher.cpu - cpu) / QUIET_SECONDS
            job = f"watch, {size}: CPU-seconds for each second, between checkpoints"
            report(job, Timing(share, share), under_seconds=0.1)
            with serving(watcher.folder, size) as get:
                for job, path in paths.items():
                    median = sorted(get(path) for _ in range(5))[2]
                    report(f"console, {size}: {job}", median, under_seconds=0.3)
            host = paths["a host"].removeprefix("/hosts/")
            timing = time_command("hunt", "--state", watcher.folder, "--host", host, repeat=3)
            report(f"hunt --state --host, {size}, as a whole process", timing)
        finally:
            stop.set()
            feeder.join()


def incident_pages() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    write_rotated(FOLDER / "logs", Office(seed=7))
    fill_state(FOLDER / "logs", FOLDER / "state")
    with State(FOLDER / "state") as state:
        real = incidents.current(state)
    longest = max(real, key=lambda incident: incident.flows).id
    measure(f"{len(real)} incidents", longest, each_page=False)
    enlarge(real)
    measure(f"{INCIDENTS:,} incidents", longest, each_page=True)
    shutil.rmtree(FOLDER)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pivots", nargs="?", type=Path, const=WORK / "held", metavar="STATE")
    if not (held := parser.parse_args().pivots):
        incident_pages()
    pivots(held or WORK / "held")


if __name__ == "__main__":
    main()
