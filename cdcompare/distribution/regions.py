"""Highest-density regions of densities that are linear on each cell of a grid."""

from typing import NamedTuple

import numpy as np

from cdcompare.numerics.arrays import Bools, Floats

_SLIVER = 0.005


class Cells(NamedTuple):
    """Knots, the smooth density just inside both ends of each cell, and each cell's mass."""

    knots: Floats
    left: Floats
    right: Floats
    masses: Floats


def highest_density_intervals(
    cells: Cells, level: float, points: Floats, jumps: Floats
) -> list[Floats]:
    """Each row's (intervals, 2) ends of the smallest set that holds `level`, if any does.

    The point masses, of size `jumps` (k, J) at `points`, have no width and so come first.
    """
    rests = level - jumps.sum(axis=1)
    pieces = zip(*_above_the_cut(cells, rests), strict=True)
    return [
        _with_points(_joined(starts[kept], ends[kept]), level, points, own)
        for (starts, ends, kept), own in zip(pieces, jumps, strict=True)
    ]


def _with_points(smooth: Floats, level: float, points: Floats, jumps: Floats) -> Floats:
    if not points.size or (jumps.sum() < level and not smooth.size):
        return smooth
    order = np.argsort(-jumps)
    points = points[order][np.cumsum(jumps[order]) - jumps[order] < level]
    inside = ((smooth[:, :1] <= points) & (points <= smooth[:, 1:])).any(axis=0)
    intervals = np.vstack([smooth, np.repeat(points[~inside, None], 2, axis=1)])
    return intervals[np.argsort(intervals[:, 0])]


def _above_the_cut(cells: Cells, levels: Floats) -> tuple[Floats, Floats, Bools]:
    """The part of each cell where the density is highest, and whether the cell has such a part."""
    knots, left, right, masses = cells
    top, drop = np.maximum(left, right), np.maximum(np.abs(left - right), 1e-300)
    mass_per_height = masses / np.maximum((left + right) / 2, 1e-300)

    def share_above(cut: Floats) -> Floats:
        return np.minimum(np.maximum(top - cut[:, None], 0), drop) / drop

    low, high = np.zeros(len(top)), top.max(axis=1)
    for _ in range(45):
        share = share_above(cut := (low + high) / 2)
        enough = np.vecdot(mass_per_height, share * (top - share * drop / 2)) >= levels
        low, high = np.where(enough, cut, low), np.where(enough, high, cut)
    share, widths = share_above(low), np.diff(knots)
    starts = np.where((left < right) & (share < 1), knots[:, 1:] - share * widths, knots[:, :-1])
    ends = np.where((left >= right) & (share < 1), knots[:, :-1] + share * widths, knots[:, 1:])
    return starts, ends, (share > 0) & ((levels > 0) & (masses.sum(axis=1) >= levels))[:, None]


def _joined(starts: Floats, ends: Floats) -> Floats:
    if not starts.size:
        return np.empty((0, 2))
    # A gap that is only a sliver of the region's width is an artefact of the grid, or of
    # an estimate that jumps at every observation.
    apart = starts[1:] - ends[:-1] > _SLIVER * (ends - starts).sum()
    return np.column_stack([starts[np.append(True, apart)], ends[np.append(apart, True)]])
