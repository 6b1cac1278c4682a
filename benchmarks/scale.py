"""Input larger than memory on one machine, and the cost of a Ray cluster. Needs 20 GB of disk."""

import sys
import threading
import time
from pathlib import Path

import psutil
from harness import Timing, report, time_call, time_command, zeek_log

import flowvane
from flowvane.synthetic.office import Office
from flowvane.workers._ray import connect

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from ray_cluster import three_nodes


def one_machine() -> None:
    timings = []
    for millions in (5, 50):
        office = Office(hosts=1000, hours=24 * millions // 5, flows=990_000 * millions, seed=31)
        timings.append(time_command("scan", zeek_log(f"{millions}m.log", office), repeat=2))
    report("scan, 5M flows", timings[0])
    report(
        "scan, 50M flows, at 80% of that speed or more",
        timings[1],
        under_seconds=round(timings[0].seconds * 12.5, 1),
    )


def on_cluster(call) -> tuple[object, Timing]:
    """The CPU time of this process and all of Ray's, and the largest worker's memory."""
    me, done, peak = psutil.Process(), threading.Event(), 0.0

    def cpu() -> float:
        return sum(sum(each.cpu_times()[:4]) for each in [me, *me.children(recursive=True)])

    def look() -> None:
        nonlocal peak
        workers = [each for each in me.children(recursive=True) if each.name().startswith("ray::")]
        while not done.wait(0.2):
            peak = max(peak, *(each.memory_info().rss for each in workers if each.is_running()))

    (looking := threading.Thread(target=look)).start()
    began, used = time.perf_counter(), cpu()
    result = call()
    timing = Timing(time.perf_counter() - began, cpu() - used, peak / 1e6)
    done.set()
    looking.join()
    return result, timing


def cluster() -> None:
    logs = {
        "10M flows": zeek_log("10m.log", Office(hosts=1000, flows=9_700_000, seed=32)),
        "10M flows, 80% from one host": zeek_log(
            "hot.log", Office(hosts=1000, flows=9_700_000, seed=33, hot_share=0.92)
        ),
    }
    with three_nodes(object_store_memory=2_000_000_000) as nodes, connect(nodes.address):
        for job, log in logs.items():
            expected = list(flowvane.scan(log, all=True))
            alone = time_call(lambda log=log: flowvane.scan(log), repeat=1, warm=False)

            def scan(log=log, **options):
                return list(flowvane.scan(log, all=True, cluster=nodes.address, **options))

            scan()
            found, timing = on_cluster(scan)
            assert found == expected, "the cluster found other incidents"
            report(f"scan --cluster, {job}", timing, peer="one process", theirs=alone)
            report(
                "The same, as the CPU time of all of Ray against 1.5 times one process's",
                Timing(timing.cpu_seconds, timing.cpu_seconds),
                under_seconds=round(1.5 * alone.cpu_seconds, 1),
            )

        def lose_a_node(done: int, total: int, flows: int) -> None:
            if done > total / 2 and len(nodes.worker_nodes) == 2:
                nodes.remove_node(next(iter(nodes.worker_nodes)), allow_graceful=False)

        began = time.perf_counter()
        assert scan(progress=lose_a_node) == expected, "losing a node changed the incidents"
        report(
            "scan --cluster, the same, losing a node halfway",
            Timing(time.perf_counter() - began, 0),
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("one_machine", "cluster"):
        globals()[name]()
