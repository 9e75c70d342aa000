"""Where a column's values lie, and how finely they were recorded."""

import numpy as np

from cdcompare.numerics.arrays import Floats

_FENCE = 10
_MODE_VALUES = 10
_MODE_SHARE = 0.02
# Millions of continuous values hold a few ties that are not rounding.
_CHANCE_TIES = 1e-4


def bulk_range(values: Floats) -> tuple[float, float]:
    """The range of the values, less the outliers.

    An outlier lies more than ten central ranges (10% to 90%) out, past a gap that is wider than
    all the data on the near side of that gap. A long but unbroken tail is therefore kept, and so is
    a far mode: ten or more different values that make up 2% of the rows.
    """
    ordered = np.sort(values)
    tail = max(ordered.size // 10, 1)
    low, high = ordered[tail], ordered[-1 - tail]
    if ordered.size < 10 or low == high:
        return float(ordered[0]), float(ordered[-1])
    bottom = -_last_in_bulk(-ordered[tail::-1], -high, ordered.size)
    return bottom, _last_in_bulk(ordered[-1 - tail :], low, ordered.size)


def _last_in_bulk(tail: Floats, far_end: float, n: int) -> float:
    fence = tail[0] + _FENCE * (tail[0] - far_end)
    outlying = (tail[1:] > fence) & (np.diff(tail) > tail[:-1] - far_end)
    for last in np.flatnonzero(outlying):
        beyond = tail[last + 1 :]
        if beyond.size < _MODE_SHARE * n or np.unique(beyond).size < _MODE_VALUES:
            return float(tail[last])
    return float(tail[-1])


def rounding_step(values: Floats) -> float:
    """The typical distance from a value to the nearest different one, or 0 if none are tied."""
    ordered = np.sort(values)
    gaps = np.diff(ordered)
    # Sums and unit changes leave equal times a few bits apart.
    distinct = gaps > 1e-13 * np.abs(ordered[1:])
    ties = gaps.size - np.count_nonzero(distinct)
    if ties <= _CHANCE_TIES * gaps.size or ties == gaps.size:
        return 0.0
    breaks = np.flatnonzero(distinct)
    gaps = gaps[breaks]
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    counts = np.diff(breaks, prepend=-1, append=ordered.size - 1)
    middle = (ordered.size - 1) // 2
    return float(np.partition(np.repeat(nearest, counts), middle)[middle])
