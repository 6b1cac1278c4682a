"""A small run of the benchmark behind docs/replaying.md."""

import json
import runpy
from pathlib import Path

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "learning.py"


def test_two_small_days_give_the_tables_and_answers_shorten_the_list(tmp_path, capsys):
    main = runpy.run_path(BENCHMARK)["main"]
    main(["--hosts", "20", "--days", "2", "--json", str(tmp_path / "figures.json")])
    (frozen,), (chosen,), (random,) = json.loads((tmp_path / "figures.json").read_text()).values()
    assert frozen["unlabelled"] == frozen["questions"] == 0
    assert chosen["questions"] == random["questions"] == 10
    assert chosen["false_waiting"] < frozen["false_waiting"]
    assert f"| Frozen | 0 | {frozen['false']} | 100% |" in capsys.readouterr().out
