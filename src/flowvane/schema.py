"""The columns of flows and events, each declared once with its type and meaning.

Every reader yields Polars frames with exactly the columns of `FLOW`. What a source does not
record is null, never zero. So are the counts of a direction that the sensor could not see.
"""

from typing import NamedTuple

import polars as pl


class Column(NamedTuple):
    name: str
    dtype: pl.DataType
    meaning: str


STATES = (
    "S0", "S1", "SF", "REJ", "S2", "S3", "RSTO", "RSTR", "RSTOS0", "RSTRH", "SH", "SHR", "OTH",
)  # fmt: skip

TIME = pl.Datetime("us", "UTC")

COLUMNS = (
    Column("ts", TIME, "When the flow began. Never null"),
    Column("src_ip", pl.UInt128(), "The originator; see `flowvane.addresses`. Never null"),
    Column("src_port", pl.UInt16(), "The originator's port, or the ICMP type"),
    Column("dst_ip", pl.UInt128(), "The responder. Never null"),
    Column("dst_port", pl.UInt16(), "The responder's port, or the ICMP code"),
    Column("proto", pl.UInt8(), "IANA protocol number; see `flowvane.protocols`"),
    Column("service", pl.String(), "The application protocol that the sensor recognised"),
    Column("state", pl.Enum(STATES), "How the connection went, in Zeek's codes"),
    Column("duration", pl.Float64(), "Seconds from the first packet to the last"),
    Column("src_packets", pl.Int64(), "Packets sent by the originator"),
    Column("dst_packets", pl.Int64(), "Packets sent by the responder"),
    Column("src_bytes", pl.Int64(), "IP bytes sent by the originator"),
    Column("dst_bytes", pl.Int64(), "IP bytes sent by the responder"),
    Column("uid", pl.String(), "The sensor's own id for the flow"),
    Column("src_local", pl.Boolean(), "Whether the sensor calls the originator local"),
    Column("dst_local", pl.Boolean(), "Whether the sensor calls the responder local"),
    Column("file", pl.Categorical(), "The input that the flow came from. Never null"),
    Column("position", pl.Int64(), "Its line, record or first packet there, from 1. Never null"),
)

FLOW = pl.Schema({column.name: column.dtype for column in COLUMNS})

KINDS = (
    "dns", "answer", "tls", "certificate", "http", "file", "rpc", "smb_file", "smb_share",
    "kerberos", "ntlm", "ssh", "dhcp", "alert",
)  # fmt: skip

#: Text in an event comes from whoever sent the packets, so readers cut it to this many characters.
LONGEST_TEXT = 255
#: A DNS reply gives at most this many `answer` events.
MOST_ANSWERS = 32

#: An event is a timed thing inside or about a connection. Its text columns mean this:
#:
#: ===========  =============  ============  ===============  ===========  ===============
#: kind         name           action        target           agent        detail
#: ===========  =============  ============  ===============  ===========  ===============
#: dns          query          query type
#: answer       query
#: tls          server name                  subject          JA4 or JA3   issuer
#: certificate  first DNS name               subject                       issuer
#: http         Host           method        URI              user agent   reply's MIME type
#: file                        direction     file name                     MIME type
#: rpc                         operation     interface                     named pipe
#: smb_file                    action        file name                     share
#: smb_share                                 share                         share type
#: kerberos                    AS or TGS     service          account      cipher
#: ntlm         client's name                server's name    account
#: ssh                                                        client
#: dhcp         client's name
#: alert                       signature                                   category
#: ===========  =============  ============  ===============  ===========  ===============
#:
#: Values are spelled as Zeek spells them, whichever sensor saw them. A `dns` event is one look-up,
#: and each address in its reply is an `answer` event whose `dst_ip` is that address. A file's
#: direction is `upload` or `download`. For `dhcp`, `src_ip` is the address that the client got.
EVENT_COLUMNS = (
    Column("ts", TIME, "When it happened. Never null"),
    Column("kind", pl.Enum(KINDS), "What happened. Never null"),
    Column("src_ip", pl.UInt128(), "The connection's client. Null only for a certificate"),
    Column("src_port", pl.UInt16(), "The client's port"),
    Column("dst_ip", pl.UInt128(), "The server. May be null for certificate, dhcp and alert"),
    Column("dst_port", pl.UInt16(), "The server's port"),
    Column("proto", pl.UInt8(), "IANA protocol number"),
    Column("uid", pl.String(), "The sensor's id for the connection"),
    Column("name", pl.String(), "A host name in lower case, without a port or a final dot"),
    Column("action", pl.String(), "What was asked for"),
    Column("target", pl.String(), "What it was asked of"),
    Column("agent", pl.String(), "The program or account that asked"),
    Column("detail", pl.String(), "One more fact, which depends on the kind"),
    Column("outcome", pl.String(), "The DNS code, HTTP status, Kerberos error or TLS validation"),
    Column("failed", pl.Boolean(), "Whether the server refused it"),
    Column("size", pl.Int64(), "Bytes in the DNS answers, the reply's body or the file"),
    Column("level", pl.UInt8(), "An alert's severity, where 1 is the worst"),
    Column("certificate", pl.String(), "The id that joins a `tls` event to its `certificate`"),
    Column("mismatched", pl.Boolean(), "Whether the certificate is not for the server name"),
    Column("file", pl.Categorical(), "The input that the event came from. Never null"),
    Column("position", pl.Int64(), "Its line, record or packet there, from 1. Never null"),
)

EVENT = pl.Schema({column.name: column.dtype for column in EVENT_COLUMNS})
