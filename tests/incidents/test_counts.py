"""The numbers in an incident's words agree with each other, or it says why they differ."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from traffic import DESK, HOUR, every, flows, hosts, port_scan, scan

import flowvane
from flowvane.incidents.findings import trim


def test_a_callback_counts_tries_and_explains_its_flows(tmp_path):
    times, ports = every(200, 150), 40_000 + np.arange(150)
    failed = [
        flows(times[:90] + late, port=4975, state="S0", src_port=ports[:90]) for late in (0, 6, 20)
    ]
    (found,) = scan(tmp_path, *failed, flows(times[90:], port=4975, src_port=ports[90:]))
    assert found.flows == 330 and "failing 60% of the time" in found.summary
    assert "tried 150 times" in found.reasons[0] and "logged them as 330 flows" in found.reasons[1]


def test_a_scan_counts_its_open_ports_too(tmp_path):
    opened = flows([2 * HOUR], dst="10.0.0.99", port=5900)
    (found,) = scan(tmp_path, port_scan(dst="10.0.0.99", ports=999), opened)
    assert "scanned 1,000 ports" in found.summary
    assert "tried 1,000 ports" in found.reasons[0] and "999 of them in vain" in found.reasons[0]


def test_a_few_hosts_with_many_ports_hide_no_others(tmp_path):
    thorough = [port_scan(dst=f"10.0.7.{n}", ports=250) for n in (1, 2, 3)]
    brief = [port_scan(dst=f"10.0.8.{n}", ports=16) for n in range(1, 61)]
    (found,) = scan(tmp_path, *thorough, *brief)
    assert found.summary.endswith("and 62 other hosts")


def test_a_wide_sweep_gives_its_true_count(tmp_path):
    swept = hosts("10.7", 1000)
    (found,) = scan(tmp_path, flows(every(0.1, 1000), DESK, swept, 445, state="REJ"))
    assert "999 other hosts" in found.summary and "1,000 of them" in found.reasons[0]


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 3)), min_size=2), st.integers(1, 9))
def test_trimming_in_parts_is_trimming_the_whole(made, cut):
    rows = pl.DataFrame(made, {"dst_ip": pl.UInt128, "score": pl.Float64}, orient="row")
    amounts = dict.fromkeys(
        ["case", "cover", "hour", "flows", "sent", "received", "first", "last"], 1
    )
    rows = rows.with_row_index("key").with_columns(**amounts, events=False, route=0)
    whole = trim(rows, 3)
    for trimmed in (whole, trim(pl.concat([trim(rows[:cut], 3), trim(rows[cut:], 3)]), 3)):
        assert trimmed["flows"].sum() == len(rows)
        kept = trimmed.drop_nulls("key")
        assert set(kept["key"]) == set(whole["key"].drop_nulls())
        assert trimmed["dst_ip"].has_nulls() == (set(kept["dst_ip"]) != set(rows["dst_ip"]))


@pytest.mark.parametrize(
    ("pattern", "said"),
    [
        ("iot23/*-42-1*", ["failing 30%", "tried 1,464 times", "them as 1,948 flows"]),
        ("iot23/*-8-1*", ["failing 100%", "tried 1,028 times", "them as 4,110 flows"]),
        ("file-level/nmap*", ["scanned 101 ports", "and 181 other hosts", "tried 101 ports"]),
    ],
)
def test_on_real_logs(data, pattern, said):
    worst = flowvane.scan(next((data / "labelled").glob(pattern)))[0]
    words = " ".join([worst.summary, *worst.reasons])
    assert [each for each in said if each not in words] == []
