"""Running a kernel over a column-major matrix, in blocks of rows, on every core.

A kernel copies `BLOCK` rows into a scratch array that stays in the processor's nearest cache, and
always works on the whole block. Its loops so have a constant length, which the compiler turns
into vector instructions, and a row's result does not depend on the rows around it.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from flowvane.jit import frozen, kernel

T = TypeVar("T")
Floats = NDArray[np.float32]

BLOCK = 256
#: Rows that a thread takes at a time. Fixed, so that sums do not depend on the number of cores.
SPAN = 32 * BLOCK
_WORKER = "flowvane-span"


def columns_of(X: ArrayLike) -> Floats:
    """`X` transposed, as the one array type that the kernels are compiled for.

    A float32 column-major matrix is not copied.
    """
    return frozen(np.asfortranarray(X, np.float32).T)


def over_spans(work: Callable[[int, int], T], n_rows: int, span: int = SPAN) -> list[T]:
    """`work(start, stop)` for each span of rows, on as many threads as Numba may use."""
    if n_rows <= span:
        return [work(0, n_rows)]
    starts = range(0, n_rows, span)
    # A worker that waited for the other workers could wait for ever.
    each = map if threading.current_thread().name.startswith(_WORKER) else _pool().map
    return list(each(lambda start: work(start, min(start + span, n_rows)), starts))


def run(function: Callable[..., None], columns: Floats, *arguments: Any) -> None:
    """Call the kernel `function(columns, start, stop, *arguments)` on all rows."""
    over_spans(lambda start, stop: function(columns, start, stop, *arguments), columns.shape[1])


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, _WORKER)


if hasattr(os, "register_at_fork"):  # a forked child has the pool but none of its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


@kernel
def new_block(height: int) -> Floats:
    """Zeroed scratch space whose lines each start on a cache line."""
    spare = np.zeros(height * BLOCK + 16, np.float32)
    skip = -(np.int64(spare.ctypes.data) // 4) % 16
    return spare[skip : skip + height * BLOCK].reshape(height, BLOCK)


@kernel
def load_block(columns: Floats, first: int, n_rows: int, block: Floats) -> None:
    for feature in range(len(columns)):
        copy(columns[feature, first:], block[feature], n_rows)


@kernel
def copy(source: Floats, target: Floats, length: int) -> None:
    """Many times quicker, to run and to compile, than assigning to a slice."""
    for at in range(length):
        target[at] = source[at]
