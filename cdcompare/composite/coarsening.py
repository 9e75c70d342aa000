"""The cell of a continuous response that each recorded value stands for.

On a grid, a value owns the cell round it. A favoured value owns a wider one, at its neighbours'
expense, so that the continuous response is smooth. Events come before censorings and entries, so a
row that is censored or enters at a value has outlived its cell, as in Kaplan–Meier.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cdcompare.data.recording import ROUND_OFF, Grid, Recording
from cdcompare.data.sample import Sample, even_shares
from cdcompare.numerics.arrays import Floats

# If one cell holds this share of the events, a smooth curve bends within a cell.
_COARSE_SHARE = 0.05
# Rounding to the nearest value leaves the bound half a cell, and rounding down a whole one.
_WHOLE_FIRST_CELL = 0.75
# A heap draws on the rows within twice its own share of them, and within this share at least.
_LEAST_REACH = 0.03


@dataclass(frozen=True)
class Coarsening:
    """A rising map to the continuous response, which jumps at each of the `heaps`.

    It moves the `knots` to their `images`, and everything by `shift`. Values within `round_off`
    below a heap are that heap.
    """

    grid: Grid | None
    shift: float
    heaps: Floats
    round_off: float
    knots: Floats
    images: Floats

    @classmethod
    def of(cls, sample: Sample) -> Coarsening:
        grid, heaps = sample.recording.grid, sample.recording.heaps
        round_off = sample.recording.round_off(sample.schema.span)
        shift = 0.0 if grid is None else _shift(sample, grid)
        return cls(grid, shift, heaps, round_off, *_widening(sample, round_off))

    def latent(self, sample: Sample) -> Sample:
        """The sample of the continuous response, with each event bracketed by its cell."""
        outcome, end = sample.outcome, self.end(sample.y)
        left = np.maximum(np.where(sample.event, self._start(sample.y), end), sample.lower)
        right, entry = np.where(sample.event, np.maximum(end, left), np.inf), None
        if outcome.entry is not None:
            entered = np.clip(self.end(outcome.entry), sample.lower, left)
            entry = np.where(outcome.entry > sample.lower, entered, sample.lower)
        latent = sample.with_outcome(replace(outcome, left=left, right=right, entry=entry))
        latent.rounding, latent.recording = "nearest", Recording()
        return latent

    def point(self, y: Floats) -> Floats:
        """The image of y."""
        if not self.heaps.size:
            return y + self.shift
        moved: Floats = y + np.interp(y, self.knots, self.images - self.knots)
        return moved + self.shift

    def end(self, y: Floats) -> Floats:
        """Where the cell of the last value at or before y ends."""
        return self.point(y if self.grid is None else self.grid.cell_end(y))

    def slope(self, y: Floats) -> Floats:
        """That of the map, its jumps aside."""
        slopes = np.concatenate([[1.0], np.diff(self.images) / np.diff(self.knots), [1.0]])
        after_jumps = np.searchsorted(self.knots, self.heaps - 1.5 * self.round_off) + 1
        slopes[after_jumps - 1] = slopes[after_jumps]
        return slopes[np.searchsorted(self.knots, y)]

    def inverse(self, latent: Floats) -> Floats:
        """The y of which `latent` is the image. All of a jump is its heap."""
        y = latent - self.shift
        if not self.heaps.size:
            return y
        y = y + np.interp(y, self.images, self.knots - self.images)
        nearest = self.heaps[np.minimum(np.searchsorted(self.heaps, y), self.heaps.size - 1)]
        return np.asarray(np.where(np.abs(nearest - y) < 2.01 * self.round_off, nearest, y))

    def recorded(self, latent: Floats) -> Floats:
        """The value whose cell holds `latent`."""
        y = self.inverse(latent)
        return y if self.grid is None else self.grid.nearest(y)

    def _start(self, y: Floats) -> Floats:
        if self.grid is not None:
            return self.point(self.grid.value(self.grid.number(y) - 0.5))
        return self.point(y - 2 * self.round_off * np.isin(y, self.heaps))


def is_coarse(sample: Sample) -> bool:
    """Whether the cells of a rounded sample are too wide to pass for exact values."""
    counts = np.unique(sample.y[sample.event], return_counts=True)[1]
    return bool(counts.max() > max(_COARSE_SHARE * counts.sum(), 1))


def spread_in_cells(sample: Sample, evenly: bool) -> Sample:
    """The sample with each cell's rows at its middle or spread `evenly` over it, and along x."""
    outcome, share = sample.outcome, np.full(sample.n, 0.5)
    if evenly:
        share[sample.value_order()] = even_shares(sample.n)
    y = outcome.left + share * np.where(sample.event, outcome.right - outcome.left, 0)
    spread = sample.with_outcome(outcome.with_times(y, sample.event))
    spread.rounding, spread.recording = None, Recording()
    return spread


def _shift(sample: Sample, grid: Grid) -> float:
    """What makes the first cell begin at the bound, if the values were rounded up or down."""
    steps = (grid.anchors[0] - sample.lower) / grid.step
    whole = abs(steps - 1) < ROUND_OFF
    if abs(steps) < ROUND_OFF:
        first, second = (np.sum(grid.number(sample.y[sample.event]) == k) for k in (0, 1))
        whole = first > _WHOLE_FIRST_CELL * second
    return sample.lower - float(grid.value(np.array(-0.5))) if whole and is_coarse(sample) else 0.0


def _widening(sample: Sample, round_off: float) -> tuple[Floats, Floats]:
    """Knots at both sides of each heap, and the smoothed quantiles of the events at their ranks."""
    heaps, excess = sample.recording.heaps, sample.recording.excess
    if not heaps.size:
        return np.arange(2.0), np.arange(2.0)
    times = np.sort(sample.y[sample.event])
    middles = (np.searchsorted(times, heaps) + np.searchsorted(times, heaps, "right")) / 2
    ranks = np.column_stack([middles - excess / 2 + 0.25, middles + excess / 2 - 0.25]).ravel()
    reach = max(float(excess.max()), _LEAST_REACH * times.size / 2)
    # A triangular mean of the sorted times is a second difference of their double sum.
    half = np.minimum(2 * reach, np.minimum(ranks, times.size - ranks))
    sums = np.append(0, np.cumsum(times - times[0]))
    double = np.append(0, np.cumsum((sums[1:] + sums[:-1]) / 2))

    def twice_summed(rank: Floats) -> Floats:
        whole = np.minimum(rank.astype(np.intp), times.size - 1)
        part = rank - whole
        return np.asarray(
            double[whole] + part * (sums[whole] + part * (times[whole] - times[0]) / 2)
        )

    images = (
        times[0]
        + (twice_summed(ranks + half) - 2 * twice_summed(ranks) + twice_summed(ranks - half))
        / half**2
    )
    knots = np.column_stack([heaps - 2 * round_off, heaps - round_off]).ravel()
    # Out of every heap's reach, nothing moves.
    far = np.concatenate([middles - excess / 2 - 2 * reach, middles + excess / 2 + 2 * reach])
    far = far[(np.abs(far[:, None] - middles) - excess / 2).min(axis=1) > 1.99 * reach]
    margin = max(sample.recording.step / 2, 3 * round_off)
    fixed = np.append(
        times[far[(far > 0) & (far < times.size)].astype(np.intp)],
        times[[0, -1]] + [-margin, margin],
    )
    knots, order = np.unique(np.append(knots, fixed), return_index=True)
    images = np.maximum.accumulate(np.append(images, fixed)[order])
    # No stretch of values is left without a chance.
    return knots, images + 1e-3 * (knots - images)
