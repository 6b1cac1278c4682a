"""Numbers read from untrusted bytes. Past either end of the data, every number is zero."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from flowvane.jit import F, kernel

Bytes = NDArray[np.uint8]
#: One element of a structured array, and the array.
Record = np.void
Records = NDArray[np.void]

#: Widens a field, so that a helper is compiled for one type of integer only.
wide: Callable[[Any], int] = np.int64  # type: ignore[assignment]

# Every kernel that sees traffic checks its indices. None allocates, so none counts references.
_OPTIONS = {"boundscheck": True, "_nrt": False, "no_cfunc_wrapper": True}


def checked(function: F) -> F:
    return kernel(**_OPTIONS)(function)


def helper(function: F) -> F:
    """Part of a `checked` kernel: inlined there, and not compiled for calls from Python."""
    return register_jitable(error_model="numpy", forceinline=True, **_OPTIONS)(function)


def routine(function: F) -> F:
    """A `helper` that is too large to be worth inlining, which would slow compilation."""
    return register_jitable(error_model="numpy", **_OPTIONS)(function)


@helper
def u8(data: Bytes, at: int) -> int:
    return wide(data[at]) if 0 <= at < len(data) else 0


@helper
def be16(data: Bytes, at: int) -> int:
    return u8(data, at) << 8 | u8(data, at + 1)


@helper
def be32(data: Bytes, at: int) -> int:
    return be16(data, at) << 16 | be16(data, at + 2)


@helper
def be64(data: Bytes, at: int) -> int:
    return be32(data, at) << 32 | be32(data, at + 4)


@helper
def copy(source: Bytes, target: Bytes) -> int:
    """Copy as many bytes as fit, and return their number."""
    size = min(len(source), len(target))
    for at in range(size):
        target[at] = source[at]
    return size


@helper
def word16(data: Bytes, at: int, big_endian: bool) -> int:
    return be16(data, at) if big_endian else u8(data, at + 1) << 8 | u8(data, at)


@helper
def word32(data: Bytes, at: int, big_endian: bool) -> int:
    first, second = word16(data, at, big_endian), word16(data, at + 2, big_endian)
    return first << 16 | second if big_endian else second << 16 | first


@helper
def mix(digest: int, value: int) -> int:
    """Add a 64-bit value to a hash."""
    digest = (digest ^ value) * 0x2545F4914F6CDD1D
    return digest ^ (digest >> 32 & 0xFFFFFFFF)
