"""Flows as people and other programs read them: a frame, CSV, JSON or Parquet."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from flowvane import addresses, protocols
from flowvane.capture.community_id import community_id
from flowvane.errors import FlowvaneError
from flowvane.outputs.spreadsheet import as_text
from flowvane.schema import FLOW

Writer = Callable[[Iterable[pl.DataFrame], BinaryIO], None]


def readable(flows: pl.DataFrame) -> pl.DataFrame:
    """Flows with their addresses and protocols spelled out, and with a Community ID."""
    return flows.drop("file", "position").with_columns(
        addresses.to_text(flows["src_ip"]),
        addresses.to_text(flows["dst_ip"]),
        protocols.names(pl.col("proto")),
        pl.col("state").cast(pl.String),
        community_id(flows),
    )


def write_csv(frames: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    first = True
    for frame in filter(len, frames):
        as_text(_with_written_times(frame)).write_csv(text := BytesIO(), include_header=first)
        stream.write(text.getbuffer())  # Polars would hide which error a closed pipe gave
        first = False


def write_jsonl(frames: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    for frame in frames:
        _with_written_times(frame).write_ndjson(text := BytesIO())
        stream.write(text.getbuffer())


def write_json(frames: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    """One array, with an object on each line."""
    separator = b""
    stream.write(b"[")
    for frame in filter(len, frames):
        write_jsonl([frame], text := BytesIO())
        stream.write(separator + text.getvalue().rstrip().replace(b"\n", b",\n"))
        separator = b",\n"
    stream.write(b"]\n")


def write_parquet(frames: Iterable[pl.DataFrame], stream: BinaryIO) -> None:
    schema = readable(pl.DataFrame(schema=FLOW)).schema
    table = register_io_source(lambda *_: iter(frames), schema=schema)
    try:
        # Python handles a signal only in its main thread, and not while that is inside Polars.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(table.sink_parquet, stream).result()
    except pl.exceptions.ComputeError as error:  # which is how a full disk shows
        raise FlowvaneError(f"could not write the flows: {error}") from None


WRITERS: dict[str, Writer] = {
    "csv": write_csv,
    "json": write_json,
    "jsonl": write_jsonl,
    "parquet": write_parquet,
}


def writer_for(path: Path | None, format_: str | None = None) -> Writer:
    """The writer of a named format, or else of the one that a file's name ends in."""
    name = format_ or (path.suffix[1:] if path and path.suffix else "csv")
    if name.lower() not in WRITERS:
        raise FlowvaneError(
            f"cannot write flows as {name!r}; end --output in .csv, .json, .jsonl or .parquet, "
            "or give one of those as --format"
        )
    return WRITERS[name.lower()]


def _with_written_times(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.selectors.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ"))
