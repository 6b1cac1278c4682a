"""Writing made-up flows as Zeek would log them."""

import gzip
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from isal import igzip
from polars import col

from flowvane import addresses, protocols

_IPV6_BASES = {True: 0xFD00 << 112, False: 0x20010DB8 << 96}
_HISTORIES = {"SF": "ShADadFf", "S1": "ShADad", "RSTO": "ShADadR", "RSTR": "ShADadr"}

#: The rows of each log, by its name.
Logs = dict[str, pl.DataFrame]


def as_logged(flows: pl.DataFrame, ipv6: bool = False) -> pl.DataFrame:
    """The columns of a conn.log, and `label`. Payloads are estimated, if the flows lack them."""
    sent, received = (
        col(payload)
        if payload in flows.columns
        else (col(f"{end}_bytes") - 52 * col(f"{end}_packets")).clip(0)
        for end, payload in (("src", "sent"), ("dst", "received"))
    )
    return flows.select(
        *_identity(flows, ipv6),
        protocols.names(col("proto")),
        col("service").replace("-", None),
        "duration",
        orig_bytes=sent,
        resp_bytes=received,
        conn_state="state",
        local_orig=pl.lit(None, pl.Boolean),
        local_resp=pl.lit(None, pl.Boolean),
        missed_bytes=0,
        history=col("state").replace_strict(_HISTORIES, default="S"),
        orig_pkts="src_packets",
        orig_ip_bytes="src_bytes",
        resp_pkts="dst_packets",
        resp_ip_bytes="dst_bytes",
        label="label",
    )


def conn_log(flows: pl.DataFrame) -> pl.DataFrame:
    """`as_logged`, with the history that Zeek gives a UDP exchange."""
    history = pl.when(proto="udp").then(pl.lit("Dd")).otherwise("history")
    return as_logged(flows).with_columns(history=history)


def protocol_logs(flows: pl.DataFrame) -> Logs:
    """The dns.log, ssl.log and http.log of flows that each carry one look-up, hello or request."""
    dns, ssl, http = (
        flows.filter(col("service").str.ends_with(service)) for service in ("dns", "ssl", "http")
    )
    return {
        "dns": dns.select(
            *_identity(dns), protocols.names(col("proto")), rtt="duration", query="name",
            qtype_name="action", rcode_name="outcome", answers="detail", TTLs="ttl", rejected=False,
        ),
        "ssl": ssl.select(
            *_identity(ssl), version="TLSv" + col("fingerprint").str.slice(1, 2),
            server_name="name", established=True, ja4="fingerprint",
        ),
        "http": http.select(
            *_identity(http), trans_depth=1, method="action", host="name", uri="target",
            user_agent="agent", response_body_len=(col("received") - 300).clip(0),
            status_code=col("outcome").cast(pl.Int64), resp_mime_types="detail",
        ),
    }  # fmt: skip


def _identity(flows: pl.DataFrame, ipv6: bool = False) -> Iterator[pl.Expr | pl.Series]:
    """The columns that every log begins with."""
    yield col("ts")
    yield pl.format("C{}", "serial").alias("uid")
    for name, end in (("orig", "src"), ("resp", "dst")):
        numbers = flows[f"{end}_ip"].cast(pl.UInt128)
        if ipv6:
            local = (flows[f"{end}_ip"] - addresses.IPV4_BASE) // (1 << 24) == 10
            numbers += local.replace_strict(_IPV6_BASES, return_dtype=pl.UInt128)
        yield addresses.to_text(numbers).alias(f"id.{name}_h")
        yield col(f"{end}_port").alias(f"id.{name}_p")


def header(logged: pl.DataFrame, name: str = "conn") -> bytes:
    fields = "\t".join(logged.columns)
    return f"#separator \\x09\n#unset_field\t-\n#path\t{name}\n#fields\t{fields}\n".encode()


def rows(logged: pl.DataFrame, json: bool = False) -> bytes:
    if json:
        return logged.write_ndjson().encode()
    logged = logged.with_columns(pl.selectors.boolean().replace_strict({True: "T", False: "F"}))
    text = logged.write_csv(separator="\t", include_header=False, null_value="-", float_precision=6)
    return text.encode()


def write_log(
    path: Path, hours: Iterable[pl.DataFrame], json: bool = False, ipv6: bool = False
) -> None:
    """One conn.log, compressed if its name ends in .gz."""
    opened = gzip.GzipFile(path, "wb", 1, mtime=0) if path.suffix == ".gz" else path.open("wb")
    with opened as log:
        for number, flows in enumerate(hours):
            logged = as_logged(flows, ipv6)
            if number == 0 and not json:
                log.write(header(logged))
            log.write(rows(logged, json))


def write_rotated(folder: Path, hours: Iterable[pl.DataFrame]) -> None:
    """A folder for each day and a gzip file for each hour."""
    for flows in hours:
        write_log(_rotated(folder, "conn", flows), [flows])


def write_logs(folder: Path, hours: Iterable[Logs]) -> None:
    """`write_rotated`, for hours or whole days that have several logs."""
    for logs in hours:
        for name, logged in logs.items():
            if len(logged):
                text = header(logged, name) + rows(logged)
                _rotated(folder, name, logs["dns"]).write_bytes(igzip.compress(text, 1, mtime=0))


def _rotated(folder: Path, name: str, hour: pl.DataFrame) -> Path:
    """Where a log of this hour goes. Its folder is made."""
    began = datetime.fromtimestamp(hour["ts"].min(), UTC)  # type: ignore[arg-type]
    day = folder / f"{began:%Y-%m-%d}"
    day.mkdir(parents=True, exist_ok=True)
    return day / f"{name}.{began:%H}.log.gz"
