"""A response recorded on a grid, as a continuous one that is rounded.

Each recorded value owns a cell of a continuous response. The method fits that response, and the
chance of a recorded value is the mass of its cell. Events come before censorings and entries, so a
row that is censored or enters at a value has outlived its cell, as in Kaplan–Meier.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cdcompare.composite.wrapper import Wrapper
from cdcompare.data.recording import ROUND_OFF, Grid, Recording
from cdcompare.data.sample import GOLDEN, Sample
from cdcompare.distribution import FittedDistribution, Quantity
from cdcompare.distribution.base import Fitter
from cdcompare.distribution.ensemble import Ensemble
from cdcompare.distribution.regions import Cells
from cdcompare.distribution.summaries import area_under_survival
from cdcompare.numerics.arrays import Floats

# If one cell holds this share of the events, a smooth curve bends within a cell.
_COARSE_SHARE = 0.05
# Rounding to the nearest value leaves the bound half a cell, and rounding down a whole one.
_WHOLE_FIRST_CELL = 0.75


def is_coarse(sample: Sample) -> bool:
    """Whether the cells of a rounded sample are too wide to pass for exact values."""
    counts = np.unique(sample.y[sample.event], return_counts=True)[1]
    return bool(counts.max() > _COARSE_SHARE * counts.sum())


def in_latent_cells(sample: Sample, grid: Grid) -> tuple[Sample, float]:
    """The sample of the continuous response, and how far that is shifted from the recorded one."""
    outcome, shift = sample.outcome, _shift(sample, grid)
    number = grid.number(sample.y)
    left = np.maximum(grid.value(number + 0.5 - sample.event) + shift, sample.lower)
    right = np.where(sample.event, grid.value(number + 0.5) + shift, np.inf)
    entry = None
    if outcome.entry is not None:
        entered = np.clip(grid.cell_end(outcome.entry) + shift, sample.lower, left)
        entry = np.where(outcome.entry > sample.lower, entered, sample.lower)
    latent = sample.with_outcome(replace(outcome, left=left, right=right, entry=entry))
    latent.rounding, latent.recording = "nearest", Recording()
    return latent, shift


def _shift(sample: Sample, grid: Grid) -> float:
    """What makes the first cell begin at the bound, if the values were rounded up or down."""
    start = float(grid.value(np.array(-0.5)))
    steps = (grid.anchors[0] - sample.lower) / grid.step
    if abs(steps) < ROUND_OFF:
        first, second = (np.sum(grid.number(sample.y[sample.event]) == k) for k in (0, 1))
        rounded_down = first > _WHOLE_FIRST_CELL * second
        return sample.lower - start if rounded_down and is_coarse(sample) else 0.0
    return sample.lower - start if abs(steps - 1) < ROUND_OFF and is_coarse(sample) else 0.0


def spread_in_cells(sample: Sample, evenly: bool) -> Sample:
    """The sample with each cell's rows at its middle or spread `evenly` over it, and along x."""
    outcome, share = sample.outcome, np.full(sample.n, 0.5)
    if evenly:
        share[sample.value_order()] = (np.arange(sample.n) * GOLDEN + 0.5) % 1
    y = outcome.left + share * np.where(sample.event, outcome.right - outcome.left, 0)
    spread = sample.with_outcome(outcome.with_times(y, sample.event))
    spread.rounding, spread.recording = None, Recording()
    return spread


