"""Default settings on the casebook give exactly what docs/casebook.md publishes."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import flowvane

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "casebook.md").read_text(encoding="utf-8")
casebook = SimpleNamespace(**runpy.run_path(ROOT / "benchmarks" / "casebook.py"))


def scored(data, part):
    folder = data / "casebook"
    return {c["name"]: result for c, result in casebook.alone(casebook.cases(folder), part, folder)}


def published_totals(label):
    row = re.search(rf"^\| {label}[^|]*\|(.*)\|$", PAGE, re.MULTILINE)[1]
    found, items, false, others = (cell.strip() for cell in row.split("|"))
    return (
        f"{found} attacks in the top 3; {items} items listed; {false} false incidents; "
        f"{others} others on attacked hosts"
    )


@pytest.fixture(scope="module")
def from_logs(data):
    return scored(data, "logs")


def test_every_case_gives_its_published_row(from_logs):
    rows = re.findall(r"^\| `([\w-]+)`[^|]*\| (.*) \|$", PAGE, re.MULTILINE)
    quiet = re.findall(r"`([\w-]+)`", PAGE.partition("## Benign")[2].partition("## ")[0])
    published = dict(rows) | dict.fromkeys(quiet, " | 0 | 0")
    assert {name: " | ".join(result.cells()) for name, result in from_logs.items()} == published
    assert casebook.totals(from_logs.values(), 3) == published_totals("All 47 cases")


def test_packets_give_what_their_logs_give(data, from_logs):
    from_packets = scored(data, "capture")
    assert from_packets == {name: from_logs[name] for name in from_packets}
    assert casebook.totals(from_packets.values(), 3) == published_totals("The 10 cases")


def test_the_botnet_and_the_denials_of_service_of_cic_ids2017(data):
    found = flowvane.scan(next(data.glob("tables/cic-ids2017-improved/*.xz")))
    told = {(each.kind, each.destinations[0], each.ports[0]) for each in found}
    (flood,) = [each for each in found if each.kind == "flood"]
    assert (flood.last_seen - flood.first_seen).days == 2, "Wednesday's attacks and Friday's"
    assert {("beacon", "205.174.165.73", 8080), ("flood", "192.168.10.50", 80)} <= told
