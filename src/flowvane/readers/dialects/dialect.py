"""The one interface that a tool's log format fills in."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass

import numpy as np
import polars as pl

from flowvane.readers.rows import Mask, Rows


def _every_row(rows: Rows) -> Mask:
    return np.ones(len(rows), bool)


@dataclass(frozen=True, eq=False)
class Dialect:
    #: Whether a file with columns of these plain names is in this dialect.
    recognise: Callable[[Set[str]], bool]
    #: The plain names that each column goes by, the best first, with spaces between.
    columns: Mapping[str, str]
    #: Reads the rows that are flows. It may leave out any column that can be null.
    flows: Callable[[Rows], pl.DataFrame]
    is_flow: Callable[[Rows], Mask] = _every_row
    #: Reads the other rows, and counts those that are not events either.
    events: Callable[[Rows], pl.DataFrame] | None = None
    #: Whether each direction has its own records, for `pairs` to join. If None, the rows decide.
    one_way: bool | None = False
    #: Whether a program writes every row the same way, so that files can be divided or joined.
    uniform: bool = True
    #: Mends the text of a block before it is cut into cells, keeping its lines.
    mend: Callable[[bytes], bytes] = bytes


def has(names: Set[str], columns: Mapping[str, str], *needed: str) -> bool:
    """Whether each needed column is there under one of its names."""
    return all(names & set(columns[column].split()) for column in needed)
