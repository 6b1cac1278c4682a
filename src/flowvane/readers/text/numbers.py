"""Numbers as people and spreadsheets write them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

#: Stands for text that is neither a number nor a way of saying that there is none.
UNREADABLE = np.inf

#: Ways of saying that there is no value, in lower case.
MISSING = ("", "-", "(empty)", "null", "none", "na", "n/a", "#n/a", "nan", "?")

#: A number whose point may be a decimal one, or may mark the thousands.
ONE_POINT = r"-?[1-9]\d{0,2}\.\d{3}"

_THOUSANDS = r"^[-+]?\d{1,3}(?:[%s '_]\d{3})+(?:[%s]\d*)?$"


def parse_numbers(texts: pl.Series, decimal_comma: bool = False) -> NDArray[np.float64]:
    """NaN where a value is missing or infinite, and `UNREADABLE` where it is not a number.

    >>> parse_numbers(pl.Series(["1,234.5", "1e3", "0x1F", "n/a", "Infinity", "soon"])).tolist()
    [1234.5, 1000.0, 31.0, nan, nan, inf]
    >>> parse_numbers(pl.Series(["1.234,5", "0,25"]), decimal_comma=True).tolist()
    [1234.5, 0.25]
    """
    plain = texts.cast(pl.Float64, strict=False)
    numbers = plain.to_numpy(writable=True)
    doubtful = texts.is_not_null() & (decimal_comma | ~plain.is_finite().fill_null(False))
    if doubtful.any():
        spelled = texts.filter(doubtful).to_frame("text").select(_spelled(decimal_comma))
        numbers[doubtful.to_numpy()] = spelled.to_series().to_numpy()
    return numbers


def _spelled(decimal_comma: bool) -> pl.Expr:
    group, point = ".," if decimal_comma else ",."
    text = pl.col("text").str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    text = text.str.replace("\N{MINUS SIGN}", "-", literal=True)
    grouped = text.str.contains(_THOUSANDS % (group, point))
    digits = pl.when(grouped).then(text.str.replace_all(f"[{group} '_]", "")).otherwise(text)
    number = pl.coalesce(
        digits.str.replace(point, ".", literal=True).cast(pl.Float64, strict=False),
        text.str.extract("^0x([0-9a-f]+)$").str.to_integer(base=16, strict=False),
    )
    missing = text.is_in(MISSING) | number.is_infinite()
    return pl.when(missing).then(np.nan).otherwise(number.fill_null(UNREADABLE))
