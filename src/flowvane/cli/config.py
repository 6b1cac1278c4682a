"""The TOML file that `scan`, `show` and `watch` take as `--config`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from flowvane.errors import FlowvaneError

_SHARING = ("scan", "show", "watch")
_THRESHOLDS = "thresholds"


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
    group: Any = context.find_root().command
    known = {each.name: each for name in _SHARING for each in group.commands[name].params}
    del known["config"]
    settings = {}
    for key, value in written.items():
        if (name := key.lower().replace("-", "_")) not in known:
            names = ", ".join([*known, _THRESHOLDS])
            raise FlowvaneError(f"{path}: unknown setting {key!r}; known: {names}")
        several = known[name].multiple or known[name].nargs < 0
        values = [str(each) for each in (value if isinstance(value, list) else [value])]
        if not several and (len(values) != 1 or isinstance(value, dict)):
            raise FlowvaneError(f"{path}: {key} takes one value")
        settings[name] = values if several else values[0]
    context.default_map = settings
    return path


Config = Annotated[
    Path | None,
    Option(
        metavar="FILE.toml",
        is_eager=True,
        callback=_read,
        help="Read settings and [thresholds] here.",
    ),
]
