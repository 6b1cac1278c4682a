"""A model of flow logs on its own network, and on others."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars import col
from traffic import HOUR, flows, hosts, office, port_scan, write

import flowvane
from flowvane import Detector

RNG = np.random.default_rng(0)


def elsewhere(traffic):
    """The same traffic from other inside hosts."""
    desk = col("src_ip") // 2**16 % 2**16 == 10 * 256 + 8
    return traffic.with_columns(src_ip=col("src_ip") + desk * 2**16)


def streaming(n=600, label="normal"):
    """Harmless, and unlike anything in the office."""
    return flows(
        RNG.uniform(0, 4 * HOUR, n), RNG.choice(hosts("10.8", 20), n), hosts("198.51", n),
        sent=RNG.integers(2e5, 9e5, n), received=RNG.integers(2e7, 9e8, n),
        duration=RNG.uniform(300, 900, n), label=label,
    )  # fmt: skip


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    Detector().fit(write(folder / "conn.log", office(4))).save(folder / "flows.model")
    return folder / "flows.model"


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    traffic = elsewhere(pl.concat([office(4, seed=1), streaming()]))
    return write(tmp_path_factory.mktemp("foreign") / "conn.log", traffic)


def flagged(ran):
    return pl.read_csv(ran.out.encode())["attack"].sum()


def test_on_another_network_it_is_recalibrated_and_says_so(cli, model, foreign):
    ran, as_trained = cli("score", model, foreign), cli("score", model, foreign, "--as-trained")
    assert flagged(as_trained) > 550 > 100 > flagged(ran) > 0
    assert "was recalibrated" in ran.err
    assert "recalibrated" not in as_trained.err


def test_on_its_own_network_it_is_never_blinded(model, tmp_path, caplog):
    log, detector = write(tmp_path / "conn.log", streaming()), Detector.load(model)
    assert detector.predict(log).mean() > 0.95
    assert "the hosts that it was trained on" in caplog.text


def test_an_attack_that_is_most_of_another_networks_flows_stays_flagged(model, tmp_path, caplog):
    traffic = elsewhere(pl.concat([streaming(), port_scan(ports=3000)])).sort("ts")
    scored = Detector.load(model).score(write(tmp_path / "conn.log", traffic), explain=True)
    attack = traffic["label"] == "attack"
    assert "was recalibrated" in caplog.text
    assert scored.filter(attack)["attack"].mean() > 0.95
    assert scored.filter(~attack)["attack"].mean() < 0.05
    assert scored.filter(attack=1)["reasons"].null_count() == 0


def test_it_is_refused_where_most_traffic_is_like_an_attack_that_it_knows(cli, tmp_path):
    training = write(tmp_path / "train.log", office(4), streaming(label="leak"))
    Detector().fit(training).save(model := tmp_path / "model")
    log = write(tmp_path / "conn.log", elsewhere(streaming()))
    refused, scanned = cli("score", model, log), cli("scan", log, "--model", model)
    assert refused.code == 2
    assert "--as-trained" in refused.err
    assert (scanned.code, "The model is not used" in scanned.err) == (0, True)


def test_a_model_file_without_hosts_works_as_before_with_a_notice(model, foreign, caplog):
    without = replace(Detector.load(model).model, hosts=np.empty(0, np.uint64))
    old = Detector.from_bytes(Detector.of(without).to_bytes())
    assert old.score(foreign).equals(Detector.load(model).score(foreign, as_trained=True))
    assert "cannot be told" in caplog.text


@pytest.mark.parametrize("stateful", [False, True])
def test_a_scan_recalibrates_it_and_says_so_once(model, foreign, tmp_path, caplog, stateful):
    def learned_flows(model, state):
        found = flowvane.scan(foreign, model=model, state=tmp_path / state if stateful else None)
        return sum(each.flows for each in found if each.kind == "learned_attack")

    unaware = Detector.of(replace(Detector.load(model).model, hosts=np.empty(0, np.uint64)))
    assert learned_flows(unaware, "before") > 550 > 100 > learned_flows(model, "after")
    assert caplog.text.count("was recalibrated") == 1
