"""The records of Suricata's EVE log that are events, in versions 4 to 8."""

import polars as pl

from flowvane import addresses
from flowvane.readers.events import suricata_dns, suricata_windows
from flowvane.readers.events.eve import EventType, connection, from_server_port
from flowvane.readers.events.spelling import host_names
from flowvane.readers.rows import Rows, in_order

_WINDOWS_PROGRAM = "application/x-dosexec"
# Zeek tells a file's type from its content. Suricata gives what the server declared, or else
# the start of libmagic's description.
_DECLARED_TYPES = dict.fromkeys(
    [
        "application/x-msdownload",
        "application/x-msdos-program",
        "application/x-ms-dos-executable",
        "application/vnd.microsoft.portable-executable",
        "application/exe",
    ],
    _WINDOWS_PROGRAM,
) | {"application/x-elf": "application/x-executable"}
_DESCRIBED_TYPES = {
    "PE32": _WINDOWS_PROGRAM,
    "MS-DOS executable": _WINDOWS_PROGRAM,
    "ELF": "application/x-executable",
    "Mach-O": "application/x-mach-o-executable",
    "MS Windows shortcut": "application/x-ms-shortcut",
    "Java archive": "application/java-archive",
    "Zip archive": "application/zip",
    "PDF document": "application/pdf",
}
_DIRECTION = "direction flow.src_ip flow.src_port flow.pkts_toclient"


def read(rows: Rows) -> pl.DataFrame:
    """The events among records whose type is in the column `event`."""
    found, types = [], rows.repeated("event", lambda texts: texts.str.to_lowercase())
    is_known = types.is_in(list(_TYPES)).fill_null(False)
    rows.tally.other_records += len(rows) - int(is_known.sum())
    for name in types.filter(is_known).unique(maintain_order=True):
        of_type = rows.only((types == name).fill_null(False).to_numpy())
        found.append(_TYPES[name].read(of_type.with_columns(_TYPES[name].columns)))
    return in_order(found)


def _tls(rows: Rows) -> pl.DataFrame:
    name = rows.text("tls.sni")
    return rows.events(
        "tls",
        **connection(rows),
        name=name,
        target=rows.repeated("tls.subject", _distinguished_names),
        agent=rows.repeated("tls.ja4").fill_null(rows.repeated("tls.ja3.hash")),
        detail=rows.repeated("tls.issuerdn", _distinguished_names),
        certificate=rows.repeated("tls.fingerprint", lambda texts: texts.str.replace_all(":", "")),
        mismatched=_mismatched(name, rows.text("tls.subjectaltname")),
    )


def _distinguished_names(texts: pl.Series) -> pl.Series:
    r"""Zeek follows RFC 2253: the last part comes first, and a comma inside a part is escaped.

    >>> print(_distinguished_names(pl.Series(["C=US, O=Example, Inc., CN=example.org"]))[0])
    CN=example.org,O=Example\, Inc.,C=US
    """
    parted = texts.str.replace_all(r", ([A-Za-z0-9.]+=)", "\0${1}").str.replace_all(",", r"\,")
    return parted.str.split("\0").list.reverse().list.join(",")


def _mismatched(names: pl.Series, alternatives: pl.Series) -> pl.Series:
    """Whether a certificate's JSON list of names lacks the server name, and its wildcard."""
    if alternatives.null_count() == len(alternatives):
        return pl.Series(dtype=pl.Boolean).clear(len(names))
    listed, name = alternatives.str.to_lowercase(), host_names(names)
    exact, wildcard = '"' + name + '"', '"' + name.str.replace(r"^[^.]*", "*") + '"'
    found = (pl.lit(listed).str.contains(pl.lit(each), literal=True) for each in (exact, wildcard))
    return pl.select(~pl.any_horizontal(found)).to_series()


def _quic(rows: Rows) -> pl.DataFrame:
    rows = rows.having(rows.filled("quic.sni", "quic.ja4", "quic.ja3.hash"))  # the client's hello
    agent = rows.repeated("quic.ja4").fill_null(rows.repeated("quic.ja3.hash"))
    return rows.events("tls", **connection(rows), name=rows.text("quic.sni"), agent=agent)


def _http(rows: Rows) -> pl.DataFrame:
    status = rows.count("http.status")
    return rows.events(
        "http",
        **connection(rows),
        name=rows.text("http.hostname"),
        action=rows.repeated("http.http_method"),
        target=rows.text("http.url"),
        agent=rows.repeated("http.http_user_agent"),
        detail=_declared_types(rows),
        outcome=status.cast(pl.String),
        failed=status >= 400,
        size=rows.count("http.length"),
    )


