"""Frames as Parquet, in types that any Parquet reader knows."""

import io

import polars as pl

from flowvane import addresses
from flowvane.features import summaries

#: What Polars raises on a damaged block.
UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def pack(frame: pl.DataFrame) -> bytes:
    halves = [
        pl.Series(f"{name}.{half}", words)
        for name, dtype in frame.schema.items()
        if dtype == pl.UInt128
        for half, words in zip(("high", "low"), addresses.to_halves(frame[name]), strict=True)
    ]
    plain = frame.select(pl.exclude(pl.UInt128)).hstack(halves)
    packed = io.BytesIO()
    plain.with_columns(
        (pl.selectors.enum() | pl.selectors.categorical()).cast(pl.String)
    ).write_parquet(packed, compression="zstd", compression_level=1, statistics=False)
    return packed.getvalue()


def unpack(packed: bytes, schema: pl.Schema, only: pl.Expr | None = None) -> pl.DataFrame:
    """Rows that are not among `only`, and then columns outside the schema, are not decoded."""
    if only is None:
        plain = pl.read_parquet(packed)
    else:
        stored = (name + half for name in schema for half in ("", ".high", ".low"))
        wanted = pl.selectors.by_name(*stored, require_all=False)
        plain = pl.scan_parquet(packed).filter(only).select(wanted).collect()
    wholes = (
        addresses.from_halves(
            plain[f"{name}.high"].to_numpy(), plain[f"{name}.low"].to_numpy()
        ).alias(name)
        for name, dtype in schema.items()
        if dtype == pl.UInt128
    )
    frame = plain.with_columns(wholes)
    if schema == summaries.SUMMARY:
        if "speaks" not in frame.columns:  # format 1 did not keep it, so it was not "unknown"
            frame = frame.with_columns(speaks=pl.lit("other"))
        frame = summaries.completed(frame)
    return frame.select(schema.names()).cast(schema)
