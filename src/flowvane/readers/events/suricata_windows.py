"""Suricata's records of the Windows protocols: DCE/RPC, SMB with NTLM, and Kerberos.

What a record leaves out is taken from an earlier one of its connection: the interface of a call,
the share of a file, and the account that a Kerberos error is about.
"""

import polars as pl

from flowvane.readers.events import rpc_names
from flowvane.readers.events.eve import EventType, connection, flow_ids, from_server_port
from flowvane.readers.rows import Rows, in_order

_UUID = r'"uuid":\s*"([^"]*)"'
_ACCEPTED_UUID = _UUID + r'[^}]*"ack_result":\s*0\b'
# The commands of SMB 1 and 2, without the prefix and suffix that tell them apart.
_COMMAND = r"^SMB\d_COMMAND_(?:NT_)?(.*?)(?:_ANDX)?$"
_FILE_ACTIONS = {
    "CREATE": "SMB::FILE_OPEN",
    "READ": "SMB::FILE_READ",
    "WRITE": "SMB::FILE_WRITE",
    "DELETE": "SMB::FILE_DELETE",
}
_SHARE_TYPES = {
    "FILE": "DISK", "A:": "DISK", "PIPE": "PIPE", "IPC": "PIPE", "PRINT": "PRINT", "LPT1:": "PRINT",
}  # fmt: skip
_SUCCESS = "STATUS_SUCCESS", "UNKNOWN_00_0000"  # the second is a DOS error code of zero
_UNFINISHED = "STATUS_MORE_PROCESSING_REQUIRED"


def _rpc(rows: Rows) -> pl.DataFrame:
    """For RPC straight over TCP, Zeek gives the port as the pipe."""
    number = rows.count("dcerpc.req.opnum").fill_null(rows.count("dcerpc.opnum"))
    return rows.events(
        "rpc",
        where=number.is_not_null(),
        **connection(rows),
        **_calls(rows, "dcerpc", number),
        detail=rows.port("dst_port").cast(pl.String),
    )


def _calls(rows: Rows, prefix: str, number: pl.Series) -> dict[str, pl.Series]:
    """A call that names no interface is to the last one that was bound on its connection."""
    offered = rows.text(f"{prefix}.interfaces")
    named = offered.str.extract(_ACCEPTED_UUID).fill_null(offered.str.extract(_UUID))
    interface = rows.memory.latest("interface", flow_ids(rows), named.str.to_lowercase())
    return {
        "action": rpc_names.operations(interface, number),
        "target": rpc_names.endpoints(interface),
        "failed": rows.repeated(f"{prefix}.response") == "FAULT",
    }


def _smb(rows: Rows) -> pl.DataFrame:
    smb = _smb_records(rows)
    command, status, name = smb["command"], smb["status"], smb["name"]
    failed = ~status.is_in([*_SUCCESS, _UNFINISHED])
    result = {"failed": failed, "outcome": status.set(~failed.fill_null(False), None)}
    number = rows.count("smb.dcerpc.opnum")
    is_share = command == "TREE_CONNECT"
    is_file = smb["action"].is_not_null() & name.is_not_null() & number.is_null()
    is_logon = (command == "SESSION_SETUP") & (status != _UNFINISHED).fill_null(True)
    is_logon &= pl.Series(rows.filled("smb.ntlmssp.user", "smb.ntlmssp.host")) | failed
    is_event = (is_share | is_file | is_logon | number.is_not_null()).fill_null(False)
    rows.tally.other_records += len(rows) - int(is_event.sum())

    def events(kind: str, where: pl.Series, **columns: pl.Series) -> pl.DataFrame:
        where = where.fill_null(False)
        chosen = rows.only(where.to_numpy())
        columns = {key: column.filter(where) for key, column in (result | columns).items()}
        return chosen.events(kind, **connection(chosen), **columns)

    user, host = rows.text("smb.ntlmssp.user"), rows.text("smb.ntlmssp.host")
    file = {"action": smb["action"], "target": name, "size": rows.count("smb.size")}
    calls = _calls(rows, "smb.dcerpc", number)
    return in_order(
        [
            events("smb_share", is_share, target=smb["share"], detail=smb["share_type"]),
            events("smb_file", is_file, detail=smb["share"], **file),
            events("ntlm", is_logon, name=host, agent=user),
            events("rpc", number.is_not_null(), detail=smb["pipe"], **calls),
        ]
    )


