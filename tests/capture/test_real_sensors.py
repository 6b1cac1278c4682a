"""One capture gives the same incidents, whichever real program turns it into flows."""

import subprocess

import pytest
from capture.test_live import needs, through_softflowd
from capture.wires import ethernet, ip, pcap, tcp

import flowvane

SCANNER, CALLER, SITTER = "10.0.0.5", "10.0.0.6", "10.0.0.7"
#: It loads no rules and opens no socket.
SURICATA = """%YAML 1.1
---
outputs:
  - eve-log: {enabled: yes, filetype: regular, filename: eve.json, types: [flow]}
unix-command: {enabled: no}
stats: {enabled: no}
logging: {outputs: [{console: {enabled: yes}}]}
"""


def connection(client, port, server, service, segments):
    """Each segment is a time, flags that are in lower case for the server's, and a size."""
    sent = [1000, 5000]
    for time, flags, size in segments:
        side, step = flags.islower(), -1 if flags.islower() else 1
        numbers = sent[side], sent[not side] * (flags != "S")
        segment = tcp(*(port, service)[::step], flags.upper(), b"x" * size, *numbers)
        sent[side] += size + bool({"S", "F"} & {*flags.upper()})
        yield time, ethernet(ip(*(client, server)[::step], 6, segment))


def exchanges(times):
    script = [(times[0], flags, 0) for flags in ("S", "sa", "A")]
    script += [(time, *each) for time in times for each in [("PA", 400), ("pa", 700)]]
    script += [(times[-1], flags, 0) for flags in ("FA", "fa", "A")]
    return [(time + n / 1e5, *rest) for n, (time, *rest) in enumerate(script)]


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    frames = list(connection(SITTER, 50_000, "192.0.2.7", 443, exchanges(range(0, 36_000, 25))))
    for n in range(150):
        frames += connection(CALLER, 41_000 + n, "192.0.2.6", 443, exchanges([180 * n + n % 7]))
        refusal = [(60 + n / 20, "S", 0), (60.001 + n / 20, "ra", 0)]
        frames += connection(SCANNER, 42_000 + n, "10.0.0.80", 1000 + n, refusal)
    path = tmp_path_factory.mktemp("capture") / "a.pcap"
    path.write_bytes(pcap(sorted(frames)))
    return path


def incidents(flows):
    return {(each.kind, *each.sources): each.bytes_sent for each in flowvane.scan(flows).incidents}


@pytest.fixture(scope="module")
def expected(capture):
    found = incidents(capture)
    assert set(found) == {("port_scan", SCANNER), ("beacon", CALLER), ("long_session", SITTER)}
    return found


def run(command, folder):
    done = subprocess.run(command.split(), cwd=folder, capture_output=True, timeout=120, check=True)
    return done.stdout


def softflowd(capture, folder):
    flows = through_softflowd(capture.read_bytes(), "-v 10 -A milli -t maxlife=300", folder)
    flows.drop("file", "position").write_parquet(folder / "flows")


def nfdump(capture, folder):
    (folder / "flows").mkdir()
    run(f"nfpcapd -r {capture} -w flows -t 7200 -e 300,60", folder)


def argus(capture, folder, flags="-Z b"):
    run(f"argus -X -S 60 -r {capture} -w records", folder)
    fields = "stime dur proto saddr sport dir daddr dport state spkts dpkts sbytes dbytes"
    (folder / "flows").write_bytes(
        run(f"ra -X -n -u -c , -L 0 {flags} -r records -s {fields}", folder)
    )


def argus_without_flags(capture, folder):
    argus(capture, folder, flags="")


def suricata(capture, folder):
    (folder / "suricata.yaml").write_text(SURICATA)
    (folder / "flows").mkdir()
    options = "-c suricata.yaml --disable-detection --runmode single -k none"
    run(f"suricata {options} -r {capture} -l flows", folder)


@pytest.mark.parametrize(
    "sensor",
    [
        pytest.param(softflowd, marks=needs("softflowd")),
        pytest.param(nfdump, marks=needs("nfpcapd")),
        pytest.param(argus, marks=[needs("argus"), needs("ra")]),
        pytest.param(argus_without_flags, marks=[needs("argus"), needs("ra")]),
        pytest.param(suricata, marks=needs("suricata")),
    ],
)
def test_the_incidents_are_those_of_the_capture(capture, expected, sensor, tmp_path):
    sensor(capture, tmp_path)
    assert incidents(tmp_path / "flows") == pytest.approx(expected, rel=0.01)
