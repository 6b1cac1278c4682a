"""Score `scan` on the casebook of real intrusions, and print the tables for docs/casebook.md.

    python benchmarks/casebook.py [--captures | --busy [--seed N]] [CASE...]

`--busy` lays each attack into a synthetic day of 300 hosts, and scans that day alone too.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import polars as pl

import flowvane
from flowvane.engine.review import review
from flowvane.engine.survey import Survey, scatter, shards_for, survey
from flowvane.features import summaries, topics
from flowvane.features.home import Home
from flowvane.incidents.findings import Knowledge
from flowvane.incidents.incident import Incident
from flowvane.readers import ReadOptions, Tally, read_batches
from flowvane.synthetic.campus import Campus
from flowvane.workers import LocalWorkers

CASEBOOK = Path(__file__).parents[2] / "shared" / "data" / "casebook"
#: Narrow, because some cases have their attacker elsewhere in 10.0.0.0/8.
CAMPUS_HOME = ["10.0.0.0/24", "10.8.0.0/16"]


class Result(NamedTuple):
    #: For each known item, the place and the kind of the first incident that names it.
    items: list[tuple[int, str] | None]
    #: Incidents that name no item: those that touch no attacked host, and those that do.
    false: int
    others: int

    @property
    def best(self) -> float:
        return min((item[0] for item in self.items if item), default=float("inf"))

    def cells(self) -> list[str]:
        told = (f"{item[0]} {item[1]}" if item else "**missed**" for item in self.items)
        return [", ".join(told), str(self.false), str(self.others)]


def cases(folder: Path = CASEBOOK) -> list[dict]:
    """Every case that has ground truth."""
    listed = json.loads((folder / "cases.json").read_text(encoding="utf-8"))
    return [case for case in listed if case["kind"] != "unknown"]


def judge(case: dict, incidents: Sequence[Incident]) -> Result:
    ranked = list(enumerate(incidents, start=1))
    items = [
        next(((place, each.title) for place, each in ranked if names(each, item)), None)
        for item in case["truth"]
    ]
    attacked = {host for item in case["truth"] for host in _hosts(item)}
    attacked.update(case.get("also_infected", ()))
    rest = [each for each in incidents if not any(names(each, item) for item in case["truth"])]
    others = sum(not attacked.isdisjoint(each.sources + each.destinations) for each in rest)
    return Result(items, len(rest) - others, others)


def _hosts(item: dict) -> set[str]:
    return {item["host"], *item.get("aliases", ())}


def names(incident: Incident, item: dict) -> bool:
    """Whether it has the item's host, and its domain or else its address and port."""
    ends = {*incident.sources, *incident.destinations}
    if _hosts(item).isdisjoint(ends):
        return False
    for known in item["domains"]:
        if any(f".{known}".endswith(f".{d}") or d.endswith(f".{known}") for d in incident.domains):
            return True
    if item["ports"] and set(item["ports"]).isdisjoint(incident.ports):
        return False
    if item["addresses"] or item["domains"]:
        return not ends.isdisjoint(item["addresses"])
    return not _hosts(item).isdisjoint(incident.sources)


def totals(results: Sequence[Result], top: int) -> str:
    counts = Counter(top=top)
    for result in results:
        counts.update(
            attacks=bool(result.items),
            found=result.best <= top,
            items=len(result.items),
            listed=sum(map(bool, result.items)),
            false=result.false,
            others=result.others,
        )
    return (
        "{found} of {attacks} attacks in the top {top}; {listed} of {items} items listed; "
        "{false} false incidents; {others} others on attacked hosts"
    ).format_map(counts)


def summarised(logs: Path, shift: timedelta = timedelta()) -> Iterator[pl.DataFrame]:
    for batch in read_batches(logs, ReadOptions(), Tally()):
        flows, events = (rows.with_columns(pl.col("ts") + shift) for rows in batch[:2])
        yield from (summaries.summarise(flows), topics.summarise(events))


def laid_in(case: dict, day: datetime) -> list[pl.DataFrame]:
    """A case's summaries, moved to a day. A short attack begins at nine, a long one at midnight."""
    logs = CASEBOOK / case["name"] / "logs"
    first, last = flowvane.read(logs).select(a=pl.min("ts"), b=pl.max("ts")).row(0)
    begins = day + timedelta(hours=9 * (last - first < timedelta(hours=15)))
    return list(summarised(logs, begins - first))


def surveyed(parts: list[pl.DataFrame], home: list[str]) -> Survey:
    workers, shards = LocalWorkers(), shards_for(sum(part["flows"].sum() for part in parts))
    scattered = workers.run(scatter, ((part, shards) for part in parts))
    return survey(scattered, shards, Home.parse(home), workers)


def listed(parts: list[pl.DataFrame], home: list[str]) -> list[Incident]:
    """What `scan` would list for the logs behind these summaries."""
    found = review(surveyed(parts, home), Knowledge(), LocalWorkers())
    return [incident for incident in found.incidents if not incident.unlisted]


def among_busy_traffic(chosen: list[dict], seed: int) -> Iterator[tuple[dict, Result]]:
    from harness import campus_logs

    campus = Campus(hosts=300, hours=24, flows=1_200_000, seed=seed)
    background = [summaries.merge(pl.concat(summarised(campus_logs(campus))))]
    alone = listed(background, CAMPUS_HOME)
    print(f"The background alone lists {len(alone)}.", *(i.summary for i in alone), sep="\n")
    for case in chosen:
        if case["truth"]:
            attack = laid_in(case, campus.start)
            yield case, judge(case, listed(background + attack, CAMPUS_HOME + case["home"]))


def alone(chosen: list[dict], part: str, folder: Path = CASEBOOK) -> Iterator[tuple[dict, Result]]:
    for case in chosen:
        if (inputs := folder / case["name"] / part).exists():
            yield case, judge(case, flowvane.scan(inputs, home=case["home"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE")
    parser.add_argument("--captures", action="store_true", help="read packets, not logs")
    parser.add_argument("--busy", action="store_true", help="lay each attack into 300 hosts")
    parser.add_argument("--seed", type=int, default=0, help="for the 300 hosts")
    given = parser.parse_args()
    chosen = [case for case in cases() if case["name"] in given.names or not given.names]
    if given.busy:
        scored = among_busy_traffic(chosen, given.seed)
    else:
        scored = alone(chosen, "capture" if given.captures else "logs")
    results = []
    for case, result in scored:
        print(f"| `{case['name']}` | {' | '.join(result.cells())} |", flush=True)
        results.append(result)
    print(totals(results, top=5 if given.busy else 3))


if __name__ == "__main__":
    main()
