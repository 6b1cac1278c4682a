"""The ReliefF paper's Tables 3 and 4: the features' weights, and what pruning leaves."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from flowvane.algorithms.correlation import Indices, correlations, heaviest_first, prune
from flowvane.algorithms.learner import Matrix
from flowvane.outputs import figures
from flowvane.outputs.page import Picture
from flowvane.selection import IMPROVED, ReliefF
from flowvane.studies.relieff_paper import KEPT, WEIGHTS
from flowvane.studies.results import Claim, Part
from flowvane.studies.splits import Split


def weighting(split: Split) -> Iterator[Part]:
    plain, improved = ReliefF(), ReliefF(nominal=split.nominal, **IMPROVED)
    weights = {}
    for at, share in enumerate((10, 20)):
        X, y = (part[: len(part) * share // 100] for part in (split.X, split.y > 0))
        quoted = [WEIGHTS.get(name, (0.0, 0.0))[at] for name in split.names]
        weights[f"paper_{share}%"] = np.array(quoted)
        weights[f"plain_{share}%"] = plain.fit(X, y).feature_importances_
        weights[f"improved_{share}%"] = improved.fit(X, y).feature_importances_
    tops = {key: heaviest_first(values)[:KEPT] for key, values in weights.items()}
    top = tops["paper_10%"]
    shared = len(np.intersect1d(top, tops["plain_10%"]))
    bars = {name: weights[f"{name}_10%"][top] for name in ("paper", "plain", "improved")}
    yield Part(
        "weights",
        "Table 3: feature weights",
        "The first 10% and 20% of KDDTrain+, attack against normal, 10 neighbours. Plain is "
        "ReliefF with text numbered as if it were a quantity, as in the paper. Improved is our "
        "reading of its unpublished weighting: true nominal differences, and logarithms.",
        [
            {"feature": split.names[j]} | {key: float(values[j]) for key, values in weights.items()}
            for j in heaviest_first(weights["paper_10%"])
        ],
        [figures.bars([split.names[j] for j in top], bars, "Weight", "The paper's top 20, on 10%")],
        [Claim("ReliefF finds Table 3's top 20, or all but two", "20", str(shared), shared >= 18)],
        {"shared_top_20": shared},
    )
    yield _pruning(split, top, tops["improved_20%"])


def _pruning(split: Split, theirs: Indices, ours: Indices) -> Part:
    X, limit = split.scaled().X, IMPROVED["max_correlation"]
    left = [len(prune(top, X, limit, split.nominal)) for top in (theirs, ours)]
    counts = {"The paper": KEPT, "Its top 20, pruned here": left[0], "Our top 20": left[1]}
    before = {"before": len(split.names), "after_weighting": KEPT}
    return Part(
        "pruning",
        "Table 4: features left after each step",
        f"The paper gives no threshold; ours is |r| = {limit}. Where 20 features are used below, "
        "pruning goes on down the ranking until it has 20.",
        [{"ranking": name, **before, "after_pruning": n} for name, n in counts.items()],
        [_heat_map(correlations(X[:, theirs]), [split.names[j] for j in theirs])],
        [Claim("Pruning leaves all of its top 20", "20", str(left[0]), left[0] == KEPT)],
    )


def _heat_map(r: Matrix, names: list[str]) -> Picture:
    def draw(axes: Axes) -> None:
        axes.pcolormesh(r, cmap="RdBu_r", vmin=-1, vmax=1)
        places = np.arange(len(names)) + 0.5
        for (row, column), value in np.ndenumerate(r):
            label = axes.text(column + 0.5, row + 0.5, f"{value:.2f}", ha="center", va="center")
            label.set(size=7, color="white" if abs(value) > 0.6 else "black")
        axes.set_xticks(places, names, rotation=40, ha="right")
        axes.set_yticks(places, names)
        axes.invert_yaxis()
        axes.grid(visible=False)

    return figures.picture(draw, "Pearson's r among the paper's top 20", wide=True, height=6.5)
