"""The rows of `flowvane hunt` as a terminal table, CSV or JSON lines."""

from typing import Any, BinaryIO

import polars as pl
from polars import col

from flowvane.outputs.flows import write_csv, write_jsonl
from flowvane.text import count, printable, size, span

_HEADINGS = ("#", "Score", "Source", "Party", "Service", "Flows", "Sent", "Received", "Every")
_AMOUNTS = {"#", "Score", "Flows", "Sent", "Received", "Every"}


def write(channels: pl.DataFrame, format: str, stream: BinaryIO) -> None:
    if format == "jsonl":
        write_jsonl([channels], stream)
    elif format == "csv":
        lists = col("addresses").list.join(" "), col("reasons").list.join("; ")
        write_csv([channels.with_columns(lists)], stream)
    elif len(channels):
        stream.write(table(channels).encode(errors="backslashreplace"))


def table(channels: pl.DataFrame) -> str:
    """One line for each channel, so that `grep` finds it whole."""
    rows = list(channels.iter_rows(named=True))
    cells = [_HEADINGS, *(_cells(place, row) for place, row in enumerate(rows, start=1))]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligns = [str.rjust if heading in _AMOUNTS else str.ljust for heading in _HEADINGS]
    return "".join(
        "  ".join([*map(lambda a, c, w: a(c, w), aligns, line, widths), why]).rstrip() + "\n"
        for line, why in zip(cells, ["Why", *map(_why, rows)], strict=True)
    )


def _cells(place: int, row: dict[str, Any]) -> tuple[str, ...]:
    first, *others = row["addresses"]
    party = row["domain"] or first + f" +{len(others)}" * bool(others)
    are_flows = row["counted"] == "flows"
    return (
        str(place),
        f"{row['score']:.1f}",
        row["source"],
        printable(party),
        f"{row['port']}/{row['proto']}" if row["port"] else row["proto"],
        f"{row['flows']:,}" if are_flows else count(row["flows"], "event"),
        *(size(row[name]) if are_flows else "" for name in ("bytes_sent", "bytes_received")),
        span(row["period"]) if row["period"] else "",
    )


def _why(row: dict[str, Any]) -> str:
    return ", ".join(row["reasons"]) + f" (incident {row['incident']})" * bool(row["incident"])
