"""What a study found, in one form that serves the terminal, JSON and the page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from flowvane.detector.training import versions
from flowvane.evaluation.metrics import percent
from flowvane.outputs.page import Block, Grid, Picture, Section, Text

Row = dict[str, Any]

#: Headings that are not simply the key. A key that ends in one of `_SHARES` holds a share.
_HEADINGS = {
    "false_alarm_rate": "False alarms",
    "detection_rate": "Detection",
    "paper_accuracy": "Paper",
    "folds_accuracy": "Cross-validated",
    "folds_spread": "Spread",
    "five_class_accuracy": "Five classes",
    "r2l": "R2L",
    "u2r": "U2R",
    "dos": "DoS",
}
_SHARES = ("accuracy", "rate", "precision", "f1", "reduction", "spread")


class Claim(NamedTuple):
    claim: str
    paper: str
    ours: str
    holds: bool


@dataclass(frozen=True)
class Part:
    """One experiment: how it was done, its table and its figures, and the claims that it tests."""

    key: str
    heading: str
    method: str
    rows: Sequence[Row] = ()
    pictures: Sequence[Picture] = ()
    claims: Sequence[Claim] = ()
    #: Figures that are in the JSON and in a picture, but would not fit the table.
    details: Row = field(default_factory=dict)

    def section(self) -> Section:
        table = [_grid(self.rows)] if self.rows else []
        return Section(self.heading, [Text(self.method), *table, *self.pictures])


@dataclass(frozen=True)
class Results:
    study: str
    paper: str
    seed: int
    #: Where each published file was found.
    files: dict[str, str]
    notes: list[str]
    parts: list[Part]

    @property
    def claims(self) -> list[Claim]:
        return [claim for part in self.parts for claim in part.claims]

    def to_json(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in ("study", "paper", "seed", "files", "notes")},
            "versions": versions(),
            "claims": [{**claim._asdict(), "holds": bool(claim.holds)} for claim in self.claims],
            "results": {
                part.key: {"method": part.method, "rows": list(part.rows), **part.details}
                for part in self.parts
            },
        }

    def sections(self) -> list[Section]:
        answers = [[*claim[:3], "yes" if claim.holds else "NO"] for claim in self.claims]
        summary: list[Block] = [Grid(["Claim", "Paper", "Here", "Holds"], answers, n_labels=4)]
        summary += [Text(note, warning=True) for note in self.notes]
        return [Section("The paper's claims", summary), *(part.section() for part in self.parts)]


def _grid(rows: Sequence[Row]) -> Grid:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    headings = [_HEADINGS.get(key, key.replace("_", " ").capitalize()) for key in keys]
    n_labels = sum(isinstance(value, str) for value in rows[0].values())
    return Grid(headings, [[_cell(key, row.get(key)) for key in keys] for row in rows], n_labels)


def _cell(key: str, value: Any) -> str:
    if value is None or key.endswith(_SHARES):
        return percent(value)
    if isinstance(value, float):
        return f"{value:,.{2 if key.endswith('seconds') else 4 if abs(value) < 1 else 1}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)
