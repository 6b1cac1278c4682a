import json
import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from river.naive_bayes import GaussianNB
from sklearn.linear_model import SGDClassifier
from tables_of_traffic import NUMBERS, hidden, rows, training_rows

from flowvane import Detector, FlowvaneError, replay
from flowvane.adaptation.monitor import Monitor
from flowvane.adaptation.row_alarms import RowAlarms
from flowvane.adaptation.updates import Adaptive, anchor_of
from flowvane.detector.memory import Answers


@pytest.fixture(scope="module")
def detector():
    return Detector().fit(training_rows())


def mixed(*tables):
    return pl.concat(tables).sample(fraction=1, shuffle=True, seed=0)


STREAM = pl.concat([rows(1, normal=1000, flood=50), mixed(rows(2, normal=2000), hidden(1000))])


def caught(result, stream, kind):
    return result.verdicts.filter(stream["label"] == kind)["attack"].to_numpy()


def learner_for(detector):
    return Adaptive(detector.model, anchor_of(detector.model), np.random.default_rng(0))


def teach(learner, detector, table, classes):
    X = detector.model.encoding.apply(table)
    learner.learn(X, np.full(len(X), classes), np.zeros(len(X), bool))


def flagged(learner, detector, table):
    return (learner.judge(detector.model.encoding.apply(table)).classes > 0).mean()


def test_a_few_labels_teach_what_novelty_cannot(detector):
    before = detector.to_bytes()
    result = replay(detector, STREAM, controls=True)
    controls = result.figures["controls"]
    assert caught(result, STREAM, "hidden")[500:].mean() > 0.9
    assert result.figures["false_alarm_rate"] < 0.03
    assert controls["frozen"]["detection_rate"] < 0.1
    assert controls["frozen"]["accuracy"] < controls["periodic"]["accuracy"]
    assert controls["random"]["detection_rate"] < result.figures["detection_rate"]
    assert [run["labels"] for run in controls.values()] == [0, 40, 40, len(STREAM)]
    assert detector.to_bytes() == before


@pytest.mark.parametrize("budget", [0, 0.002, 0.01, 0.3])
def test_the_budget_holds_after_every_batch(detector, budget):
    spent = replay(detector, STREAM[:2000], label_budget=budget).verdicts["asked"].cum_sum()
    assert (spent[49::50].to_numpy() <= budget * np.arange(50, 2001, 50) + 1e-9).all()
    assert spent[-1] >= budget * 2000 / 2


def test_labels_not_asked_for_change_nothing(detector):
    verdicts = replay(detector, STREAM).verdicts
    opposite = pl.when(pl.col("label") == "normal").then(pl.lit("scan")).otherwise(pl.lit("normal"))
    label = pl.when(verdicts["asked"] == 1).then("label").otherwise(opposite)
    assert_frame_equal(replay(detector, STREAM.with_columns(label=label)).verdicts, verdicts)


def test_later_rows_change_no_earlier_verdict(detector):
    whole, start = (replay(detector, table).verdicts for table in (STREAM, STREAM[:1500]))
    assert_frame_equal(whole[:1500], start)


def test_a_delayed_answer_is_not_used_early(detector):
    late = replay(detector, STREAM, label_budget=1, label_delay=1000).verdicts
    assert_frame_equal(late[:1000, :3], detector.score(STREAM[:1000]))
    assert late[1000:2000]["attack"].mean() < 0.05
    assert late[2200:]["attack"].mean() > 0.3


def test_rows_are_replayed_by_time_and_written_in_input_order(detector):
    timed = STREAM.with_columns(timestamp=1.7e9 + pl.int_range(len(STREAM)))
    forwards, backwards = replay(detector, timed), replay(detector, timed.reverse())
    assert_frame_equal(backwards.verdicts.reverse(), forwards.verdicts)
    assert forwards.figures["warnings"] == []


def test_a_returning_attack_needs_no_new_label_and_old_ones_are_kept(detector):
    learner = learner_for(detector)
    teach(learner, detector, hidden(10), 2)
    for seed in range(5):
        teach(learner, detector, rows(seed, normal=30), 0)
        teach(learner, detector, rows(seed, tunnel=3000), 3)
    assert flagged(learner, detector, hidden(200, seed=9)) > 0.8
    assert flagged(learner, detector, rows(9, flood=300, scan=300)) == 1


def test_a_benign_change_is_learnt_and_new_attacks_are_still_found(detector):
    learner = learner_for(detector)
    teach(learner, detector, rows(0, leak=5), 0)
    assert flagged(learner, detector, rows(1, leak=200)) < 0.1
    assert flagged(learner, detector, rows(1, tunnel=200)) > 0.95


def test_an_update_that_is_worse_on_held_back_rows_is_not_adopted(detector):
    learner = learner_for(detector)
    teach(learner, detector, rows(0, flood=300), 0)
    assert flagged(learner, detector, rows(1, flood=200)) == 1
    teach(learner, detector, hidden(20), 2)
    assert flagged(learner, detector, hidden(200, seed=9)) > 0.8  # it goes on learning


@pytest.mark.parametrize("method", ["hybrid", "fcm-pnn"])
def test_a_model_that_knows_no_such_attack_learns_it(method):
    trained = Detector(method).fit(rows(normal=1000, flood=50 * (method != "hybrid")))
    result = replay(trained, STREAM[:3000], label_budget=0.05, controls=method == "hybrid")
    assert caught(result, STREAM[:3000], "hidden")[300:].mean() > 0.8


