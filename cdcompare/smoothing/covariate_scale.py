"""The scale on which a numeric covariate is smoothed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdcompare.numerics.arrays import Floats
from cdcompare.numerics.scales import Asinh

# Ratios of quantile spacings; not round numbers, which whole-number data would hit exactly.
_SKEWED, _LONG_TAILED, _UNEVEN = 2.37, 3.07, 2.03
# A stretch without data keeps this share of the rest of the axis, or less if few rows lie past it.
_GAP_SHARE, _ROWS_FOR_A_FULL_GAP = 0.3, 25
# An empty stretch is worth a doubt of its own if it is this share of the range.
_UNSEEN_SHARE = 0.253
_KNOTS = 257
# How far a trend is carried past either end of the axis.
_OVERHANG = 0.3


@dataclass(frozen=True)
class CovariateScale:
    """A piecewise-linear map of x to [0, 1], which draws in long tails and closes wide gaps.

    `unseen` holds the ends of each wide stretch without data, as a row.
    """

    knots: Floats
    positions: Floats
    unseen: Floats

    @classmethod
    def of(cls, low: float, high: float, ordered: Floats) -> CovariateScale:
        """The scale for the sorted values `ordered`, which lie between `low` and `high`."""
        # A fold or a resample can leave a covariate constant.
        high = high if low < high else low + max(abs(low), 1)
        values = np.concatenate([[low], ordered, [high]])
        wide = np.flatnonzero(np.diff(values) > _UNSEEN_SHARE * (high - low))
        # Clusters come together first, or the distance between them would pass for a tail.
        joined, first = _closed(values, fewest=values.size // 20)
        tails = _tail_scale(joined)
        ends = tails.forward(joined[[0, -1]])
        closed, second = _closed(tails.forward(joined), fewest=0)
        even = tails.backward(np.linspace(*ends, 2 if tails.width is None else _KNOTS))[1:-1]
        corners = np.concatenate([first, first + 1, second, second + 1, [0, -1]])
        knots = np.unique(np.append(values[corners], np.interp(even, joined, values)))
        positions = np.interp(
            tails.forward(np.interp(knots, values, joined)), tails.forward(joined), closed
        )
        positions = (positions - positions[0]) / (positions[-1] - positions[0])
        return cls(knots, positions, np.column_stack([values[wide], values[wide + 1]]))

    @property
    def linear(self) -> bool:
        return self.knots.size == 2

    def position(self, values: Floats) -> Floats:
        """Past the ends, it goes on as a linear scale would."""
        low, high = self.knots[[0, -1]]
        straight: Floats = (values - low) / (high - low)
        straight = straight.clip(-_OVERHANG, 1 + _OVERHANG)
        if self.linear:
            return straight
        return np.interp(values, self.knots, self.positions) + straight - straight.clip(0.0, 1.0)

    def values(self, points: int) -> Floats:
        """The covariate's values at an even grid of positions."""
        return np.interp(np.linspace(0, 1, points), self.positions, self.knots)

    def nearest_seen(self, values: Floats) -> Floats:
        """The values, with those outside the data or in a wide gap moved to the nearest data."""
        seen = values.clip(self.knots[0], self.knots[-1])
        for start, end in self.unseen:
            inside = (seen > start) & (seen < end)
            seen = np.where(inside, np.where(seen - start < end - seen, start, end), seen)
        return seen


def _tail_scale(ordered: Floats) -> Asinh:
    tail = ordered.size // 20
    bottom, middle, top = ordered[[tail, ordered.size // 2, -1 - tail]]
    short, long = sorted([middle - bottom, top - middle])
    if long > _SKEWED * short:
        # On a log scale from this centre, the three quantiles would be evenly spaced.
        distance = long * short / (long - short)
        centre = middle - distance if top - middle == long else middle + distance
        return Asinh(centre, max(distance / 5, long / 100))
    if long and ordered[-1] - ordered[0] > _LONG_TAILED * (top - bottom):
        return Asinh(middle, short / 2)
    return Asinh()


def _closed(ordered: Floats, fewest: int) -> tuple[Floats, np.ndarray]:
    """The values with their wide gaps narrowed, and after which of them those gaps lie.

    Only gaps with more than `fewest` rows on either side count.
    """
    gaps, before = np.diff(ordered), np.arange(1, ordered.size)
    side = np.minimum(before, ordered.size - before)
    # A gap that is under a tenth of the range does no harm.
    wide = np.flatnonzero((gaps > np.ptp(ordered) / (10 * 1.03)) & (side > fewest))
    if not wide.size:
        return ordered, wide
    share = _GAP_SHARE * np.sqrt(np.minimum((side[wide] - 1) / _ROWS_FOR_A_FULL_GAP, 1))
    allowed = share * (np.ptp(ordered) - gaps[wide].sum())
    allowed = np.maximum(allowed, _UNEVEN * np.median(gaps[gaps > 0]))
    narrowed = wide[gaps[wide] > 1.5 * allowed]
    gaps[narrowed] = allowed[gaps[wide] > 1.5 * allowed]
    return ordered[0] + np.append(0, np.cumsum(gaps)) if narrowed.size else ordered, narrowed
