"""Highest-density regions of densities that are linear on each cell of a grid."""

from typing import NamedTuple

import numpy as np

from cdcompare.numerics.arrays import Floats

_SLIVER = 0.005
_NONE = np.empty(0)


class Cells(NamedTuple):
    """Knots, the smooth density just inside both ends of each cell, and each cell's mass."""

    knots: Floats
    left: Floats
    right: Floats
    masses: Floats


def highest_density_intervals(
    cells: Cells, level: float, points: Floats = _NONE, jumps: Floats = _NONE
) -> Floats:
    """The (intervals, 2) ends of the smallest set that holds `level`; none if too little mass.

    The point masses, of size `jumps` at `points`, have no width and so come first.
    """
    order = np.argsort(-jumps)
    points = points[order][np.cumsum(jumps[order]) - jumps[order] < level]
    rest = level - jumps.sum()
    smooth = _smooth_intervals(cells, rest) if rest > 0 else np.empty((0, 2))
    if not points.size or (rest > 0 and not smooth.size):
        return smooth
    inside = ((smooth[:, :1] <= points) & (points <= smooth[:, 1:])).any(axis=0)
    intervals = np.vstack([smooth, np.repeat(points[~inside, None], 2, axis=1)])
    return intervals[np.argsort(intervals[:, 0])]


def _smooth_intervals(cells: Cells, level: float) -> Floats:
    knots, left, right, masses = cells
    if not masses.sum() >= level:
        return np.empty((0, 2))
    top, drop = np.maximum(left, right), np.maximum(np.abs(left - right), 1e-300)
    mass_per_height = masses / np.maximum((left + right) / 2, 1e-300)

    def share_above(cut: float) -> Floats:
        return np.clip(top - cut, 0, drop) / drop

    low, high = 0.0, float(top.max())
    for _ in range(45):
        share = share_above(cut := (low + high) / 2)
        held = mass_per_height @ (share * (top - share * drop / 2))
        low, high = (cut, high) if held >= level else (low, cut)
    share, widths = share_above(low), np.diff(knots)
    starts = np.where((left < right) & (share < 1), knots[1:] - share * widths, knots[:-1])
    ends = np.where((left >= right) & (share < 1), knots[:-1] + share * widths, knots[1:])
    starts, ends = starts[share > 0], ends[share > 0]
    if not starts.size:
        return np.empty((0, 2))
    # A gap that is only a sliver of the region's width is an artefact of the grid, or of
    # an estimate that jumps at every observation.
    apart = starts[1:] - ends[:-1] > _SLIVER * (ends - starts).sum()
    return np.column_stack([starts[np.append(True, apart)], ends[np.append(apart, True)]])
