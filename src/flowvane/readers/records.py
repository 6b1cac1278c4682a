"""What the reader of any format yields."""

from typing import NamedTuple

import polars as pl

#: Columns that a reader may add to its flows. `originators` and `blind_spots` use them up.
HINTS = dict.fromkeys(["opened", "acknowledged", "src_dropped", "dst_dropped"], pl.Boolean())


class Records(NamedTuple):
    """The flows and events in a stretch of input.

    Either frame may be empty, and may leave out any column of its schema that can be null.
    """

    flows: pl.DataFrame = pl.DataFrame()
    events: pl.DataFrame = pl.DataFrame()
