"""Finding many values among a few sorted edges, several times faster than a binary search."""

import numpy as np

from cdcompare.arrays import Floats, Ints

_FEW_VALUES = 4096
# Rows at a time, so that temporaries stay in cache.
BLOCK = 1 << 15


def blocks(size: int) -> list[slice]:
    """Consecutive slices that cover `size` rows."""
    return [slice(first, first + BLOCK) for first in range(0, size, BLOCK)]


def edges_passed(edges: Floats, values: Floats) -> Ints:
    """`np.searchsorted(edges, values, "right")`, for values that are not NaN."""
    if values.size < max(_FEW_VALUES, 2 * edges.size) or edges.size < 2:
        return np.searchsorted(edges, values, "right")
    low, high, steps = edges[0], edges[-1], min(values.size // 4, 16 * edges.size)
    if not 1e-290 < high - low < np.inf:
        return np.searchsorted(edges, values, "right")

    def step_of(points: Floats) -> Ints:
        return ((points.clip(low, high) - low) * (steps / (high - low))).astype(np.intp)

    # A table of even steps leaves most values at most one edge short.
    counts = np.bincount(step_of(edges))
    earlier, following = np.cumsum(counts) - counts, np.append(edges, np.nan)
    flat, result = values.ravel(), np.empty(values.size, np.intp)
    for block in blocks(flat.size):
        part = flat[block]
        passed = earlier.take(step_of(part))
        passed += part >= following.take(passed)
        missed = np.flatnonzero(part >= following.take(passed))
        passed[missed] = np.searchsorted(edges, part[missed], "right")
        result[block] = passed
    return result.reshape(values.shape)
