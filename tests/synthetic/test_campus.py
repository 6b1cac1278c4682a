import hashlib

import polars as pl
import pytest
from polars import col

from flowvane.readers import ReadOptions, Tally, read_batches
from flowvane.synthetic import zeek
from flowvane.synthetic.campus import Campus
from flowvane.synthetic.office import Office

CAMPUS = Campus(hosts=100, hours=12, flows=120_000, sites=20_000)
ENDS = ["uid", "ts", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p"]


@pytest.fixture(scope="module")
def hours():
    return list(CAMPUS)


@pytest.fixture(scope="module")
def logs(hours):
    return {name: pl.concat(hour[name] for hour in hours) for name in hours[0]}


def test_the_amount_and_mix_are_as_asked(hours, logs):
    conn = logs["conn"]
    assert len(conn) == pytest.approx(120_000, rel=0.02)
    assert (conn["service"] == "dns").sum() / len(conn) == pytest.approx(0.4, abs=0.02)
    assert conn["uid"].is_unique().all()
    assert len(hours[11]["conn"]) > 3 * len(hours[2]["conn"])


def test_hosts_and_sites_have_heavy_tails(logs):
    flows = logs["conn"]["id.orig_h"].value_counts()["count"]
    assert flows.max() > 8 * flows.median()
    users = logs["ssl"].group_by("server_name").agg(col("id.orig_h").n_unique())["id.orig_h"]
    assert users.median() == 1
    assert users.max() > 70


def test_the_logs_agree_on_each_connection(logs):
    for name in ("dns", "http"):
        assert logs[name].join(logs["conn"], on=ENDS, how="anti").is_empty()
    still_open = logs["ssl"].join(logs["conn"], on=ENDS, how="anti")
    assert 0 < len(still_open) < 2 * CAMPUS.hosts
    long = logs["conn"].filter(col("duration") > 3600)
    assert len(long) == len(long.join(logs["ssl"], on=ENDS)) > 0


def test_a_name_is_used_only_while_its_answer_is_cached(logs):
    answers = logs["dns"].select(
        "id.orig_h", "TTLs", asked="ts", server_name="query", **{"id.resp_h": "answers"}
    )
    hellos = logs["ssl"].drop_nulls("server_name")
    age = col("ts") - col("asked")
    covered = hellos.join(answers, on=["id.orig_h", "server_name", "id.resp_h"]).filter(
        age.is_between(0, col("TTLs"))
    )
    assert covered["uid"].n_unique() == len(hellos) > covered["asked"].n_unique()


def test_an_hour_depends_on_the_seed_alone(hours):
    again = Campus(hosts=100, hours=12, flows=120_000, sites=20_000).hour(7)
    assert all(again[name].equals(hours[7][name]) for name in again)


def test_written_logs_are_read_whole(hours, tmp_path):
    zeek.write_logs(tmp_path, hours[:2])
    assert len(list(tmp_path.glob("2026-03-02/*.0[01].log.gz"))) == 8
    batches = list(read_batches([tmp_path], ReadOptions(), tally := Tally()))
    assert not tally.warnings()
    kinds = pl.concat(batch.events for batch in batches)["kind"]
    for kind, log in {"dns": "dns", "tls": "ssl", "http": "http"}.items():
        assert (kinds == kind).sum() == sum(len(hour[log]) for hour in hours[:2])
    assert sum(len(batch.flows) for batch in batches) == sum(
        len(hour["conn"]) for hour in hours[:2]
    )


def test_a_nearly_empty_network_can_be_drawn():
    assert all(len(hour) == 4 for hour in Campus(hosts=1, hours=3, flows=5, sites=10))


def test_the_office_is_written_as_it_always_was():
    logged = zeek.as_logged(Office(flows=5000).hour(54))
    assert (
        hashlib.sha256(zeek.header(logged) + zeek.rows(logged)).hexdigest()[:16]
        == "b13af4aeb4e51d4f"
    )
