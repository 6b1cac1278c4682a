import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from tables_of_traffic import rows, training_rows

import flowvane
from flowvane import Detector
from flowvane.evaluation.metrics import KDD_COSTS, Curves, Outcomes, confusion_matrix, macro_f1


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    training_rows().write_csv(folder / "train.csv")
    rows(1, normal=1000, flood=100, leak=50).write_csv(folder / "test.csv")
    Detector().fit(folder / "train.csv").save(folder / "model")
    return folder


def test_metrics_are_scikit_learns():
    rng = np.random.default_rng(0)
    actual, noise = rng.integers(0, 4, 2000), rng.normal(size=2000)
    scores, guessed = (noise + (actual > 0)).round(1), (actual + (noise > 1)) % 5
    curves, rates = Curves.trace(actual, scores), Outcomes.count(actual, scores > 0.5).rates()
    assert curves.roc_auc == pytest.approx(metrics.roc_auc_score(actual > 0, scores))
    assert curves.pr_auc == pytest.approx(metrics.average_precision_score(actual > 0, scores))
    assert rates["f1"] == pytest.approx(metrics.f1_score(actual > 0, scores > 0.5))
    assert rates["precision"] == pytest.approx(metrics.precision_score(actual > 0, scores > 0.5))
    expected = metrics.f1_score(actual, guessed, labels=range(4), average="macro")
    assert macro_f1(confusion_matrix(actual, guessed, 5)) == pytest.approx(expected)


@pytest.mark.parametrize(("missed", "detected"), [(1000, 9000), (0, 20), (7, 0), (1, 1)])
def test_intervals_are_scipys_wilson_intervals(missed, detected):
    outcomes = Outcomes(0, 0, missed, detected)
    intervals = outcomes.intervals()
    expected = binomtest(detected, missed + detected).proportion_ci(method="wilson")
    assert intervals["detection_rate"] == pytest.approx(tuple(expected))
    assert intervals["false_alarm_rate"] is None
    low, high = intervals["f1"]
    assert low <= outcomes.rates()["f1"] <= high and low < high


def test_a_report_of_a_perfect_result_has_an_interval_and_names_its_subject(cli, folder, tmp_path):
    rows(2, normal=100, flood=20).write_csv(data := tmp_path / "floods.csv")
    assert cli("evaluate", folder / "model", data, "--report", tmp_path / "report.html").code == 0
    page = (tmp_path / "report.html").read_text()
    assert "83.88% to 100.00%" in page and "100.00% to 100.00%" not in page
    assert f"{folder / 'model'}, method" in page and f"{data}, 120 rows" in page


def test_train_score_and_evaluate_agree(cli, folder, tmp_path):
    trained = cli("train", folder / "train.csv", "--output", tmp_path / "model")
    assert "normal 4,000, flood 400, scan 400" in trained.err
    assert (tmp_path / "model").read_bytes() == (folder / "model").read_bytes()
    verdicts = pl.read_csv(cli("score", folder / "model", folder / "test.csv").out.encode())
    figures = json.loads(cli("evaluate", folder / "model", folder / "test.csv", "--json").out)
    attack = pl.read_csv(folder / "test.csv")["label"] != "normal"
    assert figures["accuracy"] == (verdicts["attack"].cast(bool) == attack).mean()
    assert figures["majority_baseline"] == 1000 / 1150
    assert figures["seen"] == {"rows": 100, "detection_rate": 1}
    assert figures["unseen"] == {"rows": 50, "detection_rate": 1}
    assert figures["categories"]["leak"] == {"rows": 50, "flagged": 1, "recall": 0}
    assert figures["warnings"] == []


def test_overlap_and_undecided_labels_are_reported(folder):
    undecided = rows(6, normal=100).with_columns(label=pl.lit("Background"))
    mixed = pl.concat([training_rows()[:100], rows(5, normal=200), undecided])
    figures = flowvane.evaluate(Detector.load(folder / "model"), mixed).figures
    assert (figures["rows"], figures["training_overlap"], len(figures["warnings"])) == (
        300,
        0.25,
        2,
    )


def test_copies_of_a_row_stay_in_one_fold():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(300, 5)), (8, 1)), np.tile(rng.integers(0, 2, 300), 8)
    figures = flowvane.cross_validate(Detector(), X, y, folds=2).figures
    assert figures["rows"] == 2400
    assert figures["roc_auc"] < 0.62  # the labels are random, so only a leak could do better


