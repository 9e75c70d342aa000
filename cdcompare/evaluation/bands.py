"""Split rows into bands of one covariate, within which a check is repeated."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cdcompare.numerics.arrays import Bools, Floats

_BANDS = 3


def covariate_bands(name: str, values: Floats, levels: Sequence[Any] | None) -> dict[str, Bools]:
    """The rows of each category, or of each third of a numeric covariate, by a printable label.

    `values` are encoded. Equal values stay together, so there may be fewer than three bands. Gaps
    are a band of their own.
    """
    if (gaps := np.isnan(values)).any():
        known = covariate_bands(name, values[~gaps], levels) if not gaps.all() else {}
        position = np.cumsum(~gaps) - 1
        bands = {label: rows[position] & ~gaps for label, rows in known.items()}
        return bands | {f"{name} missing": gaps}
    if levels is not None:
        bands = {f"{name} = {level}": values == code for code, level in enumerate(levels)}
        return {label: rows for label, rows in bands.items() if rows.any()}
    distinct, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    middles = (np.cumsum(counts) - counts / 2) / values.size
    third = (middles * _BANDS).astype(int) if distinct.size > _BANDS else np.arange(distinct.size)
    members = {band: distinct[third == band][[0, -1]] for band in np.unique(third)}
    ends = np.unique(list(members.values()))
    least = max(4, len(f"{np.abs(ends).max():.0f}")) if np.abs(ends).max() < 1e9 else 4
    digits = next(d for d in range(least, 18) if len({f"{end:.{d}g}" for end in ends}) == ends.size)
    bands = {}
    for band, (low, high) in members.items():
        span = f"= {low:.{digits}g}" if low == high else f"{low:.{digits}g} to {high:.{digits}g}"
        bands[f"{name} {span}"] = third[position] == band
    return bands
