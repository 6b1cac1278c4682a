"""What the engine needs of its workers.

A step is a generator function that yields `(topic, value)`. Running it over some tasks gives, for
each topic, the *pieces* that were yielded. Calling a piece fetches its value from wherever it was
put.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import Any, Protocol

import polars as pl

Piece = Callable[[], Any]
Pieces = dict[Hashable, list[Piece]]
Yields = Iterator[tuple[Hashable, Any]]

#: The topic of progress reports, which go straight to the caller.
PROGRESS = "progress"

#: The bytes of frames that a step holds before it puts them away.
MEMORY = 100_000_000


class Workers(Protocol):
    def run(
        self,
        step: Callable[..., Yields],
        tasks: Iterable[tuple[Any, ...]],
        progress: Callable[[Any], None] | None = None,
    ) -> Pieces:
        """Call `step(*task)` for each task. A topic that nothing yielded has no pieces."""


def load(pieces: Iterable[Piece]) -> pl.DataFrame:
    return pl.concat([piece() for piece in pieces], rechunk=True)


def held(value: object) -> Piece:
    return partial(_itself, value)


def _itself(value: object) -> object:
    return value
