"""The scale on which a numeric covariate is smoothed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdcompare.numerics.arrays import Floats, Ints
from cdcompare.numerics.scales import Asinh

# Ratios of quantile spacings; not round numbers, which whole-number data would hit exactly.
_SKEWED, _LONG_TAILED, _UNEVEN = 2.37, 3.07, 2.03
# A stretch without data is wide at this share of the range, and keeps this share of the rest.
_WIDE_SHARE, _GAP_SHARE = 0.097, 0.3
_STRAGGLERS = 5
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
        values = _without_stragglers(np.concatenate([[low], ordered, [high]]))
        wide = np.flatnonzero(np.diff(values) > _UNSEEN_SHARE * np.ptp(values))
        # Clusters come together first, or the distance between them would pass for a tail.
        joined, first = _closed(values, fewest=values.size // 20)
        tails = _tail_scale(joined)
        ends = tails.forward(joined[[0, -1]])
        closed, second = _closed(tails.forward(joined), fewest=0)
        even = tails.backward(np.linspace(ends[0], ends[1], 2 if tails.width is None else _KNOTS))[
            1:-1
        ]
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
        """Past the ends, it goes on at the slope that it has there."""
        knots, slopes = self.knots, np.diff(self.positions) / np.diff(self.knots)
        if self.linear:
            position: Floats = (values - knots[0]) * slopes[0]
        else:
            position = np.interp(values, knots, self.positions)
            position += slopes[0] * np.minimum(values - knots[0], 0)
            position += slopes[-1] * np.maximum(values - knots[-1], 0)
        return position.clip(-_OVERHANG, 1 + _OVERHANG, out=position)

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
        return Asinh(centre, max(distance - short, long / (5000 if short else 100)))
    if long and ordered[-1] - ordered[0] > _LONG_TAILED * (top - bottom):
        return Asinh(middle, short / 2)
    return Asinh()


def _wide_gaps(ordered: Floats) -> tuple[Ints, Ints]:
    """After which values the wide gaps lie, and how many rows are on the emptier side of each."""
    wide = np.flatnonzero(np.diff(ordered) > _WIDE_SHARE * np.ptp(ordered))
    return wide, np.minimum(wide + 1, ordered.size - 1 - wide)


def _closed(ordered: Floats, fewest: int) -> tuple[Floats, Ints]:
    """The values with their wide gaps narrowed, and after which of them those gaps lie.

    Only gaps with more than `fewest` rows on either side count.
    """
    gaps, (wide, side) = np.diff(ordered), _wide_gaps(ordered)
    if not (wide := wide[side > fewest]).size:
        return ordered, wide
    rest = np.ptp(ordered) - gaps[wide].sum()
    allowed = max(_GAP_SHARE * rest, _UNEVEN * np.median(gaps[gaps > 0]))
    narrowed = wide[gaps[wide] > 1.5 * allowed]
    gaps[narrowed] = allowed
    return ordered[0] + np.append(0, np.cumsum(gaps)) if narrowed.size else ordered, narrowed


def _without_stragglers(ordered: Floats) -> Floats:
    """The values less the few that lie past a wide gap, where a curve would follow their noise."""
    wide, side = _wide_gaps(_tail_scale(ordered).forward(ordered))
    wide = wide[side <= min(_STRAGGLERS, ordered.size // 100)]
    early = wide < ordered.size // 2
    kept = ordered[wide[early].max(initial=-1) + 1 : wide[~early].min(initial=ordered.size) + 1]
    return kept if kept[0] < kept[-1] else ordered
