"""A cluster gives what one process gives."""

import socket
import subprocess
import sys

import pytest
from traffic import records

import flowvane
from flowvane.engine import review, survey
from flowvane.synthetic import zeek
from flowvane.synthetic.campus import Campus
from flowvane.synthetic.office import Office

pytest.importorskip("ray")
from ray_cluster import three_nodes


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    zeek.write_rotated(folder, Office(flows=40_000, hot_share=0.8))
    return folder


@pytest.fixture(scope="module")
def cluster():
    with three_nodes() as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def many_shards(monkeypatch):
    monkeypatch.setattr(survey, "SHARD_FLOWS", 12_000)


def test_three_real_days(cluster, data):
    logs = data / "labelled/file-level/rita-beacon-3days"
    assert records(flowvane.scan(logs, all=True, cluster=cluster.address)) == records(
        flowvane.scan(logs, all=True)
    )


def test_events_are_joined_to_their_flows(cluster, tmp_path):
    zeek.write_logs(tmp_path, Campus(hosts=20, hours=3, flows=20_000, sites=400))
    found = flowvane.scan(tmp_path, all=True, cluster=cluster.address)
    assert any(incident.domains for incident in found)
    assert records(found) == records(flowvane.scan(tmp_path, all=True))


def test_flows_and_scores(cluster, logs, cli, tmp_path):
    assert cli("train", logs, "--output", tmp_path / "model").code == 0
    for command in (["flows"], ["score", tmp_path / "model"]):
        for name, options in {"here": [], "there": ["--cluster", cluster.address]}.items():
            assert cli(*command, logs, "--output", tmp_path / f"{name}.csv", *options).code == 0
        assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


def test_losing_a_node_and_all_that_it_holds_changes_nothing(cluster, logs, monkeypatch):
    expected = records(flowvane.scan(logs, all=True))
    fit, reports = review.Baseline.fit, []

    def lose_a_node(*arguments):
        cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
        return fit(*arguments)

    monkeypatch.setattr(review.Baseline, "fit", lose_a_node)
    found = flowvane.scan(
        logs, all=True, cluster=cluster.address, progress=lambda *report: reports.append(report)
    )
    assert len(cluster.worker_nodes) == 1
    assert records(found) == expected
    assert reports[-1][0] == reports[-1][1] and reports[-1][2] == found.tally.flows


def test_local_listens_on_loopback_alone_and_starts_no_dashboard(logs):
    script = """
import sys, flowvane, psutil
def look(*_):
    for process in psutil.Process().children(recursive=True):
        assert "dashboard.py" not in " ".join(process.cmdline())
        for each in process.net_connections():
            print(each.laddr.ip, each.raddr.ip if each.raddr else each.laddr.ip)
assert len(flowvane.scan(sys.argv[1], cluster="local", progress=look)) >= 5
"""
    done = subprocess.run(
        [sys.executable, "-c", script, logs], capture_output=True, text=True, check=True
    )
    assert {address.removeprefix("::ffff:") for address in done.stdout.split()} == {"127.0.0.1"}


def test_an_unreachable_cluster_and_a_missing_extra(cli, logs, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ran = cli("scan", logs, "--cluster", f"127.0.0.1:{closed.getsockname()[1]}")
    assert (ran.code, "cannot reach a Ray cluster" in ran.err) == (2, True)
    monkeypatch.setattr("flowvane.workers._choice.find_spec", lambda name: None)
    assert (
        cli("scan", logs, "--cluster", "local").err
        == "flowvane: --cluster needs Ray: pip install 'flowvane[cluster]'\n"
    )
