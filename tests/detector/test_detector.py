import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from tables_of_traffic import NUMBERS, rows, training_rows

from flowvane import Detector, FlowvaneError

TEST = rows(1, normal=4000, flood=200, scan=200, leak=200)


@pytest.fixture(scope="module")
def detector():
    return Detector().fit(training_rows())


def shares(verdicts, table, kind):
    called = verdicts.filter(table["label"] == kind)["category"]
    return dict(called.value_counts(normalize=True).rows())


def test_known_attacks_are_named_and_new_ones_are_unknown(detector):
    verdicts = detector.score(TEST)
    assert shares(verdicts, TEST, "flood") == {"flood": 1}
    assert shares(verdicts, TEST, "scan") == {"scan": 1}
    assert shares(verdicts, TEST, "leak") == {"unknown": 1}


@pytest.mark.parametrize("method", ["hybrid", "fcm-pnn"])
@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_the_false_alarm_budget_holds_on_new_rows(method, rate):
    trained = Detector(method, rate).fit(training_rows())
    assert trained.predict(rows(2, normal=20_000)).mean() == pytest.approx(rate, rel=0.5)
    assert trained.predict(rows(2, flood=100, scan=100)).all()


def test_normal_rows_alone_are_enough(caplog):
    trained = Detector().fit(rows(normal=2000).drop("label"))
    assert "taken to be normal" in caplog.text
    assert shares(trained.score(TEST), TEST, "flood") == {"unknown": 1}
    assert_frame_equal(Detector.from_bytes(trained.to_bytes()).score(TEST), trained.score(TEST))


def test_three_attacks_among_thousands_are_learnt():
    trained = Detector().fit(rows(normal=3000, scan=3))
    assert shares(trained.score(TEST), TEST, "scan")["scan"] > 0.9


def test_identical_normal_rows_still_train(caplog):
    trained = Detector().fit(np.ones((50, 3)), [0] * 50)
    assert trained.predict([[1, 1, 1], [1, 90, 1]]).tolist() == [0, 1]
    assert "expect about" in caplog.text


def test_every_form_of_input_scores_alike(detector, tmp_path):
    expected = detector.score(TEST)
    TEST.write_csv(tmp_path / "test.csv")
    shouted = TEST.with_columns(pl.col("service").str.to_uppercase())
    for data in (
        tmp_path / "test.csv",
        [str(tmp_path / "test.csv")],
        TEST.drop("label"),
        TEST.select(TEST.columns[::-1]).rename(str.title),
        shouted,
        pd.DataFrame(TEST.to_dict(as_series=False)),
        TEST.drop("label").rows(),
    ):
        assert_frame_equal(detector.score(data), expected)


def test_a_malformed_line_keeps_its_place(detector, tmp_path):
    lines = TEST[:50].write_csv().splitlines()
    lines[11] = "1,2,3"
    (tmp_path / "torn.csv").write_text("\n".join(lines))
    verdicts = detector.score(tmp_path / "torn.csv")
    assert verdicts.row(10) == (None, None, None)
    assert_frame_equal(verdicts[11:], detector.score(TEST[11:50]))
    assert 10 not in detector.explain(tmp_path / "torn.csv")["row"]


def test_batch_size_changes_nothing(detector):
    many = pl.concat([TEST] * 8)
    whole = detector.score(many)
    assert_frame_equal(whole[-len(TEST) :], detector.score(TEST), check_exact=True)
    assert_frame_equal(whole[7], detector.score(many[7]), check_exact=True)
    assert detector.score(many[:0]).columns == ["score", "attack", "category"]


def test_arrays_missing_values_and_new_text():
    table = training_rows()
    trained = Detector().fit(table[NUMBERS].to_numpy(), table["label"] != "normal")
    gaps = trained.score(np.array([[800, np.nan, 2, 1], [800, np.inf, 2, 1], [800, 1e300, 2, 1]]))
    by_row, by_column = (np.array(TEST[NUMBERS].to_numpy(), order=order) for order in "CF")
    assert_frame_equal(trained.score(by_row), trained.score(by_column), check_exact=True)
    assert gaps["score"].is_finite().all()
    assert gaps["score"].n_unique() == 1
    assert trained.score([60, 4000, 2, 1])["category"].to_list() == ["attack"]
    with pytest.raises(FlowvaneError, match="4 features, and these rows have 2"):
        trained.score(np.ones((3, 2)))


def test_every_column_of_an_array_is_used():
    y = np.arange(400) % 4 == 0
    X = np.column_stack([np.arange(400), y, np.ones(400)])  # a reader would drop the first two
    assert Detector().fit(X, y).predict(X)[y].all()


