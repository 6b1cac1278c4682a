"""How makers' NetFlow and IPFIX differ: firewalls' events, totals, replies, sampling and loss."""

import pytest
from capture.exports import FLOW, data, message, options_template, template, v5, whole
from capture.test_netflow import collect, column, versions
from capture.wires import EPOCH
from readers.written import read

import flowvane

ENDS = {element: FLOW[element] for element in (8, 12, 7, 11, 4)}
COUNTS = "src_packets", "src_bytes", "dst_packets", "dst_bytes"
CREATED, DELETED, DENIED, UPDATED = 1, 2, 3, 5


@pytest.fixture
def save(tmp_path):
    def save(*messages):
        (tmp_path / "a.ipfix").write_bytes(b"".join(messages))
        return tmp_path / "a.ipfix"

    return save


def test_the_summary_names_what_no_template_has(save):
    timed = ENDS | {152: milliseconds(0), 153: milliseconds(3)}
    counted = timed | {1: (4, 900)}

    def lacking(*messages):
        lines = read(save(*messages))[2].lines()
        return [line.split(" for ")[0] for line in lines if line.startswith("Found no")]

    assert lacking(whole(10, timed)) == ["Found no bytes", "Found no packets"]
    assert lacking(whole(10, timed), whole(10, counted)) == ["Found no packets"]
    assert lacking(whole(10, counted | {2: (4, 3)})) == []


def milliseconds(seconds):
    return 8, (EPOCH + seconds) * 1000


def event(kind, seconds, sent=0, received=0, packets=None, start=0, port=40_000):
    record = {**ENDS, 7: (2, port), 233: (1, kind), 231: (4, sent), 232: (4, received)}
    record |= {152: milliseconds(start), 323: milliseconds(start + seconds)}
    return record | ({} if packets is None else {298: (8, packets), 299: (8, packets)})


@pytest.mark.parametrize("deltas", [(5, 5, 5), (1, 2, 9), (9, 2, 1), (4,)])
@pytest.mark.parametrize("is_closed", [True, False])
def test_a_firewalls_teardown_replaces_its_updates(save, deltas, is_closed):
    def counted(kind, minutes, size):
        return event(kind, 60 * minutes, size * 10**6, 0, size * 700)

    updates = [counted(UPDATED, n, size) for n, size in enumerate(deltas, 1)]
    teardown = [counted(DELETED, len(deltas), sum(deltas))] * is_closed
    flows = read(save(whole(10, counted(CREATED, 0, 0), *updates, *teardown)))[0]
    assert flows.select("src_bytes", "src_packets", "duration").rows() == [
        (sum(deltas) * 10**6, sum(deltas) * 700, 60 * len(deltas))
    ]


@pytest.mark.parametrize("packets", [None, 5])
@pytest.mark.parametrize(
    ("kind", "size", "found"), [(DELETED, 90, "beacon"), (DENIED, 0, "callback")]
)
def test_a_firewalls_small_check_ins_fail_only_if_denied(save, packets, kind, size, found):
    outside = {12: (4, bytes([203, 0, 113, 9])), 11: (2, 4444)}
    packets = packets and packets * bool(size)
    records = [
        event(kind, 0, size, size, packets, 120 * n, 40_000 + n) | outside for n in range(200)
    ]
    assert [each.kind for each in flowvane.scan(save(whole(10, *records))).incidents] == [found]


@pytest.mark.parametrize(("elements", "sent"), [((86, 85), 3000), ((2, 1), 6000)])
def test_totals_replace_each_other_and_deltas_add_up(save, elements, sent):
    packets, size = elements
    records = [
        {**ENDS, packets: (4, n), size: (4, 1000 * n), 152: milliseconds(0), 153: milliseconds(n)}
        for n in (2, 3, 1)
    ]
    assert read(save(whole(10, *records)))[0]["src_bytes"].to_list() == [sent]


@versions
@pytest.mark.parametrize(("out", "replies"), [((2, 900), (2, 900)), ((3, 180), (0, 0))])
def test_out_counts_are_replies_unless_they_repeat_what_came_in(version, out, replies):
    records, _ = collect(whole(version, {**FLOW, 24: (4, out[0]), 23: (4, out[1])}))
    assert records.select(COUNTS).rows() == [(3, 180, *replies)]


def test_nfdump_prints_those_repeats_too(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "ts,td,sa,da,sp,dp,pr,ipkt,ibyt,opkt,obyt\n"
        "2024-03-09 16:00:00,1,10.0.0.1,10.0.0.2,40000,80,TCP,3,180,3,180\n"
        "2024-03-09 16:00:00,1,10.0.0.2,10.0.0.1,80,40000,TCP,2,900,2,900\n"
    )
    assert read(path)[0].select(COUNTS).rows() == [(3, 180, 2, 900)]


@pytest.mark.parametrize(("version", "scope"), [(9, 2), (10, 10)])
def test_each_interface_has_its_own_rate(version, scope):
    rates = [{scope: (4, number), 34: (4, rate)} for number, rate in [(1, 10), (2, 50)]]
    said = message(version, options_template(version, rates[0]), data(*rates, number=300))
    ways = [(1, 2, 0), (2, 1, 0), (3, 1, 0), (3, 2, 1)]
    flows = [{**FLOW, 10: (2, into), 14: (2, out), 61: (1, left)} for into, out, left in ways]
    assert column("src_packets", said, whole(version, *flows)) == [30, 150, 3, 150]
    assert column("src_packets", said, whole(version, FLOW)) == [150]


@pytest.mark.parametrize(
    ("order", "lost"),
    [([0, 1, 2], 0), ([0, 1, 4, 5], 2), ([0, 3, 1, 2, 4], 0), ([0, 1, 1, 2], 0),
     ([7, 8, 0, 1], 0), ([0, 2, *range(3, 40)], 1), ([-2, -1, 1], 1)],
    ids=["none", "gap", "reordered", "repeated", "restart", "long ago", "wrapped"],
)  # fmt: skip
def test_gaps_in_sequence_numbers_are_losses(order, lost):
    def skipped(build, step):
        return collect(*(build(n * step % 2**32) for n in order))[1]

    records = {"record": 2 * lost} if lost else {}
    assert skipped(lambda n: v5([80, 81], sequence=n), 2) == records
    assert skipped(lambda n: whole(10, FLOW, FLOW, sequence=n), 2) == records
    assert skipped(lambda n: whole(9, FLOW, FLOW, sequence=n), 1) == (
        {"message": lost} if lost else {}
    )


def test_an_exporter_whose_numbers_include_their_own_records_loses_nothing():
    sizes = [1, 5, 2, 9, 1]
    sent = [whole(10, *[FLOW] * n, sequence=sum(sizes[: at + 1])) for at, n in enumerate(sizes)]
    assert collect(*sent)[1] == {}
    assert collect(*sent[:3], sent[4])[1] == {"record": 9}


def test_a_file_may_begin_with_data(save):
    late = message(10, template(10, FLOW), sequence=1)
    flows, _, tally = read(save(message(10, data(FLOW)), late))
    assert (flows["src_bytes"].to_list(), tally.skipped) == ([180], {})
