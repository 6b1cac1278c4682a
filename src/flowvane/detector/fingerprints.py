"""A 64-bit hash of each row, to find repeated rows. Model files hold these, so it never changes."""

import hashlib

import numpy as np
import polars as pl
from numpy.typing import NDArray

from flowvane.algorithms.blocks import Floats


def fingerprints(X: Floats) -> NDArray[np.uint64]:
    """
    >>> fingerprints(np.float32([[1, 0], [1, -0.0], [0, 1]])).tolist()
    [6522305895593255713, 6522305895593255713, 8003773842641672357]
    """
    hashes = np.zeros(len(X), np.uint64)
    for column in X.T:
        canonical = np.where(np.isnan(column), np.float32("inf"), column + np.float32(0))
        hashes += canonical.view(np.uint32)
        hashes += np.uint64(0x9E3779B97F4A7C15)
        hashes *= np.uint64(0xBF58476D1CE4E5B9)
        hashes ^= hashes >> np.uint64(31)
    return hashes


def distinct(X: Floats, y: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first position of each different labelled row, and how often that row occurs."""
    _, firsts, counts = np.unique(
        fingerprints(X) + y.astype(np.uint64), return_index=True, return_counts=True
    )
    return firsts, counts


def digest(hashes: NDArray[np.uint64], labels: pl.Series) -> str:
    """A SHA-256 that names a set of labelled rows, however their file was written."""
    text = labels.fill_null("").str.join("\n").item()
    return hashlib.sha256(hashes.astype("<u8").tobytes() + text.encode()).hexdigest()
