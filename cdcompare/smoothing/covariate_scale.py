"""The scale on which a numeric covariate is smoothed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cdcompare.data.covariates import Covariate
from cdcompare.numerics.arrays import Floats

# Ratios of quantile spacings; not round numbers, which whole-number data would hit exactly.
_SKEWED, _LONG_TAILED = 2.37, 3.07


@dataclass(frozen=True)
class CovariateScale:
    """Maps x to [0, 1]: linearly or, given a long tail, by asinh((x − centre)/width)."""

    low: float
    high: float
    centre: float = 0.0
    width: float | None = None

    @classmethod
    def of(cls, covariate: Covariate, ordered: Floats) -> CovariateScale:
        low, high = covariate.low, covariate.high
        if low == high:
            # A fold or a resample can leave a covariate constant.
            return cls(low, low + max(abs(low), 1))
        tail = ordered.size // 20
        bottom, middle, top = ordered[[tail, ordered.size // 2, -1 - tail]]
        short, long = sorted([middle - bottom, top - middle])
        if covariate.levels or not long:
            return cls(low, high)
        if long > _SKEWED * short:
            # On a log scale from this centre, the three quantiles would be evenly spaced.
            distance = long * short / (long - short)
            centre = middle - distance if top - middle == long else middle + distance
            return cls(low, high, centre, max(distance / 5, long / 100))
        if high - low > _LONG_TAILED * (top - bottom):
            return cls(low, high, middle, short / 2)
        return cls(low, high)

    def position(self, values: Floats) -> Floats:
        low, high = self._warp(np.array([self.low, self.high]))
        position: Floats = (self._warp(values) - low) / (high - low)
        return position

    def values(self, points: int) -> Floats:
        """The covariate's values at an even grid of positions."""
        low, high = self._warp(np.array([self.low, self.high]))
        even = np.linspace(float(low), float(high), points)
        values: Floats = even if self.width is None else self.centre + self.width * np.sinh(even)
        return values

    def _warp(self, values: Floats) -> Floats:
        return values if self.width is None else np.arcsinh((values - self.centre) / self.width)
