"""The TOML file that commands take as `--config`."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from flowvane.errors import FlowvaneError

_SHARING = ("scan", "show", "watch")
_THRESHOLDS, _COLUMNS = "thresholds", "columns"
#: The other commands take only these, since their `output` or `model` means something else.
_OF_READING = ("column", "timezone")
_SOURCE = "flowvane.config"


def thresholds(path: Path | None) -> dict[str, float]:
    """The file's `[thresholds]` table."""
    if path is None:
        return {}
    from flowvane.rules.thresholds import checked

    if not isinstance(table := _load(path).get(_THRESHOLDS, {}), dict):
        raise FlowvaneError(f"{path}: thresholds must be a table, begun with [thresholds]")
    try:
        return checked(table)
    except FlowvaneError as error:
        raise FlowvaneError(f"{path}: {error}") from None


def _load(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise FlowvaneError(f"{path}: {error}") from None


def _read(context: typer.Context, path: Path | None) -> Path | None:
    """Settings are named as the options are, and the command line wins.

    One file may serve several commands, so a setting that only another has is passed over.
    """
    if path is None:
        return None
    written = _load(path)
    written.pop(_THRESHOLDS, None)
    if (columns := written.pop(_COLUMNS, None)) is not None:
        if not isinstance(columns, dict):
            raise FlowvaneError(f"{path}: columns must be a table, begun with [columns]")
        written["column"] = [f"{meaning}={name}" for meaning, name in columns.items()]
    group: Any = context.find_root().command
    known = {each.name: each for name in _SHARING for each in group.commands[name].params}
    del known["config"]
    settings = {}
    for key, value in written.items():
        if (name := key.lower().replace("-", "_")) not in known:
            names = ", ".join([*known, _COLUMNS, _THRESHOLDS])
            raise FlowvaneError(f"{path}: unknown setting {key!r}; known: {names}")
        several = known[name].multiple or known[name].nargs < 0
        values = [str(each) for each in (value if isinstance(value, list) else [value])]
        if not several and (len(values) != 1 or isinstance(value, dict)):
            raise FlowvaneError(f"{path}: {key} takes one value")
        settings[name] = values if several else values[0]
    if context.info_name not in _SHARING:
        settings = {name: settings[name] for name in _OF_READING if name in settings}
    context.default_map = settings
    context.meta[_SOURCE] = path, context
    return path


@contextmanager
def blaming_the_file(context: typer.Context) -> Iterator[None]:
    """Make an error about an option name the file, if that is where the value was written."""

    def file_of(name: str | None) -> Path | None:
        path, command = context.meta.get(_SOURCE, (None, None))
        source = command and command.get_parameter_source(name)
        return path if source and source.name == "DEFAULT_MAP" else None

    try:
        yield
    except typer.BadParameter as error:
        if error.param and (path := file_of(error.param.name)):
            raise FlowvaneError(f"{path}: {error.param.name}: {error.message}") from None
        raise
    except FlowvaneError as error:
        flag, _, rest = error.args[0].partition(" ")
        name = flag.removeprefix("--").rstrip(":").replace("-", "_")
        if flag.startswith("--") and (path := file_of(name)):
            raise FlowvaneError(f"{path}: {name} {rest}", *error.args[1:]) from None
        raise


Config = Annotated[
    Path | None,
    Option(
        metavar="FILE.toml",
        is_eager=True,
        callback=_read,
        help="Read settings, [columns] and [thresholds] here.",
    ),
]
ReadingConfig = Annotated[
    Path | None,
    Option(
        metavar="FILE.toml", is_eager=True, callback=_read, help="Read timezone and [columns] here."
    ),
]
