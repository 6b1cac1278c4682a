"""What the reader of any format yields."""

from typing import NamedTuple

import polars as pl


class Records(NamedTuple):
    """The flows and events in a stretch of input.

    Either frame may be empty, and may leave out any column of its schema that can be null.
    """

    flows: pl.DataFrame = pl.DataFrame()
    events: pl.DataFrame = pl.DataFrame()
