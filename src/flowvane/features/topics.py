"""Events as summaries. Each topic says which events it takes, and what it keeps of them."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl
from polars import col

from flowvane import ports
from flowvane.features import domains, summaries
from flowvane.features.keys import digest, key_of
from flowvane.features.summaries import SPEECH, SUMMARY, TOPIC


class Topic(NamedTuple):
    name: str
    #: The kinds of event that it takes, and a condition on them.
    kinds: tuple[str, ...]
    when: pl.Expr
    #: Columns of the summary, where the event's own `agent` and `failed` will not do.
    keeps: dict[str, pl.Expr]
    #: The text whose distinct values are counted. Without one, the source port is kept instead.
    item: pl.Expr | None = None
    #: Events that differ in this text are separate channels.
    apart: pl.Expr = col("domain")
    #: The column whose value is kept for each event.
    size: str = "sent"


def _operations(*patterns: str) -> pl.Expr:
    return col("action").str.contains(f"(?i)^({'|'.join(patterns)})")


_ALWAYS = pl.lit(True)
_NAME_LENGTH = col("name").str.len_bytes().cast(pl.Int64)
_SUBDOMAIN_LENGTH = _NAME_LENGTH - (col("domain").str.len_bytes() + 1).fill_null(0)
#: A query this long is kept whatever its domain, since its server may not be that domain's.
_LONG_QUERY = 50
#: mDNS, LLMNR and NetBIOS look like DNS to a sensor, but never leave the link.
_UNICAST_DNS = ~col("dst_port").is_in(ports.DNS_PORTS[1:]).fill_null(False)
_ORDINARY_DOMAIN = col("popular") | col("domain").is_null() | col("domain").str.ends_with(".arpa")

_PROGRAM = col("detail").str.contains(
    "^application/(x-(dosexec|executable|sharedlib|mach-o-executable|elf)"
    "|vnd.microsoft.portable-executable)"
)
_PROGRAM_FILE = r"(?i)\.(exe|dll|sys|scr|com|bat|cmd|ps1|vbs|js|hta|msi)$"
_SELF_SIGNED = (col("target") == col("detail")) | col("outcome").str.contains(
    "^self.signed certificate$"
)
_OPERATION = {"detail": col("action")}
_ADMIN_SHARE = col("detail").str.contains(r"(?i)(^|\\)(ADMIN|[A-Z])\$$")
_WRITES = col("action").str.contains("WRITE")
#: Windows keeps password hashes in these, and copies of them under any other name will not show.
_SECRET_FILE = col("target").str.contains(r"(?i)(ntds\.dit|lsass[^\\]*\.dmp)$")
_LISTS_PEOPLE = _operations(
    "NetrSessionEnum", "NetrWkstaUserEnum", "SamrEnumerateUsers", "SamrEnumerateGroups",
    "SamrQueryDisplayInformation",
)  # fmt: skip
_BAD_LOGIN = col("outcome").str.contains("PREAUTH_FAILED|C_PRINCIPAL_UNKNOWN|CLIENT_REVOKED")
#: Services that run under a machine's account, whose password is too long to crack.
_MACHINE_SERVICE = col("target").str.contains(r"(?i)^(krbtgt|host|cifs|ldap|gc|rpcss)/|\$(@|$)")
#: A sensor that has no name for the Encrypting File System's two interfaces gives their UUIDs.
_UNNAMED_EFS = (
    col("target").str.contains("^unknown-(c681d488-d850|df1941c5-fe89)-").fill_null(False)
)
#: Calls that make a server open a path of the caller's choice, and so log on there.
_OPENS_A_PATH = _UNNAMED_EFS | _operations(
    "EfsRpc(OpenFileRaw|EncryptFile|DecryptFile|Query(Users|Recovery)|AddUsers|RemoveUsers)",
    "NetrDfs(Add|Remove)StdRoot",
)
#: A document's name with a further ending, other than those of copies, archives and sidecars.
_RELABELLED = col("target").str.contains(
    r"(?i)\.(docx?|xlsx?|pptx?|pdf|rtf|txt|csv|jpe?g|png)\.[^\\]+$"
) & ~col("target").str.contains(
    r"(?i)(\.(tmp|temp|bak|old|lnk|part|partial|crdownload|zip|gz|7z|xmp|xml|json|txt|pdf|jpe?g"
    r"|png|webp|md5|sha\d+|sig|asc|gpg|pgp|p7[ms]|meta)|:.*)$"
)

TOPICS = (
    Topic(
        "lookup",
        ("dns",),
        _UNICAST_DNS & (~_ORDINARY_DOMAIN | (_SUBDOMAIN_LENGTH >= _LONG_QUERY)),
        {
            "detail": col("action"),
            "failed": col("outcome") == "NXDOMAIN",
            "notable": col("action").is_in(["TXT", "NULL", "MX", "CNAME", "KEY", "PRIVATE"]),
            "sent": _SUBDOMAIN_LENGTH.clip(0),
            "received": col("size"),
        },
        item=col("name"),
    ),
    Topic("answer", ("answer",), col("domain").is_not_null(), {}),
    Topic(
        "request",
        ("http",),
        col("action").is_not_null() | col("name").is_not_null(),  # not a reply seen alone
        {
            "detail": pl.concat_str("action", "target", separator=" ", ignore_nulls=True),
            "notable": col("action").is_in(["POST", "PUT"]),
            "sent": col("target").str.len_bytes(),
            "received": col("size"),
            "largest": col("size"),
            "speaks": pl.lit("http", SPEECH),
            "proxied": (col("action") == "CONNECT") | col("target").str.starts_with("http://"),
        },
    ),
    Topic(
        "hello",
        ("tls",),
        _ALWAYS,
        {
            "detail": col("target"),
            "certificate": key_of(col("certificate")),
            "speaks": pl.lit("tls", SPEECH),
            "self_signed": _SELF_SIGNED,
            "mismatched": col("mismatched"),
        },
    ),
    Topic(
        "certificate",
        ("certificate",),
        _SELF_SIGNED & col("certificate").is_not_null(),
        {"detail": col("target"), "certificate": key_of(col("certificate"))},
        apart=col("certificate"),
    ),
    Topic(
        "executable",
        ("http", "file"),
        _PROGRAM & col("action").ne_missing("upload") & ~col("dst_port").is_in([139, 445]),
        {"detail": col("target"), "received": col("size"), "largest": col("size")},
        size="received",
    ),
    Topic("lease", ("dhcp",), col("name").is_not_null(), {"detail": col("name")}),
    Topic(
        "alert",
        ("alert",),
        col("action").is_not_null(),
        {"detail": col("action"), "agent": col("detail"), "urgency": 4 - col("level").clip(1, 3)},
        apart=col("action"),
    ),
    Topic(
        "service", ("rpc",), _operations("Create.*Service", "ChangeServiceConfig[AW]"), _OPERATION
    ),
    Topic(
        "task", ("rpc",), _operations("SchRpcRegisterTask", "SchRpcRun", "NetrJobAdd"), _OPERATION
    ),
    Topic(
        "execution",
        ("rpc",),
        _operations("ExecMethod", "Invoke$", "RemoteCreateInstance", "RemoteActivation"),
        _OPERATION | {"notable": _operations("ExecMethod", "Invoke$")},
        apart=col("action"),
    ),
    Topic(
        "planting",
        ("smb_file",),
        col("target").str.contains(_PROGRAM_FILE) & (_ADMIN_SHARE | _WRITES),
        {"detail": col("target"), "agent": col("detail"), "notable": _ADMIN_SHARE},
    ),
    Topic("replication", ("rpc",), _operations("DRSGetNCChanges"), _OPERATION),
    Topic(
        "secrets",
        ("rpc", "smb_file"),
        _operations("BaseRegSaveKey", "LsarRetrievePrivateData") | _SECRET_FILE,
        {"detail": pl.when(_SECRET_FILE).then("target").otherwise("action")},
    ),
    Topic(
        "enumeration",
        ("rpc",),
        _operations("NetrShareEnum", "SamrGetMembersIn") | _LISTS_PEOPLE,
        _OPERATION | {"notable": _LISTS_PEOPLE},
    ),
    Topic(
        "refusal",
        ("kerberos", "ntlm"),
        pl.when(col("kind") == "ntlm").then("failed").otherwise(_BAD_LOGIN),
        {"detail": col("outcome").fill_null("a failed NTLM logon")},
        item=col("agent").str.to_lowercase(),
    ),
    Topic(
        "ticket",
        ("kerberos",),
        (col("action") == "TGS") & col("failed").ne_missing(True) & ~_MACHINE_SERVICE,
        {"detail": col("target"), "notable": col("detail").str.contains("^(rc4|des)")},
        item=col("target").str.to_lowercase(),
    ),
    Topic(
        "logon",
        ("kerberos",),
        (col("action") == "AS") & ~_BAD_LOGIN.fill_null(False),
        {"notable": col("detail").str.contains("^(rc4|des)") & col("failed").ne_missing(True)},
        item=col("agent").str.to_lowercase(),
    ),
    Topic("netlogon", ("rpc",), _operations("NetrServerAuthenticate"), _OPERATION),
    Topic(
        "coercion",
        ("rpc",),
        _OPENS_A_PATH | _operations("RpcRemoteFindFirstPrinterChangeNotification"),
        {
            "detail": pl.when(_UNNAMED_EFS).then(pl.lit("EFSRPC")).otherwise("action"),
            "notable": _OPENS_A_PATH,
        },
    ),
    Topic(
        "renaming",
        ("smb_file",),
        # By default Zeek logs no writes, so a new file shows only as opened.
        col("action").str.contains("OPEN|RENAME|WRITE") & _RELABELLED,
        {"detail": col("target")},
        item=col("target"),
    ),
)

_NAMED = ("dns", "answer", "tls", "http")


def summarise(events: pl.DataFrame) -> pl.DataFrame:
    """One summary for each topic, channel and hour among some events."""
    if events.is_empty():
        return SUMMARY.to_frame()
    kinds = {kind: rows for (kind,), rows in events.partition_by("kind", as_dict=True).items()}
    found = [each for kind, rows in kinds.items() for each in _of_kind(kind, rows)]
    return summaries.merge(pl.concat(found)) if found else SUMMARY.to_frame()


def _of_kind(kind: str, events: pl.DataFrame) -> Iterator[pl.DataFrame]:
    if kind in _NAMED:
        events = events.hstack(domains.registrable(events["name"]))
    else:
        events = events.with_columns(domain=pl.lit(None, pl.String))
    for topic in TOPICS:
        if kind in topic.kinds and len(rows := _rows(topic, events, kind in _NAMED)):
            channel = digest(topic.name, *rows[["src_ip", "dst_ip", "port", "proto", "apart"]])
            rows = rows.hstack([channel.alias("channel"), digest("key", channel, rows["hour"])])
            yield summaries.combine(rows, rows["start"])


def _rows(topic: Topic, events: pl.DataFrame, named: bool) -> pl.DataFrame:
    """Each of a topic's events as a summary of itself."""
    kept = {"agent": col("agent"), "failed": col("failed"), "sent": pl.lit(0)} | topic.keeps
    for column, value in kept.items():
        if (dtype := SUMMARY[column]).is_numeric() or dtype == pl.Boolean:
            kept[column] = value.fill_null(pl.lit(0, dtype)).cast(dtype)
    name = col("name") if named else pl.lit(None, pl.String)
    item = col("src_port").fill_null(0) if topic.item is None else key_of(topic.item) % 0xFFFF + 1
    return (
        events.lazy()
        .filter(topic.when)
        .with_columns(col("size").clip(0, summaries.MOST_BYTES), first=col("ts").dt.epoch("us"))
        .select(
            col("src_ip", "dst_ip", "src_port").fill_null(0),
            *summaries.PLACE,
            "first",
            "domain",
            topic=pl.lit(topic.name, TOPIC),
            evidence=summaries.evidence_ids(events),
            name=name,
            flows=1,
            last="first",
            apart=key_of(topic.apart),
            item=item,
            **kept,
        )
        .with_columns(start=summaries.start_word(col("item"), col(topic.size)))
        .collect(engine="in-memory")
    )
