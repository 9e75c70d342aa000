"""The law of a recorded value, from a smooth fit to the continuous response behind it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cdcompare.composite.coarsening import Coarsening
from cdcompare.composite.wrapper import Wrapper
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution, Quantity
from cdcompare.distribution.base import Fitter
from cdcompare.distribution.ensemble import Ensemble
from cdcompare.distribution.formulas import CUMULATIVE
from cdcompare.distribution.regions import Cells
from cdcompare.numerics.arrays import Floats

_MOST_KNOTS = 160


class RoundedFit(Wrapper):
    """The chance of each recorded value is the mass of its cell. The pdf stays smooth."""

    def __init__(
        self,
        data: Sample,
        estimator: Fitter | None,
        smooth: FittedDistribution,
        coarsening: Coarsening,
    ) -> None:
        start, horizon = smooth.start, smooth.horizon
        if start > data.lower:
            start = (
                data.earliest
                if data.entry is not None
                else float(coarsening.recorded(np.array(start)))
            )
        if np.isfinite(horizon):
            horizon = float(coarsening.recorded(np.array(horizon - 2 * coarsening.round_off)))
            near = abs(horizon - data.bulk[1]) < 1.5 * max(
                data.recording.step, 2 * coarsening.round_off
            )
            horizon = data.bulk[1] if near else horizon
        super().__init__(data, estimator, smooth, start=start, horizon=horizon)
        self.coarsening, self.grid = coarsening, coarsening.grid

    def band_kind(self, quantity: Quantity) -> str:
        return self.smooth.band_kind(quantity)

    def _latent(self, quantity: Quantity, y: Floats) -> Floats:
        """Where the smooth fit holds the answer for y."""
        if quantity not in CUMULATIVE:
            return self.smooth._clip(self.coarsening.point(y))
        # A fit with no bound of its own may spill over the first cell, which owns that mass.
        below = y < self.schema.lower - self.coarsening.round_off
        return self.smooth._clip(np.where(below, -np.inf, self.coarsening.end(y)))

    def _jacobian(self, y: Floats) -> Floats:
        inside = (self.coarsening.shift >= 0) | (self.coarsening.point(y) >= self.smooth.start)
        return np.where(
            inside, self.coarsening.slope(y) if self.coarsening.heaps.size else 1.0, 0.0
        )

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        return self.smooth._pdf(self._latent("pdf", y), x) * self._jacobian(y)

    def _hazard(self, y: Floats, x: Floats) -> Floats:
        return self.smooth._hazard(self._latent("hazard", y), x) * self._jacobian(y)

    def _sf(self, y: Floats, x: Floats) -> Floats:
        return self.smooth._sf(self._latent("sf", y), x)

    def _mass_below(self, x: Floats) -> Floats:
        return self.smooth._mass_below(x)

    def _point_masses(self, x: Floats) -> tuple[Floats, Floats]:
        heaps, coarsening = np.tile(self.coarsening.heaps, (len(x), 1)), self.coarsening
        if not heaps.size:
            return coarsening.heaps, heaps
        before, after = (
            self.smooth._clip(coarsening.point(heaps - k * coarsening.round_off)) for k in (2, 1)
        )
        return coarsening.heaps, self.smooth._sf(before, x) - self.smooth._sf(after, x)

    def _quantile(self, q: Floats, x: Floats) -> Floats:
        return self._recorded(self.smooth._quantile(q, x))

    def _recorded(self, latent: Floats) -> Floats:
        inside = np.maximum(latent, self.smooth.start + 2 * self.coarsening.round_off)
        return np.clip(
            self.coarsening.recorded(inside), max(self.start, self.schema.lower), self.horizon
        )

    def _knots(self, x: Floats) -> Floats:
        """Each value, and the point just before it, so that the cdf is linear between knots."""
        latent, coarsening = self.smooth._knots(x), self.coarsening
        few = np.linspace(0, latent.shape[1] - 1, min(latent.shape[1], _MOST_KNOTS)).astype(int)
        heaps = np.tile(self._clip(coarsening.heaps), (len(x), 1))
        values = np.hstack([self._recorded(latent[:, few]), heaps])
        jumps = heaps if coarsening.grid is None else values
        return np.sort(
            np.hstack([np.maximum(jumps - 2 * coarsening.round_off, self.start), values])
        )

    def _cells(self, x: Floats) -> Cells:
        latent, left, right, masses = self.smooth._cells(x)
        knots = np.maximum(self.coarsening.inverse(latent), self.start)
        if not self.coarsening.heaps.size:
            return Cells(knots, left, right, masses)
        slopes = self.coarsening.slope((knots[:, 1:] + knots[:, :-1]) / 2)
        kept = np.minimum(slopes * np.diff(knots) / np.maximum(np.diff(latent), 1e-300), 1)
        return Cells(knots, left * slopes, right * slopes, masses * kept)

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
        kinds = {name in CUMULATIVE: name for name in quantities}
        points = np.hstack([self._latent(kinds[kind], inside) for kind in sorted(kinds)])
        both, bands = self.smooth._bands(quantities, points, x, level, replicates, seed), {}
        for name in quantities:
            ends = np.moveaxis(both[name], -1, 0)
            ends = ends[..., -m:] if name in CUMULATIVE else ends[..., :m] * self._jacobian(inside)
            bands[name] = np.moveaxis(self._rule_outside(name, ends, y, x), 0, -1)
        return bands

    def _hazard_covariance(self, y: Floats, x: Floats) -> Floats:
        return self.smooth._hazard_covariance(self._latent("sf", y), x)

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
        return self.smooth.pdf(self.fit._latent("pdf", y), x) * self.fit._jacobian(y)

    def hazard(self, y: Floats, x: Floats) -> Floats:
        return self.smooth.hazard(self.fit._latent("hazard", y), x) * self.fit._jacobian(y)
