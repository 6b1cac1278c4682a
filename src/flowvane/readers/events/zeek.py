"""Zeek's protocol logs and notices. A record's kind is known by its fields, as JSON has no path."""

from collections.abc import Callable, Mapping, Set
from typing import NamedTuple

import polars as pl

from flowvane import addresses, protocols
from flowvane.protocols import TCP, UDP
from flowvane.readers.events import lookups, notices
from flowvane.readers.rows import Rows, in_order

#: The columns of every log that is about a connection, under their plain names.
CONNECTION = {
    "ts": "ts timestamp time",
    "uid": "uid",
    "src_ip": "idorigh origh src srcip sourceip",
    "src_port": "idorigp origp srcport sourceport",
    "dst_ip": "idresph resph dst dstip dest destip destinationip",
    "dst_port": "idrespp respp dstport destport destinationport",
}

_ESCAPES = {"\\\\": "\\", "\\x5c": "\\", "\\x2c": ",", "\\x2d": "-"}


class Kind(NamedTuple):
    """One of Zeek's logs. Fields are given by their plain names, with spaces between."""

    read: Callable[[Rows], pl.DataFrame]
    #: A record is of this kind if it has one of the `marks`, and none of the `strangers`.
    marks: str
    #: The other fields that `read` uses.
    fields: str = ""
    strangers: str = ""
    ends: Mapping[str, str] = CONNECTION

    @property
    def columns(self) -> dict[str, str]:
        names = f"{self.marks} {self.fields} {self.strangers}".split()
        return {**self.ends, **{name: name for name in names}}

    def is_in(self, names: Set[str]) -> bool:
        return not names.isdisjoint(self.marks.split()) and names.isdisjoint(self.strangers.split())


def read(rows: Rows) -> pl.DataFrame:
    """The events among some records. The kinds that the file began with are tried first."""
    assert rows.sheet
    found, expected = [], [kind for kind in KINDS if kind.is_in(rows.sheet.names)]
    later = [kind for kind in KINDS if kind not in expected] if rows.sheet.is_open else []
    for kind in expected + later:
        if not len(rows):
            break
        wide = rows.with_columns(kind.columns)
        is_kind = wide.filled(*kind.marks.split()) & ~wide.filled(*kind.strangers.split())
        if is_kind.any():
            found.append(kind.read(wide.only(is_kind)))
            rows = rows.only(~is_kind)
    rows.tally.other_records += len(rows)
    return in_order(found)


def transport(rows: Rows) -> pl.Series:
    """The column `proto`, in which Zeek has one word for all but TCP, UDP and ICMP."""
    return rows.word(
        "proto",
        lambda word: None if word == "unknown_transport" else protocols.number(word),
        pl.UInt8,
    )


def _dns(rows: Rows) -> pl.DataFrame:
    answers = _items(rows, _text(rows, "answers"))
    if answers.str.contains("TXT ", literal=True).any():  # Zeek adds the length of each string
        answers = answers.str.replace_all(r"(^|,| )TXT \d+ ", "${1}")
    return lookups.with_answers(
        rows.events(
            "dns",
            proto=rows.proto,
            name=_text(rows, "query"),
            action=_word(rows, "qtypename"),
            outcome=_word(rows, "rcodename"),
            answers=answers.str.split(","),
        )
    )


def _tls(rows: Rows) -> pl.DataFrame:
    def validation(texts: pl.Series) -> pl.Series:
        return texts.str.replace("self-signed", "self signed")  # OpenSSL 3 added the hyphen

    is_quic = pl.Series(rows.filled("clientinitialdcid", "clientprotocol"))
    is_dtls = _word(rows, "version").str.starts_with("DTLS").fill_null(False)
    return rows.events(
        "tls",
        proto=pl.select(pl.when(is_quic | is_dtls).then(UDP).otherwise(TCP)).to_series(),
        name=_text(rows, "servername"),
        target=_word(rows, "subject"),
        agent=_word(rows, "ja4").fill_null(_word(rows, "ja3")),
        detail=_word(rows, "issuer").fill_null(_word(rows, "issuersubject")),
        outcome=validation(_word(rows, "validationstatus")),
        certificate=_first(rows, "certchainfps").fill_null(_first(rows, "certchainfuids")),
        mismatched=~rows.truth("snimatchescert"),
    )


