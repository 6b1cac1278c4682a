from datetime import UTC, datetime

import pytest
from capture.exports import (
    FLOW,
    UPTIME,
    VARIABLE,
    a_set,
    data,
    message,
    options_template,
    template,
    v5,
    whole,
)
from capture.wires import CLIENT, CLIENT6, EPOCH, SERVER, SERVER6, packed, readable

from flowvane.capture.netflow import collector as limits
from flowvane.capture.netflow.collector import Collector
from flowvane.capture.netflow.columns import RECORD

NOW = datetime.fromtimestamp(EPOCH, UTC)
NTP = EPOCH + 2_208_988_800
versions = pytest.mark.parametrize("version", [9, 10])


def collect(*messages):
    """A message may come with its sender. Gives the records, and what was skipped by unit."""
    collector = Collector()
    for each in messages:
        collector.add(*each if isinstance(each, tuple) else [each])
    collector.finish()
    records = collector.take()
    assert records.schema == RECORD
    return readable(records).drop("is_total"), {
        unit: count for (unit, _), count in collector.skipped.items()
    }


def column(name, *messages):
    records, skipped = collect(*messages)
    assert not skipped
    return records[name].to_list()


def timing(*messages):
    records, _ = collect(*messages)
    return (records["ts"].item() - NOW).total_seconds(), records["duration"].item()


def test_v5():
    records, _ = collect(v5([80, 81], sampling=0x4000 | 100))
    assert records.drop("ts").rows() == [
        (CLIENT, 40000, SERVER, port, 6, 0.5, 100, 4000, None, None, port - 79, 2)
        for port in (80, 81)
    ]
    assert timing(v5([80])) == (-1.5, 0.5)


@versions
def test_what_a_template_lacks_is_missing(version):
    records, _ = collect(whole(version, FLOW))
    assert records.rows() == [(NOW, CLIENT, 40000, SERVER, 80, 6, None, 3, 180, None, None, 1, 2)]


@versions
def test_data_waits_for_its_template(version):
    early = message(version, data(FLOW, FLOW))
    assert column("src_bytes", early, message(version, template(version, FLOW))) == [180, 180]
    assert collect(early)[1] == {"record set": 1}


@versions
def test_each_exporter_has_its_own_templates(version):
    backwards = dict(reversed(FLOW.items()))
    senders = [
        (FLOW, "a", 1, 0),
        (backwards, "b", 1, 0),
        (backwards, "a", 1, 5),
        (backwards, "a", 2, 0),
    ]
    templates, records = (
        [(message(version, build(f), domain=domain), *sender) for f, *sender, domain in senders]
        for build in (lambda fields: template(version, fields), data)
    )
    assert column("dst_port", *templates, *records) == [80] * 4


def test_an_exporter_may_move_to_another_port_or_change_a_template():
    changed = {**FLOW, 11: (1, 22)}
    messages = whole(9, FLOW), (message(9, data(FLOW)), "", 7), whole(9, changed)
    assert column("dst_port", *messages) == [80, 80, 22]


def test_unknown_private_and_variable_fields_are_passed_over():
    def record(text):
        odd = {96: (VARIABLE, text), (9, 8): (4, 1), 999: (3, 5), 95: (0, b"")}
        return {**odd, **FLOW, (9, 1): (VARIABLE, text)}

    records = [record(b""), record(b"name"), record(b"x" * 300)]
    found, _ = collect(whole(10, *records))
    assert found.select("src_ip", "src_bytes").rows() == [(CLIENT, 180)] * 3


def test_a_template_with_room_for_both_ip_versions():
    ipv4 = {**FLOW, 27: (16, 0), 28: (16, 0)}
    ipv6 = {**ipv4, 8: (4, 0), 12: (4, 0), 27: (16, packed(CLIENT6)), 28: (16, packed(SERVER6))}
    assert column("dst_ip", whole(10, ipv4, ipv6)) == [SERVER, SERVER6]


@pytest.mark.parametrize(
    "fields", [{32: (2, 0x0303)}, {176: (1, 3), 177: (1, 3)}, {11: (2, 0x0303)}]
)
def test_icmp_type_and_code(fields):
    assert column("dst_port", whole(10, {**FLOW, 4: (1, 1), 11: (2, 0), **fields})) == [0x0303]


def test_two_way_records_keep_the_flags_of_each_direction():
    back = {(29305, 2): (4, 1), (29305, 1): (4, 40), (29305, 6): (1, 0x14)}
    records, _ = collect(whole(10, {**FLOW, **back}))
    found = records.select("src_ip", "src_bytes", "dst_bytes", "tcp_flags").rows()
    assert found == [(CLIENT, 180, 0, 2), (SERVER, 40, 0, 0x14)]


