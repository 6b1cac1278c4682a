from itertools import pairwise

import polars as pl
import pytest
from polars import col
from polars.testing import assert_frame_equal

from flowvane import addresses
from flowvane.features import channels, parties, topics
from flowvane.features.home import Home
from flowvane.features.summaries import SUMMARY, completed, identify, merge, summarise
from flowvane.schema import EVENT, FLOW, TIME

HOME = Home.parse(["10.0.0.0/8"])
DESK, PROXY, FAR, OTHER = "10.0.0.5", "10.0.0.3", "203.0.113.7", "198.51.100.9"


def row(second, dst=FAR, src=DESK, dst_port=443, **rest):
    src_ip, dst_ip = addresses.from_text(pl.Series([src, dst]))
    place = {"src_ip": src_ip, "dst_ip": dst_ip, "src_port": 40_000 + second % 20_000}
    marks = {"ts": second * 10**6, "uid": f"C{second}", "file": "log", "position": second}
    return place | marks | {"dst_port": dst_port, "proto": 6} | rest


def flow(second, dst=FAR, sent=900, **rest):
    sizes = {"src_bytes": sent, "dst_bytes": 2000, "src_packets": 6, "dst_packets": 6}
    return row(second, dst, state="SF", **sizes, **rest)


def event(kind, second, name, dst=FAR, **rest):
    return row(second, dst, kind=kind, name=name, **rest)


def frame(rows, schema):
    return pl.DataFrame(rows, {**schema, "ts": pl.Int64}).cast({"ts": TIME})


def summaries(*rows):
    flows = frame([each for each in rows if "kind" not in each], FLOW)
    events = frame([each for each in rows if "kind" in each], EVENT)
    return merge(pl.concat([summarise(flows), topics.summarise(events)]))


def connections(*rows, known=None):
    named = parties.name(summaries(*rows), HOME, known).summaries
    return named.filter(topic="connection").sort("first")


def test_rotating_addresses_are_one_channel():
    rows = []
    for n in range(40):
        address = f"203.0.113.{n % 7}"
        rows += [event("answer", 100 * n, "a.c2.example", address), flow(100 * n + 1, address)]
    named = connections(*rows)
    assert set(named["flow_key"]) == set(identify(frame(rows[1::2], FLOW))["key"])
    profile = channels.profile(named)
    whole = profile.select("domain", "check_ins", "period", "channel_hours").unique()
    assert whole.rows() == [("c2.example", 40, 100, 2)]
    assert profile["opens_channel"].sum() == 1


@pytest.mark.parametrize(("dst", "port", "method"), [(FAR, 80, "GET"), (PROXY, 3128, "CONNECT")])
def test_a_shared_address_or_a_proxy_is_divided_by_source_port(dst, port, method):
    rows = []
    for n in range(30):
        name, sent = ("c2.example", 500) if n % 3 else ("www.shop.example", 8000)
        rows += [flow(n, dst, sent, dst_port=port)]
        rows += [event("http", n, name, dst, dst_port=port, action=method)]
    named = connections(*rows)
    assert named.select("domain", "flows", "direction", "evidence").rows() == [
        ("shop.example", 10, "outbound", "C0"),
        ("c2.example", 20, "outbound", "C1"),
    ]
    assert named["sent"].sum() == 90_000
    assert named["sent"][1] == pytest.approx(10_000, rel=0.1)


def test_a_famous_name_on_another_domains_address_is_forged():
    claim = (event("tls", 5, "www.microsoft.com"), flow(5))
    forged = connections(event("answer", 1, "c2.example"), *claim)
    assert forged.select("domain", "forged").row(0) == ("c2.example", True)
    genuine = connections(event("answer", 1, "www.microsoft.com"), *claim)
    assert genuine.select("domain", "standing", "forged").row(0) == (
        "microsoft.com",
        "popular",
        False,
    )
    assert connections(*claim)["channel"].item() != genuine["channel"].item()


def test_outsiders_do_not_name_our_servers():
    visit = {"src": OTHER, "dst": DESK, "dst_port": 80}
    named = connections(flow(1, **visit), event("http", 1, "scanner.example", **visit))
    assert named.select("domain", "name").row(0) == (None, None)


def test_what_was_learnt_names_a_later_hour():
    certificate = {"target": "CN=x", "detail": "CN=x", "certificate": "F1"}
    earlier = summaries(
        event("answer", 1, "c2.example"), event("certificate", 1, None, **certificate)
    )
    learnt = parties.name(earlier, HOME).learnt
    later = (flow(9000), event("tls", 9000, None, certificate="F1"))
    assert set(learnt["key"]) == set(parties.wanted(summaries(*later)))
    named = connections(*later, known=learnt).select("domain", "looked_up", "self_signed", "detail")
    assert named.row(0) == ("c2.example", True, True, "CN=x")


def test_events_merge_alike_in_any_order_and_batches():
    rows = [
        event(kind, n // 2 * 90, f"n{n % 5}.site{n % 3}.example", action="GET", target=f"/{n}")
        for n in range(120)
        for kind in ("dns", "answer", "tls", "http", "alert")
    ]
    events = frame(rows, EVENT)
    shuffled = events.sample(fraction=1, shuffle=True, seed=1)
    parts = [topics.summarise(shuffled[a:b]) for a, b in pairwise([0, 1, 50, 333, len(events)])]
    whole, joined = (
        each.with_columns(col("starts").list.sort()).sort("key")
        for each in (topics.summarise(events), merge(pl.concat(parts)))
    )
    assert_frame_equal(joined, whole)


def test_popular_lookups_and_hellos_go_no_further():
    rows = (
        event("dns", 1, "www.google.com"),
        event("dns", 2, "odd.example"),
        event("tls", 3, "a.b"),
    )
    named = parties.name(summaries(*rows), HOME).summaries
    assert named.select("topic", "domain").rows() == [("lookup", "odd.example")]


def test_summaries_of_version_1_are_completed():
    whole = summaries(flow(1))
    older = whole.drop("topic", "domain", "name", "notable", "speaks", "proxied")
    assert_frame_equal(completed(older), whole)
    assert whole.schema == SUMMARY