def _certificate(rows: Rows) -> pl.DataFrame:
    return rows.events(
        "certificate",
        name=_first(rows, "sandns"),
        target=_text(rows, "certificatesubject"),
        detail=_text(rows, "certificateissuer"),
        certificate=_text(rows, "fingerprint").fill_null(_text(rows, "id")),
    )


def _http(rows: Rows) -> pl.DataFrame:
    status = rows.count("statuscode")
    return rows.events(
        "http",
        proto=TCP,
        name=_text(rows, "host"),
        action=_word(rows, "method"),
        target=_text(rows, "uri"),
        agent=_word(rows, "useragent"),
        detail=_first(rows, "respmimetypes").fill_null(_word(rows, "mimetype")),
        outcome=status.cast(pl.String),
        failed=status >= 400,
        size=rows.count("responsebodylen"),
    )


def _file(rows: Rows) -> pl.DataFrame:
    """Before Zeek 5.1 a file had senders and receivers in place of a connection's ends."""
    rows = rows.having((_word(rows, "source") != "SSL").fill_null(True))  # those are in x509
    is_upload = rows.truth("isorig")
    sender, receiver = (addresses.from_text(_first(rows, n)) for n in ("txhosts", "rxhosts"))
    from_client = is_upload.fill_null(False)
    return rows.events(
        "file",
        src_ip=rows.address("src_ip").fill_null(sender.zip_with(from_client, receiver)),
        dst_ip=rows.address("dst_ip").fill_null(receiver.zip_with(from_client, sender)),
        uid=rows.text("uid").fill_null(_first(rows, "connuids")),
        proto=TCP,
        action=is_upload.replace_strict({True: "upload", False: "download"}, default=None),
        target=_text(rows, "filename"),
        detail=_word(rows, "mimetype"),
        size=rows.count("totalbytes").fill_null(rows.count("seenbytes")),
    )


def _rpc(rows: Rows) -> pl.DataFrame:
    texts = _words(rows, action="operation", target="endpoint", detail="namedpipe")
    return rows.events("rpc", proto=TCP, **texts)


def _smb_file(rows: Rows) -> pl.DataFrame:
    rows = rows.having(_word(rows, "action").str.starts_with("SMB::"))
    texts = _words(rows, action="action", target="name", detail="path")
    return rows.events("smb_file", proto=TCP, size=rows.count("size"), **texts)


def _smb_share(rows: Rows) -> pl.DataFrame:
    return rows.events("smb_share", proto=TCP, **_words(rows, target="path", detail="sharetype"))


def _kerberos(rows: Rows) -> pl.DataFrame:
    rows = rows.having(_word(rows, "requesttype").is_in(["AS", "TGS"]))
    texts = _words(rows, action="requesttype", target="service", agent="client", detail="cipher")
    outcome = _word(rows, "errormsg")
    return rows.events("kerberos", outcome=outcome, failed=~rows.truth("success"), **texts)


def _ntlm(rows: Rows) -> pl.DataFrame:
    texts = _words(rows, name="hostname", target="servernbcomputername", agent="username")
    return rows.events("ntlm", proto=TCP, failed=~rows.truth("success"), **texts)


def _ssh(rows: Rows) -> pl.DataFrame:
    failed = ~rows.truth("authsuccess")
    return rows.events("ssh", proto=TCP, agent=_word(rows, "client"), failed=failed)


def _dhcp(rows: Rows) -> pl.DataFrame:
    """A client that was given no address has the one it says it has."""
    client = _text(rows, "assignedaddr").fill_null(_text(rows, "assignedip"))
    client = client.fill_null(_text(rows, "clientaddr"))
    has_address = (client != "0.0.0.0").fill_null(False)
    rows = rows.having(has_address)
    return rows.events(
        "dhcp",
        src_ip=addresses.from_text(client.filter(has_address)),
        dst_ip=rows.address("serveraddr").fill_null(rows.address("idresph")),
        uid=rows.text("uid").fill_null(_first(rows, "uids")),
        proto=UDP,
        name=_text(rows, "hostname").fill_null(_text(rows, "clientfqdn")),
    )


