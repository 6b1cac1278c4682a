"""The output of `flowvane flows`, which reads back as it was written."""

import polars as pl

from flowvane.readers.dialects.dialect import Dialect
from flowvane.readers.rows import Rows
from flowvane.readers.text.delimited import plain_name
from flowvane.schema import FLOW

_COLUMNS = {name: plain_name(name) for name in FLOW if name not in ("file", "position")}


def _flows(rows: Rows) -> pl.DataFrame:
    # These flows were mended when they were first read. The hints keep that from happening again.
    flows = rows.flows().with_columns(opened=True, acknowledged=False)
    # CSV has an apostrophe before text that a spreadsheet would take for a formula.
    texts = pl.col("^(uid|service)$").str.replace(r"^'('*[=+\-@\t\r])", "${1}")
    return flows.with_columns(texts) if rows.cells.is_delimited else flows


FLOWS = Dialect(lambda names: names >= {*_COLUMNS.values()}, _COLUMNS, _flows)
