"""An increasing cubic through each row's own points (Fritsch and Butland, 1984)."""

import numpy as np

from cdcompare.numerics.arrays import Bools, Floats
from cdcompare.numerics.interpolation import search_rows


def rising(t: Floats, z: Floats) -> Bools:
    """Which of the (k, J) points are finite, and above all the earlier ones on both axes."""
    finite = np.isfinite(t) & np.isfinite(z)
    kept = finite.copy()
    for values in (t, z):
        highest = np.maximum.accumulate(np.where(finite, values, -np.inf), axis=1)
        kept[:, 1:] &= values[:, 1:] > highest[:, :-1] + 1e-12
    return kept


class MonotoneCubic:
    """z(t) through the `rising` points of each row, and straight past the first and the last.

    A row with one such point has slope 1. `count` says how many each row has.
    """

    def __init__(self, t: Floats, z: Floats) -> None:
        kept = rising(t, z)
        self.count = kept.sum(axis=1, keepdims=True)
        first = np.argsort(~kept, axis=1, kind="stable")
        t, z = (np.take_along_axis(np.where(kept, v, 0.0), first, axis=1) for v in (t, z))
        # Rows are padded to one length with points on their final straight line.
        last = np.maximum(self.count - 1, 0)
        ends = np.hstack([np.maximum(last - 1, 0), last])
        run, rise = (np.diff(np.take_along_axis(v, ends, axis=1)) + (last == 0) for v in (t, z))
        place = np.arange(t.shape[1] + 1)
        past, own = np.maximum(place - last, 0), np.minimum(place, last)
        self._t = np.take_along_axis(t, own, axis=1) + past
        self._z = np.take_along_axis(z, own, axis=1) + past * rise / run
        widths = np.diff(self._t)
        secants = np.diff(self._z) / widths
        share = (1 + widths[:, 1:] / (widths[:, 1:] + widths[:, :-1])) / 3
        inner = 1 / (share / secants[:, :-1] + (1 - share) / secants[:, 1:])
        self._slopes = np.hstack([secants[:, :1], inner, secants[:, -1:]])

    def __call__(self, t: Floats) -> tuple[Floats, Floats]:
        """The values and the slopes at (k, m) points."""
        cell = np.clip(search_rows(self._t, t) - 1, 0, self._t.shape[1] - 2)
        (start, end), (low, high), (left, right) = (
            [np.take_along_axis(table, cell + i, axis=1) for i in (0, 1)]
            for table in (self._t, self._z, self._slopes)
        )
        inside = np.clip(t, start, end)
        u, secant = (inside - start) / (end - start), (high - low) / (end - start)
        second, third = 3 * secant - 2 * left - right, left + right - 2 * secant
        slope = left + u * (2 * second + 3 * third * u)
        value = low + (inside - start) * (left + u * (second + third * u))
        return value + slope * (t - inside), np.maximum(slope, 0)
