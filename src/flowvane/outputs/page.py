"""One HTML file that opens offline, made of headings, notes, tables and figures."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from flowvane.files import replacing

#: Escapes whatever it is given. A template may extend `base.html` for the shared look.
TEMPLATES = Environment(
    loader=PackageLoader("flowvane.outputs"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Text:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Tiles:
    """Headline figures: a name, a value and a remark for each."""

    tiles: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Grid:
    """A table of text. The first `n_labels` columns name a row, and the rest hold figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_labels: int = 1


@dataclass(frozen=True)
class Picture:
    """A figure from `flowvane.outputs.figures`. Two that are not wide stand side by side."""

    svg: str
    caption: str
    wide: bool = False


Block = Text | Tiles | Grid | Picture


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: Sequence[Block] = field(default_factory=list)


def write_page(
    path: str | os.PathLike[str], title: str, subtitle: str, sections: Iterable[Section]
) -> None:
    html = TEMPLATES.get_template("page.html").render(
        title=title, subtitle=subtitle, sections=sections, version=version("flowvane")
    )
    with replacing(path) as stream:
        stream.write(html.encode(errors="backslashreplace"))
