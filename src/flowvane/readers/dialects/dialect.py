"""The one interface that a tool's log format fills in."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass

from flowvane.readers.records import Records
from flowvane.readers.rows import Rows


@dataclass(frozen=True, eq=False)
class Dialect:
    #: Whether a file with columns of these plain names is in this dialect.
    recognise: Callable[[Set[str]], bool]
    #: The plain names that each column goes by, the best first, with spaces between.
    columns: Mapping[str, str]
    read: Callable[[Rows], Records]
    #: Whether each direction has its own records, for `pairing` to join.
    one_way: bool = False
    #: Whether a program writes every row the same way, so that files can be divided or joined.
    uniform: bool = True
    #: Mends the text of a block before it is cut into cells, keeping its lines.
    mend: Callable[[bytes], bytes] = bytes


def has(names: Set[str], columns: Mapping[str, str], *needed: str) -> bool:
    """Whether each needed column is there under one of its names."""
    return all(names & set(columns[column].split()) for column in needed)
