"""`watch` on heavy-tailed traffic with names: what new flows cost, and what old ones take up."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from harness import WORK, Timing, campus_logs, report, time_command
from polars import col

from flowvane.features.summaries import HOUR
from flowvane.store import State
from flowvane.store.status import status
from flowvane.synthetic import zeek
from flowvane.synthetic.campus import Campus

#: 200 flows a second on average. The first six hours have 2 million, and the first 30 have 20.
BUSY = Campus(hours=36, rate=200, seed=21)
#: Three retention periods of a week each, and a day.
WEEKS = Campus(hours=22 * 24, flows=22_000_000, seed=22)
STEADY_SECONDS = 120
#: A checkpoint falls as the hour begins. Its cost is counted by the flow instead.
SETTLING_SECONDS = 40


class Watcher:
    def __init__(self, folder: Path) -> None:
        self.logs, self.folder, self.out = folder / "logs", folder / "state", folder / "out.jsonl"
        self.logs.mkdir()
        self.out.write_text("")
        self.state = State(self.folder, create=True)
        command = [sys.executable, "-m", "flowvane", "watch", self.logs, "--state", self.folder]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = psutil.Popen([*command, "--forward", self.out], **quiet)
        self.peak_mb = 0.0
        self.most_bytes = 0

    @property
    def cpu(self) -> float:
        return sum(self.process.cpu_times()[:2])

    @property
    def bytes_on_disk(self) -> int:
        return sum(file.stat().st_size for file in self.folder.glob("state.sqlite*"))

    def until(self, condition: Callable[[], object], seconds: float = 3000) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            assert self.process.poll() is None and time.monotonic() < deadline, "it never happened"
            self.peak_mb = max(self.peak_mb, self.process.memory_info().rss / 1e6)
            self.most_bytes = max(self.most_bytes, self.bytes_on_disk)
            time.sleep(0.1)

    def take_in(self, files: list[Path]) -> Timing:
        """Hand it some rotated logs, and wait until it has reviewed them."""
        began, cpu, self.peak_mb = time.monotonic(), self.cpu, 0
        for file in files:
            (self.logs / f"{file.parent.name}.{file.name}").hardlink_to(file)
        self.until(lambda: self.cpu > cpu + 1)
        self.until(self._is_caught_up)
        return Timing(time.monotonic() - began, self.cpu - cpu, self.peak_mb)

    def append(self, name: str, rows: pl.DataFrame) -> None:
        with (self.logs / f"{name}.log").open("ab") as log:
            log.write((b"" if log.tell() else zeek.header(rows, name)) + zeek.rows(rows))

    def has_announced(self, server: str) -> bool:
        events = map(json.loads, self.out.read_text().splitlines())
        return any(server in event.get("destinations", ()) for event in events)

    def _is_caught_up(self) -> bool:
        now = status(self.state)
        if now["lag_bytes"] or now["unreviewed_flows"]:
            return False
        time.sleep(2.5)  # the lag is only as fresh as the pulse
        has_upkeep = self.state.fact("checkpoints") or self.state.fact("unmerged")
        return status(self.state)["flows"] == now["flows"] and not has_upkeep

    def is_idle(self) -> bool:
        cpu = self.cpu
        time.sleep(7)
        return self.cpu - cpu < 0.35


@contextmanager
def watching(name: str = "watched", held: Path | None = None) -> Iterator[Watcher]:
    """It starts with a copy of the state folder `held`, if one is given."""
    shutil.rmtree(folder := WORK / name, ignore_errors=True)
    folder.mkdir()
    if held:
        shutil.copytree(held, folder / "state")
    watcher = Watcher(folder)
    try:
        yield watcher
    finally:
        if watcher.process.poll() is None:
            watcher.process.kill()
        watcher.process.wait()
        shutil.rmtree(folder)


def files_of(campus: Campus, hours: range) -> list[Path]:
    """Rotated files are named after their day and hour."""
    logs = campus_logs(campus)
    times = (campus.start + timedelta(hours=hour) for hour in hours)
    return [file for each in times for file in logs.glob(f"{each:%Y-%m-%d/*.%H.log.gz}")]


def beacon(conn: pl.DataFrame, server: str, ends: float) -> pl.DataFrame:
    """60 check-ins, copied from one ordinary connection."""
    ordinary = conn.filter(col("id.resp_p") == 443, col("conn_state") == "SF", col("duration") < 9)
    return ordinary[[0] * 60].with_columns(
        pl.Series("id.orig_p", 40_000 + np.arange(60)),
        pl.lit(server).alias("id.resp_h"),
        ts=ends - 30.0 * np.arange(60)[::-1],
        uid=pl.Series([f"C{server}x{n}" for n in range(60)]),
    )


def one_beacon(watcher: Watcher, hour: int) -> float:
    conn, server = BUSY.hour(hour - 1)["conn"], f"203.0.113.{hour}"
    watcher.until(watcher.is_idle)
    rows = beacon(conn, server, BUSY.start.timestamp() + 3600 * hour - 1)
    cpu, written = watcher.cpu, watcher.process.io_counters().write_chars
    began = time.monotonic()
    watcher.append("conn", rows)
    watcher.until(lambda: watcher.has_announced(server), 120)
    seconds = time.monotonic() - began
    time.sleep(2)
    cpu, written = watcher.cpu - cpu, watcher.process.io_counters().write_chars - written
    held = status(watcher.state)["flows"] / 1e6
    job = f"watch: one new beacon with {held:.0f}M flows held"
    report(
        f"{job} ({cpu:.2f} CPU-s, {written / 1e6:.1f} MB written)",
        Timing(seconds, cpu),
        under_seconds=10,
    )
    return cpu


def steady(watcher: Watcher, hour: int, cpu_for_each_flow: float) -> None:
    """Write the start of an hour's logs at 200 flows a second, with a beacon now and then."""
    logs = BUSY.hour(hour)
    ends = logs["conn"]["ts"].gather(np.arange(1, STEADY_SECONDS + 1) * 200).cum_max()
    planted, delays = {}, []
    cpu, began, before = watcher.cpu, time.monotonic(), 0.0
    for second, end in enumerate(ends):
        watcher.append("conn", logs["conn"][200 * second : 200 * second + 200])
        for name in ("dns", "ssl", "http"):
            watcher.append(name, logs[name].filter(col("ts").is_between(before, end, "right")))
        if second == SETTLING_SECONDS:
            cpu = watcher.cpu
        if second % 23 == 10:
            watcher.append("conn", beacon(logs["conn"], server := f"198.51.100.{second}", end))
            planted[server] = time.monotonic()
        before = end
        while time.monotonic() < began + second + 1:
            for server in [each for each in planted if watcher.has_announced(each)]:
                delays.append(time.monotonic() - planted.pop(server))
            time.sleep(0.1)
    assert not planted, "a beacon was not announced"
    share = (watcher.cpu - cpu) / (STEADY_SECONDS - SETTLING_SECONDS) + 200 * cpu_for_each_flow
    report(
        "watch: CPU-seconds for each second at 200 flows a second",
        Timing(share, share),
        under_seconds=0.1,
    )
    report(
        f"watch: a beacon among them is announced, worst of {len(delays)}",
        Timing(max(delays), 0),
        under_seconds=10,
    )


