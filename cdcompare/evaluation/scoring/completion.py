"""A fit made whole: the mass that it leaves unplaced is spread by a heavy-tailed reference law."""

from dataclasses import dataclass

import numpy as np

from cdcompare.data.sample import Sample
from cdcompare.data.schema import split_query
from cdcompare.distribution import FittedDistribution
from cdcompare.numerics.arrays import Floats


@dataclass(frozen=True)
class FallbackLaw:
    """A Cauchy law cut off below `lower`. It ignores x, and rules out no possible value."""

    centre: float
    scale: float
    lower: float

    @classmethod
    def of(cls, sample: Sample) -> "FallbackLaw":
        """The law with the median and the interquartile range of the observed response."""
        first, median, third = np.quantile(sample.y, [0.25, 0.5, 0.75])
        spread = third - first or np.ptp(sample.y) or sample.step
        return cls(float(median), float(spread) / 2, sample.lower)

    def pdf(self, y: Floats) -> Floats:
        height = 1 / (self.scale * (1 + ((y - self.centre) / self.scale) ** 2))
        return np.where(y >= self.lower, height / self._angle(self.lower), 0.0)

    def sf(self, y: Floats | float) -> Floats:
        return self._angle(np.maximum(y, self.lower)) / self._angle(self.lower)

    def isf(self, survival: Floats) -> Floats:
        angle = np.maximum(survival * self._angle(self.lower), 1e-30)
        return np.maximum(self.centre + self.scale / np.tan(angle), self.lower)

    def between(self, low: Floats, high: Floats) -> Floats:
        """P(low < Y ≤ high), without the cancellation of a difference far in the left tail."""
        a, b = (low - self.centre) / self.scale, (high - self.centre) / self.scale
        bounded = np.isfinite(b)
        b = np.where(bounded, b, a)
        inside = np.arctan2(b - a, 1 + a * b) / self._angle(self.lower)
        return np.where(bounded, inside, self.sf(low))

    def _angle(self, y: Floats | float) -> Floats:
        angle: Floats = np.arctan2(self.scale, y - self.centre)
        return angle


class Completed(FittedDistribution):
    """`fit` between its start and its horizon, and the reference law's shape outside them.

    It takes the covariates of `data`, of which the fit may have used only some.
    """

    _takes_gaps = True

    def __init__(
        self, fit: FittedDistribution, data: Sample, reference: FallbackLaw | None = None
    ) -> None:
        super().__init__(data, fit.estimator)
        self.fit = fit
        self.reference = reference or FallbackLaw.of(data)

    def _pdf(self, y: Floats, x: Floats) -> Floats:
        fit, law, x = self.fit, self.reference, self._as_fitted(x)
        density = fit._pdf(fit._clip(y), x)
        if (late := y > fit.horizon).any():
            tail: Floats = law.pdf(y) / law.sf(fit.horizon)
            density = np.where(late, fit._mass_beyond(x) * tail, density)
        if (early := y < fit.start).any():
            tail = law.pdf(y) / self._room_below
            density = np.where(early, fit._mass_below(x) * tail, density)
        return density

    def _cdf(self, y: Floats, x: Floats) -> Floats:
        return 1 - self._sf(y, x)

    def _sf(self, y: Floats, x: Floats) -> Floats:
        fit, law, x = self.fit, self.reference, self._as_fitted(x)
        survival = fit._sf(fit._clip(y), x)
        if (late := y > fit.horizon).any():
            survival = np.where(late, survival * law.sf(y) / law.sf(fit.horizon), survival)
        if (early := y < fit.start).any():
            passed = (1 - law.sf(y)) / self._room_below
            survival = np.where(early, 1 - (1 - survival) * passed, survival)
        return survival

    def _quantile(self, q: Floats, x: Floats) -> Floats:
        fit, law, x = self.fit, self.reference, self._as_fitted(x)
        below, beyond = fit._mass_below(x), fit._mass_beyond(x)
        inside = fit._quantile(np.clip(q, below, 1 - beyond), x)
        early = law.isf(1 - self._room_below * np.minimum(q / np.maximum(below, 1e-300), 1))
        late = law.isf(law.sf(fit.horizon) * np.minimum((1 - q) / np.maximum(beyond, 1e-300), 1))
        return np.select([q < below, 1 - q < beyond], [early, late], inside)

    def _as_fitted(self, x: Floats) -> Floats:
        """Rows encoded for `data`, in the encoding of the fit's own sample."""
        ours, theirs = self.schema.covariates, self.fit.schema.covariates
        if [(c.name, c.levels) for c in ours] == [(c.name, c.levels) for c in theirs]:
            return self.fit._rows(x)
        if not theirs:
            return x[:, :0]
        parts = zip(theirs, split_query(theirs, self.schema.decode(x)), strict=True)
        return self.fit._rows(np.column_stack([c.encode(part) for c, part in parts]))

    @property
    def _room_below(self) -> float:
        return max(1 - float(self.reference.sf(self.fit.start)), 1e-300)
