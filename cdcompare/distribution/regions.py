"""Highest-density regions of densities that are linear on each cell of a grid."""

import numpy as np

from cdcompare.numerics.arrays import Floats

_SLIVER = 0.005


def highest_density_intervals(
    knots: Floats, left: Floats, right: Floats, masses: Floats, level: float
) -> Floats:
    """The (intervals, 2) ends of the smallest set that holds `level`; none if too little mass.

    `left` and `right` are the density at the two ends of each cell, and `masses` the cells' masses.
    """
    if masses.sum() < level:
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
    # A gap that is only a sliver of the region's width is an artefact of the grid, or of
    # an estimate that jumps at every observation.
    apart = starts[1:] - ends[:-1] > _SLIVER * (ends - starts).sum()
    return np.column_stack([starts[np.append(True, apart)], ends[np.append(apart, True)]])
