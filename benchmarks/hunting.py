"""Score the model of channels by itself on the casebook, and print the tables for docs/hunting.md.

    python benchmarks/hunting.py TRIAL [--seed N] [--units N] [--roles N] [CASE...]

`alone` ranks each case's own channels, and `busy` lays the case into a synthetic day of 300 hosts.
`no-rules` switches every rule off, and scans three clean days followed by one with the attack.
`look-alikes` gives verdicts on random incidents, and counts the others that they raise.
"""

import argparse
from collections.abc import Iterator
from datetime import timedelta
from types import SimpleNamespace
from unittest import mock

import numpy as np
import polars as pl
from casebook import CAMPUS_HOME, CASEBOOK, cases, laid_in, listed, names, summarised, surveyed
from harness import campus_logs

import flowvane
from flowvane.adaptation.likeness import Likeness
from flowvane.api.hunt import of_survey
from flowvane.features import summaries
from flowvane.hunting import model
from flowvane.hunting.leads import Choice
from flowvane.incidents import findings, portraits
from flowvane.synthetic.campus import Campus
from flowvane.workers import LocalWorkers

#: These cases have no control channel or tunnel among their known items.
OTHER_ATTACKS = {
    "otrf-purplesharp", "simda-dga", "slowloris", "smb-hydra", "tinba-dga", "wannacry-lan",
    "wannacry-scan",
}  # fmt: skip


def place(case: dict, parts: list[pl.DataFrame], home: list[str]) -> int | None:
    """The rank of the first known item among the first hundred channels."""
    found = of_survey(surveyed(parts, home), Choice(), "score", 100, LocalWorkers())[0]
    for rank, row in enumerate(found.iter_rows(named=True), start=1):
        channel = SimpleNamespace(
            sources=[row["source"]],
            destinations=row["addresses"],
            domains=[row["domain"]] if row["domain"] else [],
            ports=[row["port"]],
        )
        if any(names(channel, item) for item in case["truth"]):
            return rank
    return None


def background(campus: Campus) -> list[pl.DataFrame]:
    return [summaries.merge(pl.concat(summarised(campus_logs(campus))))]


def ranks(chosen: list[dict], busy: bool, seed: int) -> Iterator[str]:
    campus, top = Campus(hosts=300, hours=24, flows=1_200_000, seed=seed), 10 if busy else 3
    others, hits = background(campus) if busy else [], 0
    for case in chosen:
        if busy:
            rank = place(case, others + laid_in(case, campus.start), CAMPUS_HOME + case["home"])
        else:
            rank = place(case, list(summarised(CASEBOOK / case["name"] / "logs")), case["home"])
        hits += bool(rank and rank <= top)
        yield f"| `{case['name']}` | {rank or 'past 100'} |"
    yield f"{hits} of {len(chosen)} in the top {top}"


def without_rules(chosen: list[dict], seed: int) -> Iterator[str]:
    campus = Campus(hosts=300, hours=96, flows=1_200_000, seed=seed)
    others, matches = background(campus), findings._matches

    def only_the_model(*arguments: object) -> dict:
        return {k: rows for k, rows in matches(*arguments).items() if k == findings.ODD_CHANNEL}

    with mock.patch.object(findings, "_matches", only_the_model):
        yield f"The four days alone list {len(listed(others, CAMPUS_HOME))}."
        found, items, most_false = 0, [], 0
        for case in chosen:
            attack = laid_in(case, campus.start + timedelta(days=3))
            incidents = listed(others + attack, CAMPUS_HOME + case["home"])
            named = [any(names(each, item) for each in incidents) for item in case["truth"]]
            false = sum(each.sources[0].startswith(("10.8.", "10.0.0.")) for each in incidents)
            found, items, most_false = found + any(named), items + named, max(most_false, false)
            yield f"| `{case['name']}` | {sum(named)} of {len(named)} | {false} |"
    yield (
        f"{found} of {len(chosen)} attacks and {sum(items)} of {len(items)} items listed, "
        f"with at most {most_false} false incidents in four days"
    )


def look_alikes(seed: int, verdicts: int = 15, draws: int = 300) -> Iterator[str]:
    """Each draw judges a few incidents, and counts which of the others those verdicts raise."""
    found = [
        (bool(case["truth"]), each.trace.portrait)
        for case in cases()
        for each in flowvane.scan(CASEBOOK / case["name"] / "logs", home=case["home"], all=True)
        if not case["truth"] or any(names(each, item) for item in case["truth"])
    ]
    is_attack, stored = map(np.array, zip(*found, strict=True))
    rows, rng = portraits.restored(stored), np.random.default_rng(seed)
    raised = np.zeros((2, draws, 2))
    for draw in range(draws):
        is_judged = rng.permutation(len(rows)) < verdicts
        for side, relieff in enumerate((True, False)):
            learnt = Likeness.fit(rows[is_judged], is_attack[is_judged], relieff)
            is_raised = (learnt.verdicts(rows, portraits.reaches) > 0) & ~is_judged
            raised[side, draw] = (is_raised & is_attack).sum(), (is_raised & ~is_attack).sum()
    yield f"{is_attack.sum()} incidents of attacks, and {(~is_attack).sum()} of benign networks"
    for title, (attacks, benign) in zip(("With ReliefF", "Without"), raised.mean(1), strict=True):
        yield f"{title}: {verdicts} verdicts raise {attacks:.1f} and {benign:.1f} of the others"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=["alone", "busy", "no-rules", "look-alikes"])
    parser.add_argument("names", nargs="*", metavar="CASE")
    parser.add_argument("--seed", type=int, default=0, help="for the 300 hosts")
    parser.add_argument("--units", type=int, default=model.DESIGN.units, help="1 for no clusters")
    parser.add_argument("--roles", type=int, default=model.DESIGN.roles, help="1 for no roles")
    given = parser.parse_intermixed_args()
    model.DESIGN = model.Design(given.units, given.roles)
    attacks = [case for case in cases() if case["truth"] and case["name"] not in OTHER_ATTACKS]
    chosen = [case for case in attacks if case["name"] in given.names or not given.names]
    if given.trial == "look-alikes":
        lines = look_alikes(given.seed)
    elif given.trial == "no-rules":
        lines = without_rules(chosen, given.seed)
    else:
        lines = ranks(chosen, given.trial == "busy", given.seed)
    for line in lines:
        print(line, flush=True)


if __name__ == "__main__":
    main()
