import json
from importlib import import_module

import pytest
from kdd import kdd_rows, write_rows
from sklearn.tree import DecisionTreeClassifier

from flowvane.selection import choose_features
from flowvane.studies import STUDIES, sources
from flowvane.studies.relieff_weights import weighting
from flowvane.studies.splits import DETECTOR, Split, pooled


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Small stand-ins for the published files, under names that say nothing."""
    sizes = 490, 210
    for study in STUDIES:
        module = import_module(f"flowvane.studies.{study.replace('-', '_')}")
        files = [file._replace(n_rows=n) for file, n in zip(module.NEEDED, sizes, strict=True)]
        monkeypatch.setattr(module, "NEEDED", tuple(files))
    (tmp_path / "deep").mkdir()
    (tmp_path / "notes.txt").write_text("Not a table")
    write_rows(tmp_path / "deep" / "b", kdd_rows(sizes[0]))
    write_rows(tmp_path / "a", kdd_rows(sizes[1], seed=1))
    return tmp_path


@pytest.mark.parametrize("study", STUDIES)
def test_a_small_study(cli, folder, study):
    ran = cli("study", study, "--data", folder, "--json", "--report", folder / "page.html")
    assert ran.code == 0, ran.err
    report, page = json.loads(ran.out), (folder / "page.html").read_text()
    assert list(report["files"].values()) == [str(folder / "a"), str(folder / "deep" / "b")]
    assert all(isinstance(claim["holds"], bool) for claim in report["claims"])
    assert "<svg" in page
    tables = [part["rows"] for part in report["results"].values()]
    last_rows = [rows[-1] for rows in tables if "detection_rate" in rows[-1]]
    assert last_rows
    for row in last_rows:
        assert any(str(value).startswith(DETECTOR) for value in row.values())


def test_a_study_repeats_and_prints(cli, folder):
    def figures():
        report = json.loads(cli("study", "fcm-pnn", "--data", folder, "--json").out)
        return [{**row, "seconds": 0} for row in report["results"]["methods"]["rows"]]

    assert figures() == figures()
    assert "failure analysis rate" in " ".join(
        cli("study", "FCM-PNN", "--data", folder).out.split()
    )


def test_missing_files_are_named_with_their_source(cli, folder):
    (folder / "a").unlink()
    ran = cli("study", "drift", "--data", folder)
    assert ran.code == 2
    assert "KDDTest+.txt" in ran.err
    assert "KDDTrain+" not in ran.err
    assert "https://www.unb.ca" in ran.err


def test_an_unknown_study(cli, tmp_path):
    assert "choose from drift" in cli("study", "svm", "--data", tmp_path).err


@pytest.fixture(scope="module")
def nsl_kdd(data):
    files = sources.NSL_TRAIN, sources.NSL_TEST
    found = sources.find(data / "tables" / "nsl-kdd", files)
    return [found[file][1] for file in files]


def test_plain_relieff_finds_the_papers_top_20(nsl_kdd):
    part = next(weighting(Split.of(*nsl_kdd)))
    assert part.details["shared_top_20"] >= 18


def test_a_tree_on_20_features_reaches_the_papers_accuracy(nsl_kdd):
    split = next(Split.folds(pooled(*nsl_kdd), 4, seed=0)).binary()
    kept = choose_features("m-relieff:20", split.X, split.y, split.nominal)
    trial = split.with_columns(kept).trial(DecisionTreeClassifier(random_state=0))
    assert len(kept) == 20
    assert trial.rates()["accuracy"] >= 0.9801
