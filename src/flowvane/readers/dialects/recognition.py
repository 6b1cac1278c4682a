"""Matching a file's column names to a dialect and to its columns."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from flowvane.readers.dialects import DIALECTS, generic
from flowvane.readers.dialects.dialect import Dialect, has
from flowvane.readers.options import ColumnMap
from flowvane.readers.rows import DURATIONS
from flowvane.readers.text.delimited import plain_name

Columns = Mapping[str, str]

_LABELS = "label class attack attackcat category"


@lru_cache(maxsize=64)
def plain_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(plain_name, names))


@lru_cache(maxsize=64)
def dialect_of(names: tuple[str, ...], mapped: ColumnMap = ()) -> Dialect | None:
    """A tool's own log keeps its dialect, unless it has every column that the user `mapped`."""
    plain = set(plain_names(names))
    dialect = next((dialect for dialect in DIALECTS if dialect.recognise(plain)), None)
    present = tuple((meaning, name) for meaning, name in mapped if plain_name(name) in plain)
    if dialect and dialect not in generic.DIALECTS:
        is_meant = present and present == mapped and not dialect.events
        return _with_columns(dialect, present) if is_meant else dialect
    if not present:
        return dialect
    renamed = _renamed(plain, present)
    dialect = next((each for each in generic.DIALECTS if each.recognise(renamed)), None)
    return dialect and _with_columns(dialect, present)


def _renamed(plain: set[str], mapped: ColumnMap) -> set[str]:
    """The names as they would be if the user had changed them in the file."""
    usual = {generic.ONE_WAY.columns[meaning].split()[0] for meaning, _ in mapped}
    return plain - {plain_name(name) for _, name in mapped} | usual


@lru_cache(maxsize=64)
def _with_columns(dialect: Dialect, mapped: ColumnMap) -> Dialect:
    chosen = {meaning: plain_name(name) for meaning, name in mapped}
    replaced = DURATIONS if chosen.keys() & DURATIONS else ()
    others = {
        column: " ".join(name for name in spellings.split() if name not in chosen.values())
        for column, spellings in dialect.columns.items()
        if column not in replaced
    }
    return replace(dialect, columns=others | chosen)


def unmatched(names: tuple[str, ...], mapped: ColumnMap) -> str | None:
    """What to say if some columns that the user mapped are not among `names`."""
    absent = [repr(name) for _, name in mapped if plain_name(name) not in plain_names(names)]
    return f"--column names {' and '.join(absent)}, which it does not have" if absent else None


def why_no_dialect(names: tuple[str, ...], mapped: ColumnMap = ()) -> str:
    if cause := unmatched(names, mapped):
        return cause
    plain = _renamed(set(plain_names(names)), mapped)
    lacking = [
        f"the {meaning} ({column})"
        for column, meaning in generic.NEEDED.items()
        if not has(plain, generic.COLUMNS, column)
    ]
    return f"not a flow log: it has no column for {' or '.join(lacking)}; see --column"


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
