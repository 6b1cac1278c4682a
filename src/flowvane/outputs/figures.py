"""Matplotlib figures as inline SVG that follows the page into light or dark."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from flowvane.outputs.page import Picture
from flowvane.text import printable

COLOURS = ("#2f7ed8", "#e8792b", "#2aa876", "#b061c9", "#d64b5f", "#8a93a3", "#c2a019")
#: Whatever is drawn in this colour takes the colour of the page's text.
INK = "#010203"

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})".replace("#", ""),
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
    **dict.fromkeys(["axes.edgecolor", "grid.color", "xtick.color", "ytick.color"], "#8a93a3"),
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.alpha": 0.2,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "flowvane",
    "text.parse_math": False,  # a label from the input stays text
}


def picture(
    draw: Callable[[Axes], object], caption: str, *, wide: bool = False, height: float = 3.4
) -> Picture:
    """What `draw` puts on a fresh pair of axes. The height is in inches."""
    svg = io.StringIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser supplies the fonts
        figure = Figure((10 if wide else 4.9, height), layout="constrained")
        draw(figure.add_subplot())
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(svg, format="svg", transparent=True, metadata=metadata)
    text = svg.getvalue()
    return Picture(text[text.index("<svg") :].replace(INK, "currentColor"), caption, wide)


def lines(
    series: Mapping[str, tuple[ArrayLike, ArrayLike]],
    x_label: str,
    y_label: str,
    caption: str,
    *,
    marks: Sequence[float] = (),
    wide: bool = False,
    counts: bool = False,
) -> Picture:
    """Named curves, with a dotted upright at each of `marks`. `counts` have whole ticks, from 0."""

    def draw(axes: Axes) -> None:
        for at, (name, (x, y)) in enumerate(series.items()):
            axes.plot(x, y, label=_label(name), linewidth=1.5, zorder=100 - at)
        for mark in marks:
            axes.axvline(mark, color=INK, linestyle=":", linewidth=0.8, alpha=0.6)
        axes.set(xlabel=x_label, ylabel=y_label)
        if counts:
            axes.locator_params(integer=True)
            axes.set_ylim(bottom=0)
        _legend(axes, len(series), 6 if wide else 3)

    return picture(draw, caption, wide=wide)


def bars(
    names: Sequence[str], series: Mapping[str, ArrayLike], x_label: str, caption: str
) -> Picture:
    """For each name, from the top down, one bar from each series."""

    def draw(axes: Axes) -> None:
        thickness = 0.8 / len(series)
        for at, (name, values) in enumerate(series.items()):
            places = np.arange(len(names)) - 0.4 + (at + 0.5) * thickness
            axes.barh(places, values, thickness, label=_label(name))
        axes.set_yticks(range(len(names)), list(map(_label, names)))
        axes.set(xlabel=x_label, ylim=(len(names) - 0.5, -0.5))
        axes.grid(visible=False, axis="y")
        _legend(axes, len(series), 3)

    return picture(draw, caption, height=max(3.4, 0.8 + 0.19 * len(names)))


def confusion(counts: ArrayLike, actual: Sequence[str], predicted: Sequence[str]) -> Picture:
    """A confusion matrix, shaded by each cell's share of its row."""
    cells = np.asarray(counts)
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)
    shades = LinearSegmentedColormap.from_list("", [to_rgba(COLOURS[0], a) for a in (0.03, 0.75)])

    def draw(axes: Axes) -> None:
        axes.pcolormesh(shares, cmap=shades, vmin=0, vmax=1)
        for row, column in zip(*cells.nonzero(), strict=True):
            text = f"{cells[row, column]:,}"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=8)
        axes.set_xticks(
            np.arange(len(predicted)) + 0.5, list(map(_label, predicted)), rotation=30, ha="right"
        )
        axes.set_yticks(np.arange(len(actual)) + 0.5, list(map(_label, actual)))
        axes.set(xlabel="Predicted", ylabel="Actual", ylim=(len(actual), 0))
        axes.grid(visible=False)

    caption = "Confusion matrix, shaded by share of the row"
    height = max(3.4, 1.2 + 0.25 * len(actual))
    return picture(draw, caption, wide=len(predicted) > 7, height=height)


def _legend(axes: Axes, n_series: int, n_columns: int) -> None:
    if n_series > 1:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=n_columns, borderaxespad=0.2)


def _label(text: str) -> str:
    shown = printable(text)
    return shown if len(shown) <= 32 else f"{shown[:31]}…"
