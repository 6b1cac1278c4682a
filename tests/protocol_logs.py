"""Hand-placed rows of Zeek's protocol logs, to go beside the flows of `traffic`."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl
import traffic
from traffic import DESK, START, flows

import flowvane
from flowvane.synthetic import zeek

RESOLVER, CONTROLLER = "10.0.0.2", "10.0.0.4"
_IDENTITY = ["ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto"]


class Log(NamedTuple):
    name: str
    rows: pl.DataFrame


def log(name, connections, /, **fields):
    """A row for each of these flows. A field may be a list with a value for each."""
    values = (
        pl.Series(key, value) if isinstance(value, list | np.ndarray) else pl.lit(value).alias(key)
        for key, value in fields.items()
    )
    return Log(name, zeek.as_logged(connections).select(*_IDENTITY, *values))


def lookups(times, names, src=DESK, dst=RESOLVER, type="A", code="NOERROR", answer="192.0.2.1"):
    asked = flows(times, src, dst, 53, proto=17, sent=90, received=120, service="dns")
    found = answer if code == "NOERROR" and type == "A" else pl.lit(None, pl.String)
    rows = log("dns", asked, query=names, qtype_name=type, rcode_name=code, rejected=False)
    answers = pl.lit(found) if isinstance(found, str) else found
    return [asked, Log("dns", rows.rows.with_columns(answers=pl.concat_list(answers)))]


def resolved(connections, name):
    """These flows, after the look-up that gave the first of them its address."""
    first = zeek.as_logged(connections).row(0, named=True)
    asked = [first["ts"] - START - 1]
    return [connections, *lookups(asked, name, first["id.orig_h"], answer=first["id.resp_h"])]


def requests(connections, host, uri="/", method="GET", agent="Agent/1.0", size=200, **fields):
    fields = {"status_code": 200, "trans_depth": 1, "response_body_len": size} | fields
    return log("http", connections, method=method, host=host, uri=uri, user_agent=agent, **fields)


def hellos(connections, name=None, subject=None, issuer=None):
    fields = {"server_name": name, "subject": subject, "issuer": issuer}
    given = {key: value for key, value in fields.items() if value is not None}
    return log("ssl", connections, version="TLSv12", cipher="x", established=True, **given)


def operations(times, operation, src=DESK, dst="10.8.0.6"):
    calls = flows(times, src, dst, 49_670, service="dce_rpc")
    return [calls, log("dce_rpc", calls, named_pipe="49670", endpoint="any", operation=operation)]


def kerberos(times, request="TGS", src=DESK, **fields):
    calls = flows(times, src, CONTROLLER, 88, service="krb_tcp")
    fields = {"client": "pat/CORP", "service": "krbtgt/CORP", "success": True} | fields
    return [calls, log("kerberos", calls, request_type=request, **fields)]


def scan(folder, parts, **options):
    return flowvane.scan(write(folder, parts), **options)


def write(folder, parts):
    """Write the office with these flows and logs, which may be in nested lists."""
    found = defaultdict(list)
    for part in flattened(parts):
        name, rows = part if isinstance(part, Log) else ("conn", part)
        found[name].append(rows)
    for name, frames in found.items():
        if name != "conn":
            rows = (
                frame.select(pl.lit(name).alias("_path"), pl.all()).write_ndjson()
                for frame in frames
            )
            (folder / f"{name}.log").write_text("".join(rows))
    traffic.write(folder / "conn.log", traffic.office(), *found["conn"])
    return folder


def flattened(parts):
    return [each for part in parts for each in flattened(part)] if type(parts) is list else [parts]
