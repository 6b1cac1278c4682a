"""Frames that wait in a temporary file."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flowvane.workers import LocalWorkers, load

FRAME = pl.DataFrame(
    [
        pl.Series("constant", [2**100] * 3, pl.UInt128),
        pl.Series("missing", [None] * 3, pl.String),
        pl.Series("equal ends", [1, 2, 1], pl.UInt8),
        pl.Series("with a gap", [5, None, 5]),
        pl.Series("lists", [[1], [], [1]]),
    ]
)


@pytest.mark.parametrize("frame", [FRAME, FRAME[:1], FRAME[:0], FRAME[["constant", "missing"]]])
def test_a_frame_comes_back_as_it_was(frame):
    def step():
        yield "topic", frame

    assert_frame_equal(load(LocalWorkers(memory=-1).run(step, [()])["topic"]), frame)
