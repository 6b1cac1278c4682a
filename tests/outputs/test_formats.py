"""Checks that every row of the table of formats must pass."""

import json
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from traffic import port_scan, write

import flowvane
from flowvane.outputs.formats import FORMATS, lines, render
from flowvane.outputs.sinks import sink, standard_output
from flowvane.store.outbox import Notice

STREAMED = [name for name, format in FORMATS.items() if format.lines]
HOSTILE = "a\nFORGED\rFORGED\x85FORGED\u2028FORGED\x1b[2J"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return write(tmp_path_factory.mktemp("formats") / "conn.log", port_scan())


@pytest.fixture(scope="module")
def hostile(log):
    (incident,) = flowvane.scan(log)
    return replace(incident, summary=HOSTILE, reasons=[HOSTILE], evidence=[HOSTILE])


@pytest.mark.parametrize("name", FORMATS)
def test_scan_offers_every_format(cli, log, hostile, name):
    ran = cli("scan", log, "--format", name.upper())
    assert (ran.code, ran.out) == (0, render(flowvane.scan(log), name))
    assert hostile.id in ran.out


@pytest.mark.parametrize("name", FORMATS)
def test_text_from_the_traffic_starts_no_line(hostile, name):
    text = render([hostile], name)
    assert "FORGED" in text and "\x1b" not in text
    assert not any(line.strip().startswith("FORGED") for line in text.splitlines())


@pytest.mark.parametrize("name", STREAMED)
def test_an_announcement_is_one_line_wherever_it_goes(hostile, name, capfd, tmp_path):
    announcements = [Notice("drift", datetime.now(UTC), HOSTILE), hostile]
    assert len("\n".join(lines(announcements, name)).splitlines()) == 2
    for announcement in announcements:
        sink(str(tmp_path / "out"), name).send(announcement)
    assert len((tmp_path / "out").read_text().splitlines()) == 2
    standard_output(name).send(hostile)
    assert capfd.readouterr().out.splitlines() == lines([hostile], name)


def test_a_file_name_starts_no_line_of_an_error(cli, tmp_path):
    assert len(cli("scan", tmp_path / HOSTILE).err.splitlines()) == 1


def test_the_command_line_knows_the_formats_without_the_heavy_libraries():
    code = "import sys, flowvane.cli; print({'polars', 'numpy', 'rich.table'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("proto", [1, 58])
def test_icmp_over_ipv6_has_its_own_name_and_number(hostile, proto):
    example = hostile.example._replace(src_ip="2001:db8::5", dst_ip="2001:db8::1", proto=proto)
    ping = [replace(hostile, example=example)]
    network = json.loads(render(ping, "ecs"))["network"]
    assert (network["transport"], network["iana_number"]) == ("ipv6-icmp", "58")
    assert json.loads(render(ping, "eve"))["proto"] == "IPv6-ICMP"


def test_ecs_has_a_sub_technique_in_its_own_field(hostile):
    def technique(id):
        return json.loads(render([replace(hostile, technique=id)], "ecs"))["threat"]["technique"]

    assert technique("T1046") == {"id": ["T1046"]}
    assert technique("T1071.004") == {"id": ["T1071"], "subtechnique": {"id": ["T1071.004"]}}
