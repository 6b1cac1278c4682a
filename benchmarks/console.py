"""Every console page over real HTTP: on three days' incidents, then on 100,000 with 500 verdicts.

Memory is the console's peak. CPU time is only the client's, so go by wall time.
"""

import http.client
import random
import re
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from harness import WORK, Timing, report, time_call

from flowvane.api.demo import fill_state
from flowvane.incidents.incident import Incident
from flowvane.store import State, history, incidents, triage
from flowvane.synthetic.office import Office
from flowvane.synthetic.zeek import write_rotated
from flowvane.watch import casework

INCIDENTS, VERDICTS, DAYS = 100_000, 500, 90
#: A public server, at the other end of every third incident.
BUSY_HOST = "10.0.0.80"
FOLDER = WORK / "console"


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
        trace=of.trace._replace(summaries=keys, signatures=keys[:2], relatives=keys[2:]),
    )


def enlarge(real: list[Incident]) -> None:
    chance = random.Random(0)
    with State(FOLDER / "state") as state, state.transaction():
        made = [variant(chance.choice(real), n, chance) for n in range(INCIDENTS - len(real))]
        casework.keep(state, [(incident, 0) for incident in made])
        first = history.hours(state)[0]
        earlier = range(first.hour - 24 * DAYS, first.hour)
        history.add_hours(state, ((hour, *first[1:], 0, 0) for hour in earlier), settled=True)
        for each in made[:VERDICTS]:
            triage.give(state, each.id, chance.choice(["benign", "attack"]), "benchmark")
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


def measure(size: str, id: str, each_page: bool) -> None:
    command = [sys.executable, "-m", "flowvane", "console", "--port", "0", "--state"]
    began = time.perf_counter()
    with subprocess.Popen([*command, FOLDER / "state"], stdout=subprocess.PIPE, text=True) as run:
        try:
            url = urlsplit(run.stdout.readline().strip())
            link, token = http.client.HTTPConnection(url.netloc), url.query.removeprefix("token=")
            ask(link, token, "/healthz")
            started = time.perf_counter() - began
            calls = {job: partial(ask, link, token, *what) for job, what in requests(id).items()}
            cold = [time_call(call, repeat=1, warm=False) for call in calls.values()]
            warm = {job: time_call(call, warm=False) for job, call in calls.items()}
            peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text())[0]
        finally:
            run.terminate()
    report(f"console, {size}: start", Timing(started, 0, int(peak_kb) / 1000))
    report(f"console, {size}: slowest first visit", max(cold), under_seconds=0.2)
    for job, timing in (warm if each_page else {"slowest page": max(warm.values())}).items():
        report(f"console, {size}: {job}", timing, under_seconds=0.2)


def main() -> None:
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


if __name__ == "__main__":
    main()