@pytest.mark.parametrize(
    ("version", "fields"),
    [
        (9, {22: (4, UPTIME - 3000), 21: (4, UPTIME - 1000)}),
        (10, {22: (4, 7000), 21: (4, 9000), 160: (8, (EPOCH - 10) * 1000)}),
        (10, {150: (4, EPOCH - 3), 151: (4, EPOCH - 1)}),
        (10, {152: (8, (EPOCH - 3) * 1000), 161: (4, 2000)}),
        (10, {153: (8, (EPOCH - 1) * 1000), 161: (4, 2000)}),
        (9, {152: (8, (EPOCH - 3) * 1000), 323: (8, (EPOCH - 1) * 1000)}),
        (10, {154: (8, NTP - 3 << 32), 155: (8, NTP - 1 << 32)}),
        (10, {156: (8, NTP - 3 << 32), 157: (8, NTP - 1 << 32)}),
        (10, {158: (4, 3_000_000), 159: (4, 1_000_000)}),
    ],
)
def test_every_clock(version, fields):
    assert timing(whole(version, {**FLOW, **fields})) == (-3, 2)


def test_uptime_that_wrapped_during_a_flow():
    assert timing(whole(9, {**FLOW, 22: (4, 2**32 - 1000), 21: (4, 1000)}, uptime=2000)) == (-3, 2)


def test_ipfix_uptime_with_and_without_a_boot_time():
    flow = whole(10, {**FLOW, 22: (4, 7000), 21: (4, 9000)})
    boot = {143: (4, 1), 160: (8, (EPOCH - 10) * 1000)}
    assert timing(message(10, options_template(10, boot), data(boot, number=300)), flow) == (-3, 2)
    assert timing(flow) == (-2, 2)


@versions
@pytest.mark.parametrize(
    "rate", [{34: (4, 100)}, {305: (4, 1), 306: (4, 99)}, {309: (4, 2), 310: (4, 200)}]
)
def test_counts_are_scaled_by_the_sampling_rate(version, rate):
    options = {1: (4, 0), **rate}
    announcement = message(version, options_template(version, options), data(options, number=300))
    assert column("src_packets", announcement, whole(version, FLOW)) == [300]
    assert column("src_packets", whole(version, {**FLOW, **rate})) == [300]


def test_each_sampler_has_its_own_rate():
    samplers = [{1: (4, 0), 48: (1, number), 50: (4, rate)} for number, rate in [(1, 10), (2, 50)]]
    announcement = message(9, options_template(9, samplers[0]), data(*samplers, number=300))
    flows = whole(9, {**FLOW, 48: (1, 1)}, {**FLOW, 48: (1, 2)})
    assert column("src_packets", announcement, flows) == [30, 150]


@pytest.mark.parametrize(
    ("bad", "unit"),
    [
        (b"", "datagram"),
        (b"hello", "datagram"),
        (b"\0\x09\0", "message"),
        (v5([80])[:-1], "message"),
        (message(9, b"\1\0\0\2"), "message"),
        (message(10, a_set(2, b"\1\0\0\5")), "message"),
        (message(9, template(9, {8: (0, 0)})), "template"),
        (message(9, template(9, dict.fromkeys(range(513), (1, 0)))), "template"),
        (message(9, *(template(9, FLOW, 256 + n) for n in range(257))), "template"),
        (whole(10, {2: (4, 1)}), "record"),
        (whole(10, {**FLOW, 152: (8, 2**63)}), "record"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_be_used_is_counted_and_reading_goes_on(bad, unit):
    records, skipped = collect(bad, whole(9, FLOW))
    assert (len(records), skipped) == (1, {unit: 1})


def test_memory_for_waiting_data_and_for_exporters_is_bounded(monkeypatch):
    monkeypatch.setattr(limits, "MAX_WAITING", 2000)
    monkeypatch.setattr(limits, "MAX_EXPORTERS", 2)
    early = [message(9, data(FLOW, number=256 + n)) for n in range(5)]
    late = message(9, *(template(9, FLOW, 256 + n) for n in range(5)))
    records, skipped = collect(*early, late)
    assert (len(records), skipped) == (3, {"record set": 2})
    known = [(whole(9, FLOW), address) for address in "abc"]
    assert collect(*known, *((message(9, data(FLOW)), each) for each in "cba"))[1] == {
        "record set": 1
    }


def test_memory_for_templates_is_bounded(monkeypatch):
    monkeypatch.setattr(limits, "MAX_KEPT_FIELDS", 2 * len(FLOW))
    known = [(whole(9, FLOW), address) for address in "abc"]
    _, skipped = collect(*known, *((message(9, data(FLOW)), each) for each in "cba"))
    assert skipped == {"record set": 1}
