"""A fit made whole: the mass that it leaves unplaced is spread by a heavy-tailed reference law."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.data.names import find_columns
from cdcompare.data.sample import Sample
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
        """The law with the median and the interquartile range of the response, heaps aside."""
        heaped = np.isin(sample.y, sample.recording.heaps)
        first, median, third = np.quantile(sample.y[~heaped | heaped.all()], [0.25, 0.5, 0.75])
        spread = third - first or np.ptp(sample.y) or sample.step or 1.0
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
        low = np.maximum(low, max(self.lower, -1e100))
        a, b = (low - self.centre) / self.scale, (high - self.centre) / self.scale
        bounded = np.isfinite(b)
        b = np.where(bounded, b, a)
        inside = np.arctan2(b - a, 1 + a * b) / self._angle(self.lower)
        return np.where(bounded, np.maximum(inside, 0), self.sf(low))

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
            survival = np.where(early, 1 - fit._mass_below(x) * passed, survival)
        return survival

    def _incidence(self, y: Floats, x: Floats, cause: int) -> Floats:
        if not self.schema.causes:
            return self._cdf(y, x)
        return np.asarray(self._incidences(y, x)[cause])

    def _incidences(self, y: Floats, x: Floats) -> Floats:
        """The (causes, k, m) incidences. The causes share the unplaced mass equally."""
        inside, rows = self.fit._clip(y), self._as_fitted(x)
        placed = np.stack([self.fit._incidence(inside, rows, cause) for cause in self._causes])
        placed = placed * (y >= self.fit.start)
        incidences: Floats = placed + (1 - Completed._sf(self, y, x) - placed.sum(0)) / len(placed)
        return incidences

    def _cause_shares(self, y: Floats, x: Floats) -> Floats:
        if not self.schema.causes:
            return super()._cause_shares(y, x)
        inside = self.fit._clip(y)
        shares = self.fit._cause_shares(inside, self._as_fitted(x))[self._causes]
        return np.where(inside == y, shares, 1 / len(shares))

    @property
    def _causes(self) -> list[int]:
        return [self.fit.schema.cause_number(code) for code in self.schema.causes]

    def _quantile(self, q: Floats, x: Floats) -> Floats:
        fit, law, x = self.fit, self.reference, self._as_fitted(x)
        below, beyond = fit._mass_below(x), fit._mass_beyond(x)
        inside = fit._quantile(np.clip(q, below, 1 - beyond), x)
        early = law.isf(1 - self._room_below * np.minimum(q / np.maximum(below, 1e-300), 1))
        late = law.isf(law.sf(fit.horizon) * np.minimum((1 - q) / np.maximum(beyond, 1e-300), 1))
        return np.select([q < below, 1 - q < beyond], [early, late], inside)

    def _as_fitted(self, x: Floats) -> Floats:
        """Rows encoded for `data`, in the encoding of the fit's own sample."""
        return self.fit._rows(recoded(x, self.schema.covariates, self.fit.schema.covariates))

    @property
    def _room_below(self) -> float:
        return max(1 - float(self.reference.sf(self.fit.start)), 1e-300)


def recoded(x: Floats, ours: Sequence[Covariate], theirs: Sequence[Covariate]) -> Floats:
    """Rows encoded for our covariates, as theirs. A category that they lack is infinite."""
    if [(c.name, c.levels) for c in ours] == [(c.name, c.levels) for c in theirs]:
        return x
    names = [covariate.name for covariate in ours]
    # A covariate that came as a bare array has no name of its own to be found by.
    if len(ours) == len(theirs) == 1 and "x" in (names[0], theirs[0].name):
        names = [theirs[0].name]
    result = np.empty((len(x), len(theirs)))
    positions = find_columns(names, [covariate.name for covariate in theirs])
    for column, covariate, j in zip(result.T, theirs, positions, strict=True):
        if j is None:
            raise ValueError(
                f"The data lack the covariate {covariate.name!r}. "
                f"Give all of {[c.name for c in theirs]}."
            )
        column[:] = _as_covariate(x[:, j], ours[j], covariate)
    return result


def _as_covariate(values: Floats, ours: Covariate, theirs: Covariate) -> Floats:
    if theirs.levels is None:
        return theirs.encode(ours.decode(values))
    distinct, position = np.unique(values, return_inverse=True)
    codes = np.full(distinct.size, np.inf)
    for j in range(distinct.size):
        with suppress(ValueError):
            codes[j] = theirs.encode(ours.decode(distinct[[j]])).item()
    return codes[position]
