"""Telling a feature table from a flow log."""

from typing import Any

from flowvane.errors import FlowvaneError
from flowvane.readers import parquet
from flowvane.readers.dialects import recognition
from flowvane.readers.formats import holds_flows
from flowvane.readers.inputs import walk
from flowvane.readers.options import ReadOptions
from flowvane.readers.source import Source, open_source
from flowvane.readers.tables import leaks
from flowvane.readers.tables.annotations import LABELS
from flowvane.readers.tables.datasets import recognise
from flowvane.readers.tables.headers import read_header

#: A plain table with times and addresses has features of its own if it has this many more columns.
_OWN_FEATURES = 2


def is_table(inputs: Any, options: ReadOptions | None = None) -> bool:
    """Whether the input brings its own features, instead of being logs or captures of flows.

    Files whose columns the user has mapped to those of a flow are logs.
    """
    if not are_paths(inputs):
        return True
    is_mapped = options and options.columns
    return not is_mapped and not any(_is_log(found.path) for found in walk(inputs))


def are_paths(inputs: Any) -> bool:
    return not hasattr(inputs, "columns")


def _is_log(path: str) -> bool:
    try:
        with open_source(path) as source:
            return holds_flows(source) and not _has_features(source)
    except (FlowvaneError, OSError):
        return False  # whichever reader is tried will give the cause


def _has_features(source: Source) -> bool:
    try:
        names = tuple(read_header(source))
    except FlowvaneError:
        return False
    dialect = recognition.dialect_of(names)
    if recognise(names) or (dialect is None and parquet.recognise(source.peek())):
        return True
    if dialect is None or dialect.uniform:
        return False
    of_flows = {
        names[index] for index in recognition.by_index(dialect.columns, names, label=True).values()
    }
    others = [name for name in set(names) - of_flows - set(LABELS) if not leaks.by_name(name)]
    return len(others) >= _OWN_FEATURES