def cost_of_new_flows() -> None:
    with watching() as watcher:
        watcher.take_in(files_of(BUSY, range(6)))
        little = one_beacon(watcher, 6)
        before = status(watcher.state)["flows"]
        took = watcher.take_in(files_of(BUSY, range(6, 30)))
        flows = status(watcher.state)["flows"] - before
        report(f"watch: catching up on {flows / 1e6:.0f}M flows and their events", took)
        ratio = one_beacon(watcher, 30) / little
        report(
            "watch: the second beacon's CPU time over the first's",
            Timing(ratio, 0),
            under_seconds=1.5,
        )
        steady(watcher, 30, took.cpu_seconds / flows)
        report("status", time_command("status", "--state", watcher.folder, repeat=3))
        began = time.monotonic()
        watcher.process.terminate()
        watcher.process.wait()
        report("watch: SIGTERM ends it", Timing(time.monotonic() - began, 0), under_seconds=5)


def room_for_old_flows() -> None:
    with watching() as watcher:
        counted, logs = {}, WEEKS.hour(12)
        # A look-up counts as one event here, however many addresses its answer has.
        rows_for_each_flow = sum(map(len, logs.values())) / len(logs["conn"])
        for day in range(WEEKS.hours // 24):
            watcher.most_bytes = 0
            took = watcher.take_in(files_of(WEEKS, range(24 * day, 24 * day + 24)))
            now = status(watcher.state)
            counted[day] = now["flows"] * rows_for_each_flow
            if day and day % 7 == 0:
                horizon = watcher.state.fact("horizon") - WEEKS.start.timestamp() * 1e6 // HOUR
                retained = counted[day] - counted.get(horizon // 24 - 1, 0)
                size, most = watcher.bytes_on_disk, watcher.most_bytes
                job = f"watch: day {day + 1}, with a state folder of {size / 1e6:,.0f} MB"
                each = f"{size / retained:.1f} B for each retained flow or event"
                report(f"{job} ({each}; {most / 1e6:,.0f} MB at most that day)", took)


def main() -> None:
    cost_of_new_flows()
    room_for_old_flows()


if __name__ == "__main__":
    main()