def test_labels_from_the_input_stay_text(cli, tmp_path):
    odd = {"flood": "<script>alert(1)</script>", "scan": "=cmd|$x^$\x1b[2j[/b]"}
    table = rows(normal=300, flood=40, scan=40).with_columns(pl.col("label").replace(odd))
    table.write_csv(data := tmp_path / "odd.csv")
    said = cli("train", data, "--output", model := tmp_path / "model").err
    said += cli("evaluate", model, data, "--report", tmp_path / "report.html").out
    page = (tmp_path / "report.html").read_text()
    assert "\x1b" not in said
    assert "<script" not in page
    assert page.count("<svg") == 4
    assert ",'=cmd" in cli("score", model, data).out


@pytest.mark.parametrize("kind", ["normal", "flood"])
def test_one_class_is_enough_for_a_report(folder, tmp_path, kind):
    result = flowvane.evaluate(Detector.load(folder / "model"), rows(4, **{kind: 30}))
    result.write_report(tmp_path / "report.html")
    assert result.figures["roc_auc"] is None
    json.dumps(result.figures, allow_nan=False)


def test_bad_use_is_explained_and_loses_nothing(cli, folder, tmp_path):
    model, test = folder / "model", folder / "test.csv"
    pl.read_csv(test).drop("ports").write_csv(tmp_path / "narrow.csv")
    pl.read_csv(test).drop("label").write_csv(tmp_path / "unlabelled.csv")
    for arguments, message in [
        (("score", model, tmp_path / "narrow.csv"), "ports"),
        (("score", test, test), "not a Flowvane model"),
        (("score", model, test, "--output", test), "one of the inputs"),
        (("score", model, test, "--output", model), "one of the inputs"),
        (("train", test, "--output", tmp_path / "no" / "model"), "does not exist"),
        (("evaluate", model, tmp_path / "unlabelled.csv"), "no labels"),
        (("evaluate", model, test, "--folds", 1), "--folds must be"),
        (("replay", model, test, "--label-budget", 5), "1% is 0.01"),
    ]:
        ran = cli(*arguments)
        assert (ran.code, message in ran.err) == (2, True), ran.err


def test_flow_logs_train_and_the_kinds_are_kept_apart(cli, folder, data, tmp_path):
    log = next((data / "labelled" / "iot23").glob("*-8-1*"))
    assert cli("train", log, "--output", model := tmp_path / "model").code == 0
    assert json.loads(cli("evaluate", model, log, "--json").out)["detection_rate"] > 0.99
    assert cli("score", model, log).out.count("\n") == 1 + 10_403
    assert "trained on flow logs" in cli("score", model, folder / "test.csv").err
    assert "trained on a feature table" in cli("score", folder / "model", log).err


def test_nsl_kdd(data):
    tables = data / "tables" / "nsl-kdd"
    detector = Detector().fit(tables / "KDDTrain+.txt.gz")
    result = flowvane.evaluate(detector, tables / "KDDTest+.txt.gz")
    figures = result.figures
    assert figures["accuracy"] > 0.875
    assert figures["false_alarm_rate"] < 0.05
    assert figures["category_accuracy"] > 0.82
    assert figures["unseen"]["rows"] == 3750
    names = ["normal", "probe", "dos", "u2r", "r2l"]
    costs = [
        2 if called == "unknown" else KDD_COSTS[names.index(true), names.index(called)]
        for true, called in result.rows["true_category", "category"].rows()
    ]
    assert figures["kdd_cost"] == pytest.approx(np.mean(costs))
    binary = flowvane.evaluate(detector, tables / "KDDTest+.arff.gz").figures
    assert binary["accuracy"] == binary["category_accuracy"] == figures["accuracy"]


def test_cic_later_days_and_another_meter(cli, data, tmp_path):
    sample = next((data / "tables" / "cic-ids2017-improved").iterdir())
    cli("train", sample, "--until", "2017-07-05", "--output", model := tmp_path / "model")
    figures = json.loads(cli("evaluate", model, sample, "--since", "2017-07-05", "--json").out)
    assert figures["detection_rate"] > 0.75
    assert figures["false_alarm_rate"] < 0.03
    original = next((data / "tables" / "cic-ids2017").glob("*.xz"))
    assert cli("score", model, original).code == 2
