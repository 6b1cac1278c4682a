"""A model trained on flow logs: its home networks, its wording and its file."""

import json

import numpy as np
import polars as pl
import pytest
from traffic import HOUR, flows, hosts, office, write

import flowvane
from flowvane import Detector, FlowvaneError
from flowvane.engine.flow_features import flow_table

#: Narrower than what would be inferred, so the office's servers are outside.
HOME = "10.8.0.0/16"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return write(tmp_path_factory.mktemp("flows") / "conn.log", office(4))


def test_a_model_is_used_on_the_home_networks_that_it_was_trained_on(cli, log, tmp_path):
    model = tmp_path / "flows.model"
    assert cli("train", log, "--home", HOME, "-o", model).code == 0
    detector = Detector.load(model)
    given, inferred = (detector.score(flow_table(log, home=home)) for home in ([HOME], []))
    assert not given.equals(inferred)

    def flagged(*options):
        ran = cli("evaluate", model, log, "--json", *options)
        return json.loads(ran.out)["false_alarm_rate"] * len(given)

    assert detector.score(log).equals(given)
    assert (
        pl.read_csv(cli("score", model, log).out.encode())["attack"].sum() == given["attack"].sum()
    )
    assert flagged() == pytest.approx(given["attack"].sum())
    assert flagged("--home", "10.0.0.0/8") == pytest.approx(inferred["attack"].sum())
    assert flowvane.scan(log, model=model).home.startswith(HOME)


def test_home_networks_are_refused_for_a_feature_table():
    with pytest.raises(FlowvaneError, match="--home applies to flow logs"):
        Detector(home=HOME).fit(np.random.default_rng(0).normal(size=(300, 2)))


def test_what_is_merely_new_is_not_called_a_known_attack(log, tmp_path):
    times = np.random.default_rng(0).uniform(0, 3 * HOUR, 10)
    odd = flows(
        times,
        dst=hosts("198.51", 10),
        port=8443,
        sent=700_000,
        received=30,
        duration=400,
        service="ssl",
    )
    found = flowvane.scan(write(tmp_path / "later.log", office(4), odd), model=Detector().fit(log))
    summaries = [each.summary for each in found if each.kind == "learned_attack"]
    assert summaries and all("unlike the model's normal traffic" in each for each in summaries)


def test_only_its_owner_can_read_a_model_even_if_it_replaces_an_open_file(tmp_path):
    (old := tmp_path / "old").touch()
    old.chmod(0o644)
    detector = Detector().fit(np.random.default_rng(0).normal(size=(300, 2)))
    for path in (old, tmp_path / "new"):
        detector.save(path)
        assert path.stat().st_mode & 0o777 == 0o600