def _declared_types(rows: Rows) -> pl.Series:
    def spell(texts: pl.Series) -> pl.Series:
        return texts.str.to_lowercase().str.extract(r"^\s*([^;\s]+)").replace(_DECLARED_TYPES)

    return rows.repeated("http.http_content_type", spell)


def _file(rows: Rows) -> pl.DataFrame:
    """The source of such a record is whoever sent the file."""

    def described(texts: pl.Series) -> pl.Series:
        start = texts.str.extract(f"^({'|'.join(_DESCRIBED_TYPES)})")
        return start.replace(_DESCRIBED_TYPES)

    is_download = _from_server(rows).fill_null(True)
    declared = _declared_types(rows).set(~is_download, None)  # it is the type of the reply
    return rows.events(
        "file",
        **connection(rows, is_download),
        action=is_download.replace_strict({True: "download", False: "upload"}),
        target=rows.text("fileinfo.filename"),
        detail=rows.repeated("fileinfo.magic", described).fill_null(declared),
        size=rows.count("fileinfo.size"),
    )


def _ssh(rows: Rows) -> pl.DataFrame:
    version, software = (rows.repeated(f"ssh.client.{n}_version") for n in ("proto", "software"))
    return rows.events("ssh", **connection(rows), agent="SSH-" + version + "-" + software)


def _dhcp(rows: Rows) -> pl.DataFrame:
    """The client gives its name in a request, and gets its address in the acknowledgement."""
    name = rows.memory.latest("dhcp", rows.text("dhcp.client_mac"), rows.text("dhcp.hostname"))
    ends = connection(rows, rows.port("src_port") == 67)
    given, held = (_usable(rows.address(f"dhcp.{n}_ip")) for n in ("assigned", "client"))
    ends["src_ip"] = given.fill_null(held).fill_null(_usable(ends["src_ip"]))
    ends["dst_ip"] = _usable(ends["dst_ip"])
    is_lease = (rows.text("dhcp.dhcp_type") == "ack") & ends["src_ip"].is_not_null()
    return rows.events("dhcp", where=is_lease, name=name, **ends)


def _usable(numbers: pl.Series) -> pl.Series:
    """Null in place of 0.0.0.0 and the broadcast address."""
    placeholders = addresses.from_text(pl.Series(["0.0.0.0", "255.255.255.255"]))
    return numbers.set(numbers.is_in(placeholders.implode()).fill_null(False), None)


def _alert(rows: Rows) -> pl.DataFrame:
    rows = rows.having(rows.filled("src_ip"))  # an alert about a broken frame has no addresses
    return rows.events(
        "alert",
        **connection(rows, _from_server(rows)),
        action=rows.repeated("alert.signature"),
        detail=rows.repeated("alert.category"),
        level=rows.count("alert.severity").cast(pl.UInt8, strict=False),
    )


def _from_server(rows: Rows) -> pl.Series:
    """Whether each record has the ends of a packet from the server. Before 7, none says so."""
    other_port = (rows.port("flow.src_port") != rows.port("src_port")).fill_null(False)
    by_flow = (rows.address("flow.src_ip") != rows.address("src_ip")) | other_port
    by_direction = rows.repeated("direction") == "to_client"
    has_replies = (rows.count("flow.pkts_toclient") > 0).fill_null(True)
    by_flow = by_flow.set(pl.Series(~rows.filled("flow.src_ip")), None)
    return by_flow.fill_null(by_direction).fill_null(has_replies & from_server_port(rows))


_TYPES = {
    "dns": suricata_dns.DNS,
    "tls": EventType(
        _tls,
        "tls.sni tls.subject tls.issuerdn tls.ja4 tls.ja3.hash tls.fingerprint tls.subjectaltname",
    ),
    "quic": EventType(_quic, "quic.sni quic.ja4 quic.ja3.hash"),
    "http": EventType(
        _http,
        "http.hostname http.http_method http.url http.http_user_agent http.http_content_type "
        "http.status http.length",
    ),
    "fileinfo": EventType(
        _file,
        f"fileinfo.filename fileinfo.magic fileinfo.size http.http_content_type {_DIRECTION}",
    ),
    "dcerpc": suricata_windows.RPC,
    "smb": suricata_windows.SMB,
    "krb5": suricata_windows.KERBEROS,
    "ssh": EventType(_ssh, "ssh.client.proto_version ssh.client.software_version"),
    "dhcp": EventType(
        _dhcp, "dhcp.client_mac dhcp.hostname dhcp.assigned_ip dhcp.client_ip dhcp.dhcp_type"
    ),
    "alert": EventType(_alert, f"alert.signature alert.category alert.severity {_DIRECTION}"),
}