@pytest.mark.parametrize("method", ["hoeffding", "incremental", "transfer"])
def test_the_papers_learners_keep_the_budget_as_they_learn(method):
    stream = rows(1, normal=1500, flood=200, leak=300)
    figures = replay(Detector(method).fit(rows(normal=1000, flood=200)), stream).figures
    assert figures["false_alarm_rate"] < 0.04
    assert figures["attacks"]["flood"]["detection_rate"] > 0.95


def test_a_long_run_of_one_attack_stays_flagged(detector):
    run = pl.concat([rows(3, leak=1)] * 2000).with_columns(pl.col("bytes") + pl.int_range(2000))
    stream = pl.concat([rows(4, normal=4000), run, rows(5, normal=4000), run])
    assert caught(replay(detector, stream, label_budget=0), stream, "leak").all()


def test_a_seven_day_ramp_never_becomes_normal(detector):
    # Each day's uploads are a little longer and larger, starting from the ordinary ones.
    growth = 40 ** pl.Series(np.linspace(0, 1, 7 * 3000))
    creeping = pl.int_range(len(growth), eager=True) % 3 == 0
    stream = rows(6, normal=len(growth)).with_columns(
        pl.when(creeping).then(pl.col(name) * growth).otherwise(name)
        for name in ("bytes", "seconds")
    )
    result = replay(detector, stream, label_budget=0)
    live, frozen = (
        verdicts["attack"].filter(creeping).to_numpy().reshape(7, -1).mean(axis=1)
        for verdicts in (result.verdicts, detector.score(stream))
    )
    assert (result.verdicts["score"] != detector.score(stream)["score"]).any()  # it did absorb
    assert (live > frozen - 0.1).all()
    assert (live[-2:] > 0.99).all()


@pytest.mark.parametrize("confirm", [False, True])
def test_a_drift_says_when_and_what_moved(detector, confirm):
    stream = pl.concat([rows(7, normal=1500), mixed(rows(8, normal=500), rows(9, leak=500))])
    result = replay(detector, stream, confirm_drift=confirm)
    (drift,) = result.figures["drifts"]
    assert 0 <= drift["row"] - 1500 - 250 * confirm < 100
    assert {move["feature"] for move in drift["moved"][:2]} == {"bytes", "seconds"}
    assert result.verdicts["drift"].cast(bool).arg_true().to_list() == [drift["row"]]


def test_errors_alone_raise_a_drift(detector):
    stream = pl.concat([rows(1, normal=1000), hidden(300)])
    drifts = replay(detector, stream, label_budget=1, label_delay=100).figures["drifts"]
    assert [drift["signal"] for drift in drifts] == ["errors"]


def test_confirmation_lets_a_blip_pass():
    blip = np.r_[np.zeros(1000), np.ones(12), np.zeros(1000)].astype(bool)
    assert (len(Monitor().update(blip)), Monitor(chunk=250).update(blip)) == (1, [])


def test_shuffled_rows_raise_at_most_one_drift(detector):
    X = detector.model.encoding.apply(rows(1, normal=60_000, flood=25_000, leak=15_000))
    monitor = RowAlarms(anchor_of(detector.model))
    assert sum(len(monitor.watch(part)) for part in np.split(X, 200)) <= 1


def test_what_is_remembered_is_bounded_and_keeps_the_rare(detector):
    answers = Answers(1, capacity=100)
    answers.add(np.float32([[-1]]), np.array([2]), np.array([True]))
    for _ in range(50):
        answers.add(np.ones((60, 1), np.float32), np.full(60, 2), np.zeros(60, bool))
    assert (len(answers), answers.rows.min()) == (100, -1)
    learner, sizes = learner_for(detector), []
    for seed in range(30):
        learner.absorb(detector.model.encoding.apply(rows(seed, normal=4000)))
        sizes.append(len(pickle.dumps(learner)))
    assert max(sizes[15:]) <= 1.02 * max(sizes[:15])


@pytest.mark.parametrize("estimator", [SGDClassifier(random_state=0), GaussianNB()])
def test_other_libraries_learners(estimator):
    stream = rows(1, normal=1500, flood=500)
    trained = replay(estimator, stream, train=training_rows(), controls=True).figures
    assert trained["accuracy"] > 0.98
    assert list(trained["controls"]) == ["frozen", "random", "all_labels"]
    X, y = np.log(stream[NUMBERS].to_numpy()), stream["label"] != "normal"
    assert replay(estimator, X, y, label_budget=0.05).figures["accuracy"] > 0.9
    assert not hasattr(estimator, "classes_")


def test_what_cannot_learn_is_refused():
    with pytest.raises(FlowvaneError, match="partial_fit or learn_one"):
        replay(object(), STREAM)


def test_the_command(cli, detector, tmp_path):
    detector.save(model := tmp_path / "model")
    STREAM.write_csv(stream := tmp_path / "stream.csv")
    output, report = tmp_path / "verdicts.csv", tmp_path / "report.html"
    ran = cli("replay", model, stream, "--output", output, "--report", report, "--json")
    figures, verdicts = json.loads(ran.out), pl.read_csv(output)
    assert "no times" in ran.err
    assert verdicts.columns == ["score", "attack", "category", "asked", "drift"]
    assert (
        figures["labels"] == verdicts["asked"].sum() == sum(w["labels"] for w in figures["windows"])
    )
    assert report.read_text().count("<svg") == 3
    assert "Adaptive" in cli("replay", model, stream, "--label-budget", 0).out


def test_cic_later_days(cli, data, tmp_path):
    sample = next((data / "tables" / "cic-ids2017-improved").iterdir())
    cli("train", sample, "--until", "2017-07-05", "--output", model := tmp_path / "model")
    figures = json.loads(cli("replay", model, sample, "--since", "2017-07-05", "--json").out)
    assert figures["detection_rate"] > 0.99
    assert figures["false_alarm_rate"] < 0.02
