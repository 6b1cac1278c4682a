"""Feature tables: inputs that bring their own features, such as NSL-KDD or any labelled CSV."""

from flowvane.readers.tables.kind import is_table
from flowvane.readers.tables.reader import read_table
from flowvane.readers.tables.table import ATTACK, NORMAL, Table

__all__ = ["ATTACK", "NORMAL", "Table", "is_table", "read_table"]
