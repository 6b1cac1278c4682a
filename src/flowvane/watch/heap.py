"""Keeping a long-running process from holding on to memory that it has freed."""

import ctypes
import os
import platform

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
#: Smaller arrays are reused from the pool. Fresh memory for each costs a sixth of a watcher's time.
_LARGE = 32 << 20

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def limit_pools() -> None:
    """By default glibc keeps freed arrays in a separate pool for each thread. In a watcher that
    comes to a gigabyte, so all threads share one. Polars' allocator is set likewise.

    This sets the whole process, so only a command may call it, before Polars is imported.
    """
    os.environ.setdefault("_RJEM_MALLOC_CONF", "narenas:1,dirty_decay_ms:1000,muzzy_decay_ms:0")
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _LARGE)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 4 * _LARGE)
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def return_freed_memory() -> None:
    """Give back the gaps that a large job has left in the heap."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
