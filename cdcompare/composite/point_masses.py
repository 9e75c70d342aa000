"""A law with point masses: a smooth fit, and the chances of the heaps."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cdcompare.composite.heaps import Heaps
from cdcompare.composite.wrapper import Wrapper
from cdcompare.data.sample import Sample
from cdcompare.distribution import FittedDistribution
from cdcompare.distribution.base import Fitter
from cdcompare.distribution.ensemble import Ensemble
from cdcompare.distribution.formulas import cumulative_hazard
from cdcompare.distribution.regions import Cells
from cdcompare.numerics.arrays import Floats, Ints

# The errors are found at these quantiles of the smooth part.
_ERROR_LEVELS = expit(np.linspace(-7, 7, 21))


class PointMassFit(Wrapper):
    """Survival is A(y)·S(y) + B(y), where S is the smooth fit's, and A and B step at the heaps."""

    def __init__(
        self, data: Sample, estimator: Fitter | None, smooth: FittedDistribution, heaps: Heaps
    ) -> None:
        first, last = heaps.values[[0, -1]]
        start, horizon = min(smooth.start, first), max(smooth.horizon, last)
        super().__init__(data, estimator, smooth, start=float(start), horizon=float(horizon))
        self.heaps = heaps
        self._round_off = data.recording.round_off(data.schema.span)

    def _passed(self, y: Floats) -> Ints:
        return np.searchsorted(self.heaps.values, y + self._round_off, "right")

    def _steps(self, chances: Floats) -> tuple[Floats, Floats]:
        """A and B before the first heap and after each, along the last axis."""
        spared = np.cumprod(np.insert(1 - chances, 0, 1, axis=-1), axis=-1)
        if self.heaps.in_turn:
            return spared, np.zeros(spared.shape)
        return np.broadcast_to(spared[..., -1:], spared.shape), spared - spared[..., -1:]

    def _factors(self, y: Floats, chances: Floats) -> tuple[Floats, Floats]:
        passed = self._passed(y)
        passed = passed if chances.ndim == 2 else passed[None]
        times, plus = (np.take_along_axis(step, passed, axis=-1) for step in self._steps(chances))
        return times, plus

    def _smooth_sf(self, y: Floats, x: Floats) -> Floats:
        return np.where(y < self.smooth.start, 1.0, self.smooth._sf(self.smooth._clip(y), x))

    def _sf(self, y: Floats, x: Floats) -> Floats:
        times, plus = self._factors(y, self.heaps.chances(x))
        return times * self._smooth_sf(y, x) + plus

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        inside = self.smooth._clip(y)
        return self._factors(y, self.heaps.chances(x))[0] * np.where(
            inside == y, self.smooth._pdf(inside, x), 0
        )

    def _mass_below(self, x: Floats) -> Floats:
        if self.start < self.smooth.start:
            return np.zeros((len(x), 1))
        return self.smooth._mass_below(x) * self._steps(self.heaps.chances(x))[0][:, :1]

    def _around_heaps(self, x: Floats) -> tuple[Floats, Floats]:
        """Survival just before each heap's own rows end, and just after."""
        times, plus = self._steps(self.heaps.chances(x))
        before = np.tile(self.heaps.values - 2 * self._round_off, (len(x), 1))
        smooth = self._smooth_sf(before, x)
        return times[:, :-1] * smooth + plus[:, :-1], times[:, 1:] * smooth + plus[:, 1:]

    def _point_masses(self, x: Floats) -> tuple[Floats, Floats]:
        before, after = self._around_heaps(x)
        others, masses = self.smooth._point_masses(x)
        masses = masses * self._factors(np.tile(others, (len(x), 1)), self.heaps.chances(x))[0]
        order = np.argsort(values := np.append(self.heaps.values, others))
        return values[order], np.hstack([before - after, masses])[:, order]

    def _quantile(self, q: Floats, x: Floats) -> Floats:
        (before, after), values = self._around_heaps(x), self.heaps.values
        passed = np.zeros(q.shape, dtype=np.intp)
        for column in after.T:
            passed += column[:, None] > 1 - q
        steps = self._steps(self.heaps.chances(x))
        times, plus = (np.take_along_axis(step, passed, axis=1) for step in steps)
        levels = np.clip(1 - (1 - q - plus) / np.maximum(times, 1e-300), 0, 1)
        following = np.minimum(passed, values.size - 1)
        on_heap = (passed < values.size) & (np.take_along_axis(before, following, 1) >= 1 - q)
        least = np.append(-np.inf, values)[passed]
        return np.where(
            on_heap, values[following], np.maximum(self.smooth._quantile(levels, x), least)
        )

    def _knots(self, x: Floats) -> Floats:
        values = self.heaps.values
        jumps = self._clip(np.append(values - 2 * self._round_off, values))
        return np.sort(np.hstack([self.smooth._knots(x), np.tile(jumps, (len(x), 1))]))

    def _cells(self, x: Floats) -> Cells:
        knots, left, right, masses = self.smooth._cells(x)
        times = self._factors((knots[:, 1:] + knots[:, :-1]) / 2, self.heaps.chances(x))[0]
        return Cells(knots, times * left, times * right, times * masses)

    def _hazard_variance(self, x: Floats) -> tuple[Floats, Floats]:
        values, rows = self.heaps.values, (len(x), 1)
        fixed = np.concatenate([[-np.inf, np.inf], values - 2 * self._round_off, values])
        spread = np.nan_to_num(self.smooth._quantile(np.tile(_ERROR_LEVELS, rows), x), nan=np.inf)
        knots = np.sort(self._clip(np.hstack([np.tile(fixed, rows), spread])))
        return knots, np.einsum("kii->ki", self._hazard_covariance(knots, x))

    def _hazard_covariance(self, y: Floats, x: Floats) -> Floats:
        times, plus = self._factors(y, self.heaps.chances(x))
        survival = self._smooth_sf(y, x)
        own = times * survival
        share = own / np.maximum(own + plus, 1e-300) * (y >= self.smooth.start)
        smooth = self.smooth._hazard_covariance(self.smooth._clip(y), x)
        moved = (self._factors(y, self.heaps.moved(x, shift)) for shift in (0.5, -0.5))
        errors = np.subtract(*(cumulative_hazard(a * survival + b) for a, b in moved))
        of_heaps = errors.transpose(1, 2, 0) @ errors.transpose(1, 0, 2)
        return np.asarray(smooth * share[:, None] * share[..., None] + of_heaps)

    def _ensemble(self, count: int, rng: np.random.Generator) -> Ensemble:
        noise = rng.standard_normal((count, self.heaps.size))
        return _WithPointMasses(self, self.smooth._ensemble(count, rng), noise)


@dataclass(frozen=True)
class _WithPointMasses(Ensemble):
    fit: PointMassFit
    smooth: Ensemble
    noise: Floats

    def __len__(self) -> int:
        return len(self.smooth)

    def take(self, draws: slice) -> _WithPointMasses:
        return _WithPointMasses(self.fit, self.smooth.take(draws), self.noise[draws])

    def sf(self, y: Floats, x: Floats) -> Floats:
        times, plus = self.fit._factors(y, self.fit.heaps.chances(x, self.noise))
        smooth = self.fit.smooth
        return times * np.where(y < smooth.start, 1.0, self.smooth.sf(smooth._clip(y), x)) + plus

    def pdf(self, y: Floats, x: Floats) -> Floats:
        inside = self.fit.smooth._clip(y)
        times = self.fit._factors(y, self.fit.heaps.chances(x, self.noise))[0]
        return times * np.where(inside == y, self.smooth.pdf(inside, x), 0)