def test_explanations_name_the_features_that_differ(detector):
    why = detector.explain(rows(3, leak=20), top=2)
    assert set(why["feature"]) == {"bytes", "seconds"}
    assert (why["observed"].cast(float) > 50 * why["usual"].cast(float)).all()
    verdicts = detector.score(TEST, explain=True)
    assert (verdicts["reasons"].is_not_null() == verdicts["attack"].cast(bool)).all()
    assert verdicts.filter(TEST["label"] == "flood")["reasons"].str.contains("packets").all()


def test_a_seed_fixes_every_byte(detector):
    assert Detector().fit(training_rows()).to_bytes() == detector.to_bytes()
    assert Detector(seed=1).fit(training_rows()).model.threshold != detector.model.threshold


def test_the_file_remembers_selection():
    trained = Detector("fcm-pnn", features="forest:2", rows="random:0.2", ignore="Service")
    loaded = Detector.from_bytes(trained.fit(training_rows()).to_bytes())
    assert loaded.recipe == trained.recipe
    assert loaded.model.summary.rows_fitted < 1000
    assert_frame_equal(loaded.score(TEST[loaded.model.encoding.names]), trained.score(TEST))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Detector("forest"), "no method 'forest'"),
        (lambda: Detector(false_alarm_rate=1), "1% is 0.01"),
        (lambda: Detector().score(TEST), "not been trained"),
        (lambda: Detector().fit(rows(flood=9, scan=9)), "at least 4 normal rows"),
        (lambda: Detector("fcm-pnn").fit(rows(normal=50)), "needs rows labelled as attacks"),
        (lambda: Detector().fit(TEST[NUMBERS], [0, 1]), "4,600 rows and 2 labels"),
        (lambda: Detector(ignore=["ttl"]).fit(TEST), "no column ttl"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(FlowvaneError, match=message):
        attempt()


def test_a_file_of_format_version_1_still_scores_the_same():
    old = Detector.load(Path(__file__).with_name("version-1.model"))
    verdicts = old.score(
        [[800, 10, 2, 1, "http"], [60, 4000, 2, 1, "http"], [9000000.0, 10, 900, 1, "new"]]
    )
    assert verdicts["category"].to_list() == ["normal", "flood", "unknown"]
    assert verdicts["score"].to_list() == pytest.approx([-5.2343, 26.0258, 4.151], abs=1e-3)


def rewritten(content, change):
    """A model file after `change(manifest, members)`, with valid checksums."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    members["manifest.json"] = json.dumps(manifest)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return buffer.getvalue()


def filled(name, byte):
    return lambda _, members: members.update({name: byte * len(members[name])})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(version=3), "newer than this release"),
        (lambda manifest, _: manifest.update(format="other"), "not a Flowvane model"),
        (lambda manifest, _: manifest["summary"].update(categories=3), "wrong type"),
        (lambda manifest, _: manifest["features"].pop("bytes"), "wrong shape"),
        (lambda manifest, _: manifest["arrays"].update(threshold=["object", []]), "holds object"),
        (lambda manifest, _: manifest["arrays"].update(threshold=["f8", [10**12]]), "damaged"),
        (lambda _, members: members.pop("threshold"), "damaged"),
        (filled("method/attack_trees/features", b"\x7f"), "absent feature"),
        (filled("method/attack_trees/ends", b"\x7f"), "outside its tests"),
        (filled("method/normal/widths", b"\0"), "no width"),
        (filled("method/normal/centres", b"\xff"), "not finite"),
    ],
)
def test_a_tampered_file_is_refused(detector, change, message):
    with pytest.raises(FlowvaneError, match=message):
        Detector.from_bytes(rewritten(detector.to_bytes(), change))


def test_a_cut_or_flipped_file_is_refused_or_unharmed(detector):
    content, rng = detector.to_bytes(), np.random.default_rng(0)
    expected = detector.score(TEST[:20])
    for at in [*rng.integers(len(content), size=20), *(len(content) - rng.integers(1, 2500, 60))]:
        with pytest.raises(FlowvaneError):
            Detector.from_bytes(content[:at])
        try:
            loaded = Detector.from_bytes(
                content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :]
            )
        except FlowvaneError:
            continue
        assert_frame_equal(loaded.score(TEST[:20]), expected, check_exact=True)


def test_scoring_loads_no_training_library(detector, tmp_path):
    detector.save(tmp_path / "model")
    script = (
        "import sys, flowvane; flowvane.Detector.load(sys.argv[1]).score([[1, 1, 1, 1, 'dns']]);"
        "assert not {'lightgbm', 'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "model"], check=True)
