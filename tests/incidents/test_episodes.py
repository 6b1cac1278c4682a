"""How findings become incidents: folded, ranked and identified."""

from traffic import (
    DAY,
    HOUR,
    OUTSIDER,
    SERVER,
    backup,
    beacon,
    chance,
    every,
    flows,
    hosts,
    office,
    port_scan,
    scan,
    write,
)

import flowvane


def test_attacks_are_found_over_ipv6(tmp_path):
    log = write(tmp_path / "conn.log", office(), beacon(), port_scan(src="10.8.0.9"), ipv6=True)
    found = flowvane.scan(log)
    assert [incident.kind for incident in found] == ["port_scan", "beacon"]
    assert found[1].destinations[0].startswith("2001:db8:")


def test_thousands_of_probes_are_one_low_incident(tmp_path):
    probes = flows(
        every(8, 4000, 0),
        hosts("198.51", 4000),
        SERVER,
        chance().integers(1, 9999, 4000),
        state="S0",
    )
    (noise,) = [
        each
        for each in scan(tmp_path, probes, all=True)
        if each.direction == "inbound" and each.flows > 99
    ]
    assert (noise.kind, noise.severity, len(noise.sources)) == ("internet_probes", "low", 20)
    assert noise.flows >= 4000


def test_an_attack_that_is_most_of_the_log_from_its_first_second(tmp_path):
    storm = flows(every(1, 40_000, 0, jitter=0.9), port=50, state="S0")
    found = scan(tmp_path, storm)
    assert found[0].kind == "callback" and found[0].score > 70
    assert "The model of this network finds it rare" in " ".join(found[0].reasons)


def test_a_host_calling_out_outranks_noise_from_outside(tmp_path):
    found = scan(tmp_path, port_scan(src=OUTSIDER, ports=5000), beacon())
    assert [incident.direction for incident in found] == ["outbound", "inbound"]


def test_what_many_hosts_have_always_polled_is_low(tmp_path):
    everyone = [beacon(start=n, src=f"10.8.0.{n}") for n in range(1, 15)]
    assert list(scan(tmp_path, *everyone)) == []


def test_an_id_survives_growth_and_a_change_of_kind(tmp_path):
    (early,) = scan(tmp_path, beacon(count=60))
    (late,) = scan(tmp_path, beacon(count=60), beacon(start=4 * HOUR, count=2000, state="S0"))
    assert (early.kind, late.kind) == ("beacon", "callback")
    assert early.id == late.id


def test_a_return_after_a_quiet_week_is_a_new_incident(tmp_path):
    first, second = scan(tmp_path, port_scan(), port_scan(start=8 * DAY))
    assert first.id != second.id


def test_a_weak_sign_is_raised_on_a_host_in_trouble(tmp_path):
    fetch = flows([5 * HOUR], "10.0.3.3", "203.0.113.7", 80, received=90_000)
    assert list(scan(tmp_path, fetch)) == []
    found = scan(tmp_path, fetch, beacon(src="10.0.3.3", port=4444, state="S0"))
    assert [incident.kind for incident in found] == ["callback", "download"]


def test_a_second_sensor_does_not_double_the_evidence(tmp_path):
    traffic = [office(), beacon(), backup(0, src="10.8.0.9")]
    alone = flowvane.scan(write(tmp_path / "one.log", *traffic))
    copies = [part.with_columns(part["ts"] + 0.003, part["serial"] + 1) for part in traffic]
    write(tmp_path / "two.log", *copies, json=True)
    both = flowvane.scan(tmp_path)
    assert [(i.id, i.flows, i.bytes_sent) for i in both] == [
        (i.id, i.flows, i.bytes_sent) for i in alone
    ]
