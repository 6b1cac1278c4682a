"""What every benchmark shares: timing a call or a whole process, and reporting a row.

A benchmark is a script in this folder that calls `report` once for each job.
"""

import json
import os
import shutil
import subprocess
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import NamedTuple

from flowvane.synthetic.campus import Campus
from flowvane.synthetic.office import Office
from flowvane.synthetic.zeek import write_log, write_logs

#: Generated inputs are kept here between runs.
WORK = Path(__file__).parent / ".work"
PEERS = WORK / "peers"
RESULTS = WORK / "results.jsonl"
WORK.mkdir(exist_ok=True)


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float | None = None


def install_peers(*requirements: str) -> None:
    """Make peers importable without their dependencies, whose pins would change the environment."""
    PEERS.mkdir(exist_ok=True)
    uv = shutil.which("uv")
    pip = (
        [uv, "pip", "install", "-p", sys.executable]
        if uv
        else [sys.executable, "-m", "pip", "install"]
    )
    for requirement in requirements:
        if not (PEERS / requirement).exists():
            subprocess.run([*pip, "-q", "--no-deps", "--target", PEERS, requirement], check=True)
            (PEERS / requirement).touch()
    sys.path.append(str(PEERS))


def time_call(call: Callable[[], object], repeat: int = 3, warm: bool = True) -> Timing:
    """The best of `repeat` calls in this process, after one more to warm up."""
    if warm:
        call()
    timings = []
    for _ in range(repeat):
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        timings.append(Timing(time.perf_counter() - wall, time.process_time() - cpu))
    return min(timings)


def time_process(*command: object, repeat: int = 1, env: dict[str, str] | None = None) -> Timing:
    """The best of `repeat` runs of a whole process, with its peak memory."""
    timings = []
    for _ in range(repeat):
        with TemporaryFile("w+") as errors, NamedTemporaryFile("r") as usage:
            began = time.perf_counter()
            # GNU time, because a child's own peak starts from that of a large parent.
            done = subprocess.run(
                ["time", "-f", "%U %S %M", "-o", usage.name, *map(str, command)],
                stdout=subprocess.DEVNULL,
                stderr=errors,
                env={**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(env or {})},
            )
            seconds = time.perf_counter() - began
            if done.returncode:
                errors.seek(0)
                sys.exit(f"{command} failed:\n{errors.read()}")
            user, system, peak_kb = map(float, usage.read().split())
        timings.append(Timing(seconds, user + system, peak_kb / 1000))
    return min(timings)


def time_command(*arguments: object, repeat: int = 1, env: dict[str, str] | None = None) -> Timing:
    """`time_process`, for the `flowvane` command."""
    return time_process(sys.executable, "-m", "flowvane", *arguments, repeat=repeat, env=env)


def time_script(source: str, *arguments: object, repeat: int = 1) -> Timing:
    """`time_process`, for a few lines of Python."""
    return time_process(sys.executable, "-c", source, *arguments, repeat=repeat)


def report(
    job: str,
    ours: Timing,
    *,
    peer: str | None = None,
    theirs: Timing | None = None,
    at_least: float | None = None,
    under_seconds: float | None = None,
) -> None:
    """Record one job. `at_least` is the speed-up over the peer that it must reach."""
    ratio = theirs.seconds / ours.seconds if theirs else None
    met = None
    if at_least is not None and ratio is not None:
        met = ratio >= at_least
    elif under_seconds is not None:
        met = ours.seconds < under_seconds
    row = {
        "job": job,
        "ours": ours._asdict(),
        "peer": peer,
        "theirs": theirs and theirs._asdict(),
        "ratio": ratio,
        "target": f"{at_least:g}x" if at_least else under_seconds and f"{under_seconds:g} s",
        "met": met,
    }
    with RESULTS.open("a") as results:
        print(json.dumps(row), file=results)
    versus = f", {ratio:.1f}x {peer} (CPU {theirs.cpu_seconds:.3g} s)" if theirs else ""
    memory = f", {ours.peak_mb:.0f} MB" if ours.peak_mb else ""
    missed = "  MISSED" if met is False else ""
    print(f"{job}: {ours.seconds:.3g} s (CPU {ours.cpu_seconds:.3g} s){memory}{versus}{missed}")


def zeek_log(name: str, office: Office, **options: bool) -> Path:
    """A generated Zeek log, written on first use."""
    if not (path := WORK / name).exists():
        write_log(draft := WORK / f"draft.{name}", office, **options)
        draft.rename(path)
    return path


def campus_logs(campus: Campus) -> Path:
    """A folder of generated conn, dns, ssl and http logs, rotated hourly, written on first use."""
    name = f"campus-{zlib.crc32(repr(campus).encode()):08x}"
    if not (folder := WORK / name).exists():
        write_logs(draft := WORK / f"draft.{name}", campus)
        draft.rename(folder)
    return folder
