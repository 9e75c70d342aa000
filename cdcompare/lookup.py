"""Sorting and searching long columns, several times faster than NumPy's general routines."""

import numpy as np

from cdcompare.arrays import Floats, Ints

_FEW_VALUES, _FEW_TO_SORT = 1500, 200_000
# Rows at a time, so that temporaries stay in cache.
BLOCK = 1 << 15


def blocks(size: int) -> list[slice]:
    """Consecutive slices that cover `size` rows."""
    return [slice(first, first + BLOCK) for first in range(0, size, BLOCK)]


def edges_passed(edges: Floats, values: Floats) -> Ints:
    """`np.searchsorted(edges, values, "right")`, for values that are not NaN."""
    if values.size < max(_FEW_VALUES, edges.size) or edges.size < 2:
        return np.searchsorted(edges, values, "right")
    low, high = edges[0], edges[-1]
    steps = min(max(values.size // 4, 4 * edges.size), 16 * edges.size)
    if not 1e-290 < high - low < np.inf:
        return np.searchsorted(edges, values, "right")

    def step_of(points: Floats) -> Ints:
        step: Ints = ((points.clip(low, high) - low) * (steps / (high - low))).astype(np.intp)
        return step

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


def sorting_order(values: Floats) -> Ints:
    """`np.argsort(values)`, for finite values."""
    if values.size < _FEW_TO_SORT:
        return np.argsort(values)
    # A plain sort is far kinder to the cache, so each value's last bits give way to its index.
    bits, least = values.size.bit_length(), values.min()
    probe = (values[:: values.size // 1000] - least).view(np.int64) >> bits
    if np.unique(probe).size < 0.99 * probe.size:
        return np.argsort(values)
    packed = np.empty(values.size, np.int64)
    for block in blocks(values.size):
        leading = np.abs(values[block] - least).view(np.int64) >> bits << bits
        packed[block] = leading | np.arange(block.start, block.start + leading.size)
    packed.sort()
    # Neighbours that differ only in the bits that were given up are then put in order.
    close = np.zeros(values.size + 1, dtype=bool)
    for block in blocks(values.size - 1):
        close[1:-1][block] = (packed[1:][block] ^ packed[:-1][block]) < 1 << bits
    packed &= (1 << bits) - 1
    places = np.flatnonzero(close[1:] | close[:-1])
    packed[places] = packed[places][np.argsort(values[packed[places]])]
    return packed