def _smb_records(rows: Rows) -> pl.DataFrame:
    """The command of each record, with the share and the named pipe that it is about."""
    command = rows.repeated("smb.command", lambda texts: texts.str.extract(_COMMAND))
    tree = flow_ids(rows) + " " + rows.text("smb.tree_id")
    path = rows.text("smb.share").fill_null(rows.text("smb.named_pipe"))
    share_type = rows.repeated("smb.share_type").fill_null(rows.repeated("smb.service.response"))
    share_type = share_type.replace_strict(_SHARE_TYPES, default=None, return_dtype=pl.String)
    share_type = rows.memory.latest("share type", tree, share_type)
    name = rows.text("smb.filename").fill_null(rows.text("smb.rename.to"))
    is_pipe = (share_type == "PIPE").fill_null(False)
    opened = ("\\pipe\\" + name.str.strip_chars_start("\\")).set(~is_pipe, None)
    action = (
        pl.when(pl.Series(rows.filled("smb.rename.to")))
        .then(pl.lit("SMB::FILE_RENAME"))
        .when(rows.repeated("smb.access") == "delete on close")
        .then(pl.lit("SMB::FILE_DELETE"))
        .when(is_pipe)
        .then(pl.when(command == "CREATE").then(pl.lit("SMB::PIPE_OPEN")))
        .otherwise(command.replace_strict(_FILE_ACTIONS, default=None, return_dtype=pl.String))
    )
    return pl.DataFrame(
        {
            "command": command,
            "status": rows.repeated("smb.status"),
            "name": name,
            # For SMB 1, Suricata drops one of the two backslashes before the server's name.
            "share": rows.memory.latest("share", tree, path.str.replace(r"^\\+", r"\\")),
            "share_type": share_type,
            "pipe": rows.memory.latest("pipe", tree, opened),
        }
    ).with_columns(action=action)


def _kerberos(rows: Rows) -> pl.DataFrame:
    """Each reply or error is an event. The ends of a request may be logged either way round."""

    def text(key: str) -> pl.Series:
        values = rows.repeated(f"krb5.{key}")
        return values.set(values.is_in(["<empty>", "<none>"]).fill_null(False), None)

    message, flow = text("msg_type"), flow_ids(rows)
    account = text("cname") + ("/" + text("realm")).fill_null("")
    asked = text("failed_request").fill_null(message).str.extract("^KRB_(AS|TGS)_")
    is_error = message == "KRB_ERROR"
    return rows.events(
        "kerberos",
        where=is_error | message.is_in(["KRB_AS_REP", "KRB_TGS_REP"]),
        **connection(rows, from_server_port(rows)),
        action=rows.memory.latest("request", flow, asked),
        target=text("sname"),
        agent=rows.memory.latest("account", flow, account),
        detail=text("ticket_encryption").fill_null(text("encryption")),
        outcome=text("error_code"),
        failed=is_error,
    )


RPC = EventType(_rpc, "dcerpc.interfaces dcerpc.req.opnum dcerpc.opnum dcerpc.response")
SMB = EventType(
    _smb,
    "smb.command smb.status smb.tree_id smb.share smb.named_pipe smb.share_type "
    "smb.service.response smb.filename smb.access smb.size smb.rename.to smb.ntlmssp.user "
    "smb.ntlmssp.host smb.dcerpc.interfaces smb.dcerpc.opnum smb.dcerpc.response",
)
KERBEROS = EventType(
    _kerberos,
    "krb5.msg_type krb5.failed_request krb5.error_code krb5.cname krb5.realm krb5.sname "
    "krb5.encryption krb5.ticket_encryption",
)