class RoundedFit(Wrapper):
    """The law of the recorded value. Its cdf jumps at each value of `grid`; its pdf is smooth."""

    def __init__(
        self,
        data: Sample,
        estimator: Fitter | None,
        smooth: FittedDistribution,
        grid: Grid,
        shift: float,
    ) -> None:
        start, horizon = smooth.start, smooth.horizon
        if start > data.lower:
            first = float(grid.nearest(np.array(start - shift)))
            start = first if data.entry is None else data.earliest
        if np.isfinite(horizon):
            last = grid.nearest(np.array(horizon - shift - ROUND_OFF * grid.step * 2))
            near = abs(last - data.bulk[1]) < 1.5 * grid.step
            horizon = data.bulk[1] if near else float(last)
        super().__init__(data, estimator, smooth, start=float(start), horizon=horizon)
        self.grid, self._shift = grid, shift

    def _latent(self, quantity: Quantity, y: Floats) -> Floats:
        """Where the smooth fit holds the answer for y."""
        stepped = quantity in ("cdf", "sf")
        latent = (self.grid.cell_end(y) if stepped else y) + self._shift
        # A fit with no bound of its own may spill over the first cell, which owns that mass.
        return self.smooth._clip(np.where(stepped & (y < self._first), -np.inf, latent))

    @property
    def _first(self) -> float:
        return self.schema.lower - ROUND_OFF * self.grid.step

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return self.smooth._pdf(self._latent("pdf", y), x) * self._has_density(y)

    def _has_density(self, y: Floats) -> Floats:
        return 1.0 * ((self._shift >= 0) | (y + self._shift >= self.smooth.start))

    def _hazard(self, y: Floats, x: Floats) -> Floats:
        return self.smooth._hazard(self._latent("hazard", y), x) * self._has_density(y)

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return 1 - self._sf(y, x)

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return self.smooth._sf(self._latent("sf", y), x)

    def _mass_below(self, x: Floats) -> Floats:
        return self.smooth._mass_below(x)

    def _quantile(self, q: Floats, x: Floats) -> Floats:
        return self._recorded(self.smooth._quantile(q, x))

    def _recorded(self, latent: Floats) -> Floats:
        inside = np.maximum(latent, self.smooth.start + 2 * ROUND_OFF * self.grid.step)
        least = max(self.start, self.schema.lower)
        return np.clip(self.grid.nearest(inside - self._shift), least, self.horizon)

    def _knots(self, x: Floats) -> Floats:
        """Each value, and the point just before it, so that the cdf is linear between knots."""
        latent = self.smooth._knots(x)
        latent = latent[:, :: -max(latent.shape[1] // 128, 1)][:, ::-1]
        values = self._recorded(np.hstack([self.smooth._knots(x)[:, :1], latent]))
        before = np.maximum(values - 2 * ROUND_OFF * self.grid.step, self.start)
        return np.sort(np.hstack([before, values]))

    def _mean(self, x: Floats) -> Floats:
        return area_under_survival(self, x)

    def _cells(self, x: Floats) -> Cells:
        cells = self.smooth._cells(x)
        return cells._replace(knots=np.maximum(cells.knots - self._shift, self.start))

    def _bands(
        self,
        quantities: Sequence[Quantity],
        y: Floats,
        x: Floats,
        level: float,
        replicates: int,
        seed: int,
    ) -> dict[Quantity, Floats]:
        inside, m = self._clip(y), y.shape[1]
        latent = {name: self._latent(name, inside) for name in quantities}
        stepped = [name in ("cdf", "sf") for name in quantities]
        points = [latent[quantities[stepped.index(kind)]] for kind in sorted(set(stepped))]
        both = self.smooth._bands(quantities, np.hstack(points), x, level, replicates, seed)
        bands = {}
        for name, late in zip(quantities, stepped, strict=True):
            ends = np.moveaxis(both[name][:, -m:] if late else both[name][:, :m], -1, 0)
            ends = ends if late else ends * self._has_density(inside)
            bands[name] = np.moveaxis(self._rule_outside(name, ends, y, x), 0, -1)
        return bands

    def _ensemble(self, count: int, rng: np.random.Generator) -> Ensemble:
        return _Rounded(self, self.smooth._ensemble(count, rng))


@dataclass(frozen=True)
class _Rounded(Ensemble):
    fit: RoundedFit
    smooth: Ensemble

    def __len__(self) -> int:
        return len(self.smooth)

    def take(self, draws: slice) -> _Rounded:
        return _Rounded(self.fit, self.smooth.take(draws))

    def sf(self, y: Floats, x: Floats) -> Floats:
        return self.smooth.sf(self.fit._latent("sf", y), x)

    def pdf(self, y: Floats, x: Floats) -> Floats:
        return self.smooth.pdf(self.fit._latent("pdf", y), x) * self.fit._has_density(y)

    def hazard(self, y: Floats, x: Floats) -> Floats:
        return self.smooth.hazard(self.fit._latent("hazard", y), x) * self.fit._has_density(y)
