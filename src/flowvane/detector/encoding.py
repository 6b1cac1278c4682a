"""Turning a frame of features into the float32 matrix that methods work on."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.algorithms.blocks import BLOCK, Floats
from flowvane.jit import kernel

#: Rarer values than these share one code with the values that training never saw.
MAX_VALUES = 254
#: A usual value is the median of about this many rows.
_USUAL_ROWS = 10_000
#: Text that a reader would leave exactly as it is.
_PLAIN = re.compile(r"[a-z0-9][a-z0-9_-]*")


@dataclass(frozen=True)
class Encoding:
    """Numbers stay as they are. A text value becomes its rank, from the most common down.

    So an unusual value is a large one, which both a tree and a distance can use. A missing value
    stays missing only if training met one there. Otherwise no method has learnt what that means,
    so it is given the feature's usual value.

    >>> encoding = Encoding.fit(pl.DataFrame({"proto": ["udp", "tcp", "tcp"]}))
    >>> encoding.apply(pl.DataFrame({"proto": ["tcp", "udp", "gre", None]})).ravel().tolist()
    [0.0, 1.0, 2.0, 0.0]
    """

    #: Each feature's values in order of their codes, or None if it is numeric.
    vocabularies: Mapping[str, list[str] | None]
    #: What stands in for a missing value, for each feature that had none in training.
    usual: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, features: pl.DataFrame, normal: pl.Series | None = None) -> Self:
        """Values are ranked by how common they are in the `normal` rows, then in all rows."""
        return cls(
            {
                column.name: _ranked(column, normal) if column.dtype == pl.String else None
                for column in features
            },
            {column.name: _usual(column, normal) for column in features if _is_complete(column)},
        )

    @cached_property
    def names(self) -> list[str]:
        return list(self.vocabularies)

    @cached_property
    def schema(self) -> dict[str, pl.DataType]:
        return {
            name: pl.Float64() if values is None else pl.String()
            for name, values in self.vocabularies.items()
        }

    @property
    def cardinalities(self) -> tuple[int, ...]:
        return tuple(0 if v is None else len(v) + 1 for v in self.vocabularies.values())

    @cached_property
    def stand_ins(self) -> Floats:
        """For each feature, its `usual` value or else NaN."""
        return np.array([self.usual.get(name, np.nan) for name in self.names], np.float32)

    def select(self, positions: Iterable[int]) -> Self:
        names = [self.names[position] for position in positions]
        return type(self)(
            {name: self.vocabularies[name] for name in names},
            {name: self.usual[name] for name in names if name in self.usual},
        )

    def takes(self, rows: object) -> bool:
        """Whether `apply` can have these rows as they are, with nothing for a reader to tidy."""
        if isinstance(rows, np.ndarray):
            fits = rows.dtype.kind in "iuf" and rows.shape[1:] == (len(self.names),)
            return fits and not self._enums
        if not isinstance(rows, pl.DataFrame):
            return False
        columns = (rows.get_column(name, default=None) for name in self.names)
        return all(column is not None and self._is_tidy(column) for column in columns)

    def _is_tidy(self, column: pl.Series) -> bool:
        if column.name not in self._enums:
            return column.dtype.is_float() or column.dtype.is_integer()
        if column.dtype != pl.String:
            return False
        new = set(column.unique() if len(column) > 100 else column) - {None}
        new.difference_update(self.vocabularies[column.name] or ())
        return all(map(_PLAIN.fullmatch, new))

    def apply(self, rows: pl.DataFrame | NDArray[np.floating]) -> Floats:
        """An array is taken to hold the codes already. What is infinite counts as missing."""
        X = np.empty((len(rows), len(self.names)), np.float32, order="F")
        with np.errstate(over="ignore"):
            if isinstance(rows, pl.DataFrame):
                self._fill(X, rows)
            elif rows.flags.c_contiguous and rows.shape == X.shape and len(rows) > BLOCK:
                _transpose(np.require(rows, np.float32, "W"), X.T)
            else:
                X[:] = rows
        if not (finite := np.isfinite(X)).all():
            np.copyto(X, self.stand_ins, where=~finite)
        return X

    def _fill(self, X: Floats, features: pl.DataFrame) -> None:
        for name, column in zip(self.names, X.T, strict=True):
            values = features.get_column(name)
            if name in self._enums:
                codes = values.cast(self._enums[name], strict=False).to_physical().to_numpy()
                column[:] = np.fmin(codes, len(self.vocabularies[name] or ()))
                if values.has_nulls():
                    column[values.is_null().to_numpy()] = np.nan
            else:
                column[:] = values.to_numpy()

    def spell(self, position: int, values: Floats) -> pl.Series:
        """One feature's encoded values, as text for people."""
        vocabulary = self.vocabularies[self.names[position]]
        column = pl.Series(values, nan_to_null=True)
        if vocabulary is None:
            texts = column.cast(pl.Float64).round_sig_figs(6).cast(pl.String).str.strip_suffix(".0")
        else:
            codes = column.clip(0, len(vocabulary)).cast(pl.UInt32)
            texts = pl.Series([*vocabulary, "(new)"]).gather(codes)
        return texts.fill_null("(missing)")

    @cached_property
    def _enums(self) -> dict[str, pl.Enum]:
        return {name: pl.Enum(v) for name, v in self.vocabularies.items() if v is not None}


def _is_complete(column: pl.Series) -> bool:
    if column.has_nulls() or column.is_empty():
        return False
    return not column.dtype.is_float() or column.cast(pl.Float32).is_finite().all()


def _usual(column: pl.Series, normal: pl.Series | None) -> float:
    """The middle value in the normal rows, or for text the code of the most common."""
    if column.dtype == pl.String:
        return 0.0
    values = column.filter(normal) if normal is not None and normal.any() else column
    sample = np.sort(values.gather_every(len(values) // _USUAL_ROWS + 1).to_numpy())
    return float(np.float32(sample[len(sample) // 2]))


def _ranked(column: pl.Series, normal: pl.Series | None) -> list[str]:
    counts = (
        column.to_frame("value")
        .with_columns(normal=True if normal is None else normal)
        .drop_nulls("value")
        .group_by("value")
        .agg(pl.col("normal").sum(), pl.len())
        .sort("normal", "len", "value", descending=[True, True, False])
    )
    return counts["value"].head(MAX_VALUES).to_list()


@kernel
def _transpose(rows: Floats, columns: Floats) -> None:
    """A block at a time, within the cache: three times as fast as NumPy's copy."""
    for first in range(0, len(rows), BLOCK):
        block = rows[first : first + BLOCK]
        for j in range(len(columns)):
            column = columns[j, first:]
            for row in range(len(block)):
                column[row] = block[row, j]