def _notice(rows: Rows) -> pl.DataFrame:
    """A notice about no connection may still name a source, and perhaps a destination."""
    rows = rows.having(_text(rows, "idorigh").fill_null(_text(rows, "src")).is_not_null())
    note = _word(rows, "note")
    return rows.events(
        "alert",
        src_ip=rows.address("idorigh").fill_null(rows.address("src")),
        dst_ip=rows.address("idresph").fill_null(rows.address("dst")),
        src_port=rows.port("idorigp"),
        dst_port=rows.port("idrespp").fill_null(rows.port("p")),
        proto=transport(rows),
        action=note,
        detail=note.str.extract("^(.*)::"),
        level=rows.word("note", notices.level, pl.UInt8),
    )


def _text(rows: Rows, name: str) -> pl.Series:
    return _unescaped(rows, rows.text(name))


def _word(rows: Rows, name: str) -> pl.Series:
    """`_text`, but quicker for a field that has few different values."""
    return rows.repeated(name, lambda texts: _unescaped(rows, texts))


def _words(rows: Rows, **fields: str) -> dict[str, pl.Series]:
    return {column: _word(rows, name) for column, name in fields.items()}


def _unescaped(rows: Rows, texts: pl.Series) -> pl.Series:
    """Bytes that cannot be printed stay as `\\xNN`, as they do in JSON."""
    if not rows.cells.is_delimited:
        return texts
    if (empty := (texts == "(empty)").fill_null(False)).any():
        texts = texts.set(empty, None)
    has_escapes = texts.str.contains("\\", literal=True).any()
    return texts.str.replace_many(_ESCAPES) if has_escapes else texts


def _items(rows: Rows, texts: pl.Series) -> pl.Series:
    """A set or a vector as its items with commas between, which is how a table has it."""
    if rows.cells.is_delimited:
        return texts
    items = texts.str.strip_chars('[]" \t\r\n').str.replace_all(r'"\s*,\s*"', ",")
    return items.set((items == "").fill_null(False), None)


def _first(rows: Rows, name: str) -> pl.Series:
    def first(texts: pl.Series) -> pl.Series:
        return _items(rows, _unescaped(rows, texts)).str.extract("^([^,]+)")

    return rows.repeated(name, first)


_TIME_AND_UID = {"ts": CONNECTION["ts"], "uid": "uid"}

#: The commonest come first.
KINDS = (
    Kind(_dns, "query qtypename rcodename", "answers proto"),
    Kind(
        _tls,
        "servername resumed established clientinitialdcid",
        "version subject issuer issuersubject ja3 ja4 validationstatus certchainfps "
        "certchainfuids snimatchescert clientprotocol",
    ),
    Kind(
        _http,
        "uri requestbodylen",
        "host method useragent respmimetypes mimetype statuscode responsebodylen",
        strangers="callid requestpath subprotocol clientextensions",  # SIP and WebSocket
    ),
    Kind(_file, "seenbytes", "source isorig txhosts rxhosts connuids filename mimetype totalbytes"),
    Kind(
        _certificate,
        "certificatesubject certificateserial",
        "certificateissuer sandns fingerprint id",
        ends=_TIME_AND_UID,
    ),
    Kind(_rpc, "namedpipe endpoint", "operation"),
    Kind(_smb_file, "action", "name path size", strangers="tunneltype"),
    Kind(_smb_share, "sharetype", "path"),
    Kind(_kerberos, "requesttype", "service client cipher errormsg success"),
    Kind(_ntlm, "domainname servernbcomputername", "hostname username success"),
    Kind(_ssh, "authattempts authsuccess cipheralg", "client"),
    Kind(
        _dhcp,
        "msgtypes assignedaddr assignedip clientaddr",
        "serveraddr idresph uids hostname clientfqdn",
        ends=_TIME_AND_UID,
    ),
    Kind(_notice, "note", "idorigh idorigp idresph idrespp src dst p proto", ends=_TIME_AND_UID),
)
