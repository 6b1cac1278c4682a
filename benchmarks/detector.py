"""The detector: scoring rows in memory, its tree kernel, fuzzy c-means, training and replaying."""

import lightgbm
import numpy as np
import polars as pl
import xgboost
from harness import WORK, install_peers, report, time_call, time_command

from flowvane import Detector
from flowvane.algorithms.boosted_trees import BoostedTrees
from flowvane.models import FuzzyCMeans

N_NORMAL_KINDS, N_KINDS = 30, 42


def connections(n_rows: int, n_features: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Heavy-tailed rows of overlapping kinds, half of them attacks, with a few wrong labels."""
    layout, rng = np.random.default_rng(0), np.random.default_rng(seed)
    levels = layout.normal(2, 1, n_features) + layout.normal(0, 0.7, (N_KINDS, n_features))
    attack = rng.random(n_rows) < 0.5
    kind = rng.integers(
        np.where(attack, N_NORMAL_KINDS, 0), np.where(attack, N_KINDS, N_NORMAL_KINDS)
    )
    X = np.floor(np.exp(levels[kind] + rng.normal(0, 1, (n_rows, n_features)))).astype(np.float32)
    attack ^= rng.random(n_rows) < 0.002
    return X, np.where(attack, np.array(["dos", "probe", "r2l", "u2r"])[kind % 4], "normal")


def frame(X: np.ndarray) -> pl.DataFrame:
    """With three columns of text, as NSL-KDD has."""
    words = (pl.format("v{}", pl.nth(at).log1p().cast(pl.Int8)) for at in range(3))
    numbers = pl.DataFrame(X.astype(float), orient="row")
    return numbers.with_columns(word.alias(f"column_{at}") for at, word in enumerate(words))


def scoring(n_features: int, n_rows: int, n_training: int) -> None:
    X, labels = connections(n_training, n_features, seed=1)
    rows, _ = connections(n_rows, n_features, seed=2)
    detector = Detector().fit(X, labels)
    peer = xgboost.train(
        {"objective": "binary:logistic"}, xgboost.DMatrix(X, labels != "normal"), 100
    )
    theirs = time_call(lambda: peer.inplace_predict(rows))
    job, versus = f"Detector.score, {n_rows:,} rows of {n_features} features", "XGBoost, 100 trees"
    ours, wide = time_call(lambda: detector.score(rows)), n_features > 100
    report(job, ours, peer=versus, theirs=theirs, at_least=None if wide else 2)
    if wide:
        return
    on_frames, table = Detector().fit(frame(X), labels), frame(rows)
    ours = time_call(lambda: on_frames.score(table))
    report(f"{job}, a frame with text", ours, peer=f"{versus}, ready array", theirs=theirs)
    report(
        "Detector.score, 1,000 single rows",
        time_call(lambda: [detector.score(rows[at : at + 1]) for at in range(1000)]),
        peer=versus,
        theirs=time_call(lambda: [peer.inplace_predict(rows[at : at + 1]) for at in range(1000)]),
    )
    rows = rows[: n_rows // 4]
    job = f"Detector.score, {len(rows):,} rows of {n_features} features"
    booster = lightgbm.train(
        {"objective": "binary", "verbosity": -1}, lightgbm.Dataset(X, labels != "normal"), 100
    )
    trees, columns = BoostedTrees.from_lightgbm(booster), np.asfortranarray(rows)
    theirs = time_call(lambda: booster.predict(rows), repeat=2, warm=False)
    versus = "LightGBM, 100 trees"
    report(job, time_call(lambda: detector.score(rows)), peer=versus, theirs=theirs, at_least=2)
    ours = time_call(lambda: trees.margins(columns))
    report(f"Tree kernel, {len(rows):,} rows", ours, peer=versus, theirs=theirs, at_least=8)


def clustering(n_rows: int, n_clusters: int) -> None:
    from fcmeans import FCM

    X = np.log1p(connections(n_rows, 41, seed=3)[0].astype(float))
    ours = FuzzyCMeans(n_clusters, m=1.2, max_iter=20, tol=0, random_state=0)
    theirs = FCM(n_clusters=n_clusters, m=1.2, max_iter=20, error=1e-9, random_state=0)
    report(
        f"Fuzzy c-means, {n_rows:,} rows, {n_clusters} centres, 20 rounds",
        time_call(lambda: ours.fit(X)),
        peer="fuzzy-c-means",
        theirs=time_call(lambda: theirs.fit(X), repeat=1, warm=False),
        at_least=5,
    )
    assert ours.n_iter_ == 20


def commands() -> None:
    train, test, model = (WORK / f"detector-{name}" for name in ("train.csv", "test.csv", "model"))
    for path, n_rows, seed in ((train, 125_973, 4), (test, 22_544, 5)):
        X, labels = connections(n_rows, 41, seed)
        frame(X).with_columns(label=labels).write_csv(path)
    timing = time_command("train", train, "--output", model)
    report("flowvane train, 125,973 rows", timing, under_seconds=15)
    timing = time_command("score", model, train, "--output", WORK / "detector-scores.csv", repeat=2)
    report("flowvane score, 125,973 rows", timing)
    report(
        "flowvane replay, 22,544 rows, 1% of labels",
        time_command("replay", model, test),
        under_seconds=20,
    )


if __name__ == "__main__":
    install_peers("fuzzy-c-means==2.3.1")
    scoring(n_features=41, n_rows=1_000_000, n_training=50_000)
    scoring(n_features=200, n_rows=200_000, n_training=10_000)
    clustering(n_rows=20_000, n_clusters=64)
    clustering(n_rows=100_000, n_clusters=8)
    commands()
