"""Work through long columns a block at a time, and find each value's bin quickly."""

import numpy as np

from cdcompare.numerics.arrays import Floats, Ints

_FEW_VALUES = 1500
# Rows at a time, so that temporaries stay in cache.
BLOCK = 1 << 15


def blocks(size: int, at_once: int = BLOCK) -> list[slice]:
    """Consecutive slices that cover `size` rows."""
    return [slice(first, first + at_once) for first in range(0, size, at_once)]


def distinct_rows(x: Floats) -> tuple[Floats, Ints]:
    """The different rows in the order in which they come, and which of them each row is."""
    if not x.size:
        return x[:1], np.zeros(len(x), dtype=np.intp)
    whole = np.ascontiguousarray(x).view(f"V{x.itemsize * x.shape[1]}").ravel()
    _, firsts, row = np.unique(whole, return_index=True, return_inverse=True)
    return x[np.sort(firsts)], firsts.argsort().argsort()[row]


def edges_passed(edges: Floats, values: Floats) -> Ints:
    """`np.searchsorted(edges, values, "right")`, for values that are not NaN."""
    few = values.size < max(_FEW_VALUES, edges.size)
    if few or not edges.size or not _can_divide(edges[0], edges[-1]):
        return np.searchsorted(edges, values, "right")
    grid = edges[0], edges[-1], min(max(values.size // 4, 4 * edges.size), 16 * edges.size)
    # A table of even steps leaves most values at most one edge short.
    counts = np.bincount(_steps(edges, *grid))
    earlier, following = np.cumsum(counts) - counts, np.append(edges, np.nan)
    flat, result = values.ravel(), np.empty(values.size, np.intp)
    for block in blocks(flat.size):
        part = flat[block]
        passed = earlier.take(_steps(part, *grid))
        passed += part >= following.take(passed)
        missed = np.flatnonzero(part >= following.take(passed))
        passed[missed] = np.searchsorted(edges, part[missed], "right")
        result[block] = passed
    return result.reshape(values.shape)


def _can_divide(low: float, high: float) -> bool:
    return bool(1e-250 < high / 2 - low / 2 < 1e250)


def _steps(values: Floats, low: float, high: float, count: int) -> Ints:
    """Each value's step from 0 at `low` to `count` at `high`. It never falls as the value rises."""
    steps: Ints = ((values.clip(low, high) - low) * (count / (high - low))).astype(np.intp)
    return steps
