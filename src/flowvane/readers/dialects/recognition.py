"""Matching a file's column names to a dialect and to its columns."""

from collections.abc import Mapping
from functools import lru_cache

from flowvane.readers.dialects import DIALECTS, generic
from flowvane.readers.dialects.dialect import Dialect, has
from flowvane.readers.text.delimited import plain_name

Columns = Mapping[str, str]

_LABELS = "label class attack attackcat category"


@lru_cache(maxsize=64)
def plain_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(plain_name, names))


@lru_cache(maxsize=64)
def dialect_of(names: tuple[str, ...]) -> Dialect | None:
    plain = set(plain_names(names))
    return next((dialect for dialect in DIALECTS if dialect.recognise(plain)), None)


def why_no_dialect(names: tuple[str, ...]) -> str:
    plain = set(plain_names(names))
    lacking = [
        f"the {meaning} ({column})"
        for column, meaning in generic.NEEDED.items()
        if not has(plain, generic.COLUMNS, column)
    ]
    return f"not a flow log: it has no column for {' or '.join(lacking)}"


def by_index(columns: Columns, names: tuple[str, ...], label: str | bool = False) -> dict[str, int]:
    """Where each column is among `names`."""
    plain = plain_names(names)
    spelled = _spellings(columns, label).items()
    found = {column: [name for name in options if name in plain] for column, options in spelled}
    return {column: plain.index(options[0]) for column, options in found.items() if options}


def by_key(columns: Columns, names: tuple[str, ...], label: str | bool = False) -> dict[str, str]:
    """The column of each JSON key. A column that the first records lack keeps all its names."""
    plain = plain_names(names)
    keys: dict[str, str] = {}
    for column, options in _spellings(columns, label).items():
        for key in [name for name in options if name in plain][:1] or options:
            keys.setdefault(key, column)
    return keys


def _spellings(columns: Columns, label: str | bool) -> dict[str, list[str]]:
    spellings = {column: options.split() for column, options in columns.items()}
    if label is True:
        spellings["label"] = _LABELS.split()
    elif label:
        spellings["label"] = [plain_name(label)]
    return spellings
