"""Random numbers and names for made-up traffic."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

HOUR = 3600
DAY = 24 * HOUR

_SYLLABLES = pl.Series(
    start + vowel + end
    for start in [*"bcdfghklmnprstvwz", "br", "ch", "cl", "gr", "pl", "sh", "st", "tr"]
    for vowel in [*"aeiou", *"aeio", "ea", "oo"]
    for end in ["", "", "", "", *"lnrst"]
)


def fixed(*keys: ArrayLike) -> Floats:
    """Numbers from 0 to 1 that look random, but are always the same for the same keys."""
    state: Any = np.zeros(1, np.uint64)
    for key in keys:
        state = (state + np.asarray(key).astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ state >> 31) * np.uint64(0xBF58476D1CE4E5B9)
        state ^= state >> 29
    return (state >> 11) / 2**53


def below(limit: ArrayLike, uniform: Floats) -> Ints:
    """Turn numbers from 0 to 1 into whole numbers below a limit."""
    return (uniform * np.asarray(limit)).astype(np.int64)


def weighted(weights: ArrayLike, uniform: Floats) -> Ints:
    """Turn numbers from 0 to 1 into indices, each as frequent as its weight."""
    bounds = np.cumsum(weights)
    return np.searchsorted(bounds, uniform * bounds[-1], side="right")


def words(rng: np.random.Generator, n: int) -> pl.Series:
    """Pronounceable words of two to four syllables."""
    first, second, *rest = (
        _SYLLABLES.gather(row) for row in below(len(_SYLLABLES), rng.random((4, n)))
    )
    word = first + second
    for syllable, share in zip(rest, (0.8, 0.25), strict=True):
        word = (word + syllable).zip_with(pl.Series(rng.random(n) < share), word)
    return word


def gibberish(rng: np.random.Generator, n: int, alphabet: str, length: int) -> pl.Series:
    """Strings of random characters."""
    letters = rng.choice(np.frombuffer(alphabet.encode(), np.uint8), (n, length))
    return pl.Series(letters.view(f"S{length}").ravel(), dtype=pl.Binary).cast(pl.String)
