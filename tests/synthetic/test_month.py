from dataclasses import replace

import polars as pl
import pytest
from polars import col

from flowvane.readers import ReadOptions, Tally, read_batches
from flowvane.synthetic import zeek
from flowvane.synthetic.month import START, Month

MONTH = Month(hosts=30, flows=1500)
DAY = ((col("ts") - START.timestamp()) // 86_400).cast(int)


@pytest.fixture(scope="module")
def days():
    return {day: MONTH.day(day) for day in (0, 4, 5, 13, 17, 24, 25)}


@pytest.fixture(scope="module")
def conn(days):
    return pl.concat(logs["conn"] for logs in days.values()).with_columns(day=DAY)


def test_attacks_begin_after_the_first_week_and_are_labelled(conn):
    attacks = {each.name: each.days for each in MONTH.routines if each.is_attack}
    assert min(days.start for days in attacks.values()) >= 7
    active = {name for name, days in attacks.items() if 24 in days}
    assert set(conn.filter(day=24)["label"]) == {"normal", *active}
    assert set(conn.filter(col("day") < 7)["label"]) == {"normal"}


def test_a_job_keeps_its_name_and_has_another_address_each_day(conn, days):
    backups = conn.filter(col("service").ne_missing("dns"), cause="backup_0")
    assert backups["id.resp_h"].n_unique() == backups["day"].n_unique() == len(days)
    hellos = pl.concat(logs["ssl"] for logs in days.values()).join(backups, on="uid")
    answers = pl.concat(logs["dns"] for logs in days.values())
    answers = answers.filter(query=hellos["server_name"].unique().item())
    assert set(answers["answers"]) == set(backups["id.resp_h"])


def test_weekends_are_quiet_and_the_roll_out_reaches_most_people(conn):
    browsing = conn.filter(col("cause").is_null())
    assert len(browsing.filter(day=5)) < 0.6 * len(browsing.filter(day=4))
    rolled = conn.filter(cause="roll_out")
    assert rolled["day"].min() == 17
    assert rolled["id.orig_h"].n_unique() > MONTH.hosts / 2


def test_a_printer_does_not_browse(days):
    printers = MONTH.roles.filter(role="printer")["address"]
    hellos = days[0]["ssl"].filter(col("id.orig_h").is_in(printers.implode()))
    assert hellos["server_name"].n_unique() == 1


def test_a_day_depends_on_the_seed_alone_and_not_on_the_attacks(days):
    assert all(replace(MONTH, days=5).day(4)[log].equals(days[4][log]) for log in ("conn", "dns"))
    clean = replace(MONTH, attacks=False).day(24)["conn"]
    assert clean.equals(days[24]["conn"].filter(label="normal"))
    assert not replace(MONTH, seed=1).day(0)["conn"].equals(days[0]["conn"])


def test_written_days_are_read_whole_with_their_labels(days, tmp_path):
    zeek.write_logs(tmp_path, [days[17]])
    batches = list(read_batches([tmp_path], ReadOptions(label=True), tally := Tally()))
    assert not tally.warnings()
    labels = pl.concat(batch.flows for batch in batches)["label"]
    assert labels.sort().to_list() == days[17]["conn"]["label"].sort().to_list()
