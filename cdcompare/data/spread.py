"""Where a column's values lie, and how finely they were recorded."""

import numpy as np

from cdcompare.data.recording import CHANCE_TIES
from cdcompare.numerics.arrays import Floats

_FENCE = 10
# This many rows, or this share of them, are a group of their own however far out they lie.
_GROUP_ROWS, _GROUP_SHARE = 5, 0.002
# A power-law tail makes a gap of 12 mean spacings, judged from 20 of them, once in 10,000.
_SPACINGS, _SURPRISE = 20, 12
# Gaps of round-off are 30 times narrower than any real one, and tiny beside the range.
_ROUND_OFF_RATIO, _ROUND_OFF_SHARE, _FEWEST_BROKEN_TIES = 30, 1e-4, 5


def bulk_range(values: Floats) -> tuple[float, float]:
    """The range of the values, less the outliers and the NaNs.

    Outliers are a few values more than ten central ranges (10% to 90%) out, past a gap that is
    wider than all the data on its near side and that not even a power-law tail would leave.
    """
    ordered = np.sort(values)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    tail = max(ordered.size // 10, 1)
    if ordered.size < 10 or ordered[tail] == ordered[-1 - tail]:
        return float(ordered[0]), float(ordered[-1])
    few = max(_GROUP_ROWS, int(_GROUP_SHARE * ordered.size))
    low, high = ordered[tail], ordered[-1 - tail]
    count = min(few + _SPACINGS, ordered.size // 2)
    bottom = -_last_in_bulk(-ordered[count - 1 :: -1], -high, -low, min(few - 1, tail))
    return bottom, _last_in_bulk(ordered[-count:], low, high, min(few - 1, tail))


def _last_in_bulk(top: Floats, low: float, high: float, most: int) -> float:
    """The last of the increasing values `top` that is no outlier, of which `most` may be."""
    if top[-1] <= high + _FENCE * (high - low):
        return float(top[-1])
    logs = np.arcsinh(2 * (top - low) / (high - low))
    # Under a power law, these are independent and equally exponential (Rényi, 1953).
    spacings = np.diff(logs) * np.arange(top.size - 1, 0, -1)
    for last in range(top.size - 1 - most, top.size - 1):
        far = top[last + 1] > max(high + _FENCE * (high - low), 2 * top[last] - low)
        if far and spacings[last] > _SURPRISE * spacings[max(last - _SPACINGS, 0) : last].mean():
            return float(top[last])
    return float(top[-1])


def with_ties_restored(values: Floats) -> Floats:
    """The values, with those that only round-off has parted made equal again."""
    ordered = np.sort(values)
    gaps = np.diff(ordered)
    # The widest gap of round-off is the last one below a jump in the sizes of the gaps.
    tiny = _ROUND_OFF_SHARE * (ordered[-1] - ordered[0])
    sizes = np.sort(gaps[gaps > 0])
    jumps = np.flatnonzero((sizes[1:] > _ROUND_OFF_RATIO * sizes[:-1]) & (sizes[:-1] < tiny))
    last_bits = sizes[jumps] <= 1e-13 * np.abs(ordered[[0, -1]]).max()
    for jump in jumps[last_bits | (jumps + 1 >= _FEWEST_BROKEN_TIES)][::-1]:
        firsts = np.flatnonzero(np.append(True, gaps > sizes[jump]))
        lasts = np.append(firsts[1:], ordered.size) - 1
        # A tight cluster of different values is many of its own gaps wide.
        if np.max(ordered[lasts] - ordered[firsts]) <= 4 * sizes[jump]:
            tie = np.searchsorted(ordered[firsts], values, "right") - 1
            restored: Floats = ordered[(firsts + lasts) // 2][tie]
            return restored
    return values


def rounding_step(values: Floats) -> float:
    """The typical distance from a value to the nearest different one, or 0 if none are tied."""
    ordered = np.sort(values)
    gaps = np.diff(ordered)
    # Sums and unit changes leave equal times a few bits apart.
    distinct = gaps > 1e-13 * np.abs(ordered[1:])
    ties = gaps.size - np.count_nonzero(distinct)
    if ties <= CHANCE_TIES * gaps.size or ties == gaps.size:
        return 0.0
    breaks = np.flatnonzero(distinct)
    gaps = gaps[breaks]
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    counts = np.diff(breaks, prepend=-1, append=ordered.size - 1)
    # One heap must not set the step, so it counts as its largest rival does.
    counts = np.minimum(counts, np.partition(counts, -2)[-2])
    middle = (counts.sum() - 1) // 2
    return float(np.partition(np.repeat(nearest, counts), middle)[middle])
