"""Numbers as a paper prints them: on one scale, to one precision, with errors in brackets."""

from math import floor, isfinite, log10
from typing import Any

import numpy as np

from cdcompare.numerics.arrays import Bools

# Sizes below this share of the median are as good as zero, and do not set the precision.
_NEGLIGIBLE = 1e-3
_LONGEST = 1e7


def power_of_ten(values: Any) -> float:
    """The factor that brings the median between 1 and 10, unless it is easily read as it is."""
    sizes = _sizes(values)
    median = float(np.median(sizes)) if sizes.size else 1.0
    return 1.0 if 0.2 <= median < 10_000 else 10.0 ** -floor(log10(median))


def times(scale: float) -> str:
    """What a caption says of a scale."""
    if scale == 1:
        return ""
    return f" × {scale:,.0f}" if scale in (1e4, 1e5, 1e6) else f" × {scale:g}"


def decimals(values: Any, errors: Any = ()) -> int:
    """Enough for three digits of a typical value, two of the least, and one of the least error."""
    sizes, uncertain = _sizes(values), _sizes(errors)
    if not sizes.size:
        return 2
    places = max(2 - floor(log10(np.median(sizes))), 1 - floor(log10(sizes.min())), 0)
    return (
        max(places, min(-floor(log10(uncertain.min())), places + 1)) if uncertain.size else places
    )


def number(value: float, places: int) -> str:
    if not isfinite(value):
        return ""
    return format(value, f"z.{places}f" if abs(value) < _LONGEST else ".1e").replace("-", "−")


def with_errors(values: Any, errors: Any = np.nan, places: int | None = None) -> Any:
    """An array of text. A value or an error that is NaN is left out."""
    places = decimals(values, errors) if places is None else places

    def cell(value: float, error: float) -> str:
        shown = number(value, places)
        return f"{shown} ({number(error, places)})" if shown and isfinite(error) else shown

    return np.frompyfunc(cell, 2, 1)(np.asarray(values, float), np.asarray(errors, float))


def lowest(values: Any) -> Bools:
    """The least value of each row. NaN is never it."""
    table = np.asarray(values, float)
    return np.asarray(table == np.fmin.reduce(table, axis=-1, keepdims=True))


def _sizes(values: Any) -> Any:
    sizes = np.abs(np.asarray(values, float)).ravel()
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return sizes[sizes >= _NEGLIGIBLE * np.median(sizes)] if sizes.size else sizes
