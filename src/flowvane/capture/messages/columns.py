"""The journal's records, as the columns of `schema.EVENT`."""

import numpy as np
import polars as pl
from polars import col

from flowvane.capture.columns import ends, uids
from flowvane.capture.messages import ja4
from flowvane.capture.messages.http import CONTENT_TYPES
from flowvane.capture.messages.journal import TEXTS, UNKNOWN
from flowvane.capture.wire import Records
from flowvane.schema import EVENT, KINDS, TIME

#: Both are spelled as Zeek spells them.
_QUERY_TYPES = {
    1: "A", 2: "NS", 5: "CNAME", 6: "SOA", 10: "NULL", 12: "PTR", 13: "HINFO", 15: "MX", 16: "TXT",
    17: "RP", 18: "AFSDB", 24: "SIG", 25: "KEY", 28: "AAAA", 29: "LOC", 33: "SRV", 35: "NAPTR",
    37: "CERT", 39: "DNAME", 43: "DS", 44: "SSHFP", 46: "RRSIG", 47: "NSEC", 48: "DNSKEY",
    50: "NSEC3", 52: "TLSA", 64: "SVCB", 65: "HTTPS", 99: "SPF", 249: "TKEY", 250: "TSIG",
    251: "IXFR", 252: "AXFR", 255: "*", 256: "URI", 257: "CAA",
}  # fmt: skip
_CODES = (
    "NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED", "YXDOMAIN", "YXRRSET",
    "NXRRSet", "NOTAUTH", "NOTZONE", *(f"unassigned-{code}" for code in range(11, 16)),
)  # fmt: skip
_NUMBERS = "query_type", "outcome", "size"


def to_frame(events: Records, text: bytes) -> pl.DataFrame:
    """The columns that a capture can fill, but for `file`."""
    lines = pl.Series(["\n" + text.decode()]).str.split("\n").item().scatter(0, None)
    frame = pl.DataFrame(
        {
            "ts": pl.Series(events["time"].copy()).cast(TIME),
            "kind": pl.Series(KINDS, dtype=EVENT["kind"]).gather(events["kind"].copy()),
            **ends(events),
            **{name: events[name].copy() for name in ("uid", "position", *_NUMBERS)},
            **{name: lines.gather(np.ascontiguousarray(events[name])) for name in TEXTS},
            "detail": pl.Series(CONTENT_TYPES).gather(events["content"].copy()),
        }
    ).with_columns(pl.when(col(name) != UNKNOWN).then(name) for name in _NUMBERS)
    hellos = (frame["kind"] == "tls").arg_true()
    is_dns, query_type, outcome = col("kind") == "dns", col("query_type"), col("outcome")
    unnamed = "query-" + query_type.cast(pl.String)
    return frame.with_columns(
        pl.when(col("kind") != "answer").then(col("src_port", "dst_port", "proto")),
        uid=uids(),
        agent=frame["agent"].scatter(hellos, ja4.fingerprints(frame["agent"].gather(hellos))),
        action=pl.coalesce("action", query_type.replace_strict(_QUERY_TYPES, default=unnamed)),
        outcome=pl.when(is_dns)
        .then(outcome.replace_strict(dict(enumerate(_CODES)), default=None))
        .otherwise(outcome.cast(pl.String)),
        failed=pl.when(is_dns).then(outcome != 0).otherwise(outcome >= 400),
    ).drop("query_type")
